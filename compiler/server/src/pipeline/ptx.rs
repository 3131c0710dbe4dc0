//! From a kernel's IR to PTX.

use super::Generation;
use cruller_format::code::KernelCode;
use cruller_format::launch::{ImageArg, MAX_ALIGNMENT};
use cruller_format::program::{ArgInfo, ArgKind};
use cruller_format::protocol::Output;
use cruller_frontend::{Error, Kernel};
use cruller_llvm::{Parameter, Ptx};
use cruller_ptx_backend::Setting;

pub fn generate(mut kernel: Kernel, capability: u32, request: Generation) -> Result<Output, Error> {
    let Generation { target, known, wants_text, observer } = request;
    let worth_fixing = super::survey(&mut kernel);
    let mut parameters = parameters(&kernel);
    let setting = Setting { target, capability, info: &kernel.info, known };
    let (module, code) = cruller_ptx_backend::lower(kernel.module, kernel.probes, setting, &mut |pass, module| {
        observer.pass(pass, module)
    });
    if known.is_some_and(|known| known.distinct_buffers) {
        for (parameter, &is_unwritten) in parameters.iter_mut().zip(&code.ptx().unwritten) {
            if let Parameter::Buffer { is_invariant } = parameter {
                *is_invariant |= is_unwritten;
            }
        }
    }
    let back_end = Ptx {
        capability,
        entry: &code.ptx().entry,
        parameters,
        local_size: setting.local_size(),
        is_specialized: known.is_some(),
        buffers_are_aligned: known.is_some_and(|known| !known.inner_pointers),
        is_sparse: setting.is_sparse(),
        flush_denormals: kernel.info.flush_denormals,
        verify: target.debug_flag("verify"),
    };
    let text = back_end.text(&module, &mut |stage, module| observer.stage(stage, module))?;
    if wants_text {
        return Ok(Output::Text(text));
    }
    if target.debug_flag("asm") {
        eprintln!("{text}");
    }
    Ok(Output::Code(KernelCode { image: text.into(), worth_fixing, ..code }))
}

fn parameters(kernel: &Kernel) -> Vec<Parameter> {
    let function = kernel.module.kernel();
    let bytes = |arg: &ArgInfo, size: u32| Parameter::Bytes {
        size: size.max(1),
        alignment: 1 << (arg.offset | size | MAX_ALIGNMENT as u32).trailing_zeros(),
    };
    let args = kernel.info.args.iter().zip(function.params());
    let parameter = |(arg, &param): (&ArgInfo, _)| match arg.kind {
        ArgKind::Global => Parameter::Buffer { is_invariant: false },
        ArgKind::Constant => Parameter::Buffer { is_invariant: true },
        ArgKind::Image { .. } => bytes(arg, size_of::<ImageArg>() as u32),
        ArgKind::Value { size } if function.values[param].ty.space().is_some() => bytes(arg, size),
        _ => Parameter::Plain,
    };
    args.map(parameter).collect()
}

//! From a kernel's IR to x86 code.

use super::Generation;

use cruller_format::protocol::Output;
use cruller_format::target::X86Level;
use cruller_frontend::{Error, Kernel};
use cruller_llvm::{Effort, X86};

pub fn generate(kernel: Kernel, level: X86Level, request: Generation) -> Result<Output, Error> {
    let Generation { target, known, wants_text, observer } = request;

    let (module, code) =
        cruller_cpu_backend::lower(kernel.module, kernel.probes, target, &kernel.info, known, &mut |pass, module| {
            observer.pass(pass, module)
        });
    let effort = match (known, code.lanes) {
        (None, _) => Effort::Hasty,
        (_, 1) => Effort::Scalars,
        _ => Effort::Vectors,
    };
    let back_end = X86 { level, effort, verify: target.debug_flag("verify") };
    if wants_text || target.debug_flag("asm") {
        let assembly = back_end.assembly(&module, &mut |_, _| {})?;
        if wants_text {
            return Ok(Output::Text(assembly));
        }
        eprintln!("{assembly}");
    }
    Ok(Output::Code(back_end.code(&module, code, &mut |stage, module| observer.stage(stage, module))?))
}

//! Takes one kernel out of its program, and wraps it in a function whose parameters are the IR's.

use crate::call_graph::callees_first;
use crate::data::ProgramLayout;
use crate::kernel_info::{self, by_value_type, is_kernel};
use crate::library::MAKE_SAMPLER;
use crate::probes::{self, Lines};
use crate::{number_of, printf, space_of};
use cruller_bindings::{Builder, Context, Linkage, Module, Place, Value};
use cruller_format::code::Specialization;
use cruller_format::probes::Probes;
use cruller_format::program::{ArgKind, KernelInfo};
use cruller_format::target::Target;
use cruller_ir::Space;

pub const ENTRY: &str = "cruller.entry";
/// Followed by the variable's offset in the program's data block.
pub const DATA_PREFIX: &str = "cruller.data.";
/// Makes an image from the address of its description and, if that is known, its format.
pub const MAKE_IMAGE: &str = "__cruller_make_image";
pub const FUNCTION_CONVENTION: u32 = 75;

pub struct Extracted<'c> {
    pub module: Module<'c>,
    pub info: KernelInfo,
    pub probes: Option<Probes>,
    pub lines: Lines,
}

pub fn extract<'c>(
    context: &'c Context,
    bitcode: &'c [u8],
    name: &str,
    specialization: Option<&Specialization>,
    target: &Target,
) -> Result<Extracted<'c>, String> {
    let program = Module::open(context, bitcode)?;
    let is_wanted = program.function(name).is_some_and(is_kernel);
    if !is_wanted {
        return Err(format!("the program has no kernel called '{name}'"));
    }
    for (variable, offset) in ProgramLayout::new(&program).offsets {
        variable.set_name(&format!("{DATA_PREFIX}{offset}"));
        variable.set_externally_initialized(!variable.is_read_only());
    }
    let strings = printf::Strings::new(&program);
    // Linking then reads only what this kernel needs.
    for other in program.functions().filter(|&function| is_kernel(function) && function.name() != name) {
        other.set_linkage(Linkage::LLVMInternalLinkage);
    }
    let module = Module::new(context);
    module.link(program)?;

    let kernel = module.function(name).expect("the kernel was linked");
    let info = kernel_info::describe(&module, kernel, &callees_first([kernel])?, target)?;
    // The program's own names must not be taken for those that the library uses.
    for symbol in module.functions().filter(|function| !function.is_declaration()) {
        symbol.set_linkage(Linkage::LLVMInternalLinkage);
    }
    // Other work-items write these too, so LLVM must not reason from the uses that it sees.
    for variable in module.globals().filter(|&global| !global.is_read_only() || space_of(global) == Space::Local) {
        variable.set_linkage(Linkage::LLVMExternalLinkage);
        variable.set_externally_initialized(true);
    }
    let (probes, lines) = probes::instrument(&module, kernel, target.profile).unzip();
    printf::lower(&module, &strings);
    kernel.set_convention(FUNCTION_CONVENTION);
    kernel.add_attribute(Place::Function, context.attribute("alwaysinline", 0));
    kernel.remove_attribute(Place::Function, "noinline");
    wrap(&module, kernel, &info, specialization.map_or(&[], |known| &known.values));
    Ok(Extracted { module, info, probes, lines: lines.unwrap_or_default() })
}

fn wrap(module: &Module, kernel: Value, info: &KernelInfo, known: &[(u32, u64)]) {
    let context = module.context;
    let types: Vec<_> = (kernel.params().zip(&info.args).zip(0..))
        .map(|((param, arg), index)| match arg.kind {
            ArgKind::Sampler => context.int(32),
            ArgKind::Image { .. } => context.pointer(number_of(Space::Constant)),
            _ if by_value_type(kernel, index).is_some() => context.pointer(number_of(Space::Constant)),
            _ => param.ty(),
        })
        .collect();
    let entry = module.add_function(ENTRY, context.void().function(&types));
    let builder = Builder::new(module);
    builder.at_end(context.add_block(entry));

    let mut args = Vec::new();
    for ((given, arg), index) in entry.params().zip(&info.args).zip(0..) {
        let wanted = kernel.param(index).ty();
        let known = known.iter().find(|known| known.0 == index).map(|known| known.1);
        let value = || known.map_or(given, |bits| given.ty().constant(bits));
        args.push(match (arg.kind, by_value_type(kernel, index)) {
            (ArgKind::Sampler, _) => builder.call_named(MAKE_SAMPLER, wanted, &[value()]),
            (ArgKind::Image { .. }, _) => {
                let format = context.int(32).constant(known.unwrap_or(0));
                builder.call_named(&format!("{MAKE_IMAGE}.{index}"), wanted, &[given, format])
            }
            // LLVM drops the copy if the kernel does not write to it.
            (_, Some(ty)) => {
                let (copy, alignment) = (builder.alloca(ty), module.alignment_of(ty));
                builder.copy(copy, alignment, given, alignment, context.int(64).constant(module.size_of(ty)));
                for (name, number) in [("noalias", 0), ("readonly", 0), ("dereferenceable", module.size_of(ty).max(1))]
                {
                    entry.add_attribute(Place::Param(index), context.attribute(name, number));
                }
                kernel.remove_attribute(Place::Param(index), "byval");
                copy
            }
            _ => value(),
        });
    }
    builder.call(kernel, &args);
    builder.leave();
}

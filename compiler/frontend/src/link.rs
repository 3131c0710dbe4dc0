//! Links modules, and checks and describes an executable.

use crate::call_graph::{callees_first, source_name};
use crate::data::{self, ProgramLayout};
use crate::kernel_info::{self, FLUSH_DENORMALS, is_kernel};
use crate::options::{CompileOptions, LinkOptions};
use crate::{Error, gpu, library, limits, printf, slots};
use cruller_bindings::{Context, Linkage, Module, Place, Value};
use cruller_format::program::ProgramInfo;
use cruller_format::target::{Machine, Target};

pub struct Linked {
    pub bitcode: Vec<u8>,
    /// Of an executable.
    pub info: Option<ProgramInfo>,
}

pub fn link(modules: &[&[u8]], options: &[u8], target: &Target, log: &mut String) -> Result<Linked, Error> {
    let options = LinkOptions::parse(options)?;
    let context = Context::default();
    let linked = Module::new(&context);
    for bitcode in modules {
        let module = Module::open(&context, bitcode)?;
        // Another unit may call an inline function that this one does not.
        for function in module.functions().filter(|function| function.linkage() == Linkage::LLVMLinkOnceODRLinkage) {
            function.set_linkage(Linkage::LLVMWeakODRLinkage);
        }
        linked.link(module)?;
    }
    if options.flush_denormals {
        allow_flushing(&linked);
    }
    finish(&linked, !options.library, target, log)
}

/// Notes in a unit what its options allow of float arithmetic.
pub(crate) fn allow_inexactness(module: &Module, options: &CompileOptions) {
    if !options.exact_division {
        gpu::allow_estimates(module);
    }
    if options.flush_denormals {
        allow_flushing(module);
    }
}

fn allow_flushing(module: &Module) {
    for kernel in module.functions().filter(|&function| is_kernel(function)) {
        kernel.add_attribute(Place::Function, module.context.text_attribute(FLUSH_DENORMALS, ""));
    }
}

pub(crate) fn finish(module: &Module, executable: bool, target: &Target, log: &mut String) -> Result<Linked, Error> {
    let info = executable.then(|| make_executable(module, target, log)).transpose()?;
    Ok(Linked { bitcode: module.bitcode(), info })
}

/// Drops what no kernel needs. Variables in the global address space stay, as their total size is reported.
fn make_executable(module: &Module, target: &Target, log: &mut String) -> Result<ProgramInfo, String> {
    let functions = module.functions().filter(|&function| !is_kernel(function));
    let constants = module.globals().filter(|global| global.is_read_only());
    for symbol in functions.chain(constants).filter(|symbol| !symbol.is_declaration()) {
        symbol.set_linkage(Linkage::LLVMInternalLinkage);
    }
    if let Machine::Ptx(_) = target.machine {
        // Once variables are values, LLVM makes two loops of one with a `continue`, and lanes idle in the inner one.
        module.run_passes("function(loop-simplify)", None);
    }
    module.run_passes("globaldce,function(sroa)", None);

    if let Some(missing) =
        module.functions().find(|&function| function.is_declaration() && !library::provides(function))
    {
        return Err(format!("the function '{}' is called, but is not defined", source_name(missing)));
    }
    if let Some(missing) = module.globals().find(|global| global.is_declaration()) {
        return Err(format!("the variable '{}' is used, but is not defined", missing.name()));
    }
    let constants =
        data::total_size(module, module.globals().filter(|global| global.is_read_only()).map(Value::value_type));
    limits::check_bytes("the program's constant data", constants, limits::CONSTANT_MIB)?;
    let kernels = module.functions().filter(|&function| is_kernel(function)).map(|kernel| {
        let reached = callees_first([kernel])?;
        let mut info = kernel_info::describe(module, kernel, &reached, target)?;
        info.prints = reached.iter().any(|function| function.name() == printf::PRINTF);
        info.follows_pointers = kernel_info::follows_pointers(kernel, &reached);
        slots::check(module, &info, &reached, target.slots)?;
        info.private_size = data::private_size(module, &reached);
        limits::check_bytes(&format!("the private memory of {}", info.name), info.private_size, limits::PRIVATE_MIB)?;
        Ok(info)
    });
    let mut info = ProgramInfo {
        kernels: kernels.collect::<Result<_, String>>()?,
        data: ProgramLayout::new(module).data(module)?,
        ..ProgramInfo::default()
    };
    printf::describe(module, &mut info, log);
    Ok(info)
}

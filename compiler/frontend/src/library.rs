//! Links the built-in functions that a kernel calls.

use crate::call_graph::source_name;
use crate::printf::PRINTF;
use crate::size_type::wide_name;
use cruller_bindings::{Module, Value};
use cruller_builtins::bitcode_for;

/// What clang calls to make a sampler from its bits.
pub const MAKE_SAMPLER: &str = "__translate_sampler_initializer";

/// Whether a function that the program only declares has a meaning all the same.
pub fn provides(function: Value) -> bool {
    let name = function.name();
    let is_built_in = || bitcode_for(&wide_name(function).unwrap_or_else(|| function.name())).is_some();
    name.starts_with("llvm.") || name == MAKE_SAMPLER || name == PRINTF || is_built_in()
}

/// The name of one of the compiler's primitives, without its prefix.
pub fn primitive(function: Value) -> Option<String> {
    source_name(function).strip_prefix("__cruller_").filter(|_| function.is_declaration()).map(String::from)
}

/// The symbol of a built-in function's version for some devices.
fn with_prefix(function: Value, prefix: &str) -> Option<String> {
    let name = source_name(function);
    let parameters = function.name().strip_prefix(&format!("_Z{}{name}", name.len()))?.to_owned();
    Some(format!("_Z{}{prefix}{name}{parameters}", prefix.len() + name.len()))
}

/// The prefixes hold for the program's own calls. Within the library, a name means the plain function.
pub fn link_builtins(module: &Module, prefixes: &[&str]) -> Result<(), String> {
    for function in module.functions().filter(|function| function.is_declaration()) {
        let mut versions = prefixes.iter().filter_map(|prefix| with_prefix(function, prefix));
        if let Some(name) = versions.find(|name| bitcode_for(name).is_some()) {
            function.set_name(&name);
        }
    }
    let missing = || module.functions().chain(module.globals()).filter(|symbol| symbol.is_declaration());
    while let Some(shard) = missing().find_map(|symbol| bitcode_for(&symbol.name())) {
        let shard = Module::open(module.context, shard)?;
        shard.retarget_like(module);
        module.link(shard)?;
    }
    Ok(())
}

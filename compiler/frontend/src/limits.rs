//! What is too large to compile. Each limit is far above what real programs need, and is checked before the work that
//! it bounds.

use crate::call_graph::callees_first;
use cruller_bindings::Value;
use std::collections::HashMap;

pub const FILE_MIB: u64 = 64;
/// After macros have been expanded.
pub const TOKENS: u64 = 1 << 25;
/// For each work-item.
pub const PRIVATE_MIB: u64 = 256;
/// Of a whole program.
pub const CONSTANT_MIB: u64 = 128;
/// Once the calls that must be inlined are.
pub const INSTRUCTIONS: usize = 2_000_000;

/// `what` starts the message.
pub fn check_bytes(what: &str, bytes: u64, most_mib: u64) -> Result<(), String> {
    if bytes > most_mib << 20 {
        Err(format!("{what} has {bytes} bytes, and the limit is {most_mib} MiB"))
    } else {
        Ok(())
    }
}

/// The instructions of a function, once the calls of those that `is_inlined` picks are gone.
pub fn inlined_size(entry: Value, is_inlined: impl Fn(Value) -> bool) -> Result<usize, String> {
    let mut sizes = HashMap::new();
    for function in callees_first([entry])? {
        if function == entry || !function.is_declaration() && is_inlined(function) {
            let size_of = |it: Value| it.callee().and_then(|callee| sizes.get(&callee).copied()).unwrap_or(1);
            sizes.insert(function, function.instructions().map(size_of).fold(0, usize::saturating_add));
        }
    }
    Ok(sizes[&entry])
}

pub fn check_inlining(entry: Value, is_inlined: impl Fn(Value) -> bool, most: usize) -> Result<(), String> {
    let size = inlined_size(entry, is_inlined)?;
    let cause = || format!("with its calls inlined the kernel has {size} instructions, and the limit is {most}");
    if size > most { Err(cause()) } else { Ok(()) }
}

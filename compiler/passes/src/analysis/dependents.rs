//! What follows from some values within one block.

use cruller_ir::{Block, Function, Value};
use std::collections::HashSet;

/// The sources, and the block's instructions that use one, however indirectly.
pub fn dependents(function: &Function, block: Block, sources: impl IntoIterator<Item = Value>) -> HashSet<Value> {
    let mut found: HashSet<_> = sources.into_iter().collect();
    for &value in &function[block].body {
        if function[value].args.iter().any(|arg| found.contains(arg)) {
            found.insert(value);
        }
    }
    found
}

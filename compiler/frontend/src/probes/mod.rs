//! The profiler's part in the front end: source lines, and counters that LLVM's optimiser carries along.
//!
//! Counters go in before anything is inlined or unrolled, so their counts are those of the source as written.

mod counters;
mod flows;
mod lines;

use crate::call_graph::callees_first;
use crate::import::reverse_postorder;
use crate::kernel_info::is_kernel;
use cruller_bindings::{Block, Module, Place, Value};
use cruller_format::probes::Probes;
use flows::Flows;
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use lines::{CLANG_ARGS, Lines, mark_lines};

/// Counts the flow of control in a kernel and all that it calls. A program compiled without lines gets no probes.
pub fn instrument(module: &Module, kernel: Value, profile: bool) -> Option<(Probes, Lines)> {
    let marks = module.calls(lines::MARK);
    let instrumented = (profile && !marks.is_empty()).then(|| count(module, kernel));
    marks.into_iter().for_each(Value::erase);
    instrumented
}

fn count(module: &Module, kernel: Value) -> (Probes, Lines) {
    let (mut probes, mut lines) = (Probes::default(), Lines::default());
    let mut flows = Flows { module, list: Vec::new() };
    let mut functions = callees_first([kernel]).expect("linking has refused recursion");
    functions.retain(|function| !function.is_declaration());
    // A function is entered as often as the blocks that call it are, so callers come first.
    let mut callers = HashMap::<Value, Vec<(u32, i32)>>::new();
    for &function in functions.iter().rev() {
        // Calls of a function that the program calls `const` could be merged, and its counts with them.
        function.calls().into_iter().chain([function]).for_each(|it| it.remove_attribute(Place::Function, "memory"));
        let blocks = reverse_postorder(function.first_block().expect("the function is defined"));
        // Clang's kernel only calls the function that has its body.
        let lines = if is_kernel(function) {
            vec![BTreeSet::new(); blocks.len()]
        } else {
            lines.of_blocks(&mut probes, &blocks)
        };
        let entries = (function != kernel).then(|| callers.remove(&function).unwrap_or_default());
        let mut by_line = BTreeMap::<usize, Vec<u32>>::new();
        for ((&block, own), flow) in blocks.iter().zip(&lines).zip(flows.of_blocks(&blocks, &lines, entries)) {
            callees(block).for_each(|callee| callers.entry(callee).or_default().push((flow, 1)));
            own.iter().for_each(|&line| by_line.entry(line).or_default().push(flow));
        }
        by_line.into_iter().for_each(|(line, flows)| probes.lines[line].blocks.push(flows));
    }
    (Probes { flows: flows.list, ..probes }, lines)
}

/// The program's own functions that a block calls.
fn callees(block: Block) -> impl Iterator<Item = Value> {
    block.instructions().filter_map(Value::callee).filter(|callee| !callee.is_declaration())
}

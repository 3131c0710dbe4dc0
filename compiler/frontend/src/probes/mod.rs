//! The profiler's part in the front end: source lines, and counters that LLVM's optimiser carries along.
//!
//! Counters go in before anything is inlined or unrolled, so their counts are those of the source as written.

mod counters;
mod flows;
mod lines;

use crate::call_graph::callees_first;
use crate::kernel_info::is_kernel;
use cruller_bindings::{Module, Value};
use cruller_format::probes::Probes;
use flows::Flows;
use std::collections::HashMap;

pub use lines::{CLANG_ARGS, Lines, mark_lines};

/// Counts the flow of control in a kernel and all that it calls. A program compiled without lines gets no probes.
pub fn instrument(module: &Module, kernel: Value, profile: bool) -> Option<(Probes, Lines)> {
    let marks = module.calls(lines::MARK);
    let instrumented = (profile && !marks.is_empty()).then(|| count(module, kernel));
    marks.into_iter().for_each(Value::erase);
    if instrumented.is_none() {
        module.strip_lines();
    }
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
        let blocks = flows.of_function(function, callers.remove(&function));
        for &(block, flow) in &blocks {
            let callees = block.instructions().filter_map(Value::callee).filter(|callee| !callee.is_declaration());
            callees.for_each(|callee| callers.entry(callee).or_default().push((flow, 1)));
        }
        // Clang's kernel only calls the function that has its body.
        if !is_kernel(function) {
            lines.add_function(&mut probes, &blocks);
        }
    }
    (Probes { flows: flows.list, ..probes }, lines)
}

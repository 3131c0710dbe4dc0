//! Optimisations of lowered IR, in which addresses are plain arithmetic that LLVM has never seen.

mod hoist;
mod inductions;
mod order;
mod simplify;
mod sink;
mod sums;

use crate::lower::Lowering;
use cranelift_entity::SecondaryMap;
use cruller_ir::{Function, Value};
use cruller_passes::analysis::Flow;

pub use order::{gather_selects, order_by_depth, step_after_testing};
pub use simplify::simplify;
pub use sink::{sink_composites, sink_offsets};

/// Takes what it can out of loops, at the cost of registers.
pub fn lighten_loops(function: &mut Function, lowering: &Lowering) {
    let flow = Flow::new(function);
    hoist::hoist(function, &flow);
    let shapes = lowering.shapes(function, &flow);
    sums::regroup_addresses(function, &flow, &shapes);
    simplify(function);
    let flow = Flow::new(function);
    hoist::hoist(function, &flow);
    if inductions::step_addresses(function, &flow) {
        simplify(function);
        hoist::hoist(function, &Flow::new(function));
    }
}

pub fn use_counts(function: &Function) -> SecondaryMap<Value, u32> {
    let mut counts = SecondaryMap::with_capacity(function.values.len());
    let operands = function.instructions().flat_map(|value| function[value].args.iter().copied());
    operands.chain(function.blocks.values().flat_map(|block| block.exit.uses())).for_each(|used| counts[used] += 1);
    counts
}

//! Marks the loads that go down a column, as `matrix[k * n + id]` does, to be fetched some rounds ahead.
//!
//! A core's own prefetchers stop at the end of a page, and such a load is in another page each time round.

use crate::analysis::{Address, Flow, Shapes, counters};
use cruller_ir::*;

/// With fewer bytes between rounds, the hardware sees the pattern.
const LEAST_STEP: i64 = 2048;
/// No more than a cache set has ways, since the step is often a power of two.
const ROUNDS: i64 = 6;

pub fn opt_prefetch(function: &mut Function, flow: &Flow, shapes: &Shapes) {
    let homes = function.homes();
    for &block in &flow.cfg.order {
        let Some(header) = flow.loops.innermost(block) else { continue };
        let mut latches = flow.cfg.predecessors[header].iter().filter(|&&from| flow.cfg.is_retreating(from, header));
        let latch = *latches.next().expect("a loop has a latch");
        let back = function[latch].exit.edges().iter().find(|edge| edge.to == header).expect("it leads to the header");
        let counters = counters(function, back);
        let growth = |value: Value| match counters.iter().find(|counter| counter.0 == value) {
            Some(counter) => Some(counter.1),
            None => homes[value].is_none_or(|home| !flow.loops.contains(header, home)).then_some(0),
        };
        for value in function[block].body.clone() {
            let (Op::Load(access), &[pointer]) = (&function[value].op, &function[value].args[..]) else { continue };
            let is_row = function[pointer].ty.space() == Some(Space::Global)
                && shapes[pointer].stride() == Some(function[value].ty.bytes().into());
            let step = Address::new(function, pointer).growth(growth).filter(|step| is_row && step.abs() >= LEAST_STEP);
            if let Some(ahead) = step.and_then(|step| i32::try_from(step.checked_mul(ROUNDS)?).ok()) {
                function[value].op = Op::Load(Access { ahead, ..*access });
            }
        }
    }
}

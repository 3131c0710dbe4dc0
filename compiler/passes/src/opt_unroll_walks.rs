//! Unrolls loops in which each work-item walks through memory of its own, as along a matrix's row.
//!
//! The copies' accesses then merge, and a square of memory is moved as vectors and transposed, not gathered.

use crate::analysis::{Address, Flow, Shapes};
use crate::unroll::{Counted, Step};
use cruller_ir::*;

/// The most instructions in an unrolled loop.
const LIMIT: usize = 600;

/// `span` is how many elements a walk should cover at once. All objects must be small, and loops closed.
/// Returns the loops that changed, each with the share of the original's rounds that it makes.
pub fn opt_unroll_walks(function: &mut Function, flow: &Flow, shapes: &Shapes, span: u32) -> Vec<(Block, f32)> {
    let mut shares = Vec::new();
    for &header in flow.cfg.order.iter().filter(|&&block| flow.loops.is_header(block)) {
        if let Some((counted, copies)) = find_walk(function, shapes, header, span) {
            let unrolled = counted.unroll(function, &flow.cfg.predecessors[header], copies);
            shares.extend([(unrolled, 1.0 / copies as f32), (header, 0.05)]);
        }
    }
    shares
}

/// With the number of copies that it needs.
fn find_walk(function: &Function, shapes: &Shapes, header: Block, span: u32) -> Option<(Counted, u32)> {
    let counted = Counted::find(function, header).filter(|counted| matches!(counted.step, Step::Known(_)))?;
    // A bound from memory is that of a sparse row or a list, most often short.
    let is_from_memory = matches!(function[counted.bound].op, Op::Load(_)) && !shapes[counted.bound].is_uniform();
    let body = &function[header].body;
    let walkers = body.iter().filter_map(|&value| {
        let (Op::Load(Access { volatile: false, .. }), ty, &[pointer]) =
            (&function[value].op, function[value].ty, &function[value].args[..])
        else {
            return None;
        };
        let advance = Address::new(function, pointer).growth(|value| counted.growth(function, value))?;
        let is_far =
            shapes[pointer].stride().is_none_or(|stride| stride.abs() >= i64::from(span * ty.element().bytes()));
        (is_far
            && function[pointer].ty.space() != Some(Space::Private)
            && (1..=2 * i64::from(ty.bytes())).contains(&advance.abs()))
        .then(|| span * ty.element().bytes() / advance.unsigned_abs() as u32)
    });
    let copies = walkers.max()?.min((LIMIT / body.len()) as u32);
    (copies >= 2 && !is_from_memory).then(|| (counted, 1 << copies.ilog2()))
}

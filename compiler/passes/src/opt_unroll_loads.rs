//! Unrolls loops that read buffers, so that a GPU's thread has the loads of several rounds in flight at once.

use crate::analysis::dependents;
use crate::unroll::{Counted, Step};
use cruller_ir::cfg::Cfg;
use cruller_ir::*;

/// The most instructions in an unrolled loop, and that all of them may add to a function.
const LIMIT: usize = 400;
const TOTAL_LIMIT: usize = 1200;

/// How many loads should be in flight.
#[derive(Clone, Copy)]
pub struct Loads {
    /// In a loop whose step is a constant.
    pub with_known_step: u32,
    /// In one whose step is not, as when it strides over the whole range.
    pub with_given_step: u32,
}

pub fn opt_unroll_loads(function: &mut Function, wanted: Loads) {
    let (cfg, mut room) = (Cfg::new(function), TOTAL_LIMIT);
    for &header in &cfg.order {
        let Some(counted) = Counted::find(function, header) else { continue };
        let (loads, size) = (early_loads(function, header), function[header].body.len());
        // LLVM unrolls by a divisor of the rounds.
        let is_left =
            counted.known_rounds(function, &cfg.predecessors[header]).is_some_and(|it| it < 64 || it % 8 == 0);
        let wanted = match counted.step {
            _ if loads == 0 || is_left => continue,
            Step::Known(_) => wanted.with_known_step,
            Step::Given(_) => wanted.with_given_step,
        };
        let copies = (wanted / loads).min((LIMIT.min(room) / size) as u32);
        if copies >= 2 {
            counted.unroll(function, &cfg.predecessors[header], 1 << copies.ilog2());
            room -= size << copies.ilog2();
        }
    }
}

/// Counts the loads from buffers that need not wait for an earlier round's.
fn early_loads(function: &Function, header: Block) -> u32 {
    let BlockData { params, body, exit } = &function[header];
    let back = exit.edges().iter().find(|edge| edge.to == header).expect("the loop has one block");
    let is_load = |value: &Value| matches!(function[*value].op, Op::Load(_));
    let loaded = dependents(function, header, body.iter().copied().filter(is_load));
    let carried = params.iter().zip(&back.args).filter(|pair| loaded.contains(pair.1)).map(|pair| *pair.0);
    let late = dependents(function, header, carried);
    let is_early = |load: &Value| {
        let Instruction { op: Op::Load(Access { volatile: false, .. }), args, .. } = &function[*load] else {
            return false;
        };
        !late.contains(load) && matches!(function[args[0]].ty.space(), Some(Space::Global | Space::Constant))
    };
    body.iter().filter(|load| is_early(load)).count() as u32
}

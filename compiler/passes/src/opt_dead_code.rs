//! Removes instructions and block parameters that nothing needs, and empties unreachable blocks.

use crate::opt_trivial_params::remove_params;
use cranelift_entity::SecondaryMap;
use cruller_ir::cfg::Cfg;
use cruller_ir::{BlockData, Function, Value};
use smallvec::SmallVec;

pub fn opt_dead_code(function: &mut Function) {
    clear_unreachable(function, &Cfg::new(function));
    let mut incoming = SecondaryMap::<Value, SmallVec<[Value; 4]>>::new();
    let mut needed: Vec<_> = function.instructions().filter(|&value| function[value].op.has_effect()).collect();
    for block in function.blocks.values() {
        needed.extend(block.exit.operand());
        for edge in block.exit.edges() {
            function[edge.to].params.iter().zip(&edge.args).for_each(|(&param, &arg)| incoming[param].push(arg));
        }
    }
    let mut is_live = vec![false; function.values.len()];
    while let Some(value) = needed.pop() {
        if !std::mem::replace(&mut is_live[value.as_u32() as usize], true) {
            needed.extend(function[value].args.iter().chain(&incoming[value]));
        }
    }
    let is_live = |value: Value| is_live[value.as_u32() as usize];
    function.blocks.values_mut().for_each(|block| block.body.retain(|&value| is_live(value)));
    remove_params(function, |param| !is_live(param));
}

pub(crate) fn clear_unreachable(function: &mut Function, cfg: &Cfg) {
    for (_, data) in function.blocks.iter_mut().filter(|(block, _)| !cfg.is_reachable(*block)) {
        *data = BlockData::default();
    }
}

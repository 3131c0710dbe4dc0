//! Which values are still needed where.

use cranelift_entity::SecondaryMap;
use cruller_ir::cfg::Cfg;
use cruller_ir::{Block, Function, Value};

/// The values that each block needs from before it, in ascending order. Constants are left out.
pub fn live_in(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, Vec<Value>> {
    let homes = function.homes();
    let mut users = SecondaryMap::<Value, Vec<Block>>::new();
    for &block in &cfg.order {
        let operands = function[block].body.iter().flat_map(|&value| function[value].args.iter().copied());
        for used in
            operands.chain(function[block].exit.uses()).filter(|&used| homes[used].is_some_and(|home| home != block))
        {
            users[used].push(block);
        }
    }
    let mut live = SecondaryMap::new();
    for (value, users) in users.iter_mut() {
        spread_back(cfg, &mut live, value, std::mem::take(users), |block| homes[value] == Some(block));
    }
    live
}

/// Marks an item live at the start of these blocks, and of all that lead to them without defining it.
/// Each item's marks must be made in one call.
pub fn spread_back<T: Copy + PartialEq>(
    cfg: &Cfg,
    live: &mut SecondaryMap<Block, Vec<T>>,
    item: T,
    mut blocks: Vec<Block>,
    defines: impl Fn(Block) -> bool,
) {
    while let Some(block) = blocks.pop() {
        if live[block].last() != Some(&item) {
            live[block].push(item);
            blocks.extend(cfg.predecessors[block].iter().filter(|&&from| !defines(from)));
        }
    }
}

//! Moves pure instructions out of the loops in which they do not change.

use cruller_ir::{Function, Op};
use cruller_passes::analysis::Flow;

pub fn hoist(function: &mut Function, Flow { cfg, loops, .. }: &Flow) {
    let mut homes = function.homes();
    for &block in cfg.order.iter().filter(|&&block| loops.innermost(block).is_some()) {
        for value in std::mem::take(&mut function[block].body) {
            let instruction = &function[value];
            // Testing a kept condition costs as much as comparing again.
            let may_move = instruction.op.is_pure() && !matches!(instruction.op, Op::Compare(_));
            let changes_in = |header| {
                instruction.args.iter().any(|&arg| homes[arg].is_some_and(|home| loops.contains(header, home)))
            };
            let outermost = loops.around(block).take_while(|&header| may_move && !changes_in(header)).last();
            let before =
                outermost.and_then(|header| cfg.dominator[header].filter(|&it| loops.stays_inside(it, header)));
            let home = before.unwrap_or(block);
            function[home].body.push(value);
            homes[value] = Some(home);
        }
    }
}

//! Turns a divergent branch or switch whose arms only compute a little into selects.
//!
//! Lanes would run most arms anyway, and each arm would cost a test of its mask that is hard to predict.

use crate::analysis::{Flow, Shapes};
use cranelift_entity::SecondaryMap;
use cruller_ir::*;

/// The most instructions in all arms together, for each edge.
const PER_EDGE: usize = 8;

/// Returns whether anything changed.
pub fn opt_if_convert(function: &mut Function, flow: &Flow, shapes: &Shapes) -> bool {
    let mut predecessors = SecondaryMap::<Block, usize>::new();
    flow.cfg.order.iter().for_each(|&block| predecessors[block] = flow.cfg.predecessors[block].len());
    let (mut replacements, mut changed) = (SecondaryMap::new(), false);
    // Inner branches come first, and each joins up with what follows it, so that nests fold.
    for &block in flow.cfg.order.iter().rev().filter(|&&block| shapes.is_divergent(block)) {
        let exit = function[block].exit.clone();
        let arm = |edge: &Edge| match &function[edge.to] {
            BlockData { params, body, exit: Exit::Jump(onward) }
                if predecessors[edge.to] == 1
                    && params.is_empty()
                    && body.iter().all(|&value| is_cheap(&function[value].op)) =>
            {
                (body.clone(), onward.clone())
            }
            _ => (Vec::new(), edge.clone()),
        };
        let arms: Vec<_> = exit.edges().iter().map(arm).collect();
        let (join, size) =
            (arms[0].1.to, arms.iter().map(|(body, onward)| body.len() + onward.args.len() / 2).sum::<usize>());
        if let Exit::Branch { rare: Some(rare), .. } = exit {
            // The usual arm hardly ever has no lanes, so it need not ask.
            let usual = usize::from(1 - rare);
            let (arm, (body, onward)) = (exit.edges()[usual].to, &arms[usual]);
            if arm != onward.to {
                speculate(function, block, arm, body);
                function[block].exit.edges_mut()[usual] = onward.clone();
                changed = true;
            }
            continue;
        }
        if arms.len() > 8 || size > PER_EDGE * arms.len() || arms.iter().any(|(_, onward)| onward.to != join) {
            continue;
        }
        for (edge, (body, _)) in exit.edges().iter().zip(&arms).filter(|(edge, _)| edge.to != join) {
            speculate(function, block, edge.to, body);
        }
        let mut build = Builder::new(function, block);
        build.line = exit.operand().map_or(0, |picker| build.function[picker].line);
        let mut args = arms[arms.len() - 1].1.args.clone();
        for (index, (_, onward)) in arms[..arms.len() - 1].iter().enumerate() {
            let is_taken = match &exit {
                Exit::Switch { selector, cases, .. } => build.compare_with(Predicate::Eq, *selector, cases[index]),
                _ => exit.operand().expect("a branch has a condition"),
            };
            for (arg, &own) in args.iter_mut().zip(&onward.args).filter(|(arg, own)| **arg != **own) {
                *arg = build.select(is_taken, own, *arg);
            }
        }
        build.jump(join, &args);
        predecessors[join] -= arms.len() - 1;
        if predecessors[join] == 1 {
            let BlockData { params, body, exit } = std::mem::take(&mut function[join]);
            params.into_iter().zip(args).for_each(|(param, arg)| replacements[param] = Some(arg));
            function[block].body.extend(body);
            function[block].exit = exit;
        }
        changed = true;
    }
    function.replace_uses(&replacements);
    changed
}

/// Moves an arm's body to the block that branches to it.
fn speculate(function: &mut Function, block: Block, arm: Block, body: &[Value]) {
    function[arm] = BlockData::default();
    body.iter().for_each(|&value| function[value].no_signed_wrap = false);
    function[block].body.extend(body);
}

fn is_cheap(op: &Op) -> bool {
    use BinaryOp::*;
    op.is_pure() && !matches!(op, Op::Binary(SDiv | UDiv | SRem | URem))
}

//! Reorders blocks to need fewer registers.

use cranelift_entity::SecondaryMap;
use cruller_ir::{Block, Function, Op, Value};
use smallvec::SmallVec;
use std::collections::HashMap;

/// Makes each value just before its first use, the longest chain first.
pub fn order_by_depth(function: &mut Function) {
    // The length of the chain that leads to each instruction that is still to be placed, and otherwise 0.
    let mut depths = SecondaryMap::<Value, u32>::new();
    for block in function.blocks.keys() {
        let (old, mut new) = (std::mem::take(&mut function[block].body), Vec::new());
        // What is neither pure nor an effect, such as a load, moves no further than to the next effect.
        let mut reads = Vec::new();
        for &value in &old {
            let instruction = &function[value];
            depths[value] = 1 + instruction.args.iter().map(|&arg| depths[arg]).max().unwrap_or(0);
            if instruction.op.has_effect() {
                let operands = deepest_first(&instruction.args, &depths);
                for next in operands.into_iter().chain(reads.drain(..)).chain([value]) {
                    place(function, next, &mut depths, &mut new);
                }
            } else if !instruction.op.is_pure() {
                reads.push(value);
            }
        }
        deepest_first(&old, &depths).into_iter().for_each(|value| place(function, value, &mut depths, &mut new));
        function[block].body = new;
    }
}

fn deepest_first(values: &[Value], depths: &SecondaryMap<Value, u32>) -> SmallVec<[Value; 4]> {
    let mut waiting: SmallVec<_> = values.iter().copied().filter(|&value| depths[value] > 0).collect();
    waiting.sort_by_key(|&value| std::cmp::Reverse(depths[value]));
    waiting
}

fn place(function: &Function, root: Value, depths: &mut SecondaryMap<Value, u32>, placed: &mut Vec<Value>) {
    let mut stack = vec![root];
    while let Some(&value) = stack.last() {
        match deepest_first(&function[value].args, depths).first() {
            Some(&operand) => stack.push(operand),
            None => placed.extend(stack.pop().filter(|_| std::mem::take(&mut depths[value]) > 0)),
        }
    }
}

/// Where a loop's test reads a variable's old value, puts the test and then the variable's step at the end of the block.
pub fn step_after_testing(function: &mut Function) {
    let uses = super::use_counts(function);
    for block in function.blocks.keys() {
        let (exit, body) = (&function[block].exit, &function[block].body);
        let Some(test) = exit.operand().filter(|&it| uses[it] == 1 && body.contains(&it)) else { continue };
        let is_tested = |arg: &Value| function[*arg].op == Op::Param && function[test].args.contains(arg);
        let is_step = |&it: &Value| it != test && function[it].op.is_pure() && function[it].args.iter().any(is_tested);
        let Some(step) = exit.uses().find(|it| is_step(it) && uses[*it] == 1 && body.contains(it)) else { continue };
        function[block].body.retain(|value| ![test, step].contains(value));
        function[block].body.extend([test, step]);
    }
}

/// Moves each select up to an earlier one on the same condition, where its operands allow, so that they share a flag.
pub fn gather_selects(function: &mut Function) {
    // An instruction's place in the old order, or that of the one that it now follows.
    let mut places = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    for block in function.blocks.keys() {
        let (mut body, mut leaders) = (std::mem::take(&mut function[block].body), HashMap::new());
        for (own, &value) in body.iter().enumerate() {
            let (mut place, instruction) = (own, &function[value]);
            if instruction.op == Op::Select {
                let here = |&arg: &Value| places[arg].filter(|place| place.0 == block).map(|place| place.1);
                let (ready, leader) =
                    (instruction.args.iter().filter_map(here).max(), leaders.entry(instruction.args[0]).or_insert(own));
                *leader = if ready <= Some(*leader) { *leader } else { own };
                place = *leader;
            }
            places[value] = Some((block, place));
        }
        body.sort_by_key(|&value| places[value]);
        function[block].body = body;
    }
}

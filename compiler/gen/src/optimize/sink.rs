//! Makes a value again in each block that uses it, where that is free or cheaper than keeping it.

use cranelift_entity::SecondaryMap;
use cruller_ir::*;
use cruller_passes::analysis::Flow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Vectors and pointers have no register, so they must not leave a loop: their parts do.
pub fn sink_composites(function: &mut Function) {
    sink(function, is_composite);
}

fn is_composite(function: &Function, value: Value) -> bool {
    let Instruction { op, ty, .. } = &function[value];
    op.is_pure() && (ty.is_vector() || ty.space().is_some())
}

/// Gives back to their loops up to `count` of the sums with a constant that were taken out of them, such as the
/// addresses of an unrolled tile. Those that share their other operand with the most others go first.
/// Composites must have been sunk. Returns how many there were.
pub fn sink_offsets(function: &mut Function, count: usize) -> usize {
    if count == 0 {
        return 0;
    }
    let (loops, homes) = (Flow::new(function).loops, function.homes());
    let mut families = BTreeMap::<Value, BTreeSet<Value>>::new();
    for (block, data) in &function.blocks {
        for &used in data.body.iter().flat_map(|&value| &function[value].args) {
            let Instruction { op, args, .. } = &function[used];
            let enters_loop = || homes[used].is_some_and(|home| !loops.stays_inside(block, home));
            if *op == Op::Binary(BinaryOp::Add) && function.constant(args[1]).is_some() && enters_loop() {
                families.entry(args[0]).or_default().insert(used);
            }
        }
    }
    let mut families: Vec<_> = families.into_values().filter(|family| family.len() > 1).collect();
    families.sort_by_key(|family| std::cmp::Reverse(family.len()));
    let mut chosen = SecondaryMap::<Value, bool>::new();
    families.into_iter().flatten().take(count).for_each(|value| chosen[value] = true);
    sink(function, |_, value| chosen[value]);
    chosen.values().filter(|&&it| it).count()
}

fn sink(function: &mut Function, is_wanted: impl Fn(&Function, Value) -> bool) {
    let homes = function.homes();
    let mut copies = HashMap::new();
    Builder::rewrite(function, |build, value| {
        copy_operands(build, value, &mut copies, &|build, operand| {
            homes[operand].is_some_and(|home| home != build.block && is_wanted(build.function, operand))
        });
        None
    });
    cruller_passes::opt_dead_code(function);
}

fn copy_operands(
    build: &mut Builder,
    user: Value,
    copies: &mut HashMap<(Block, Value), Value>,
    is_wanted: &impl Fn(&Builder, Value) -> bool,
) {
    for index in 0..build.function[user].args.len() {
        let operand = build.function[user].args[index];
        if !is_wanted(build, operand) {
            continue;
        }
        build.function[user].args[index] = copies.get(&(build.block, operand)).copied().unwrap_or_else(|| {
            let copy = build.function.values.push(build.function[operand].clone());
            copy_operands(build, copy, copies, is_wanted);
            build.function[build.block].body.push(copy);
            copies.insert((build.block, operand), copy);
            copy
        });
    }
}

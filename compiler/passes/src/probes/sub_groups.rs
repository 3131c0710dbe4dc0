//! Probes for a device whose threads each run a sub-group in step, and do what is uniform once for all of it.
//!
//! A thread counts its work-items by ballot. From then on everything that the probes do is uniform, as on the CPU.

use super::counters::Home;
use super::{insert, prepend};
use cruller_format::probes::{Probes, Tile};
use cruller_ir::*;
use std::collections::BTreeSet;

/// As [`super::insert_probes`], for a kernel with no calls, in threads of `width` lanes.
pub fn insert_sub_group_probes(
    module: &mut Module,
    probes: &mut Probes,
    width: u32,
    address: impl Fn(&mut Builder) -> Value,
) {
    let kernel = module.kernel_mut();
    cfg::reverse_postorder(kernel).into_iter().for_each(|block| count_lanes(kernel, block, width));
    return_together(kernel);
    probes.tiles = vec![Tile { width, parts: 1, rows: 1 }];
    insert(module, probes, size_of::<u32>() as u32, Home::Block, address);
}

/// The number of active lanes in which a condition holds.
fn holding(build: &mut Builder, condition: Value) -> Value {
    let lanes = build.push(Op::Ballot, Type::I32, &[condition]);
    let count = build.unary(UnaryOp::PopCount, lanes);
    build.cast(CastOp::ZExt, count, Type::I64)
}

/// Makes a block's counts the thread's, and counts the lanes of each line that has code in it.
fn count_lanes(function: &mut Function, block: Block, width: u32) {
    let body = std::mem::take(&mut function[block].body);
    let is_count = |value: &Value| matches!(function[*value].op, Op::Count(_));
    let (counts, code): (Vec<_>, Vec<_>) = body.into_iter().partition(is_count);
    let lines: BTreeSet<_> = code.iter().map(|&value| function[value].line).filter(|&line| line != 0).collect();
    function[block].body = code;
    if counts.is_empty() && lines.is_empty() {
        return;
    }
    let active = prepend(function, block, |build| {
        let always = build.constant(Type::BOOL, 1);
        holding(build, always)
    });
    let build = &mut Builder::new(function, block);
    for count in counts {
        let Instruction { op, args, .. } = build.function[count].clone();
        let amount = if build.function.constant(args[0]) == Some(1) { active } else { holding(build, args[0]) };
        build.push(op, Type::VOID, &[amount]);
    }
    let all = build.i64(width.into());
    for line in lines {
        build.line = line;
        for (counter, amount) in [(LineCounter::Lanes, all), (LineCounter::ActiveLanes, active)] {
            build.push(Op::Count(Counter::Line(counter)), Type::VOID, &[amount]);
        }
    }
}

/// The epilogue must run once, when the last lane is done.
fn return_together(function: &mut Function) {
    let (blocks, end) = (cfg::reverse_postorder(function), function.add_block());
    for block in blocks {
        if matches!(function[block].exit, Exit::Return(_)) {
            function[end].exit = std::mem::replace(&mut function[block].exit, Exit::Jump(end.into()));
        }
    }
}

//! Splits an induction variable that starts differently in each work-item into its start and a shared counter.
//!
//! The counter is one scalar for all, and the start keeps its stride across a barrier and its base in an address.
//! The counter may wrap where the variable did not, so neither it nor the sum promises otherwise.

use crate::analysis::{Flow, Shapes};
use cranelift_entity::SecondaryMap;
use cruller_ir::{BinaryOp, Block, Builder, Function, Op, Type};

/// `shapes` tells what differs within a work-group.
pub fn opt_inductions(function: &mut Function, flow: &Flow, shapes: &Shapes) {
    let mut replacements = SecondaryMap::new();
    for &header in flow.cfg.order.iter().filter(|&&block| flow.loops.is_header(block)) {
        let [a, b] = flow.cfg.predecessors[header][..] else { continue };
        let (before, latch) = if flow.cfg.is_retreating(a, header) { (b, a) } else { (a, b) };
        for index in 0..function[header].params.len() {
            let param = function[header].params[index];
            let [start, next] = [before, latch].map(|from| edge_args(function, from, header)[index]);
            let (op, ty) = (function[next].op.clone(), function[param].ty);
            let step = match (&op, &function[next].args[..]) {
                (Op::Binary(BinaryOp::Add) | Op::Offset, &[from, step]) if from == param => step,
                (Op::Binary(BinaryOp::Add), &[step, from]) if from == param => step,
                _ => continue,
            };
            let counter_type = if ty.is_int() { ty } else { Type::I64 };
            if shapes[start].is_uniform()
                || !shapes[step].is_uniform()
                || function[step].ty != counter_type
                || ty.is_vector()
            {
                continue;
            }
            let counter = function.add_param(header, counter_type);
            let mut build = Builder::new(function, latch);
            let (zero, counted) = (build.constant(counter_type, 0), build.binary(BinaryOp::Add, counter, step));
            let sum = function.add_value(op, ty, &[start, counter]);

            function[header].body.insert(0, sum);
            edge_args(function, before, header).push(zero);
            edge_args(function, latch, header).push(counted);
            replacements[param] = Some(sum);
        }
    }
    function.replace_uses(&replacements);
    crate::opt_dead_code(function);
}

fn edge_args(function: &mut Function, from: Block, to: Block) -> &mut cruller_ir::Args {
    &mut function[from].exit.edges_mut().iter_mut().find(|edge| edge.to == to).expect("this is a predecessor").args
}

//! Turns a loop that adds to a float by compare-and-exchange, as OpenCL 1.2 has to, into one atomic addition.
//!
//! That is the loop's last round. The rounds before it only read.

use crate::analysis::dependents;
use cruller_ir::*;

struct Sum {
    exchange: Value,
    /// What the round takes the memory to hold: a load, or what the last exchange found.
    guess: Value,
    op: AtomicOp,
    term: Value,
    way_out: Edge,
}

pub fn opt_atomic_sums(function: &mut Function) {
    for block in cfg::reverse_postorder(function) {
        let Some(sum) = find_sum(function, block) else { continue };
        let (address, follows_guess) = (function[sum.exchange].args[0], dependents(function, block, [sum.guess]));
        let (after, before): (Vec<_>, Vec<_>) = function[block].body.iter().partition(|it| follows_guess.contains(it));
        let reads = |value: &Value| !function[*value].op.is_pure() && ![sum.guess, sum.exchange].contains(value);
        if follows_guess.contains(&address) || follows_guess.contains(&sum.term) || after.iter().any(reads) {
            continue;
        }
        for other in function.blocks.values_mut() {
            other.exit.edges_mut().iter_mut().filter(|edge| edge.to == block).for_each(|edge| edge.args.clear());
        }
        function[block] = BlockData { params: Vec::new(), body: before, exit: Exit::Jump(sum.way_out) };
        let mut build = Builder { line: function[sum.exchange].line, function, block };
        let found = build.push(Op::Atomic(sum.op), build.ty(sum.term), &[address, sum.term]);
        for value in [sum.guess, sum.exchange] {
            (function[value].op, function[value].args) = (Op::Cast(CastOp::Bits), [found][..].into());
        }
        function[block].body.extend([sum.guess].into_iter().chain(after.into_iter().filter(|&it| it != sum.guess)));
    }
}

fn find_sum(function: &Function, block: Block) -> Option<Sum> {
    let BlockData { params, body, exit: Exit::Branch { condition, edges, .. } } = &function[block] else { return None };
    let (way_out, back) = match function[*condition].op {
        Op::Compare(Predicate::Eq) => (&edges[0], &edges[1]),
        Op::Compare(Predicate::Ne) => (&edges[1], &edges[0]),
        _ => return None,
    };
    if back.to != block || way_out.to == block {
        return None;
    }
    let plain = |value: Value| match function[value].op {
        Op::Cast(CastOp::Bits) => function[value].args[0],
        _ => value,
    };
    let &exchange = body.iter().find(|&&value| function[value].op == Op::Atomic(AtomicOp::CompareExchange))?;
    let &[address, expected, new] = &function[exchange].args[..] else { return None };
    let (guess, compared) = (plain(expected), &function[*condition].args[..]);
    let is_fresh = match (&params[..], &function[guess]) {
        ([], Instruction { op: Op::Load(_) | Op::Atomic(AtomicOp::Load), args, .. }) => {
            args[0] == address && body.contains(&guess)
        }
        (&[param], _) => param == guess && plain(back.args[0]) == exchange,
        _ => false,
    };
    let Instruction { op, ty, args, .. } = &function[plain(new)];
    let (op, term) = match (op, &args[..]) {
        (Op::Binary(BinaryOp::FAdd), &[a, b]) if plain(b) == guess => (AtomicOp::FAdd, a),
        (Op::Binary(BinaryOp::FAdd), &[a, b]) if plain(a) == guess => (AtomicOp::FAdd, b),
        (Op::Binary(BinaryOp::FSub), &[a, b]) if plain(a) == guess => (AtomicOp::FSub, b),
        _ => return None,
    };
    let only_reads = |&value: &Value| {
        let op = &function[value].op;
        op.is_pure() || matches!(op, Op::Load(Access { volatile: false, .. })) || value == guess || value == exchange
    };
    let ends_on_success = compared == [exchange, expected] || compared == [expected, exchange];
    (ends_on_success && is_fresh && !ty.is_vector() && body.iter().all(only_reads)).then(|| Sum {
        exchange,
        guess,
        op,
        term,
        way_out: way_out.clone(),
    })
}

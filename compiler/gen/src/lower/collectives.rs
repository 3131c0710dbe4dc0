//! Builds the sub-group operations that selection lacks from ballots and shuffles.

use super::term::Term;
use cruller_ir::{BinaryOp::*, Collective::*, Predicate::*, *};

/// `lane` is the `i32` that numbers the lanes, of which there are `width`.
pub fn formula<'p>(op: &Op, args: &[Term<'p>], lane: Term<'p>, width: u32) -> Option<Term<'p>> {
    let x = *args.first()?;
    let (pen, ty) = (x.pen, x.ty());
    let shuffle = |x: Term<'p>, index: Term<'p>| pen.push(Op::SubGroupShuffle, x.ty(), &[x, index]);
    let (kind, combine) = match *op {
        Op::SubGroupShuffle if ty == Type::F64 => return Some(shuffle(x.as_int(), args[1]).as_bits(ty)),
        Op::Collective(Reduce, _) if ty.bits() == 32 => return None,
        Op::Collective(InclusiveScan, _) if ty == Type::I32 => return None,
        Op::Collective(kind, combine) => (kind, combine),
        _ => return None,
    };
    let scan = || pen.push(Op::Collective(InclusiveScan, combine), ty, &[x]);
    if kind == ExclusiveScan && combine == Add {
        return Some(scan() - x);
    }

    let span = u64::from(kind.span(width));
    let mut active = pen.push(Op::Ballot, Type::I32, &[pen.constant(Type::BOOL, 1)]);
    if span < width.into() {
        active = active & lane.like((1 << span) - 1) << (lane & !(span - 1));
    }
    // It is -1 if no bit is set.
    let highest = |bits: Term<'p>| bits.like(31) - bits.unary(UnaryOp::Clz);
    let mut previous = highest(active & ((lane.like(1) << lane) - 1));
    if kind == ExclusiveScan {
        return Some(previous.is(SGe, 0).pick(shuffle(scan(), previous), combine.identity(ty)));
    }
    // Each step doubles the run of active lanes that a sum covers, and the distance to the lane before that run.
    let mut sum = x;
    for _ in 0..span.ilog2() {
        let has_previous = previous.is(SGe, 0);
        sum = has_previous.pick(shuffle(sum, previous).binary(combine, sum), sum);
        previous = has_previous.pick(shuffle(previous, previous), previous);
    }
    Some(if kind == InclusiveScan { sum } else { shuffle(sum, highest(active)) })
}

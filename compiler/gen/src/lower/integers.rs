//! Spells out the integer operations that the hardware lacks, or has only for 32 bits.

use super::term::Term;
use cruller_ir::{BinaryOp::*, Predicate::*, *};

pub fn formula<'p>(op: &Op, ty: Type, args: &[Term<'p>]) -> Option<Term<'p>> {
    if !ty.is_int() {
        return None;
    }
    match *op {
        Op::Binary(op) if ty.is_bool() => boolean(op, args[0], args[1]),
        Op::Unary(op) => unary(op, args[0]),
        Op::Binary(op @ (SDiv | UDiv | SRem | URem)) => super::division::divide(op, args[0], args[1]),
        Op::Binary(op) => binary(op, args[0], args[1]),
        Op::Ternary(op) => Some(funnel(op == TernaryOp::FunnelLeft, args[0], args[1], args[2])),
        Op::Cast(CastOp::Trunc) if ty.is_bool() => Some((args[0].resize(false, Type::I32) & 1).is(Ne, 0)),
        _ => None,
    }
}

fn boolean<'p>(op: BinaryOp, a: Term<'p>, b: Term<'p>) -> Option<Term<'p>> {
    Some(match op {
        And | Or | Xor => return None,
        Add | Sub => a ^ b,
        Mul | UMin | SMax => a & b,
        UMax | SMin | UAddSat | SAddSat => a | b,
        USubSat | SSubSat => a & !b,
        SRem | URem => a.like(0),
        _ => a,
    })
}

fn unary(op: UnaryOp, a: Term) -> Option<Term> {
    let (ty, bits) = (a.ty(), a.bits());
    let word = || a.resize(false, Type::I32);
    Some(match op {
        UnaryOp::Abs if bits != 32 => {
            let sign = a.binary(AShr, bits - 1);
            (a ^ sign) - sign
        }
        UnaryOp::ByteSwap if bits == 16 => a << 8 | a >> 8,
        UnaryOp::ByteSwap if bits == 32 => a << 24 | (a & 0xff00) << 8 | (a >> 8 & 0xff00) | a >> 24,
        UnaryOp::PopCount if bits < 32 => word().unary(op).resize(false, ty),
        UnaryOp::Clz if bits < 32 => (word().unary(op) - (32 - bits)).resize(false, ty),
        UnaryOp::Ctz if bits < 32 => (word() | 1u64 << bits).unary(op).resize(false, ty),
        UnaryOp::ByteSwap | UnaryOp::BitReverse if bits < 32 => (word().unary(op) >> (32 - bits)).resize(false, ty),
        UnaryOp::Abs => return None,
        _ if bits == 32 => return None,
        _ => {
            let (low, high) = (word(), (a >> 32).resize(false, Type::int(ty.bits() - 32)));
            let [of_low, of_high] = [low, high].map(|part| part.unary(op).resize(false, ty));
            match op {
                UnaryOp::PopCount => of_low + of_high,
                UnaryOp::Clz => high.is(Eq, 0).pick(of_low + (bits - 32), of_high),
                UnaryOp::Ctz => low.is(Eq, 0).pick(of_high + 32, of_low),
                _ => of_low << (bits - 32) | of_high,
            }
        }
    })
}

fn binary<'p>(op: BinaryOp, a: Term<'p>, b: Term<'p>) -> Option<Term<'p>> {
    let (ty, bits) = (a.ty(), a.bits());
    let is_native = matches!(bits, 8 | 16 | 32);
    // What a signed result saturates to, if it overflows on the side of `a`.
    let limit = || !(a.like(1) << (bits - 1)) ^ a.binary(AShr, bits - 1);
    Some(match op {
        SMin if !is_native => a.is(SLt, b).pick(a, b),
        SMax if !is_native => a.is(SLt, b).pick(b, a),
        UMin if !is_native => a.is(ULt, b).pick(a, b),
        UMax if !is_native => a.is(ULt, b).pick(b, a),
        USubSat => a.binary(UMax, b) - b,
        UAddSat if bits != 32 => a.binary(UMin, !b) + b,
        SAddSat | SSubSat if bits < 32 => {
            let [a, b] = [a, b].map(|operand| operand.resize(true, Type::I32));
            let most = ty.mask() >> 1;
            (if op == SAddSat { a + b } else { a - b }).binary(SMin, most).binary(SMax, !most).resize(true, ty)
        }
        SAddSat if bits != 32 => {
            let sum = a + b;
            ((sum ^ a) & (sum ^ b)).is(SLt, 0).pick(limit(), sum)
        }
        SSubSat => {
            let difference = a - b;
            ((a ^ b) & (a ^ difference)).is(SLt, 0).pick(limit(), difference)
        }
        _ => return None,
    })
}

fn funnel<'p>(left: bool, high: Term<'p>, low: Term<'p>, count: Term<'p>) -> Term<'p> {
    let bits = high.bits();
    if let Some(count) = count.known().map(|count| count % bits) {
        let up = if left { count } else { bits - count };
        return match count {
            0 if left => high,
            0 => low,
            _ => high << up | low >> (bits - up),
        };
    }
    let count = count.binary(URem, bits);
    if high.value == low.value && bits.is_power_of_two() {
        let rest = -count & (bits - 1);
        return if left { high << count | low >> rest } else { high << rest | low >> count };
    }
    // In two steps, so that no count is the whole width.
    let rest = count.like(bits - 1) - count;
    if left { high << count | low >> 1 >> rest } else { high << 1 << rest | low >> count }
}

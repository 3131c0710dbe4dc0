//! Integer division. The hardware divides 32 bits, slowly, so a constant divisor becomes a product.

use super::term::Term;
use cruller_ir::{BinaryOp::*, Predicate::*, *};

pub fn divide<'p>(op: BinaryOp, a: Term<'p>, b: Term<'p>) -> Option<Term<'p>> {
    let (ty, bits) = (a.ty(), a.bits());
    let (signed, wants_quotient) = (matches!(op, SDiv | SRem), matches!(op, SDiv | UDiv));
    let from_quotient = |quotient| if wants_quotient { quotient } else { a - quotient * b };
    let divisor = b.known().filter(|&divisor| divisor > 0 && (!signed || ty.signed(divisor) > 0));
    Some(match (divisor, bits) {
        (Some(divisor), _) if divisor.is_power_of_two() => {
            let shift = u64::from(divisor.ilog2());
            match op {
                URem => a & (divisor - 1),
                UDiv => a >> shift,
                _ => from_quotient((a + (a.binary(AShr, bits - 1) & (divisor - 1))).binary(AShr, shift)),
            }
        }
        (Some(divisor), 32) if signed => from_quotient(by_signed_constant(a, divisor)),
        (Some(divisor), 32) => from_quotient(by_constant(a, divisor)),
        (_, 32 | 65..) => return None,
        (_, 64) if signed => {
            let [sign_a, sign_b] = [a, b].map(|operand| operand.binary(AShr, 63));
            let result =
                ((a ^ sign_a) - sign_a).binary(if wants_quotient { UDiv } else { URem }, (b ^ sign_b) - sign_b);
            let sign = if wants_quotient { sign_a ^ sign_b } else { sign_a };
            (result ^ sign) - sign
        }
        (_, 64) => {
            let [[low_a, high_a], [low_b, high_b]] = [a, b].map(Term::halves);
            let small = || low_a.binary(op, low_b).resize(false, ty);
            (high_a | high_b).is(Eq, 0).branch(small, || long_division(a, b)[usize::from(!wants_quotient)])
        }
        _ => {
            let wide = if bits < 32 { Type::I32 } else { Type::I64 };
            a.resize(signed, wide).binary(op, b.resize(signed, wide)).resize(signed, ty)
        }
    })
}

/// Granlund and Montgomery's method, for a divisor that is no power of two.
fn by_constant(a: Term, divisor: u64) -> Term {
    let shift = u64::from(divisor.ilog2());
    let factor = (1u64 << (32 + shift)).div_ceil(divisor);
    if u128::from(factor) * u128::from(divisor) - (1 << (32 + shift)) <= 1 << shift {
        return a.binary(UMulHigh, factor) >> shift;
    }
    // The factor has 33 bits, of which the constant keeps the low 32.
    let part = a.binary(UMulHigh, (1u128 << (33 + shift)).div_ceil(divisor.into()) as u64);
    (((a - part) >> 1) + part) >> shift
}

/// A magnitude has a bit to spare, so the factor always fits.
fn by_signed_constant(a: Term, divisor: u64) -> Term {
    let (shift, sign) = (u64::from(divisor.ilog2()), a.binary(AShr, 31));
    let quotient = a.unary(UnaryOp::Abs).binary(UMulHigh, (1u64 << (32 + shift)).div_ceil(divisor)) >> shift;
    (quotient ^ sign) - sign
}

/// The quotient and remainder of 64 bits. Each round takes away an estimate that is too small by at most one part in
/// 2^19, plus one. So after four the remainder is under twice the divisor.
fn long_division<'p>(a: Term<'p>, b: Term<'p>) -> [Term<'p>; 2] {
    let roughly = |number: Term<'p>| {
        let [low, high] = number.halves().map(|half| half.cast(CastOp::UToF, Type::F32));
        high.fma(2f64.powi(32), low)
    };
    let inverse = roughly(b).unary(UnaryOp::NativeRecip) * (1.0 - 2f64.powi(-20));
    let (mut quotient, mut remainder) = (a.like(0), a);
    for _ in 0..4 {
        let estimate = (roughly(remainder) * inverse).cast(CastOp::FToU, Type::I64);
        (quotient, remainder) = (quotient + estimate, remainder - estimate * b);
    }
    let is_short = remainder.is(UGe, b);
    [quotient + is_short.resize(false, Type::I64), is_short.pick(remainder - b, remainder)]
}

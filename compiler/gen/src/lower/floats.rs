//! Spells out the floating-point operations that the hardware lacks: most of those on `half`, the rounding of
//! `double`, and comparisons that hold for NaN.

use super::doubles;
use super::term::Term;
use cruller_gen_isa::Chip;
use cruller_ir::{BinaryOp::*, Predicate::*, UnaryOp::*, *};

pub fn formula<'p>(chip: &Chip, op: &Op, args: &[Term<'p>]) -> Option<Term<'p>> {
    let a = *args.first().filter(|first| first.ty().is_float())?;
    let (ty, sign) = (a.ty(), 1u64 << (a.bits() - 1));
    let is_native_half = matches!(op, Op::Binary(FAdd | FSub | FMul) | Op::Ternary(_) | Op::Compare(_)) && chip.half;
    Some(match *op {
        Op::Compare(predicate) if let Some(holds) = compare(predicate, a, args[1]) => holds,
        Op::Binary(CopySign) if a.bits() == 64 => {
            let ([low, high], [_, other]) = (a.halves(), args[1].halves());
            Term::from_halves(ty, [low, high & 0x7fff_ffff | other & 0x8000_0000])
        }
        Op::Binary(CopySign) => (a.as_int() & !sign | args[1].as_int() & sign).as_bits(ty),
        Op::Unary(FNeg) if ty == Type::F16 => (a.as_int() ^ sign).as_bits(ty),
        Op::Unary(FAbs) if ty == Type::F16 => (a.as_int() & !sign).as_bits(ty),
        Op::Unary(_) | Op::Binary(_) | Op::Ternary(_) | Op::Compare(_) if ty == Type::F16 && !is_native_half => {
            let wide: Vec<_> = args.iter().map(|arg| arg.cast(CastOp::FResize, Type::F32)).collect();
            match op {
                Op::Compare(_) => a.pen.push(op.clone(), Type::BOOL, &wide),
                _ => a.pen.push(op.clone(), Type::F32, &wide).cast(CastOp::FResize, ty),
            }
        }
        Op::Binary(FDiv) if ty == Type::F32 => return divide(chip, a, args[1]),
        _ if ty != Type::F64 => return None,
        Op::Binary(FDiv) => doubles::divide(a, args[1]),
        Op::Unary(Sqrt) => doubles::square_root(a),
        Op::Unary(Rsqrt | NativeRsqrt) => a.like(1.0) / a.unary(Sqrt),
        Op::Unary(NativeRecip) => a.like(1.0) / a,
        Op::Unary(op @ (Floor | Ceil | RoundToZero | RoundEven)) => doubles::round(op, a),
        _ => return None,
    })
}

/// The hardware multiplies by the divisor's reciprocal, so that must be a normal number.
fn divide<'p>(chip: &Chip, a: Term<'p>, b: Term<'p>) -> Option<Term<'p>> {
    let (limit, scale) = (2f64.powi(96), 2f64.powi(32));
    let known = |x: Term| x.known().map(|bits| f64::from(f32::from_bits(bits as u32)));
    if known(a) == Some(1.0) || known(b).is_some_and(|b| (1.0 / limit..=limit).contains(&b.abs())) {
        return None;
    }
    let size = b.unary(FAbs);
    let mut factor = size.is(FGt, limit).pick(b.like(1.0 / scale), 1.0);
    if chip.denormals {
        factor = size.is(FLt, 1.0 / limit).pick(b.like(scale), factor);
    }
    Some(a * factor * (b * factor).unary(NativeRecip))
}

/// The hardware's "not equal" holds for NaN, and its other comparisons do not.
fn compare<'p>(predicate: Predicate, a: Term<'p>, b: Term<'p>) -> Option<Term<'p>> {
    let is_number = |x: Term| x.known().is_some_and(|bits| bits & x.ty().mask() >> 1 <= FMin.identity(x.ty()));
    Some(match predicate {
        FNe => a.is(FLt, b) | a.is(FGt, b),
        FOrdered if is_number(b) => a.is(FEq, a),
        FOrdered => a.is(FEq, a) & b.is(FEq, b),
        FUnordered if is_number(b) => a.is(FUNe, a),
        FUnordered => a.is(FUNe, a) | b.is(FUNe, b),
        FUEq => !a.is(FNe, b),
        FULt => !a.is(FGe, b),
        FULe => !a.is(FGt, b),
        FUGt => !a.is(FLe, b),
        FUGe => !a.is(FLt, b),
        _ => return None,
    })
}

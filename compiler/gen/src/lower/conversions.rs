//! Leaves only the conversions that one `mov` makes: between `float` and any other type of up to 32 bits, and between
//! `double` and 32 bits.

use super::term::Term;
use cruller_gen_isa::Chip;
use cruller_ir::{BinaryOp::*, CastOp::*, Predicate::*, *};

const TWO_TO_32: f64 = (1u64 << 32) as f64;

pub fn formula<'p>(chip: &Chip, op: &Op, to: Type, args: &[Term<'p>]) -> Option<Term<'p>> {
    let (&Op::Cast(op), &[x]) = (op, args) else { return None };
    match op {
        FResize => resize(chip, x, to),
        FToS | FToU => to_integer(op, x, to),
        SToF | UToF => to_float(op, x, to),
        _ => None,
    }
}

fn resize<'p>(chip: &Chip, x: Term<'p>, to: Type) -> Option<Term<'p>> {
    let single = || x.cast(FResize, Type::F32);
    Some(match (x.bits(), to.bits()) {
        (16, 64) => single().cast(FResize, to),
        // Rounding to odd on the way makes the second rounding harmless.
        (64, 16) => {
            let (nearest, magnitude) = (single(), |x: Term<'p>| x.unary(UnaryOp::FAbs));
            let back = nearest.cast(FResize, Type::F64);
            let truncated = nearest.as_int() + magnitude(back).is(FGt, magnitude(x)).resize(true, Type::I32);
            (truncated | back.is(FUNe, x).resize(false, Type::I32)).as_bits(Type::F32).cast(FResize, to)
        }
        // Only `printf` does this, and only for the bits. Denormals are flushed.
        (32, 64) if !chip.wide_types => {
            let (bits, exponent) = (x.as_int(), x.as_int() >> 23 & 0xff);
            let rebias = exponent.is(Eq, 0xff).pick(bits.like((2047 - 255) << 20), (1023 - 127) << 20);
            let magnitude = exponent.is(Ne, 0).pick(bits & 0x7fff_ffff, 0);
            let high = exponent.is(Ne, 0).pick((magnitude >> 3) + rebias, 0) | bits & 0x8000_0000;
            Term::from_halves(to, [magnitude << 29, high])
        }
        _ => return None,
    })
}

fn to_integer(op: CastOp, x: Term, to: Type) -> Option<Term> {
    let most = to.mask() >> u32::from(op == FToS);
    Some(match (x.bits(), to.bits()) {
        (16, _) => x.cast(FResize, Type::F32).cast(op, to),
        (32, 8 | 16) | (_, 32 | 65..) => return None,
        (_, 64) if op == FToU => {
            let high = (x * TWO_TO_32.recip()).cast(op, Type::I32);
            let low = high.cast(UToF, x.ty()).fma(-TWO_TO_32, x).cast(op, Type::I32);
            Term::from_halves(to, [low | x.is(FGe, TWO_TO_32 * TWO_TO_32).resize(true, Type::I32), high])
        }
        (_, 64) => {
            let (magnitude, sign) = (x.unary(UnaryOp::FAbs).cast(FToU, to), x.is(FLt, 0.0).resize(true, to));
            magnitude.is(SLt, 0).pick(sign ^ most, (magnitude ^ sign) - sign)
        }
        (_, bits) => {
            let wide = x.cast(op, if bits < 32 { Type::I32 } else { Type::I64 });
            let clamped =
                if op == FToS { wide.binary(SMin, most).binary(SMax, !most) } else { wide.binary(UMin, most) };
            clamped.resize(false, to)
        }
    })
}

fn to_float(op: CastOp, x: Term, to: Type) -> Option<Term> {
    let signed = op == SToF;
    Some(match (x.bits(), to.bits()) {
        // Whatever a float rounds is too large for a half.
        (_, 16) => x.cast(op, Type::F32).cast(FResize, to),
        (8 | 16, 32) | (32 | 65.., _) => return None,
        (..32, _) => x.resize(signed, Type::I32).cast(op, to),
        (..=63, _) => x.resize(signed, Type::I64).cast(op, to),
        _ if let Some(narrow) = x.operand_of(Op::Cast(ZExt)) => narrow.cast(UToF, to),
        _ if let Some(narrow) = x.operand_of(Op::Cast(SExt)).filter(|_| signed) => narrow.cast(SToF, to),
        (_, 64) => {
            let [low, high] = x.halves();
            high.cast(op, to).fma(TWO_TO_32, low.cast(UToF, to))
        }
        _ if signed => (x.unary(UnaryOp::Abs).cast(UToF, to).as_int() | x.halves()[1] & 0x8000_0000).as_bits(to),
        // The top 32 bits, with the lowest set if any below them is, round as the whole does.
        _ => {
            let spare = x.halves()[1].unary(UnaryOp::Clz);
            let [low, high] = (x << spare.resize(false, Type::I64)).halves();
            let scale = ((spare.like(127 + 32) - spare) << 23).as_bits(to);
            (high | low.binary(UMin, 1)).cast(UToF, to) * scale
        }
    })
}

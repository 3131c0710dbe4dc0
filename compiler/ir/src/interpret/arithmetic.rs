//! What the lane-wise operations do to one element. An element is its bits, zero-extended; `None` is unspecified.
//!
//! Floats are computed as doubles and then rounded, which for the basic operations on narrower types is exact.

use crate::{BinaryOp, CastOp, Predicate, TernaryOp, Type, UnaryOp};
use half::f16;
use std::cmp::Ordering::{Equal, Greater, Less};

pub fn mask(ty: Type) -> u128 {
    u128::MAX >> (128 - ty.bits())
}

pub fn signed(ty: Type, bits: u128) -> i128 {
    let spare = 128 - ty.bits();
    (bits << spare) as i128 >> spare
}

fn sign_bit(ty: Type) -> u128 {
    1 << (ty.bits() - 1)
}

fn saturate_signed(ty: Type, number: i128) -> u128 {
    let largest = (sign_bit(ty) - 1) as i128;
    number.clamp(-largest - 1, largest) as u128
}

fn float(ty: Type, bits: u128) -> f64 {
    match ty.bits() {
        16 => f16::from_bits(bits as u16).to_f64(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    }
}

fn rounded(ty: Type, number: f64) -> u128 {
    let single = number as f32;
    match ty.bits() {
        16 => {
            // `f16::from_f64` may round twice. Rounding to odd on the way makes that harmless.
            let truncated = single.to_bits() - u32::from(f64::from(single).abs() > number.abs());
            let odd = truncated | u32::from(f64::from(single) != number);
            f16::from_f32(f32::from_bits(odd)).to_bits().into()
        }
        32 => single.to_bits().into(),
        _ => number.to_bits().into(),
    }
}

pub fn unary(op: UnaryOp, ty: Type, a: u128) -> u128 {
    use UnaryOp::*;
    let spare = 128 - ty.bits();
    let map = |function: fn(f64) -> f64| rounded(ty, function(float(ty, a)));
    match op {
        Abs => signed(ty, a).unsigned_abs(),
        PopCount => a.count_ones().into(),
        Clz => (a.leading_zeros() - spare).into(),
        Ctz => a.trailing_zeros().min(ty.bits()).into(),
        ByteSwap => a.swap_bytes() >> spare,
        BitReverse => a.reverse_bits() >> spare,
        FNeg => a ^ sign_bit(ty),
        FAbs => a & !sign_bit(ty),
        Sqrt | NativeSqrt => map(f64::sqrt),
        Rsqrt | NativeRsqrt => map(|x| x.sqrt().recip()),
        NativeRecip => map(f64::recip),
        NativeExp2 => map(f64::exp2),
        NativeLog2 => map(f64::log2),
        NativeSin => map(f64::sin),
        NativeCos => map(f64::cos),
        Floor => map(f64::floor),
        Ceil => map(f64::ceil),
        RoundToZero => map(f64::trunc),
        RoundEven => map(f64::round_ties_even),
    }
}

pub fn binary(op: BinaryOp, ty: Type, a: u128, b: u128) -> Option<u128> {
    use BinaryOp::*;
    let (signed_a, signed_b) = (signed(ty, a), signed(ty, b));
    let (x, y) = if ty.is_float() { (float(ty, a), float(ty, b)) } else { (0.0, 0.0) };
    let bits = match op {
        SDiv | SRem if a == sign_bit(ty) && signed_b == -1 => return None,
        Shl | LShr | AShr if b >= ty.bits().into() => return None,
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        UMulHigh => a.wrapping_mul(b) >> ty.bits(),
        SDiv => signed_a.checked_div(signed_b)? as u128,
        UDiv => a.checked_div(b)?,
        SRem => signed_a.checked_rem(signed_b)? as u128,
        URem => a.checked_rem(b)?,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << b,
        LShr => a >> b,
        AShr => (signed_a >> b) as u128,
        SMin => signed_a.min(signed_b) as u128,
        SMax => signed_a.max(signed_b) as u128,
        UMin => a.min(b),
        UMax => a.max(b),
        SAddSat => saturate_signed(ty, signed_a.saturating_add(signed_b)),
        UAddSat => a.saturating_add(b).min(mask(ty)),
        SSubSat => saturate_signed(ty, signed_a.saturating_sub(signed_b)),
        USubSat => a.saturating_sub(b),
        FAdd => rounded(ty, x + y),
        FSub => rounded(ty, x - y),
        FMul => rounded(ty, x * y),
        FDiv => rounded(ty, x / y),
        FMin if y < x || x.is_nan() => b,
        FMax if y > x || x.is_nan() => b,
        FMin | FMax => a,
        FScale => rounded(ty, x * (y / 2.0).floor().exp2() * (y / 2.0).ceil().exp2()),
        CopySign => a & !sign_bit(ty) | b & sign_bit(ty),
    };
    Some(bits & mask(ty))
}

/// Whether the signed result of an add, subtract, multiply or left shift fits its type.
pub fn fits_signed(op: BinaryOp, ty: Type, a: u128, b: u128) -> bool {
    let exact = match op {
        BinaryOp::Add => signed(ty, a).checked_add(signed(ty, b)),
        BinaryOp::Sub => signed(ty, a).checked_sub(signed(ty, b)),
        BinaryOp::Mul => signed(ty, a).checked_mul(signed(ty, b)),
        _ => signed(ty, a).checked_mul(1 << b.min(126)),
    };
    exact.is_some_and(|exact| signed(ty, exact as u128) == exact)
}

pub fn ternary(op: TernaryOp, ty: Type, a: u128, b: u128, c: u128) -> u128 {
    let count = (c % u128::from(ty.bits())) as u32;
    let funnel_left = |count| (a.unbounded_shl(count) | b.unbounded_shr(ty.bits() - count)) & mask(ty);
    let single = |bits: u128| f32::from_bits(bits as u32);
    match op {
        TernaryOp::Fma if ty.bits() == 32 => single(a).mul_add(single(b), single(c)).to_bits().into(),
        TernaryOp::Fma => rounded(ty, float(ty, a).mul_add(float(ty, b), float(ty, c))),
        TernaryOp::FunnelLeft => funnel_left(count),
        TernaryOp::FunnelRight => funnel_left(ty.bits() - count),
    }
}

/// `ty` is the operands' type.
pub fn compare(predicate: Predicate, ty: Type, a: u128, b: u128) -> bool {
    use Predicate::*;
    let order = match predicate {
        Eq | Ne | ULt | ULe | UGt | UGe => Some(a.cmp(&b)),
        SLt | SLe | SGt | SGe => Some(signed(ty, a).cmp(&signed(ty, b))),
        _ => float(ty, a).partial_cmp(&float(ty, b)),
    };
    let Some(order) = order else { return matches!(predicate, FUEq | FUNe | FULt | FULe | FUGt | FUGe | FUnordered) };
    match predicate {
        Eq | FEq | FUEq => order == Equal,
        Ne | FNe | FUNe => order != Equal,
        SLt | ULt | FLt | FULt => order == Less,
        SLe | ULe | FLe | FULe => order != Greater,
        SGt | UGt | FGt | FUGt => order == Greater,
        SGe | UGe | FGe | FUGe => order != Less,
        FOrdered => true,
        FUnordered => false,
    }
}

pub fn cast(op: CastOp, from: Type, to: Type, a: u128) -> u128 {
    use CastOp::*;
    let bits = match op {
        Trunc | ZExt | Bits => a,
        SExt => signed(from, a) as u128,
        FResize => rounded(to, float(from, a)),
        FToS => saturate_signed(to, float(from, a) as i128),
        FToU => (float(from, a) as u128).min(mask(to)),
        // Through a double, a long would be rounded twice.
        SToF if to.bits() == 32 => (signed(from, a) as f32).to_bits().into(),
        UToF if to.bits() == 32 => (a as f32).to_bits().into(),
        SToF => rounded(to, signed(from, a) as f64),
        UToF => rounded(to, a as f64),
    };
    bits & mask(to)
}

//! Spells out the arithmetic whose meaning in the IR is not that of x86 or of LLVM.
//!
//! After this pass no division traps, no shift count is too large, and a conversion's result is used only where
//! its operand is in range, or the IR leaves it unspecified.

use cruller_format::target::X86Level;
use cruller_ir::{BinaryOp::*, *};

pub fn lower_arithmetic(function: &mut Function, level: X86Level) {
    Builder::rewrite(function, |build, value| {
        let Instruction { op, ty, args, .. } = build.function[value].clone();
        match op {
            Op::Binary(op @ (SDiv | UDiv | SRem | URem)) => divide(build, op, args[0], args[1], level),
            Op::Binary(op @ (Shl | LShr | AShr))
                if build.function.constant(args[1]).is_none_or(|count| count >= ty.bits().into()) =>
            {
                let limit = if ty.bits().is_power_of_two() { And } else { UMin };
                let count = build.binary_with(limit, args[1], u64::from(ty.bits()) - 1);
                Some(build.binary(op, args[0], count))
            }
            Op::Binary(op @ (FMin | FMax)) => Some(extremum(build, op, args[0], args[1])),
            Op::Cast(op @ (CastOp::FToS | CastOp::FToU)) => Some(saturate(build, op == CastOp::FToS, args[0], ty)),
            Op::Unary(UnaryOp::Rsqrt) => Some(rsqrt(build, args[0], level)),
            _ => None,
        }
    });
}

fn float(build: &mut Builder, ty: Type, number: f64) -> Value {
    build.constant(ty, if ty.bits() == 32 { (number as f32).to_bits().into() } else { number.to_bits() })
}

fn divide(build: &mut Builder, op: BinaryOp, left: Value, right: Value, level: X86Level) -> Option<Value> {
    let (ty, signed) = (build.ty(left), matches!(op, SDiv | SRem));
    let divisors =
        if build.function[right].op == Op::Build { build.function[right].args.clone() } else { [right][..].into() };
    if divisors.iter().all(|&divisor| build.function.signed_constant(divisor).is_some_and(|it| it != 0 && it != -1)) {
        return None;
    }
    let (to_float, to_int) = if signed { (CastOp::SToF, CastOp::FToS) } else { (CastOp::UToF, CastOp::FToU) };
    if !ty.is_vector() || ty.bits() > 32 {
        let mut would_trap = build.compare_with(Predicate::Eq, right, 0);
        if signed && ty.bits() <= 64 {
            let is_least = build.compare_with(Predicate::Eq, left, 1 << (ty.bits() - 1));
            let is_minus_one = build.compare_with(Predicate::Eq, right, u64::MAX);
            let overflows = build.binary(And, is_least, is_minus_one);
            would_trap = build.binary(Or, would_trap, overflows);
        }
        let one = build.constant(ty, 1);
        let right = build.select(would_trap, one, right);
        return Some(build.binary(op, left, right));
    }
    // x86 divides only floats in vectors. With bits to spare, the rounded quotient truncates to the exact one.
    let (wide, nudge) = if ty.bits() <= 16 { (Type::F32, 2f64.powi(-20)) } else { (Type::F64, 2f64.powi(-40)) };
    let dividend = build.cast(to_float, left, wide);
    let quotient = if build.function[right].op == Op::Splat {
        // So does the product with a reciprocal that is slightly too large.
        let (divisor, above_one) = (build.extract(right, 0), float(build, wide, 1.0 + nudge));
        let divisor = build.cast(to_float, divisor, wide);
        let reciprocal = build.binary(FDiv, above_one, divisor);
        let reciprocal = build.splat(reciprocal, ty.lanes());
        build.binary(FMul, dividend, reciprocal)
    } else {
        let divisor = build.cast(to_float, right, wide);
        build.binary(FDiv, dividend, divisor)
    };
    let quotient = if signed || level == X86Level::Avx512 || ty.bits() != 32 {
        build.cast(to_int, quotient, ty)
    } else {
        // Only AVX-512 converts to unsigned numbers, and only a division by one can need that.
        let (is_one, signed) = (build.compare_with(Predicate::Eq, right, 1), build.cast(CastOp::FToS, quotient, ty));
        build.select(is_one, left, signed)
    };
    if matches!(op, SDiv | UDiv) {
        return Some(quotient);
    }
    let product = build.binary(Mul, quotient, right);
    Some(build.binary(Sub, left, product))
}

/// Against a number, one instruction does it.
fn extremum(build: &mut Builder, op: BinaryOp, first: Value, second: Value) -> Value {
    let ty = build.ty(first);
    let (strictly, or_equal) =
        if op == FMin { (Predicate::FLt, Predicate::FLe) } else { (Predicate::FGt, Predicate::FGe) };
    let magnitude = build.function.constant(second).map(|bits| bits & (ty.mask() >> 1));
    if let Some(magnitude) = magnitude.filter(|&bits| bits <= FMin.identity(ty)) {
        // Only zeros are equal and yet differ.
        let keeps = build.compare(if magnitude == 0 { or_equal } else { strictly }, first, second);
        return build.select(keeps, first, second);
    }
    let (is_beyond, is_nan) =
        (build.compare(strictly, second, first), build.compare(Predicate::FUnordered, first, first));
    let chosen = build.select(is_beyond, second, first);
    build.select(is_nan, second, chosen)
}

fn saturate(build: &mut Builder, signed: bool, value: Value, ty: Type) -> Value {
    let value = if build.ty(value).bits() == 16 { build.cast(CastOp::FResize, value, Type::F32) } else { value };
    let (from, digits) = (build.ty(value), ty.bits() - u32::from(signed));
    let (end, most) = (2f64.powi(digits as i32), ty.mask() >> u32::from(signed));
    let least = float(build, from, if signed { -end } else { 0.0 });
    let is_above_least = build.compare(Predicate::FGt, value, least);
    let mut clamped = build.select(is_above_least, value, least);
    let result = if ty.bits() < 24 {
        let most = float(build, from, most as f64);
        clamped = extremum(build, FMin, clamped, most);
        let whole = build.cast(CastOp::FToS, clamped, Type::I32);
        build.cast(CastOp::Trunc, whole, ty)
    } else {
        let (whole, end) =
            (build.cast(if signed { CastOp::FToS } else { CastOp::FToU }, clamped, ty), float(build, from, end));
        let (is_past_end, most) = (build.compare(Predicate::FGe, value, end), build.constant(ty, most));
        build.select(is_past_end, most, whole)
    };
    if !signed {
        return result;
    }
    let (is_number, zero) = (build.compare(Predicate::FOrdered, value, value), build.constant(ty, 0));
    build.select(is_number, result, zero)
}

/// AVX-512's estimate takes denormals, and is good enough that one step of Newton's leaves under 1 ulp of error.
fn rsqrt(build: &mut Builder, value: Value, level: X86Level) -> Value {
    let ty = build.ty(value);
    let (half, one) = (float(build, ty, 0.5), float(build, ty, 1.0));
    if level < X86Level::Avx512 {
        let root = build.unary(UnaryOp::Sqrt, value);
        return build.binary(FDiv, one, root);
    }
    let estimate = build.unary(UnaryOp::NativeRsqrt, value);
    let (root, halved) = (build.binary(FMul, value, estimate), build.binary(FMul, estimate, half));
    let negated = build.unary(UnaryOp::FNeg, root);
    let error = build.push(Op::Ternary(TernaryOp::Fma), ty, &[negated, estimate, one]);
    let refined = build.push(Op::Ternary(TernaryOp::Fma), ty, &[halved, error, estimate]);
    // For zero and infinity the estimate is right, and the step gives NaN.
    let is_number = build.compare(Predicate::FOrdered, error, error);
    build.select(is_number, refined, estimate)
}

//! Picks the instructions that LLVM would not: estimates, and conversions that round and saturate at once.

use crate::{nvvm, register};
use cruller_ir::{BinaryOp::*, UnaryOp::*, *};

pub fn lower_arithmetic(function: &mut Function) {
    Builder::rewrite(function, |build, value| {
        let Instruction { op, ty, args, .. } = build.function[value].clone();
        let may_be_tiny = || least(build.function, args[0], 8) < f32::MIN_POSITIVE;
        let name = match op {
            Op::Cast(op @ (CastOp::FToS | CastOp::FToU)) => {
                return Some(to_int(build, op == CastOp::FToS, args[0], ty));
            }
            Op::Binary(UMulHigh) => return Some(nvvm(build, "mulhi.ull", ty, &args)),
            // Taking denormals costs three more instructions.
            Op::Unary(NativeSqrt) if may_be_tiny() => "sqrt.approx.f",
            Op::Unary(Rsqrt) if may_be_tiny() => "rsqrt.approx.f",
            Op::Unary(NativeSqrt) => "sqrt.approx.ftz.f",
            Op::Unary(Rsqrt | NativeRsqrt) => "rsqrt.approx.ftz.f",
            Op::Unary(NativeRecip) => "rcp.approx.ftz.f",
            Op::Unary(NativeExp2) => "ex2.approx.ftz.f32",
            Op::Unary(NativeLog2) => "lg2.approx.ftz.f",
            Op::Unary(NativeSin) => "sin.approx.ftz.f",
            Op::Unary(NativeCos) => "cos.approx.ftz.f",
            _ => return None,
        };
        let operand = if may_fold(build.function, args[0], 6) { opaque(build, args[0]) } else { args[0] };
        Some(nvvm(build, name, ty, &[operand]))
    });
}

/// Whether a value may turn out to be a constant, as far as `depth` operations show.
fn may_fold(function: &Function, value: Value, depth: u32) -> bool {
    let Instruction { op, args, .. } = &function[value];
    match op {
        Op::Load(_) => {
            function[args[0]].ty.space().is_some_and(|space| matches!(space, Space::Constant | Space::Private))
        }
        Op::Intrinsic(_) | Op::Atomic(_) => false,
        Op::Select => true,
        _ => depth == 0 || args.iter().all(|&arg| may_fold(function, arg, depth - 1)),
    }
}

/// The assembler would fold an estimate to the exact result, and so give one variant other bits than the next.
fn opaque(build: &mut Builder, value: Value) -> Value {
    let (multiprocessors, bits) = (register(build, "nsmid"), build.bit_cast(value, Type::I32));
    let zero = build.binary_with(LShr, multiprocessors, 24);
    let same = build.binary(Xor, bits, zero);
    build.bit_cast(same, Type::F32)
}

/// A bound below a float that is not NaN, from at most `depth` operations: a sum of squares is not negative.
fn least(function: &Function, value: Value, depth: u32) -> f32 {
    let of = |value| least(function, value, depth - 1);
    match (&function[value].op, &function[value].args[..]) {
        (&Op::Const(bits), _) if !f32::from_bits(bits as u32).is_nan() => f32::from_bits(bits as u32),
        _ if depth == 0 => f32::NEG_INFINITY,
        (Op::Unary(FAbs), _) => 0.0,
        (Op::Binary(FMul), [a, b]) if a == b => 0.0,
        (Op::Ternary(TernaryOp::Fma), &[a, b, addend]) if a == b => of(addend),
        (Op::Binary(FAdd), &[a, b]) => (of(a) + of(b)).max(f32::NEG_INFINITY),
        _ => f32::NEG_INFINITY,
    }
}

fn to_int(build: &mut Builder, signed: bool, mut value: Value, ty: Type) -> Value {
    let rounding = match build.function[value].op {
        Op::Unary(RoundEven) => "rn",
        Op::Unary(Floor) => "rm",
        Op::Unary(Ceil) => "rp",
        _ => "rz",
    };
    if rounding != "rz" {
        value = build.function[value].args[0];
    }
    if build.ty(value).bits() == 16 {
        value = build.cast(CastOp::FResize, value, Type::F32);
    }
    let (is_float, wide) = (build.ty(value).bits() == 32, if ty.bits() <= 32 { Type::I32 } else { Type::I64 });
    let [from, sign, to] =
        [if is_float { "f" } else { "d" }, if signed { "" } else { "u" }, if wide == Type::I32 { "i" } else { "ll" }];
    let mut whole = nvvm(build, &format!("{from}2{sign}{to}.{rounding}"), wide, &[value]);
    // Only from a float to 32 bits does a NaN become 0.
    if !is_float || wide != Type::I32 {
        let (is_number, zero) = (build.compare(Predicate::FOrdered, value, value), build.constant(wide, 0));
        whole = build.select(is_number, whole, zero);
    }
    if ty.bits() < wide.bits() {
        let most = ty.mask() >> u32::from(signed);
        whole = build.binary_with(if signed { SMin } else { UMin }, whole, most);
        whole = if signed { build.binary_with(SMax, whole, !most) } else { whole };
    }
    build.resize(if signed { CastOp::SExt } else { CastOp::ZExt }, whole, ty)
}

//! The operations that LLVM and the IR share, for the importer to read one way and the emitter the other.

use crate::{AtomicOp::*, IntPredicate::*, Opcode::*, RealPredicate::*};
use cruller_ir::{AtomicOp, BinaryOp::*, CastOp::*, Op, Predicate, TernaryOp::*, UnaryOp::*};

type Pairs<Ir, Llvm> = &'static [(Ir, Llvm)];

pub fn to_ir<Ir: Clone, Llvm: PartialEq<Key>, Key>(pairs: Pairs<Ir, Llvm>, wanted: Key) -> Option<Ir> {
    pairs.iter().find(|pair| pair.1 == wanted).map(|pair| pair.0.clone())
}

pub fn to_llvm<Ir: PartialEq, Llvm: Copy>(pairs: Pairs<Ir, Llvm>, wanted: &Ir) -> Option<Llvm> {
    pairs.iter().find(|pair| pair.0 == *wanted).map(|pair| pair.1)
}

/// LLVM leaves some cases of these undefined that the IR does not.
pub const OPCODES: Pairs<Op, crate::Opcode> = &[
    (Op::Binary(Add), LLVMAdd),
    (Op::Binary(Sub), LLVMSub),
    (Op::Binary(Mul), LLVMMul),
    (Op::Binary(SDiv), LLVMSDiv),
    (Op::Binary(UDiv), LLVMUDiv),
    (Op::Binary(SRem), LLVMSRem),
    (Op::Binary(URem), LLVMURem),
    (Op::Binary(And), LLVMAnd),
    (Op::Binary(Or), LLVMOr),
    (Op::Binary(Xor), LLVMXor),
    (Op::Binary(Shl), LLVMShl),
    (Op::Binary(LShr), LLVMLShr),
    (Op::Binary(AShr), LLVMAShr),
    (Op::Binary(FAdd), LLVMFAdd),
    (Op::Binary(FSub), LLVMFSub),
    (Op::Binary(FMul), LLVMFMul),
    (Op::Binary(FDiv), LLVMFDiv),
    (Op::Cast(Trunc), LLVMTrunc),
    (Op::Cast(ZExt), LLVMZExt),
    (Op::Cast(SExt), LLVMSExt),
    (Op::Cast(FToS), LLVMFPToSI),
    (Op::Cast(FToU), LLVMFPToUI),
    (Op::Cast(SToF), LLVMSIToFP),
    (Op::Cast(UToF), LLVMUIToFP),
];

/// Intrinsics that are overloaded on their result's type alone. Some take a flag after their operands.
pub const INTRINSICS: Pairs<Op, &str> = &[
    (Op::Unary(Abs), "llvm.abs"),
    (Op::Unary(PopCount), "llvm.ctpop"),
    (Op::Unary(Clz), "llvm.ctlz"),
    (Op::Unary(Ctz), "llvm.cttz"),
    (Op::Unary(ByteSwap), "llvm.bswap"),
    (Op::Unary(BitReverse), "llvm.bitreverse"),
    (Op::Unary(FAbs), "llvm.fabs"),
    (Op::Unary(Sqrt), "llvm.sqrt"),
    (Op::Unary(Floor), "llvm.floor"),
    (Op::Unary(Ceil), "llvm.ceil"),
    (Op::Unary(RoundToZero), "llvm.trunc"),
    (Op::Unary(RoundEven), "llvm.roundeven"),
    (Op::Unary(RoundEven), "llvm.rint"),
    (Op::Unary(RoundEven), "llvm.nearbyint"),
    (Op::Binary(SMin), "llvm.smin"),
    (Op::Binary(SMax), "llvm.smax"),
    (Op::Binary(UMin), "llvm.umin"),
    (Op::Binary(UMax), "llvm.umax"),
    (Op::Binary(SAddSat), "llvm.sadd.sat"),
    (Op::Binary(UAddSat), "llvm.uadd.sat"),
    (Op::Binary(SSubSat), "llvm.ssub.sat"),
    (Op::Binary(USubSat), "llvm.usub.sat"),
    (Op::Binary(FMin), "llvm.minnum"),
    (Op::Binary(FMax), "llvm.maxnum"),
    (Op::Binary(CopySign), "llvm.copysign"),
    (Op::Ternary(Fma), "llvm.fma"),
    (Op::Ternary(FunnelLeft), "llvm.fshl"),
    (Op::Ternary(FunnelRight), "llvm.fshr"),
];

pub const INT_PREDICATES: Pairs<Predicate, crate::IntPredicate> = &[
    (Predicate::Eq, LLVMIntEQ),
    (Predicate::Ne, LLVMIntNE),
    (Predicate::SLt, LLVMIntSLT),
    (Predicate::SLe, LLVMIntSLE),
    (Predicate::SGt, LLVMIntSGT),
    (Predicate::SGe, LLVMIntSGE),
    (Predicate::ULt, LLVMIntULT),
    (Predicate::ULe, LLVMIntULE),
    (Predicate::UGt, LLVMIntUGT),
    (Predicate::UGe, LLVMIntUGE),
];

pub const REAL_PREDICATES: Pairs<Predicate, crate::RealPredicate> = &[
    (Predicate::FEq, LLVMRealOEQ),
    (Predicate::FNe, LLVMRealONE),
    (Predicate::FLt, LLVMRealOLT),
    (Predicate::FLe, LLVMRealOLE),
    (Predicate::FGt, LLVMRealOGT),
    (Predicate::FGe, LLVMRealOGE),
    (Predicate::FOrdered, LLVMRealORD),
    (Predicate::FUEq, LLVMRealUEQ),
    (Predicate::FUNe, LLVMRealUNE),
    (Predicate::FULt, LLVMRealULT),
    (Predicate::FULe, LLVMRealULE),
    (Predicate::FUGt, LLVMRealUGT),
    (Predicate::FUGe, LLVMRealUGE),
    (Predicate::FUnordered, LLVMRealUNO),
];

pub const ATOMICS: Pairs<AtomicOp, crate::AtomicOp> = &[
    (AtomicOp::Exchange, LLVMAtomicRMWBinOpXchg),
    (AtomicOp::Add, LLVMAtomicRMWBinOpAdd),
    (AtomicOp::Sub, LLVMAtomicRMWBinOpSub),
    (AtomicOp::And, LLVMAtomicRMWBinOpAnd),
    (AtomicOp::Or, LLVMAtomicRMWBinOpOr),
    (AtomicOp::Xor, LLVMAtomicRMWBinOpXor),
    (AtomicOp::SMin, LLVMAtomicRMWBinOpMin),
    (AtomicOp::SMax, LLVMAtomicRMWBinOpMax),
    (AtomicOp::UMin, LLVMAtomicRMWBinOpUMin),
    (AtomicOp::UMax, LLVMAtomicRMWBinOpUMax),
    (AtomicOp::FAdd, LLVMAtomicRMWBinOpFAdd),
    (AtomicOp::FSub, LLVMAtomicRMWBinOpFSub),
    (AtomicOp::FMin, LLVMAtomicRMWBinOpFMin),
    (AtomicOp::FMax, LLVMAtomicRMWBinOpFMax),
];

//! Works round a fault of LLVM 22 (llvm/llvm-project#157929).
//!
//! When it folds both a mask and a memory operand into `vpternlog`, it may permute the truth table the wrong way.
//! So a fence, which costs nothing but the fold, goes between a select and any arm that could become that instruction.

use cruller_bindings::{Builder, Module, Opcode::*, TypeKind, Value};

pub fn keep_masks_apart(module: &Module) {
    let build = Builder::new(module);
    let is_masked =
        |it: &Value| it.opcode() == Some(LLVMSelect) && it.operand(0).ty().kind() == TypeKind::LLVMVectorTypeKind;
    for select in module.functions().flat_map(Value::instructions).filter(is_masked).collect::<Vec<_>>() {
        let (ty, lanes) = (select.ty(), select.ty().vector_size());
        let floats = match module.size_of(ty.element()) {
            4 => module.context.float().vector(lanes),
            8 if ty.element().kind() != TypeKind::LLVMPointerTypeKind => module.context.double().vector(lanes),
            _ => continue,
        };
        let has_plain_width =
            ty.element().kind() != TypeKind::LLVMIntegerTypeKind || ty.element().int_bits().is_power_of_two();
        for arm in [1, 2].into_iter().filter(|&arm| has_plain_width && may_merge_bits(select.operand(arm))) {
            build.before(select);
            let fenced = build.intrinsic(
                "llvm.arithmetic.fence",
                &[floats],
                &[build.cast(LLVMBitCast, select.operand(arm), floats)],
            );
            select.set_operand(arm, build.cast(LLVMBitCast, fenced, ty));
        }
    }
}

/// Whether the value may take some bits from one operand and the rest from another.
fn may_merge_bits(value: Value) -> bool {
    match value.opcode() {
        Some(LLVMOr | LLVMXor) => true,
        Some(LLVMAdd) => value.operands().any(|operand| operand.opcode() == Some(LLVMAnd)),
        Some(LLVMBitCast | LLVMFreeze) => may_merge_bits(value.operand(0)),
        _ => value.callee().is_some_and(|callee| callee.name().starts_with("llvm.copysign")),
    }
}

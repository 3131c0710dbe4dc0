//! AVX-512's `vpternlog`, which computes any function of three vectors bit by bit.

use crate::fence::fence_operand;
use cruller_bindings::{Builder, Module, Opcode::*, TypeKind, Value};
use std::collections::HashMap;

/// These bound the search for what one instruction can stand for.
const MOST_OPERATIONS: u32 = 8;
const MOST_CUTS: usize = 6;

/// Works round a fault of LLVM 22 (llvm/llvm-project#157929).
///
/// When it folds both a mask and a memory operand into `vpternlog`, it may permute the truth table the wrong way.
/// So a fence goes between a select and any arm that could become that instruction.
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
            fence_operand(&build, select, arm, floats);
        }
    }
}

/// Whether the value may take some bits from one operand and the rest from another.
fn may_merge_bits(value: Value) -> bool {
    match value.opcode() {
        Some(LLVMOr | LLVMXor) => true,
        Some(LLVMAdd) => value.operands().any(|operand| operand.opcode() == Some(LLVMAnd)),
        Some(LLVMBitCast | LLVMFreeze) => may_merge_bits(value.operand(0)),
        _ => value.callee().is_some_and(|callee| {
            ["llvm.copysign", "llvm.x86.avx512.pternlog"].iter().any(|name| callee.name().starts_with(name))
        }),
    }
}

/// A value as a function of up to three others.
#[derive(Clone)]
struct Cut {
    inputs: Vec<Value>,
    operations: u32,
}

fn is_bitwise(value: &Value) -> bool {
    matches!(value.opcode(), Some(LLVMAnd | LLVMOr | LLVMXor)) && !value.is_constant()
}

/// Makes one instruction of each function of three vectors that takes three operations or more. LLVM does not where
/// some are shared, as they are between the rounds of a hash.
pub fn fuse_bitwise(module: &Module) {
    let (build, context) = (Builder::new(module), module.context);
    let words = context.int(32).vector(16);
    let roots: Vec<_> =
        module.functions().flat_map(Value::instructions).filter(|it| it.ty() == words && is_bitwise(it)).collect();
    let (mut cuts, mut fused) = (HashMap::<Value, Vec<Cut>>::new(), Vec::new());
    for root in roots {
        let [left, right] = [0, 1].map(|index| root.operand(index)).map(|operand| {
            let itself = Cut { inputs: vec![operand], operations: 0 };
            cuts.get(&operand).into_iter().flatten().cloned().chain([itself]).collect::<Vec<_>>()
        });
        let join = |(a, b): (&Cut, &Cut)| {
            let inputs: Vec<_> =
                a.inputs.iter().chain(b.inputs.iter().filter(|it| !a.inputs.contains(it))).copied().collect();
            let operations = a.operations + b.operations + 1;
            (inputs.len() <= 3 && operations <= MOST_OPERATIONS).then_some(Cut { inputs, operations })
        };
        let mut own: Vec<_> = left.iter().flat_map(|a| right.iter().map(move |b| (a, b))).filter_map(join).collect();
        own.sort_by_key(|cut| std::cmp::Reverse(cut.operations));
        own.truncate(MOST_CUTS);
        if let Some(Cut { inputs, operations: 3.. }) = own.first() {
            let [a, b, c] = [0, 1, 2].map(|index| inputs[index.min(inputs.len() - 1)]);
            let table = context.int(32).constant(truth_table(root, inputs).into());
            build.before(root);
            fused.push((root, build.intrinsic("llvm.x86.avx512.pternlog.d.512", &[], &[a, b, c, table])));
        }
        cuts.insert(root, own);
    }
    fused.into_iter().for_each(|(root, call)| root.replace(call));
}

fn truth_table(value: Value, inputs: &[Value]) -> u8 {
    if let Some(index) = inputs.iter().position(|&input| input == value) {
        return [0xf0, 0xcc, 0xaa][index];
    }
    let [left, right] = [0, 1].map(|index| truth_table(value.operand(index), inputs));
    match value.opcode() {
        Some(LLVMAnd) => left & right,
        Some(LLVMOr) => left | right,
        _ => left ^ right,
    }
}

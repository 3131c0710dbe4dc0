//! Shortens the chains of scalar integer operations that ciphers and checksums wait on.
//!
//! `(late ^ a) ^ b` becomes `late ^ (a ^ b)`. LLVM does that only where no operand is in memory.

use cruller_bindings::{Builder, Module, Opcode::*, TypeKind, Value};
use std::collections::HashMap;

/// In cycles. Any other instruction counts as one.
const LOAD: u32 = 5;
/// Shorter chains are mostly indices, whose form the loop passes rely on.
const LONG_CHAIN: u32 = 2 * LOAD;

pub fn take_late_operands_last(module: &Module) {
    let build = Builder::new(module);
    for block in module.functions().flat_map(Value::blocks) {
        // The cycles from the block's start until each value is ready.
        let mut ready = HashMap::new();
        for mut value in block.instructions().filter(|it| it.opcode() != Some(LLVMPHI)).collect::<Vec<_>>() {
            let time = |value: &Value| ready.get(value).copied().unwrap_or(0);
            if let Some((inner, [late, a, b])) = late_chain(value, time) {
                let (opcode, sooner) = (value.instruction_opcode(), time(&a).max(time(&b)) + 1);
                build.before(value);
                let early = build.binary(opcode, a, b);
                let whole = build.binary(opcode, late, early);
                value.replace(whole);
                ready.remove(&inner);
                inner.erase();
                ready.insert(early, sooner);
                value = whole;
            }
            let latency = if value.opcode() == Some(LLVMLoad) { LOAD } else { 1 };
            let operands = value.operands().filter_map(|operand| ready.get(&operand).copied());
            ready.insert(value, operands.max().unwrap_or(0) + latency);
        }
    }
}

/// The inner operation of `(late op a) op b`, and those three operands.
fn late_chain(outer: Value, time: impl Fn(&Value) -> u32) -> Option<(Value, [Value; 3])> {
    let is_word = outer.ty().kind() == TypeKind::LLVMIntegerTypeKind && outer.ty().int_bits() > 1;
    if !is_word || !matches!(outer.opcode(), Some(LLVMXor | LLVMOr | LLVMAnd | LLVMAdd)) {
        return None;
    }
    let by_time = |value: Value| {
        let (left, right) = (value.operand(0), value.operand(1));
        if time(&left) > time(&right) { (right, left) } else { (left, right) }
    };
    let (b, inner) = by_time(outer);
    if inner.opcode() != outer.opcode() || time(&inner) <= LONG_CHAIN || inner.users().len() > 1 {
        return None;
    }
    let (a, late) = by_time(inner);
    // Instruction selection would take a constant out again.
    let pays = time(&a).max(time(&b)) < time(&late) && !a.is_constant() && !b.is_constant();
    pays.then_some((inner, [late, a, b]))
}

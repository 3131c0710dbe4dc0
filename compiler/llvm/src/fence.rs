//! Keeps instruction selection from folding a value into its user.

use cruller_bindings::{Builder, Opcode::LLVMBitCast, Type, Value};

/// LLVM's fence costs nothing but the fold. It takes only floats, so `floats` is such a type of the operand's size.
pub fn fence_operand(build: &Builder, user: Value, index: u32, floats: Type) {
    let value = user.operand(index);
    build.before(user);
    let fenced = build.intrinsic("llvm.arithmetic.fence", &[floats], &[build.cast(LLVMBitCast, value, floats)]);
    user.set_operand(index, build.cast(LLVMBitCast, fenced, value.ty()));
}

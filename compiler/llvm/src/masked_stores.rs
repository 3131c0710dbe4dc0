//! Works round a fault of LLVM 22 on AVX-512.
//!
//! It folds a truncation into a masked store. If the mask then proves to have one lane, it stores that lane at its
//! first width, over its neighbours. A fence keeps the two apart.

use crate::fence::fence_operand;
use cruller_bindings::{Builder, Module, TypeKind, Value};

pub fn keep_truncations_apart(module: &Module) {
    let (build, context) = (Builder::new(module), module.context);
    let stores = module.functions().filter(|it| it.name().starts_with("llvm.masked.store")).flat_map(Value::calls);
    for store in stores.collect::<Vec<_>>() {
        let ty = store.operand(0).ty();
        if ty.element().kind() != TypeKind::LLVMIntegerTypeKind || ty.element().int_bits() == 64 {
            continue;
        }
        let floats = match ty.element().int_bits() * ty.vector_size() {
            16 => context.half(),
            32 => context.float(),
            bits if bits.is_multiple_of(32) => context.float().vector(bits / 32),
            // No instruction truncates to such a size.
            _ => continue,
        };
        fence_operand(&build, store, 0, floats);
    }
}

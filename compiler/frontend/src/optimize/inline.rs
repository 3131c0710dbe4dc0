//! Chooses the functions that must be inlined, and those that are worth it.

use crate::call_graph::callees_first;
use crate::library::primitive;
use crate::limits::inlined_size;
use cruller_bindings::{Module, Place, Type, TypeKind, Value};
use std::collections::HashSet;

/// A kernel is inlined whole if it then has no more instructions than this, or grows by less than half.
/// Beyond that, LLVM's own rule decides call by call.
const BUDGET: usize = 12_000;

fn force(module: &Module, function: Value) {
    for holder in function.calls().into_iter().chain([function]) {
        holder.remove_attribute(Place::Function, "noinline");
        holder.remove_attribute(Place::Function, "optnone");
    }
    function.add_attribute(Place::Function, module.context.attribute("alwaysinline", 0));
}

fn signature(function: Value) -> impl Iterator<Item = Type> {
    function.params().map(Value::ty).chain([function.value_type().result()])
}

/// Marks the functions that take an image or a sampler. Returns whether anything handles one.
pub fn mark_image_functions(module: &Module) -> bool {
    let is_image = |ty: Type| ty.opaque_name().is_some_and(|name| name != "spirv.Event");
    let handlers: Vec<_> = module.functions().filter(|&function| signature(function).any(is_image)).collect();
    handlers.iter().filter(|function| !function.is_declaration()).for_each(|&function| force(module, function));
    !handlers.is_empty()
}

/// Marks the straight-line built-in functions that call a function which is worth sharing, as `sin` and `cos` do.
pub fn mark_wrappers(
    module: &Module,
    entry: Value,
    built_in: &HashSet<Value>,
    is_shared: impl Fn(Value) -> bool,
) -> Result<(), String> {
    let mut wrappers = HashSet::new();
    for function in callees_first([entry])?.into_iter().filter(|function| built_in.contains(function)) {
        let mut callees = function.instructions().filter_map(Value::callee);
        if function.blocks().nth(1).is_none() && callees.any(|callee| is_shared(callee) || wrappers.contains(&callee)) {
            wrappers.insert(function);
            force(module, function);
        }
    }
    Ok(())
}

/// Whether a primitive means something only in the kernel's own body, where the work-item is known.
fn needs_work_item(primitive: &str) -> bool {
    let is_arithmetic = primitive.starts_with("native_") || matches!(primitive, "rsqrt" | "scale" | "mul_high");
    !is_arithmetic && !matches!(primitive, "is_local" | "is_private" | "printf" | "count" | "group_fence")
}

pub fn mark(module: &Module, entry: Value) -> Result<(), String> {
    let functions = callees_first([entry])?;
    let is_kept =
        |function: Value| ["noinline", "cold"].iter().any(|name| function.attribute(Place::Function, name).is_some());
    let mut bound = HashSet::new();
    for &function in &functions {
        let mut callees = function.instructions().filter_map(Value::callee);
        if primitive(function).is_some_and(|name| needs_work_item(&name)) || callees.any(|it| bound.contains(&it)) {
            bound.insert(function);
        }
    }
    let total: usize = functions.iter().map(|function| function.instructions().count()).sum();
    let fits = inlined_size(entry, |function| !is_kept(function))? <= BUDGET.max(total * 3 / 2);
    // The IR's functions pass no aggregates.
    let is_aggregate = |ty: Type| matches!(ty.kind(), TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind);
    for function in functions.into_iter().filter(|&function| function != entry && !function.is_declaration()) {
        if bound.contains(&function) || signature(function).any(is_aggregate) || (fits && !is_kept(function)) {
            force(module, function);
        } else if !fits {
            function.remove_attribute(Place::Function, "alwaysinline");
        }
    }
    Ok(())
}

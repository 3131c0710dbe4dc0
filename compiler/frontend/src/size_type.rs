//! Lets one library, whose `size_t` has 64 bits, also serve targets on which it has 32.

use crate::call_graph::source_name;
use cruller_bindings::{Builder, Module, Opcode, TypeKind, Value};
use std::ops::Range;

const GIVE_SIZES: [&str; 6] =
    ["get_global_", "get_local_", "get_group_id", "get_num_groups", "get_enqueued_local_size", "get_image_array_size"];

/// The parameters of a built-in function that are `size_t`s, and what follows them in its mangled name.
fn sizes(function: Value) -> Option<(Range<usize>, &'static str)> {
    Some(match source_name(function).as_str() {
        name if name.starts_with("vload") => (0..1, "P"),
        name if name.starts_with("vstore") => (1..2, "P"),
        "async_work_group_copy" => (2..3, "9ocl_event"),
        "async_work_group_strided_copy" => (2..4, "9ocl_event"),
        "prefetch" | "work_group_broadcast" => (1..function.params().count(), ""),
        _ => return None,
    })
}

/// The library's name for a function that is declared with a `size_t` of 32 bits.
pub fn wide_name(function: Value) -> Option<String> {
    let (name, (sizes, next)) = (function.name(), sizes(function)?);
    let [narrow, wide] = ["j", "m"].map(|code| code.repeat(sizes.len()) + next);
    let (start, rest) = name.rsplit_once(&narrow).filter(|parts| !next.is_empty() || parts.1.is_empty())?;
    Some(format!("{start}{wide}{rest}"))
}

/// Calls the library's own versions instead.
pub fn widen_calls(module: &Module) {
    let (builder, long) = (Builder::new(module), module.context.int(64));
    for function in module.functions().filter(|function| function.is_declaration()).collect::<Vec<_>>() {
        let (result, source) = (function.value_type().result(), source_name(function));
        let is_narrow = result.kind() == TypeKind::LLVMIntegerTypeKind && result.int_bits() == 32;
        let (name, sizes, result) = match wide_name(function).zip(sizes(function)) {
            Some((name, (sizes, _))) => (name, sizes, result),
            None if is_narrow && GIVE_SIZES.iter().any(|start| source.starts_with(start)) => {
                (function.name(), 0..0, long)
            }
            None => continue,
        };
        function.set_name("");
        for call in function.calls() {
            builder.before(call);
            let widen = |(at, arg)| if sizes.contains(&at) { builder.cast(Opcode::LLVMZExt, arg, long) } else { arg };
            let args: Vec<_> = call.arguments().enumerate().map(widen).collect();
            let wide = builder.call_named(&name, result, &args);
            wide.called().set_convention(function.convention());
            wide.set_call_convention(function.convention());
            call.replace(if result == call.ty() { wide } else { builder.cast(Opcode::LLVMTrunc, wide, call.ty()) });
        }
    }
}

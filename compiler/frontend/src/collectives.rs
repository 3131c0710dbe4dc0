//! What the library's collectives ask of the kernel: the size of its sub-groups, and local memory.

use crate::call_graph::source_name;
use cruller_bindings::{Module, Value};

/// A `long` for each lane of the widest sub-group, and one for the result.
const COLLECTIVE_BYTES: u64 = 33 * 8;

/// Where the work-group functions' memory starts, given the size of the kernel's own local variables.
pub fn memory_start(variables: u64) -> u64 {
    variables.next_multiple_of(64)
}

/// The local memory of a kernel with variables of this size, which reaches these functions.
pub fn local_size(variables: u64, reached: &[Value]) -> u64 {
    let is_collective = |name: String| name.starts_with("work_group_") && name != "work_group_barrier";
    let has_collectives = reached.iter().any(|&it| it.is_declaration() && is_collective(source_name(it)));
    if has_collectives { memory_start(variables) + COLLECTIVE_BYTES } else { variables }
}

pub fn fix_sub_group_size(module: &Module, size: u32) {
    for call in module.calls("__cruller_sub_group_size") {
        call.replace(call.ty().constant(size.into()));
    }
}

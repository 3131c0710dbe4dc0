//! Marks the stores to buffers that a kernel only writes, for a launch whose data exceeds the caches.
//!
//! A store that goes round the caches need not read its line first, which saves a third of a copy's traffic.

use crate::analysis::Address;
use cruller_ir::{Function, Op, Space};
use std::collections::HashSet;

/// No two of the kernel's parameters may share memory.
pub fn opt_streaming(kernel: &mut Function) {
    let (mut read, mut stores) = (HashSet::new(), Vec::new());
    for value in kernel.instructions() {
        let is_global = kernel[value]
            .args
            .first()
            .is_some_and(|&arg| matches!(kernel[arg].ty.space(), Some(Space::Global | Space::Generic)));
        let root = || Address::new(kernel, kernel[value].args[0]).root;
        match kernel[value].op {
            Op::Store(access) if is_global && !access.volatile => stores.push((value, root())),
            Op::Load(_) if is_global => _ = read.insert(root()),
            // What other work-items are told to look at must be there by then.
            Op::Fence => return,
            Op::Atomic(_) if is_global => return,
            _ => {}
        }
    }
    for (store, root) in stores {
        if let (true, false, Op::Store(access)) =
            (kernel.params().contains(&root), read.contains(&root), &mut kernel[store].op)
        {
            access.streaming = true;
        }
    }
}

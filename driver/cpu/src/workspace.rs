//! The memory that a thread needs to run kernels: a stack, and a block for arguments, local memory and scratch.
//!
//! Kernels never run on the thread's own stack, which may be small or a coroutine's.

use cruller_runtime::os::{Mapping, PAGE};
use cruller_runtime::{Result, error};
use opencl_sys::CL_OUT_OF_RESOURCES;
use std::cell::Cell;

/// Stack for the host functions that kernels call, and for the host's signal handlers.
const STACK_RESERVE: usize = 512 << 10;
const STACK_GUARD: usize = 16 * PAGE;
/// A larger mapping is given back after the launch.
const KEPT: usize = 64 << 20;

thread_local! {
    static IDLE: Cell<[Option<Mapping>; 2]> = const { Cell::new([None, None]) };
}

pub struct Workspace {
    stack: Option<Mapping>,
    block: Option<Mapping>,
}

impl Workspace {
    /// This thread's. An exit handler, for which that is gone, gets a new one.
    pub fn take() -> Self {
        let [stack, block] = IDLE.try_with(Cell::take).unwrap_or_default();
        Self { stack, block }
    }

    /// Makes room, and returns the start of the block, which is aligned to a page.
    pub fn reserve(&mut self, stack_bytes: usize, block_bytes: usize) -> Result<*mut u8> {
        let new_stack = |size| {
            let mut stack = Mapping::of_small_pages(size)?;
            stack.protect(0..STACK_GUARD, libc::PROT_NONE).map(|()| stack)
        };
        grow(&mut self.stack, stack_bytes.saturating_add(STACK_RESERVE + STACK_GUARD), new_stack)?;
        grow(&mut self.block, block_bytes, Mapping::new)
    }

    /// # Safety
    /// `body` must not unwind, nor need more stack than was reserved.
    pub unsafe fn on_stack(&mut self, body: impl FnOnce()) {
        let stack = self.stack.as_ref().expect("room has been reserved");
        // SAFETY: the stack is whole pages, and nothing else uses it.
        unsafe { psm::on_stack(stack.start(), stack.size(), body) }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let kept = [&mut self.stack, &mut self.block].map(|slot| slot.take_if(|mapping| mapping.size() <= KEPT));
        let _ = IDLE.try_with(|idle| idle.set(kept));
    }
}

fn grow(slot: &mut Option<Mapping>, bytes: usize, new: fn(usize) -> std::io::Result<Mapping>) -> Result<*mut u8> {
    if let Some(mapping) = slot.as_ref().filter(|mapping| mapping.size() >= bytes) {
        return Ok(mapping.start());
    }
    *slot = None;
    let mapping = new((bytes >> 20).saturating_add(1).saturating_mul(1 << 20))
        .map_err(|error| error!(CL_OUT_OF_RESOURCES, "no room for a work-group's {bytes} bytes: {error}"))?;
    Ok(slot.insert(mapping).start())
}

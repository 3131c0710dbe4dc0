//! Memory that has one address on the host and on the GPU.

use crate::cuda::{MEMHOSTALLOC_DEVICEMAP, MEMHOSTALLOC_PORTABLE, OUT_OF_MEMORY};
use crate::gpu::Gpu;
use crate::memory::Allocation;
use cruller_runtime::discrete::DeviceMemory;
use cruller_runtime::os::PAGE;
use cruller_runtime::{Result, ensure};
use opencl_sys::CL_MEM_OBJECT_ALLOCATION_FAILURE;
use std::ops::Range;

/// A block of the GPU's, and pages of the host's at the same addresses.
///
/// With unified addressing, CUDA keeps the host from using a block's addresses by reserving them as inaccessible
/// pages. These are opened. Small blocks share pages, so they are never closed again.
pub struct Mirrored {
    bytes: Range<usize>,
    _block: Allocation,
}

impl Mirrored {
    pub fn new(gpu: &'static Gpu, size: usize) -> Result<Self> {
        let block = Allocation::new(gpu, size)?;
        let bytes = block.address()..block.address() + size;
        let (first, access) = (bytes.start / PAGE * PAGE, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: nothing else can be using addresses that are the block's.
        let status = unsafe { libc::mprotect(first as _, bytes.end - first, access) };
        let cause = std::io::Error::last_os_error;
        ensure!(status == 0, CL_MEM_OBJECT_ALLOCATION_FAILURE, "the host has no room for {size} bytes: {}", cause());
        Ok(Self { bytes, _block: block })
    }
}

impl DeviceMemory for Mirrored {
    fn address(&self) -> usize {
        self.bytes.start
    }
}

impl Drop for Mirrored {
    fn drop(&mut self) {
        let whole_pages = self.bytes.start.next_multiple_of(PAGE)..self.bytes.end / PAGE * PAGE;
        // SAFETY: the pages lie within the block, whose contents are no longer wanted.
        unsafe { libc::madvise(whole_pages.start as _, whole_pages.len(), libc::MADV_DONTNEED) };
    }
}

/// The host's memory, which every GPU reaches over the bus.
pub struct Pinned {
    address: usize,
    gpu: &'static Gpu,
}

impl Pinned {
    pub fn new(gpu: &'static Gpu, size: usize) -> Result<Self> {
        let (cuda, mut address) = (gpu.enter()?, 0);
        // SAFETY: the call only writes the address.
        let status =
            unsafe { (cuda.cuMemHostAlloc)(&mut address, size, MEMHOSTALLOC_PORTABLE | MEMHOSTALLOC_DEVICEMAP) };
        ensure!(status != OUT_OF_MEMORY, CL_MEM_OBJECT_ALLOCATION_FAILURE, "the host cannot pin {size} bytes");
        cuda.check(status, "cannot pin the host's memory").map(|()| Self { address, gpu })
    }
}

impl DeviceMemory for Pinned {
    fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: no stream has work that uses the memory.
        let _ = self.gpu.enter().map(|cuda| unsafe { (cuda.cuMemFreeHost)(self.address) });
    }
}

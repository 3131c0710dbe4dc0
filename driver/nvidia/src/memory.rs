//! The GPU's memory. Blocks go back to a bounded pool, since freeing one waits for the whole GPU.

use crate::cuda::{OUT_OF_MEMORY, Status};
use crate::gpu::Gpu;
use crate::texture::Textures;
use cruller_runtime::discrete::DeviceMemory;
use cruller_runtime::os::Lock;
use cruller_runtime::{Result, ensure};
use opencl_sys::CL_MEM_OBJECT_ALLOCATION_FAILURE;
use std::collections::VecDeque;

const POOL_BYTES: u64 = 2 << 30;
const POOL_BLOCKS: usize = 1024;
/// What CUDA rounds small blocks up to, and large ones.
const SMALL_STEP: usize = 512;
const LARGE_STEP: usize = 2 << 20;

#[derive(Default)]
pub struct Pool(Lock<Idle>);

#[derive(Default)]
struct Idle {
    /// The oldest first, each an address and a size.
    blocks: VecDeque<(usize, usize)>,
    bytes: usize,
}

pub struct Allocation {
    address: usize,
    capacity: usize,
    gpu: &'static Gpu,
    pub textures: Textures,
}

impl Gpu {
    /// Makes a call, and if that runs out of memory, makes it again with the pool emptied.
    pub fn with_all_memory(&self, mut call: impl FnMut() -> Status) -> Status {
        let status = call();
        if status != OUT_OF_MEMORY {
            return status;
        }
        self.trim_pool(0);
        call()
    }

    fn trim_pool(&self, most: usize) {
        let (mut idle, mut evicted) = (self.pool.0.lock(), Vec::new());
        while (idle.bytes > most || idle.blocks.len() > POOL_BLOCKS)
            && let Some((address, size)) = idle.blocks.pop_front()
        {
            idle.bytes -= size;
            evicted.push(address);
        }
        drop(idle);
        for address in evicted {
            // SAFETY: nothing uses a block of the pool.
            let _ = self.enter().map(|cuda| unsafe { (cuda.cuMemFree_v2)(address) });
        }
    }
}

impl Allocation {
    pub fn new(gpu: &'static Gpu, size: usize) -> Result<Self> {
        let capacity = size.max(1).next_multiple_of((size.next_power_of_two() / 16).clamp(SMALL_STEP, LARGE_STEP));
        let mut idle = gpu.pool.0.lock();
        let found = idle.blocks.iter().rposition(|block| block.1 == capacity).and_then(|at| idle.blocks.remove(at));
        idle.bytes -= found.map_or(0, |block| block.1);
        drop(idle);
        let mut address = found.map_or(0, |block| block.0);
        if found.is_none() {
            let cuda = gpu.enter()?;
            // SAFETY: the call only writes the address.
            let status = gpu.with_all_memory(|| unsafe { (cuda.cuMemAlloc_v2)(&mut address, capacity) });
            ensure!(status != OUT_OF_MEMORY, CL_MEM_OBJECT_ALLOCATION_FAILURE, "the GPU has no room for {size} bytes");
            cuda.check(status, "cannot allocate on the GPU")?;
        }
        Ok(Self { address, capacity, gpu, textures: Textures::default() })
    }
}

impl DeviceMemory for Allocation {
    fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.textures.destroy(self.gpu);
        let (most, mut idle) = (POOL_BYTES.min(self.gpu.card.memory / 16) as usize, self.gpu.pool.0.lock());
        // A block that is too large to keep goes first, and so alone.
        let place = if self.capacity > most { 0 } else { idle.blocks.len() };
        idle.blocks.insert(place, (self.address, self.capacity));
        idle.bytes += self.capacity;
        drop(idle);
        self.gpu.trim_pool(most);
    }
}

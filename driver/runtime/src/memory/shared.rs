//! Memory that the application and kernels name by the same pointers: SVM, and Intel's USM.
//!
//! A command holds the regions that it may touch, so a region that is freed early lasts until the command ends.

use super::{Allocation, Creation, HostPointer, Memory};
use crate::context::Context;
use crate::device::RootDevice;
use crate::os::Lock;
use crate::{Result, error};
use cruller_format::launch::MAX_ALIGNMENT;
use opencl_sys::*;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// Which call made a region.
#[derive(Clone, Copy)]
pub enum Maker {
    Svm,
    Usm {
        kind: cl_unified_shared_memory_type_intel,
        device: Option<&'static RootDevice>,
        flags: cl_mem_alloc_flags_intel,
    },
}

pub struct Region {
    pub bytes: Range<usize>,
    pub maker: Maker,
    _allocation: Allocation,
}

/// A context's regions.
#[derive(Default)]
pub struct Regions(Lock<State>);

#[derive(Default)]
struct State {
    by_start: BTreeMap<usize, Arc<Region>>,
    /// The same, for launches to share until the next change.
    all: Option<Arc<[Arc<Region>]>>,
}

impl Regions {
    /// The alignment is 0 or a power of two.
    pub fn allocate(&self, size: usize, alignment: usize, maker: Maker) -> Result<usize> {
        let allocation = Allocation::new(size.saturating_add(alignment.saturating_sub(MAX_ALIGNMENT)))?;
        let start = allocation.address().next_multiple_of(alignment.max(1));
        let mut state = self.0.lock();
        state.by_start.insert(start, Arc::new(Region { bytes: start..start + size, maker, _allocation: allocation }));
        state.all = None;
        Ok(start)
    }

    /// If `waits`, this returns once no command can touch the region.
    pub fn free(&self, start: usize, waits: bool) -> Result<()> {
        let mut state = self.0.lock();
        let (region, all) = (state.by_start.remove(&start), state.all.take());
        drop((state, all));
        let region = region.ok_or_else(|| error!(CL_INVALID_VALUE, "no allocation starts at {start:#x}"))?;
        // Finishing the queues instead could wait for ever, on a command that has nothing to do with the region.
        let mut pause = Duration::from_micros(10);
        while waits && Arc::strong_count(&region) > 1 {
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(1));
        }
        Ok(())
    }

    pub fn find(&self, address: usize) -> Option<Arc<Region>> {
        let state = self.0.lock();
        let (_, region) = state.by_start.range(..=address).next_back()?;
        region.bytes.contains(&address).then(|| region.clone())
    }

    pub fn all(&self) -> Arc<[Arc<Region>]> {
        let State { by_start, all } = &mut *self.0.lock();
        all.get_or_insert_with(|| by_start.values().cloned().collect()).clone()
    }
}

impl Region {
    /// A buffer of the bytes from `address`, which is one of them, to the end.
    pub fn view(self: Arc<Self>, context: &Arc<Context>, address: usize) -> Result<Arc<Memory>> {
        let (flags, host) = (CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, HostPointer(address));
        let creation = Creation { context: context.clone(), flags, property_list: Vec::new(), host };
        let buffer = Memory::buffer(creation, self.bytes.end - address)?;
        buffer.destructors.push(move || drop(self));
        Ok(buffer)
    }
}

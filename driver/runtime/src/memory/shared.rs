//! Memory that the application and kernels name by the same pointers: SVM, and Intel's USM.
//!
//! With discrete devices in the context, a region that only one of them uses is *mirrored*: it has the same addresses
//! there and on the host, and moves as a buffer does. Any other is pinned on the host, where all devices reach it.
//!
//! A command holds the regions that it may touch, so a region that is freed early lasts until the command ends.

use super::HostPointer;
use super::migration::Maps;
use super::residency::{Location, Residency, Use};
use super::{Allocation, Creation, Memory, Storage};
use crate::context::Context;
use crate::device::RootDevice;
use crate::discrete::{DeviceMemory, Placement};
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
    Svm {
        is_fine: bool,
    },
    Usm {
        kind: cl_unified_shared_memory_type_intel,
        device: Option<&'static RootDevice>,
        flags: cl_mem_alloc_flags_intel,
    },
}

pub struct Region {
    pub bytes: Range<usize>,
    pub maker: Maker,
    pub maps: Maps,
    /// Of a mirrored region. It holds the memory.
    pub(super) residency: Option<Arc<Residency>>,
    _unmoving: Option<Box<dyn DeviceMemory>>,
}

impl DeviceMemory for Allocation {
    fn address(&self) -> usize {
        self.address()
    }
}

impl Maker {
    /// The discrete device that can have the region to itself.
    fn owner(self, context: &Context) -> Option<&'static RootDevice> {
        match self {
            Self::Svm { is_fine: false } if context.discrete_devices().count() == 1 => {
                context.discrete_devices().next()
            }
            Self::Usm { kind: CL_MEM_TYPE_DEVICE_INTEL, device, .. } => device.filter(|it| it.discrete().is_some()),
            _ => None,
        }
    }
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

impl Context {
    /// The alignment is 0 or a power of two.
    pub fn allocate_region(&self, size: usize, alignment: usize, maker: Maker) -> Result<usize> {
        let (padded, owner) = (size.saturating_add(alignment.saturating_sub(MAX_ALIGNMENT)), maker.owner(self));
        let memory = match owner.or_else(|| self.discrete_devices().next()).and_then(|device| device.discrete()) {
            Some(device) => device.allocate(padded, owner.map_or(Placement::PinnedHost, |_| Placement::Mirrored))?,
            None => Box::new(Allocation::new(padded)?),
        };
        let start = memory.address().next_multiple_of(alignment.max(1));
        let (residency, _unmoving) = match owner {
            Some(device) => (Some(Residency::mirrored(device, memory, padded)), None),
            None => (None, Some(memory)),
        };
        let region = Region { bytes: start..start + size, maker, maps: Maps::default(), residency, _unmoving };
        let mut state = self.regions.0.lock();
        state.by_start.insert(start, Arc::new(region));
        state.all = None;
        Ok(start)
    }
}

impl Regions {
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
    pub fn view(self: Arc<Self>, context: &Arc<Context>, address: usize) -> Arc<Memory> {
        let (flags, host) = (CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, HostPointer(address));
        let creation = Creation { context: context.clone(), flags, property_list: Vec::new(), host };
        let buffer = creation.finish(Storage::Shared(address, self.residency.clone()), self.bytes.end - address, None);
        buffer.destructors.push(move || drop(self));
        buffer
    }

    pub fn whole(self: Arc<Self>, context: &Arc<Context>) -> Arc<Memory> {
        let start = self.bytes.start;
        self.view(context, start)
    }

    pub fn moves(&self) -> bool {
        self.residency.is_some()
    }

    /// Brings all of it to where a kernel is about to run.
    pub fn acquire(&self, location: Location) -> Result<()> {
        self.residency.as_ref().map_or(Ok(()), |it| it.acquire(location, self.bytes.clone(), Use::Write).map(drop))
    }

    /// Whether it is USM of this device's own.
    pub fn belongs_to(&self, device: &RootDevice) -> bool {
        matches!(self.maker, Maker::Usm { kind: CL_MEM_TYPE_DEVICE_INTEL, device: Some(own), .. } if own == device)
    }
}

//! Buffers and images. Each has a fixed place in the host's memory, and a copy on each discrete device that uses it.

mod allocation;
pub mod format;
pub mod image;
pub mod migration;
pub mod residency;
pub mod shared;
mod stores;
pub mod transfer;

pub use allocation::Allocation;

use crate::context::Context;
use crate::object::{Destructors, Header};
use crate::os::{self, Mapping};
use crate::{Result, ensure, error};
use cruller_format::launch::MAX_ALIGNMENT;
use image::Image;
use migration::Maps;
use opencl_sys::*;
use residency::Residency;
use std::sync::Arc;
use transfer::{Copy, Place};

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
const PLACEMENT: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// An address in the application's memory, where the application has promised as many bytes as its call implies.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct HostPointer(usize);

impl HostPointer {
    /// # Safety
    /// The promise must hold for as long as the specification says.
    pub unsafe fn new(pointer: *const std::ffi::c_void) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn address(self) -> usize {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

#[repr(C)]
pub struct Memory {
    pub header: Header,
    /// Comes before the storage and the context, so that the callbacks run first.
    pub destructors: Destructors,
    storage: Storage,
    pub context: Arc<Context>,
    pub flags: cl_mem_flags,
    /// As the application gave it.
    pub property_list: Vec<cl_mem_properties>,
    pub address: usize,
    pub size: usize,
    pub image: Option<Image>,
    pub maps: Maps,
    /// Whether it is a buffer in a [`shared::Region`], or part of one.
    pub is_shared: bool,
    /// In a context with a discrete device.
    residency: Option<Arc<Residency>>,
}

enum Storage {
    Own(Allocation),
    /// Addresses for an object that may be too large for the host, and may never come to it.
    Reserved(Mapping),
    Host(HostPointer),
    /// Part of a region, which the application keeps alive.
    Shared(usize, Option<Arc<Residency>>),
    /// Part of a buffer or image, from an offset on.
    Parent(Arc<Memory>, usize),
}

/// What every call that creates a memory object is given.
pub struct Creation {
    pub context: Arc<Context>,
    pub flags: cl_mem_flags,
    pub property_list: Vec<cl_mem_properties>,
    pub host: HostPointer,
}

pub fn check_flags(flags: cl_mem_flags) -> Result<()> {
    let unknown = flags & !(KERNEL_ACCESS | HOST_ACCESS | PLACEMENT | CL_MEM_KERNEL_READ_AND_WRITE);
    ensure!(unknown == 0, CL_INVALID_VALUE, "unknown memory flags {unknown:#x}");
    let conflict = (flags & KERNEL_ACCESS).count_ones() > 1
        || (flags & HOST_ACCESS).count_ones() > 1
        || (flags & CL_MEM_USE_HOST_PTR != 0 && flags & PLACEMENT != CL_MEM_USE_HOST_PTR);
    ensure!(!conflict, CL_INVALID_VALUE, "the memory flags {flags:#x} exclude each other");
    Ok(())
}

impl Creation {
    fn check(&self) -> Result<()> {
        check_flags(self.flags)?;
        let wants_pointer = self.flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
        ensure!(
            wants_pointer != self.host.is_null(),
            CL_INVALID_HOST_PTR,
            "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and only with them"
        );
        Ok(())
    }

    fn max_size(&self) -> usize {
        self.context.devices.iter().map(|device| device.properties().max_allocation as usize).max().unwrap_or(0)
    }

    fn storage(&self, size: usize) -> Result<Storage> {
        if self.flags & CL_MEM_USE_HOST_PTR != 0 {
            return Ok(Storage::Host(self.host));
        }
        if self.context.discrete_devices().next().is_some() && size > 1 << 30 && size > *os::MEMORY / 4 {
            let no_room =
                |cause| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "there is no room for {size} bytes: {cause}");
            return Mapping::unreserved(size).map(Storage::Reserved).map_err(no_room);
        }
        Allocation::new(size).map(Storage::Own)
    }

    /// Adds the flags that a part of `parent` inherits.
    fn inherit(&mut self, parent: &Memory) -> Result<()> {
        let (own, inherited) = (self.flags, parent.flags);
        ensure!(own & PLACEMENT == 0, CL_INVALID_VALUE, "the host pointer's flags are inherited, and cannot be given");
        let widens = |group: cl_mem_flags, most_restricted: cl_mem_flags| {
            let limit = inherited & group & !CL_MEM_READ_WRITE;
            limit != 0 && own & group & !(limit | most_restricted) != 0
        };
        let allowed = !widens(KERNEL_ACCESS, 0) && !widens(HOST_ACCESS, CL_MEM_HOST_NO_ACCESS);
        ensure!(allowed, CL_INVALID_VALUE, "the flags {own:#x} allow more than the parent's {inherited:#x}");
        for group in [KERNEL_ACCESS, HOST_ACCESS, PLACEMENT] {
            if own & group == 0 {
                self.flags |= inherited & group;
            }
        }
        Ok(())
    }

    fn finish(self, storage: Storage, size: usize, image: Option<Image>) -> Arc<Memory> {
        let Self { context, flags, property_list, .. } = self;
        let moves = context.discrete_devices().next().is_some();
        let unwritten = |address| (address, moves.then(|| Residency::unwritten(address..address + size)), false);
        let (address, residency, is_shared) = match &storage {
            Storage::Own(allocation) => unwritten(allocation.address()),
            Storage::Reserved(mapping) => unwritten(mapping.start().expose_provenance()),
            &Storage::Host(HostPointer(at)) => (at, moves.then(|| Residency::on_host(at..at + size)), false),
            Storage::Shared(address, residency) => (*address, residency.clone(), true),
            Storage::Parent(parent, offset) => (parent.address + offset, parent.residency.clone(), parent.is_shared),
        };
        let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
        let (header, destructors, maps) = Default::default();
        Arc::new(Memory {
            header,
            destructors,
            storage,
            context,
            flags,
            property_list,
            address,
            size,
            image,
            maps,
            is_shared,
            residency,
        })
    }
}

impl Memory {
    pub fn buffer(creation: Creation, size: usize) -> Result<Arc<Self>> {
        creation.check()?;
        let max = creation.max_size();
        ensure!((1..=max).contains(&size), CL_INVALID_BUFFER_SIZE, "the size {size} is not between 1 and {max}");
        let (host, region) = (creation.host, creation.context.regions.find(creation.host.0));
        let room = region.as_ref().map_or(size, |region| region.bytes.end - host.0);
        ensure!(size <= room, CL_INVALID_BUFFER_SIZE, "the shared allocation has {room} more bytes, not {size}");
        let storage = match region.filter(|_| creation.flags & CL_MEM_USE_HOST_PTR != 0) {
            Some(region) => Storage::Shared(host.0, region.residency.clone()),
            None => creation.storage(size)?,
        };
        let buffer = creation.finish(storage, size, None);
        if buffer.flags & CL_MEM_COPY_HOST_PTR != 0 {
            Copy::first_contents(Place::host_bytes(host, size)?, Place::bytes(&buffer, 0, size)?)?;
        }
        Ok(buffer)
    }

    pub fn sub_buffer(self: &Arc<Self>, flags: cl_mem_flags, offset: usize, size: usize) -> Result<Arc<Self>> {
        let is_buffer = self.image.is_none() && self.parent().is_none();
        ensure!(is_buffer, CL_INVALID_MEM_OBJECT, "only a whole buffer can have sub-buffers");
        check_flags(flags)?;
        let context = self.context.clone();
        let mut creation = Creation { context, flags, property_list: Vec::new(), host: HostPointer(0) };
        creation.inherit(self)?;
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the size is 0");
        Place::bytes(self, offset, size)?;
        let is_aligned = offset.is_multiple_of(MAX_ALIGNMENT);
        ensure!(is_aligned, CL_MISALIGNED_SUB_BUFFER_OFFSET, "the offset {offset} is no multiple of {MAX_ALIGNMENT}");
        Ok(creation.finish(Storage::Parent(self.clone(), offset), size, None))
    }

    /// The object whose bytes this one uses, and the offset in it.
    pub fn parent(&self) -> Option<(&Arc<Memory>, usize)> {
        if let Storage::Parent(parent, offset) = &self.storage { Some((parent, *offset)) } else { None }
    }

    /// Whether it lies in pages of the application's that the driver did not give it.
    pub fn is_foreign(&self) -> bool {
        self.flags & CL_MEM_USE_HOST_PTR != 0 && !self.is_shared
    }

    /// Many programs write to buffers that they call read-only. Only their own pages may really be so.
    pub fn may_be_protected(&self) -> bool {
        self.is_foreign() && self.flags & CL_MEM_READ_ONLY != 0
    }

    pub fn check_host_access(&self, reads: bool, writes: bool) -> Result<()> {
        let forbids = |flag| self.flags & (flag | CL_MEM_HOST_NO_ACCESS) != 0;
        ensure!(!(reads && forbids(CL_MEM_HOST_WRITE_ONLY)), CL_INVALID_OPERATION, "the host may not read the object");
        ensure!(!(writes && forbids(CL_MEM_HOST_READ_ONLY)), CL_INVALID_OPERATION, "the host may not write the object");
        Ok(())
    }
}

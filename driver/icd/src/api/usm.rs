//! `cl_intel_unified_shared_memory`. All three kinds of allocation are shared virtual memory.

use super::memory::migrate;
use super::queue::Order;
use super::{pairs, svm, unknown_query};
use crate::boundary::{In, Info, Ref, Target};
use cruller_format::launch::MAX_ALIGNMENT;
use cruller_runtime::context::Context;
use cruller_runtime::device::RootDevice;
use cruller_runtime::memory::HostPointer;
use cruller_runtime::memory::shared::Maker;
use cruller_runtime::queue::Queue;
use cruller_runtime::{Result, ensure};
use opencl_sys::*;
use std::ffi::c_void;

pub const EXTENSION: &str = "cl_intel_unified_shared_memory";

/// The answer to each query of a kind of allocation's capabilities.
pub fn capabilities(device: &RootDevice, name: cl_device_info) -> cl_bitfield {
    let has = |bit| device.shared_memory() & bit != 0;
    let own = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    let concurrent =
        CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
    match name {
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL if !has(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) => 0,
        _ if has(CL_DEVICE_SVM_ATOMICS) => own | concurrent,
        _ => own,
    }
}

fn allocate(
    context: &Context,
    kind: cl_unified_shared_memory_type_intel,
    device: Option<&'static RootDevice>,
    properties: In<cl_mem_properties_intel>,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    device.map_or(Ok(()), |device| context.check_device(device))?;
    let is_offered =
        device.map_or(&context.devices[..], |_| device.as_slice()).iter().any(|it| it.properties().has(EXTENSION));
    ensure!(is_offered, CL_INVALID_OPERATION, "the device has no unified shared memory");
    let is_valid = alignment.count_ones() <= 1 && alignment as usize <= MAX_ALIGNMENT;
    ensure!(is_valid, CL_INVALID_VALUE, "the alignment {alignment} is no power of two up to {MAX_ALIGNMENT}");
    let mut flags = 0;
    for (name, value) in pairs(&properties.properties(CL_INVALID_PROPERTY)?) {
        ensure!(name == CL_MEM_ALLOC_FLAGS_INTEL, CL_INVALID_PROPERTY, "there is no allocation property {name:#x}");
        flags = value;
    }
    let is_valid = match flags & !CL_MEM_ALLOC_WRITE_COMBINED_INTEL {
        CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL => {
            kind == CL_MEM_TYPE_SHARED_INTEL
        }
        rest => rest == 0,
    };
    ensure!(is_valid, CL_INVALID_PROPERTY, "the flags {flags:#x} are not valid for this kind of allocation");
    svm::check_size(context, size)?;
    Ok(context.allocate_region(size, 0, Maker::Usm { kind, device, flags })? as _)
}

pub fn clHostMemAllocINTEL(
    context: Ref<Context>,
    properties: In<cl_mem_properties_intel>,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    allocate(&context, CL_MEM_TYPE_HOST_INTEL, None, properties, size, alignment)
}

pub fn clDeviceMemAllocINTEL(
    context: Ref<Context>,
    Target(device): Target<RootDevice>,
    properties: In<cl_mem_properties_intel>,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    allocate(&context, CL_MEM_TYPE_DEVICE_INTEL, Some(device), properties, size, alignment)
}

pub fn clSharedMemAllocINTEL(
    context: Ref<Context>,
    device: Option<Target<RootDevice>>,
    properties: In<cl_mem_properties_intel>,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    allocate(&context, CL_MEM_TYPE_SHARED_INTEL, device.map(|device| device.0), properties, size, alignment)
}

pub fn clMemBlockingFreeINTEL(context: Ref<Context>, pointer: *mut c_void) -> Result<()> {
    if pointer.is_null() { Ok(()) } else { context.regions.free(pointer.addr(), true) }
}

pub fn clGetMemAllocInfoINTEL(context: Ref<Context>, pointer: *const c_void, name: cl_mem_info_intel) -> Result<Info> {
    let found = context.regions.find(pointer.addr()).map(|region| (region.bytes.clone(), region.maker));
    let (bytes, kind, device, flags) = match found {
        Some((bytes, Maker::Usm { kind, device, flags })) => (bytes, kind, device, flags),
        _ => (0..0, CL_MEM_TYPE_UNKNOWN_INTEL, None, 0),
    };
    Ok(match name {
        CL_MEM_ALLOC_TYPE_INTEL => Info::of::<cl_uint>(kind),
        CL_MEM_ALLOC_BASE_PTR_INTEL => Info::of(bytes.start),
        CL_MEM_ALLOC_SIZE_INTEL => Info::of(bytes.len()),
        CL_MEM_ALLOC_DEVICE_INTEL => Info::handle(device),
        _ if u64::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => Info::of::<cl_bitfield>(flags),
        _ => unknown_query(name)?,
    })
}

pub fn clEnqueueMemFillINTEL(
    queue: Ref<Queue>,
    to: HostPointer,
    pattern: In<c_void>,
    period: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    svm::fill_at(&queue, CL_COMMAND_MEMFILL_INTEL, to, (pattern, period), size, order)
}

pub fn clEnqueueMemsetINTEL(
    queue: Ref<Queue>,
    to: HostPointer,
    value: cl_int,
    size: usize,
    order: Order,
) -> Result<()> {
    In::with(&(value as u8), |pattern| clEnqueueMemFillINTEL(queue, to, pattern.cast(), 1, size, order))
}

pub fn clEnqueueMemcpyINTEL(
    queue: Ref<Queue>,
    blocking: cl_bool,
    to: HostPointer,
    from: HostPointer,
    size: usize,
    order: Order,
) -> Result<()> {
    svm::copy(&queue, CL_COMMAND_MEMCPY_INTEL, to, from, size, order.blocking(blocking))
}

pub fn clEnqueueMigrateMemINTEL(
    queue: Ref<Queue>,
    pointer: HostPointer,
    size: usize,
    flags: cl_mem_migration_flags,
    order: Order,
) -> Result<()> {
    migrate(&queue, CL_COMMAND_MIGRATEMEM_INTEL, vec![svm::place(&queue, pointer, size)?], flags, order)
}

pub fn clEnqueueMemAdviseINTEL(
    queue: Ref<Queue>,
    _: HostPointer,
    _size: usize,
    advice: cl_mem_advice_intel,
    order: Order,
) -> Result<()> {
    svm::check_queue(&queue)?;
    ensure!(advice == 0, CL_INVALID_VALUE, "there is no advice {advice:#x}");
    order.enqueue(&queue, CL_COMMAND_MEMADVISE_INTEL, None)
}

//! Shared virtual memory.

use super::buffer::pattern_of;
use super::memory::{check_map_flags, map, migrate, unmap};
use super::queue::Order;
use crate::boundary::{In, Ref, UserData, handle_of};
use cruller_format::program::ArgKind;
use cruller_runtime::context::Context;
use cruller_runtime::event::Command;
use cruller_runtime::kernel::{Arg, Kernel};
use cruller_runtime::memory::shared::{Maker, Region};
use cruller_runtime::memory::transfer::{Copy, Fill, Place};
use cruller_runtime::memory::{HostPointer, Memory, check_flags};
use cruller_runtime::queue::Queue;
use cruller_runtime::{Result, bail, ensure};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

/// What any device of the context can do.
fn capabilities(context: &Context) -> Result<cl_device_svm_capabilities> {
    let all = context.devices.iter().fold(0, |all, device| all | device.shared_memory());
    ensure!(all != 0, CL_INVALID_OPERATION, "no device of the context shares memory with the host");
    Ok(all)
}

pub fn check_queue(queue: &Queue) -> Result<()> {
    ensure!(queue.device.shared_memory() != 0, CL_INVALID_OPERATION, "the device shares no memory with the host");
    Ok(())
}

pub fn check_size(context: &Context, size: usize) -> Result<()> {
    let most = context.devices.iter().map(|device| device.properties().max_allocation as usize).min().unwrap_or(0);
    ensure!((1..=most).contains(&size), CL_INVALID_BUFFER_SIZE, "the size {size} is not between 1 and {most}");
    Ok(())
}

pub fn clSVMAlloc(
    context: Ref<Context>,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    let needed = match flags & !(CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY) {
        0 => CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
        CL_MEM_SVM_FINE_GRAIN_BUFFER => CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
        both if both == CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS => CL_DEVICE_SVM_ATOMICS,
        _ => bail!(CL_INVALID_VALUE, "the flags {flags:#x} are not valid"),
    };
    check_flags(flags & !(CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS))?;
    ensure!(capabilities(&context)? & needed != 0, CL_INVALID_VALUE, "no device supports the flags {flags:#x}");
    check_size(&context, size)?;
    ensure!(alignment.count_ones() <= 1, CL_INVALID_VALUE, "the alignment {alignment} is no power of two");
    Ok(context.allocate_region(
        size,
        alignment as usize,
        Maker::Svm { is_fine: flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0 },
    )? as _)
}

pub fn clSVMFree(context: Ref<Context>, pointer: *mut c_void) -> Result<()> {
    if pointer.is_null() { Ok(()) } else { context.regions.free(pointer.addr(), false) }
}

type FreeCallback = Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>;

struct Free {
    queue: Arc<Queue>,
    addresses: Vec<usize>,
    callback: FreeCallback,
    data: UserData,
}

impl Command for Free {
    /// A callback may enqueue, so it must not run inside this enqueue.
    fn is_brief(&self) -> bool {
        self.callback.is_none()
    }

    fn run(&mut self) -> Result<()> {
        let Self { queue, addresses, callback, data } = self;
        let Some(callback) = callback else {
            return addresses.iter().filter(|&&at| at != 0).try_for_each(|&at| queue.context.regions.free(at, false));
        };
        // SAFETY: the application gave the callback for this purpose.
        unsafe { callback(handle_of(&**queue), addresses.len() as _, addresses.as_mut_ptr().cast(), data.pointer()) };
        Ok(())
    }
}

pub fn clEnqueueSVMFree(
    queue: Ref<Queue>,
    count: cl_uint,
    pointers: In<*mut c_void>,
    callback: FreeCallback,
    data: UserData,
    order: Order,
) -> Result<()> {
    check_queue(&queue)?;
    let addresses = pointers.cast().list(count, CL_INVALID_VALUE, "the list of pointers")?.to_vec();
    order.enqueue(&queue, CL_COMMAND_SVM_FREE, Some(Box::new(Free { queue: queue.share(), addresses, callback, data })))
}

/// Bytes of a region, which they must not pass the end of, or else of the application's own memory.
pub fn place(queue: &Queue, pointer: HostPointer, size: usize) -> Result<Place> {
    check_queue(queue)?;
    match queue.context.regions.find(pointer.address()) {
        Some(region) => Place::bytes(&region.view(&queue.context, pointer.address()), 0, size),
        None => Place::host_bytes(pointer, size),
    }
}

pub fn copy(
    queue: &Arc<Queue>,
    kind: cl_command_type,
    to: HostPointer,
    from: HostPointer,
    size: usize,
    order: Order,
) -> Result<()> {
    if size == 0 {
        check_queue(queue)?;
        return order.enqueue(queue, kind, None);
    }
    ensure!(!to.is_null() && !from.is_null(), CL_INVALID_VALUE, "a pointer is null");
    ensure!(
        to.address().abs_diff(from.address()) >= size,
        CL_MEM_COPY_OVERLAP,
        "the source and the destination overlap"
    );
    let own = queue.clone();
    order.make(queue, kind, move || Copy::new(place(&own, from, size)?, place(&own, to, size)?))
}

pub fn fill_at(
    queue: &Arc<Queue>,
    kind: cl_command_type,
    to: HostPointer,
    (pattern, period): (In<c_void>, usize),
    size: usize,
    order: Order,
) -> Result<()> {
    if size == 0 && to.is_null() {
        check_queue(queue)?;
        return order.enqueue(queue, kind, None);
    }
    let (own, pattern) = (queue.clone(), pattern_of(pattern, period, to.address(), size)?);
    order.make(queue, kind, move || Ok(Fill::new(&pattern, place(&own, to, size)?)))
}

pub fn clEnqueueSVMMemcpy(
    queue: Ref<Queue>,
    blocking: cl_bool,
    to: HostPointer,
    from: HostPointer,
    size: usize,
    order: Order,
) -> Result<()> {
    clCommandSVMMemcpyKHR(queue, to, from, size, order.blocking(blocking))
}

pub fn clCommandSVMMemcpyKHR(
    queue: Ref<Queue>,
    to: HostPointer,
    from: HostPointer,
    size: usize,
    order: Order,
) -> Result<()> {
    copy(&queue, CL_COMMAND_SVM_MEMCPY, to, from, size, order)
}

pub fn clEnqueueSVMMemFill(
    queue: Ref<Queue>,
    to: HostPointer,
    pattern: In<c_void>,
    period: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    fill_at(&queue, CL_COMMAND_SVM_MEMFILL, to, (pattern, period), size, order)
}

pub fn clEnqueueSVMMap(
    queue: Ref<Queue>,
    blocking: cl_bool,
    flags: cl_map_flags,
    pointer: HostPointer,
    size: usize,
    order: Order,
) -> Result<()> {
    let (place, order) = (place(&queue, pointer, size)?, order.blocking(blocking));
    ensure!(size > 0, CL_INVALID_VALUE, "the size is 0");
    let Some((region, view)) = moving_region(&queue, pointer) else {
        check_map_flags(flags)?;
        return order.enqueue(&queue, CL_COMMAND_SVM_MAP, None);
    };
    map(&region.maps, &queue, CL_COMMAND_SVM_MAP, (&view, place), flags, order).map(drop)
}

pub fn clEnqueueSVMUnmap(queue: Ref<Queue>, pointer: HostPointer, order: Order) -> Result<()> {
    place(&queue, pointer, 0)?;
    match moving_region(&queue, pointer) {
        Some((region, view)) => unmap(&region.maps, &queue, CL_COMMAND_SVM_UNMAP, view, pointer.address(), order),
        None => order.enqueue(&queue, CL_COMMAND_SVM_UNMAP, None),
    }
}

/// With a view from the pointer on. Maps of any other memory only wait their turn.
fn moving_region(queue: &Queue, pointer: HostPointer) -> Option<(Arc<Region>, Arc<Memory>)> {
    let region = queue.context.regions.find(pointer.address()).filter(|region| region.moves())?;
    Some((region.clone(), region.view(&queue.context, pointer.address())))
}

pub fn clEnqueueSVMMigrateMem(
    queue: Ref<Queue>,
    count: cl_uint,
    pointers: In<*const c_void>,
    sizes: In<usize>,
    flags: cl_mem_migration_flags,
    order: Order,
) -> Result<()> {
    check_queue(&queue)?;
    let mut places = Vec::new();
    for (index, &pointer) in pointers.cast::<HostPointer>().full_list(count, "the list of pointers")?.iter().enumerate()
    {
        let size = sizes.slice(count as usize).map_or(0, |sizes| sizes[index]);
        places.push(match queue.context.regions.find(pointer.address()).filter(|_| size == 0) {
            Some(region) => Place::whole(&region.whole(&queue.context)),
            None => place(&queue, pointer, size)?,
        });
    }
    migrate(&queue, CL_COMMAND_SVM_MIGRATE_MEM, places, flags, order)
}

pub fn clSetKernelArgSVMPointer(kernel: Ref<Kernel>, index: cl_uint, pointer: *const c_void) -> Result<()> {
    capabilities(&kernel.program.context)?;
    let is_pointer = matches!(kernel.arg_info(index)?.kind, ArgKind::Global | ArgKind::Constant);
    ensure!(is_pointer, CL_INVALID_ARG_VALUE, "argument {index} is no pointer to global or constant memory");
    kernel.set_arg(index, Arg::Pointer(pointer.expose_provenance()))
}

pub fn clSetKernelExecInfo(
    kernel: Ref<Kernel>,
    name: cl_kernel_exec_info,
    size: usize,
    value: In<c_void>,
) -> Result<()> {
    let offered = capabilities(&kernel.program.context)?;
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
            let is_list = size.is_multiple_of(size_of::<usize>()) && (size == 0 || !value.is_null());
            ensure!(is_list, CL_INVALID_VALUE, "the value of {size} bytes is no list of pointers");
            let addresses = value.cast().slice(size / size_of::<usize>()).unwrap_or_default().to_vec();
            kernel.name_pointers(name == CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, addresses);
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM
        | CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL..=CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => {
            ensure!(size == size_of::<cl_bool>(), CL_INVALID_VALUE, "the value of {size} bytes is no cl_bool");
            let is_on = value.cast::<cl_bool>().required("the value")? != CL_FALSE;
            let lacks =
                name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM && offered & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM == 0;
            ensure!(!(is_on && lacks), CL_INVALID_OPERATION, "no device reaches the system's allocations");
        }
        _ => bail!(CL_INVALID_VALUE, "there is no execution setting {name:#x}"),
    }
    Ok(())
}

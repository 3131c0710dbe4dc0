//! Enqueues kernels.

use super::memory::check_owner;
use super::queue::Order;
use crate::boundary::{In, Out, Ref};
use cruller_runtime::event::Command;
use cruller_runtime::kernel::{Kernel, NdRange};
use cruller_runtime::memory::migration::{Claim, Migration};
use cruller_runtime::memory::residency::Use;
use cruller_runtime::memory::{Allocation, Memory};
use cruller_runtime::queue::Queue;
use cruller_runtime::{Result, bail, ensure};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

fn nd_range(dimensions: cl_uint, offset: In<usize>, global: In<usize>, local: In<usize>) -> Result<NdRange> {
    ensure!((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION, "a range cannot have {dimensions} dimensions");
    let padded = |sizes: In<usize>, unused: u64| {
        let sizes = sizes.slice(dimensions as usize)?;
        Some(std::array::from_fn(|d| sizes.get(d).map_or(unused, |&size| size as u64)))
    };
    let (offset, global) = (padded(offset, 0).unwrap_or_default(), padded(global, 1).unwrap_or_default());
    Ok(NdRange { dimensions, offset, global, local: padded(local, 1) })
}

fn launch(queue: &Arc<Queue>, kernel: &Arc<Kernel>, kind: cl_command_type, range: NdRange, order: Order) -> Result<()> {
    queue.context.check_same(&kernel.program.context, "kernel")?;
    match order {
        Order::Recorded(recording) => recording.add(kind, kernel.clone().record(queue.device, &range)?),
        _ => order.enqueue(queue, kind, kernel.launch(queue.device, &range)?),
    }
}

pub fn clEnqueueNDRangeKernel(
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
    order: Order,
) -> Result<()> {
    launch(&queue, &kernel, CL_COMMAND_NDRANGE_KERNEL, nd_range(dimensions, offset, global, local)?, order)
}

pub fn clEnqueueTask(queue: Ref<Queue>, kernel: Ref<Kernel>, order: Order) -> Result<()> {
    let range = NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
    launch(&queue, &kernel, CL_COMMAND_TASK, range, order)
}

pub fn clGetKernelSuggestedLocalWorkSize(
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    suggestion: Out<usize>,
) -> Result<()> {
    queue.context.check_same(&kernel.program.context, "kernel")?;
    let range = nd_range(dimensions, offset, global, In::NULL)?;
    ensure!(!suggestion.is_null(), CL_INVALID_VALUE, "the result's pointer is null");
    let Some(local) = kernel.local_size(queue.device, &range)? else {
        bail!(CL_INVALID_GLOBAL_WORK_SIZE, "the global size is empty")
    };
    suggestion.set_all(&local.map(|size| size as usize)[..dimensions as usize]);
    Ok(())
}

struct NativeKernel {
    function: unsafe extern "C" fn(*mut c_void),
    args: Option<Allocation>,
    buffers: Vec<Arc<Memory>>,
}

impl Command for NativeKernel {
    fn is_brief(&self) -> bool {
        false
    }

    fn run(&mut self) -> Result<()> {
        // SAFETY: the application gave the function for these arguments.
        unsafe { (self.function)(self.args.as_ref().map_or(0, Allocation::address) as _) };
        Ok(())
    }
}

pub fn clEnqueueNativeKernel(
    queue: Ref<Queue>,
    function: Option<unsafe extern "C" fn(*mut c_void)>,
    args: *mut c_void,
    size: usize,
    count: cl_uint,
    buffers: In<cl_mem>,
    places: In<*const c_void>,
    order: Order,
) -> Result<()> {
    let is_cpu = queue.device.properties().kind == CL_DEVICE_TYPE_CPU;
    ensure!(is_cpu, CL_INVALID_OPERATION, "the device runs no native kernels");
    let Some(function) = function else { bail!(CL_INVALID_VALUE, "the function is null") };
    ensure!(args.is_null() == (size == 0), CL_INVALID_VALUE, "the arguments are at {args:?}, with {size} bytes");
    let places = places.list(count, CL_INVALID_VALUE, "the list of places")?;
    let copy = (size > 0).then(|| Allocation::new(size)).transpose()?;
    let bytes: &mut [u8] = match &copy {
        // SAFETY: the allocation is ours and has `size` bytes, as the application promises that its arguments do.
        Some(copy) => unsafe {
            let start = copy.address() as *mut u8;
            start.copy_from_nonoverlapping(args.cast(), size);
            std::slice::from_raw_parts_mut(start, size)
        },
        None => &mut [],
    };
    let mut kernel = NativeKernel { function, args: copy, buffers: Vec::new() };
    for (buffer, place) in buffers.handles::<Ref<Memory>>(count, CL_INVALID_VALUE, "the list of buffers")?.zip(places) {
        let buffer = buffer?;
        check_owner(&queue, &buffer)?;
        ensure!(buffer.image.is_none(), CL_INVALID_MEM_OBJECT, "a native kernel cannot take an image");
        let slot = bytes.get_mut(place.addr().wrapping_sub(args.addr())..).and_then(|rest| rest.first_chunk_mut());
        let Some(slot) = slot else { bail!(CL_INVALID_VALUE, "the place {place:?} is not in the arguments") };
        *slot = buffer.address.to_ne_bytes();
        kernel.buffers.push(buffer.share());
    }
    let claims: Vec<_> = kernel.buffers.iter().map(|buffer| Claim::whole(buffer, Use::Write)).collect();
    order.enqueue(&queue, CL_COMMAND_NATIVE_KERNEL, Migration::to_host(claims, Some(Box::new(kernel))))
}

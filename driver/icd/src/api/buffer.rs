//! Buffers.

use super::memory::{check_owner, copy, creation, map, read_and_write, region_of, transfer, triple};
use super::queue::Order;
use crate::boundary::{In, Out, Ref};
use cruller_runtime::context::Context;
use cruller_runtime::memory::transfer::{Extent, Fill, Pitches, Place, complete_pitches};
use cruller_runtime::memory::{HostPointer, Memory};
use cruller_runtime::queue::Queue;
use cruller_runtime::{Result, bail, ensure};
use opencl_sys::*;
use smallvec::SmallVec;
use std::ffi::c_void;
use std::sync::Arc;

pub fn clCreateBuffer(
    context: Ref<Context>,
    flags: cl_mem_flags,
    size: usize,
    host: HostPointer,
) -> Result<Arc<Memory>> {
    clCreateBufferWithProperties(context, In::NULL, flags, size, host)
}

pub fn clCreateBufferWithProperties(
    context: Ref<Context>,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    size: usize,
    host: HostPointer,
) -> Result<Arc<Memory>> {
    Memory::buffer(creation(context, properties, flags, host)?, size)
}

pub fn clCreateSubBuffer(
    buffer: Ref<Memory>,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: In<c_void>,
) -> Result<Arc<Memory>> {
    ensure!(kind == CL_BUFFER_CREATE_TYPE_REGION, CL_INVALID_VALUE, "{kind:#x} is no kind of sub-buffer");
    let cl_buffer_region { origin, size } = region.cast().required("the region")?;
    buffer.sub_buffer(flags, origin, size)
}

read_and_write! {
    clEnqueueReadBuffer = CL_COMMAND_READ_BUFFER, clEnqueueWriteBuffer = CL_COMMAND_WRITE_BUFFER =>
    |queue, buffer, offset: usize, size: usize, host: HostPointer| {
        (Place::bytes(&buffer, offset, size)?, Place::host_bytes(host, size)?)
    }
}

read_and_write! {
    clEnqueueReadBufferRect = CL_COMMAND_READ_BUFFER_RECT, clEnqueueWriteBufferRect = CL_COMMAND_WRITE_BUFFER_RECT =>
    |queue, buffer, origin: In<usize>, host_origin: In<usize>, region: In<usize>, row: usize, slice: usize,
     host_row: usize, host_slice: usize, host: HostPointer| {
        let region = region_of(region)?;
        let host_pitches = rect_pitches(region, [host_row, host_slice])?;
        let place = rect(&buffer, origin, region, [row, slice])?;
        (place, Place::host(host, triple(host_origin, "the host's origin")?, region, host_pitches)?)
    }
}

fn rect_pitches(region: Extent, pitches: Pitches) -> Result<Pitches> {
    let [row, slice] = complete_pitches(region, pitches)?;
    ensure!(slice.is_multiple_of(row), CL_INVALID_VALUE, "the slice pitch {slice} is no multiple of the row's {row}");
    Ok([row, slice])
}

fn rect(buffer: &Arc<Memory>, origin: In<usize>, region: Extent, pitches: Pitches) -> Result<Place> {
    Place::buffer(buffer, triple(origin, "an origin")?, region, rect_pitches(region, pitches)?)
}

pub fn clEnqueueCopyBuffer(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    let (source, target) = (Place::bytes(&from, from_offset, size)?, Place::bytes(&to, to_offset, size)?);
    copy(&queue, CL_COMMAND_COPY_BUFFER, [(&from, source), (&to, target)], order)
}

pub fn clEnqueueCopyBufferRect(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_origin: In<usize>,
    to_origin: In<usize>,
    region: In<usize>,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    order: Order,
) -> Result<()> {
    let region = region_of(region)?;
    let source = rect(&from, from_origin, region, [from_row, from_slice])?;
    let target = rect(&to, to_origin, region, [to_row, to_slice])?;
    if Arc::ptr_eq(&from, &to) && (0..2).all(|d| source.pitches[d] != target.pitches[d]) {
        bail!(CL_INVALID_VALUE, "within one buffer, the two rectangles' pitches must match");
    }
    copy(&queue, CL_COMMAND_COPY_BUFFER_RECT, [(&from, source), (&to, target)], order)
}

pub fn clEnqueueFillBuffer(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    pattern: In<c_void>,
    period: usize,
    offset: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    check_owner(&queue, &buffer)?;
    let pattern = pattern_of(pattern, period, offset, size)?;
    order.run(&queue, CL_COMMAND_FILL_BUFFER, Fill::new(&pattern, Place::bytes(&buffer, offset, size)?))
}

/// The pattern of a fill that starts at `offset`, in a buffer or in memory.
pub fn pattern_of(pattern: In<c_void>, period: usize, offset: usize, size: usize) -> Result<SmallVec<[u8; 16]>> {
    ensure!(period.is_power_of_two() && period <= 128, CL_INVALID_VALUE, "a pattern cannot have {period} bytes");
    let pattern = pattern.cast();
    let Some(pattern) = pattern.slice(period) else { bail!(CL_INVALID_VALUE, "the pattern is null") };
    let is_whole = offset.is_multiple_of(period) && size.is_multiple_of(period);
    ensure!(is_whole, CL_INVALID_VALUE, "the offset {offset} and the size {size} are not whole patterns of {period}");
    Ok(pattern.into())
}

pub fn clEnqueueMapBuffer(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    length: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<*mut c_void> {
    ensure!(size > 0, CL_INVALID_VALUE, "the size is 0");
    let order = Order::new(length, wait_list, event).blocking(blocking);
    map(&buffer.maps, &queue, CL_COMMAND_MAP_BUFFER, (&buffer, Place::bytes(&buffer, offset, size)?), flags, order)
}

//! Images.

use super::memory::{check_owner, copy, creation, map, read_and_write, region_of, transfer, triple};
use super::queue::Order;
use super::unknown_query;
use crate::boundary::{In, Info, Out, Ref};
use cruller_format::program::ImageShape::{D1Array, D2, D2Array, D3};
use cruller_runtime::context::Context;
use cruller_runtime::memory::format::ImageFormat;
use cruller_runtime::memory::transfer::{Fill, Place};
use cruller_runtime::memory::{self, Creation, HostPointer, Memory, image};
use cruller_runtime::queue::Queue;
use cruller_runtime::{Error, Result, bail, ensure, error};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

fn create(
    creation: Creation,
    format: In<cl_image_format>,
    desc: Option<cl_image_desc>,
    parent: Option<Arc<Memory>>,
) -> Result<Arc<Memory>> {
    let format = format.read().ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null"))?;
    let desc = desc.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "the descriptor is null"))?;
    let format = ImageFormat { order: format.image_channel_order, channel_type: format.image_channel_data_type };
    Memory::new_image(creation, format, &desc, parent)
}

pub fn clCreateImageWithProperties(
    context: Ref<Context>,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: In<cl_image_desc>,
    host: HostPointer,
) -> Result<Arc<Memory>> {
    let parent = desc.field::<cl_mem>(std::mem::offset_of!(cl_image_desc, buffer)).handle::<Ref<Memory>>();
    let parent = parent.map_err(|error| Error { code: CL_INVALID_IMAGE_DESCRIPTOR, ..error })?;
    create(creation(context, properties, flags, host)?, format, desc.read(), parent.map(|parent| parent.share()))
}

pub fn clCreateImage(
    context: Ref<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: In<cl_image_desc>,
    host: HostPointer,
) -> Result<Arc<Memory>> {
    clCreateImageWithProperties(context, In::NULL, flags, format, desc, host)
}

/// The calls of OpenCL 1.1, which have one code for all that is wrong with sizes and pitches.
fn create_without_descriptor(
    creation: Creation,
    format: In<cl_image_format>,
    image_type: cl_mem_object_type,
    [image_width, image_height, image_depth]: [usize; 3],
    [image_row_pitch, image_slice_pitch]: [usize; 2],
) -> Result<Arc<Memory>> {
    let desc = cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        image_array_size: 0,
        image_row_pitch,
        image_slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    };
    create(creation, format, Some(desc), None).map_err(|error| match error.code {
        CL_INVALID_IMAGE_DESCRIPTOR => Error { code: CL_INVALID_IMAGE_SIZE, ..error },
        _ => error,
    })
}

pub fn clCreateImage2D(
    context: Ref<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: HostPointer,
) -> Result<Arc<Memory>> {
    let creation = creation(context, In::NULL, flags, host)?;
    create_without_descriptor(creation, format, CL_MEM_OBJECT_IMAGE2D, [width, height, 1], [row_pitch, 0])
}

pub fn clCreateImage3D(
    context: Ref<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: HostPointer,
) -> Result<Arc<Memory>> {
    let creation = creation(context, In::NULL, flags, host)?;
    create_without_descriptor(creation, format, CL_MEM_OBJECT_IMAGE3D, [width, height, depth], [row_pitch, slice_pitch])
}

pub fn clGetSupportedImageFormats(
    context: Ref<Context>,
    flags: cl_mem_flags,
    object_type: cl_mem_object_type,
    room: cl_uint,
    list: Out<cl_image_format>,
    count: Out<cl_uint>,
) -> Result<()> {
    memory::check_flags(flags)?;
    let Some(shape) = image::shape_of(object_type) else {
        bail!(CL_INVALID_VALUE, "{object_type:#x} is no image type")
    };
    ensure!(room > 0 || list.is_null(), CL_INVALID_VALUE, "the list has no room");
    let formats: Vec<_> = image::supported_formats(&context, flags, shape)
        .map(|format| cl_image_format {
            image_channel_order: format.order,
            image_channel_data_type: format.channel_type,
        })
        .collect();
    list.set_all(&formats[..formats.len().min(room as usize)]);
    count.set(formats.len() as cl_uint);
    Ok(())
}

pub fn clGetImageInfo(memory: Ref<Memory>, name: cl_image_info) -> Result<Info> {
    let image = memory.as_image()?;
    let [width, rows, slices] = image.size;
    Ok(match (name, image.shape) {
        (CL_IMAGE_FORMAT, _) => Info::list(&[image.format.order, image.format.channel_type]),
        (CL_IMAGE_ELEMENT_SIZE, _) => Info::of(image.pixel_size),
        (CL_IMAGE_ROW_PITCH, _) => Info::of(image.pitches[0]),
        (CL_IMAGE_SLICE_PITCH, _) if image.has_slices() => Info::of(image.pitches[1]),
        (CL_IMAGE_WIDTH, _) => Info::of(width),
        (CL_IMAGE_HEIGHT, D2 | D2Array | D3) | (CL_IMAGE_ARRAY_SIZE, D1Array) => Info::of(rows),
        (CL_IMAGE_DEPTH, D3) | (CL_IMAGE_ARRAY_SIZE, D2Array) => Info::of(slices),
        (CL_IMAGE_SLICE_PITCH | CL_IMAGE_HEIGHT | CL_IMAGE_DEPTH | CL_IMAGE_ARRAY_SIZE, _) => Info::of(0usize),
        (CL_IMAGE_BUFFER, _) => Info::handle(memory.parent().map(|(parent, _)| &**parent)),
        (CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES, _) => Info::of::<cl_uint>(0),
        _ => unknown_query(name)?,
    })
}

fn pixels(image: &Arc<Memory>, origin: In<usize>, region: In<usize>) -> Result<Place> {
    image.as_image()?;
    image.pixels(triple(origin, "an origin")?, region_of(region)?)
}

read_and_write! {
    clEnqueueReadImage = CL_COMMAND_READ_IMAGE, clEnqueueWriteImage = CL_COMMAND_WRITE_IMAGE =>
    |queue, image, origin: In<usize>, region: In<usize>, row: usize, slice: usize, host: HostPointer| {
        let place = pixels(&image, origin, region)?;
        (place, image.as_image()?.host_place(host, region_of(region)?, [row, slice])?)
    }
}

pub fn clEnqueueCopyImage(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_origin: In<usize>,
    to_origin: In<usize>,
    region: In<usize>,
    order: Order,
) -> Result<()> {
    ensure!(from.as_image()?.format == to.as_image()?.format, CL_IMAGE_FORMAT_MISMATCH, "the images' formats differ");
    let (source, target) = (pixels(&from, from_origin, region)?, pixels(&to, to_origin, region)?);
    copy(&queue, CL_COMMAND_COPY_IMAGE, [(&from, source), (&to, target)], order)
}

pub fn clEnqueueCopyImageToBuffer(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    buffer: Ref<Memory>,
    origin: In<usize>,
    region: In<usize>,
    offset: usize,
    order: Order,
) -> Result<()> {
    let source = pixels(&image, origin, region)?;
    let target = Place::buffer(&buffer, [offset, 0, 0], source.extent, [0; 2])?;
    copy(&queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, [(&image, source), (&buffer, target)], order)
}

pub fn clEnqueueCopyBufferToImage(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    image: Ref<Memory>,
    offset: usize,
    origin: In<usize>,
    region: In<usize>,
    order: Order,
) -> Result<()> {
    let target = pixels(&image, origin, region)?;
    let source = Place::buffer(&buffer, [offset, 0, 0], target.extent, [0; 2])?;
    copy(&queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, [(&buffer, source), (&image, target)], order)
}

pub fn clEnqueueFillImage(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    colour: In<c_void>,
    origin: In<usize>,
    region: In<usize>,
    order: Order,
) -> Result<()> {
    check_owner(&queue, &image)?;
    let (format, colour) = (image.as_image()?.format, colour.cast::<[u8; 4]>());
    let Some(colour) = colour.slice(format.colour_components()) else { bail!(CL_INVALID_VALUE, "the colour is null") };
    let pixel = format.encode(&colour.iter().map(|&bytes| u32::from_ne_bytes(bytes)).collect::<Vec<_>>());
    order.run(&queue, CL_COMMAND_FILL_IMAGE, Fill::new(&pixel, pixels(&image, origin, region)?))
}

pub fn clEnqueueMapImage(
    queue: Ref<Queue>,
    memory: Ref<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: In<usize>,
    region: In<usize>,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    length: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<*mut c_void> {
    let (image, place) = (memory.as_image()?, pixels(&memory, origin, region)?);
    let lacks_pitch = row_pitch.is_null() || (slice_pitch.is_null() && image.has_slices());
    ensure!(!lacks_pitch, CL_INVALID_VALUE, "a pitch's pointer is null");
    let order = Order::new(length, wait_list, event).blocking(blocking);
    let pointer = map(&memory.maps, &queue, CL_COMMAND_MAP_IMAGE, (&memory, place), flags, order)?;
    row_pitch.set(image.pitches[0]);
    slice_pitch.set(if image.has_slices() { image.pitches[1] } else { 0 });
    Ok(pointer)
}

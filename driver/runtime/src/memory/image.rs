//! Images: rows of pixels, one after the other.
//!
//! The API gives a 1-D array's layer as the second coordinate, so here its layers count as rows.

use super::format::ImageFormat;
use super::transfer::{Copy, Extent, Pitches, Place, complete_pitches};
use super::{Creation, HostPointer, Memory, Storage};
use crate::context::Context;
use crate::device::{ImageLimits, Properties};
use crate::{Result, bail, ensure, error};
use cruller_format::launch::ImageArg;
use cruller_format::program::ImageShape::{self, *};
use opencl_sys::*;
use std::sync::Arc;

const SHAPES: [(cl_mem_object_type, ImageShape); 6] = [
    (CL_MEM_OBJECT_IMAGE1D, D1),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, D1Buffer),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, D1Array),
    (CL_MEM_OBJECT_IMAGE2D, D2),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, D2Array),
    (CL_MEM_OBJECT_IMAGE3D, D3),
];

pub fn shape_of(object_type: cl_mem_object_type) -> Option<ImageShape> {
    SHAPES.iter().find(|(own, _)| *own == object_type).map(|(_, shape)| *shape)
}

#[derive(Clone, Copy)]
pub struct Image {
    pub object_type: cl_mem_object_type,
    pub shape: ImageShape,
    pub format: ImageFormat,
    pub pixel_size: usize,
    /// In pixels, along the API's three coordinates.
    pub size: [usize; 3],
    /// As the API has them: a 1-D array's layers are a slice pitch apart.
    pub pitches: Pitches,
}

pub fn check_support(context: &Context) -> Result<()> {
    ensure!(limits(context).next().is_some(), CL_INVALID_OPERATION, "no device of the context has images");
    Ok(())
}

fn limits(context: &Context) -> impl Iterator<Item = &ImageLimits> {
    context.devices.iter().map(|device| &device.properties().images).filter(|limits| limits.supports.is_some())
}

/// The formats that some device of the context supports for images with these flags.
pub fn supported_formats(
    context: &Context,
    flags: cl_mem_flags,
    shape: ImageShape,
) -> impl Iterator<Item = ImageFormat> {
    // CL_MEM_READ_WRITE is the default, and many applications pass it for images that they only read.
    let writes = flags & (CL_MEM_WRITE_ONLY | CL_MEM_KERNEL_READ_AND_WRITE) != 0;
    let suits = move |about: &&Properties| {
        flags & CL_MEM_KERNEL_READ_AND_WRITE == 0 || about.has("__opencl_c_read_write_images")
    };
    let is_listed = move |format: &ImageFormat| {
        let devices = context.devices.iter().map(|device| device.properties()).filter(suits);
        (format.order != CL_DEPTH || matches!(shape, D2 | D2Array))
            && devices.filter_map(|about| about.images.supports).any(|supports| supports(*format, writes))
    };
    ImageFormat::all().filter(is_listed)
}

impl Image {
    pub fn has_slices(&self) -> bool {
        matches!(self.shape, D1Array | D2Array | D3)
    }

    fn new(context: &Context, flags: cl_mem_flags, format: ImageFormat, desc: &cl_image_desc) -> Result<Self> {
        ensure!(format.is_defined(), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{format:x?} is no image format");
        let object_type = desc.image_type;
        let Some(shape) = shape_of(object_type) else {
            bail!(CL_INVALID_IMAGE_DESCRIPTOR, "{object_type:#x} is no image type")
        };
        let is_plain = desc.num_mip_levels == 0 && desc.num_samples == 0;
        ensure!(is_plain, CL_INVALID_IMAGE_DESCRIPTOR, "images have neither mipmaps nor samples");
        let size = match shape {
            D1 | D1Buffer => [desc.image_width, 1, 1],
            D1Array => [desc.image_width, desc.image_array_size, 1],
            D2 => [desc.image_width, desc.image_height, 1],
            D2Array => [desc.image_width, desc.image_height, desc.image_array_size],
            D3 => [desc.image_width, desc.image_height, desc.image_depth],
        };
        let fits = |limits: &ImageLimits| {
            let max = match shape {
                D1Buffer => [limits.max_buffer_pixels; 3],
                D1Array => [limits.max_size_2d, limits.max_layers, 1],
                D1 | D2 | D2Array => [limits.max_size_2d, limits.max_size_2d, limits.max_layers],
                D3 => [limits.max_size_3d; 3],
            };
            (0..3).all(|d| (1..=max[d]).contains(&size[d]))
        };
        ensure!(limits(context).any(fits), CL_INVALID_IMAGE_SIZE, "no device has {shape:?} images of {size:?} pixels");
        let is_supported = supported_formats(context, flags, shape).any(|supported| supported == format);
        ensure!(is_supported, CL_IMAGE_FORMAT_NOT_SUPPORTED, "{format:x?} is not supported for such an image");

        let mut image = Self { object_type, shape, format, pixel_size: format.pixel_size()?, size, pitches: [0; 2] };
        let given = [desc.image_row_pitch, if image.has_slices() { desc.image_slice_pitch } else { 0 }];
        image.pitches =
            image.complete_pitches(size, given).map_err(|error| error!(CL_INVALID_IMAGE_DESCRIPTOR, "{error}"))?;
        let is_whole = image.pitches.iter().all(|pitch| pitch.is_multiple_of(image.pixel_size));
        ensure!(is_whole, CL_INVALID_IMAGE_DESCRIPTOR, "the pitches {given:?} are no whole numbers of pixels");
        Ok(image)
    }

    fn extent(&self, [width, rows, slices]: [usize; 3]) -> Extent {
        [width.saturating_mul(self.pixel_size), rows, slices]
    }

    /// Fills in the API's pitches for a region of such an image.
    fn complete_pitches(&self, [width, rows, slices]: [usize; 3], pitches: Pitches) -> Result<Pitches> {
        complete_pitches(self.extent([width, if self.shape == D1Array { 1 } else { rows }, slices]), pitches)
    }

    /// Turns the API's pitches into those along the second and the third coordinate.
    fn steps(&self, pitches: Pitches) -> Pitches {
        if self.shape == D1Array { [pitches[1], 0] } else { pitches }
    }

    fn bytes(&self) -> usize {
        self.pitches[1].saturating_mul(self.size[if self.shape == D1Array { 1 } else { 2 }])
    }

    /// A region of such pixels in the host's memory.
    pub fn host_place(&self, pointer: HostPointer, region: [usize; 3], [row, slice]: Pitches) -> Result<Place> {
        let pitches = self.complete_pitches(region, [row, if self.has_slices() { slice } else { 0 }])?;
        Place::host(pointer, [0; 3], self.extent(region), self.steps(pitches))
    }

    /// What a kernel gets for the image, if that is at `address`.
    pub fn to_arg(&self, address: u64) -> ImageArg {
        let [width, rows, slices] = self.size.map(|size| size as u32);
        let (height, depth) = if self.shape == D1Array { (1, rows) } else { (rows, slices) };
        let [row_pitch, slice_pitch] = self.pitches.map(|pitch| pitch as u64);
        ImageArg { address, row_pitch, slice_pitch, width, height, depth, format: self.format.bits() }
    }

    /// Checks that this image can be a view of `parent`, and takes the pitches of a parent image.
    fn fit_into(&mut self, parent: &Memory) -> Result<()> {
        let code = CL_INVALID_IMAGE_DESCRIPTOR;
        match &parent.image {
            None => {
                ensure!(matches!(self.shape, D1Buffer | D2), code, "a {:?} image cannot use a buffer", self.shape);
                let (needed, size) = (self.bytes(), parent.size);
                ensure!(needed <= size, CL_INVALID_IMAGE_SIZE, "the image needs {needed} bytes of the buffer's {size}");
                let is_aligned = self.shape == D1Buffer || parent.address.is_multiple_of(self.pixel_size);
                ensure!(is_aligned, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the buffer does not start at a whole pixel");
            }
            Some(other) => {
                let is_alike = (self.shape, other.shape, self.size) == (D2, D2, other.size);
                ensure!(is_alike, code, "an image can only be a view of a 2-D image of its size");
                let linear = |format: ImageFormat| match format.order {
                    order if order == CL_sRGBA => (CL_RGBA, format.channel_type),
                    order if order == CL_sBGRA => (CL_BGRA, format.channel_type),
                    CL_DEPTH => (CL_R, format.channel_type),
                    order => (order, format.channel_type),
                };
                let is_compatible = linear(self.format) == linear(other.format);
                ensure!(is_compatible, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the two images' formats do not match");
                self.pitches = other.pitches;
            }
        }
        Ok(())
    }
}

impl Memory {
    /// `parent` is the object that the descriptor names.
    pub fn new_image(
        mut creation: Creation,
        format: ImageFormat,
        desc: &cl_image_desc,
        parent: Option<Arc<Memory>>,
    ) -> Result<Arc<Self>> {
        check_support(&creation.context)?;
        if let Some(parent) = &parent {
            super::check_flags(creation.flags)?;
            creation.inherit(parent)?;
            creation.context.check_same(&parent.context, "image's memory object")?;
            ensure!(creation.host.is_null(), CL_INVALID_HOST_PTR, "a view of a memory object takes no host pointer");
        } else {
            creation.check()?;
        }
        let mut image = Image::new(&creation.context, creation.flags, format, desc)?;
        if let Some(parent) = parent {
            image.fit_into(&parent)?;
            return Ok(creation.finish(Storage::Parent(parent, 0), image.bytes(), Some(image)));
        }

        let code = CL_INVALID_IMAGE_DESCRIPTOR;
        ensure!(image.shape != D1Buffer, code, "a 1-D buffer image needs a buffer");
        let (host, host_pitches) = (creation.host, image.pitches);
        let has_pitch = desc.image_row_pitch != 0 || (image.has_slices() && desc.image_slice_pitch != 0);
        ensure!(!(host.is_null() && has_pitch), code, "pitches need a host pointer");
        if creation.flags & CL_MEM_USE_HOST_PTR == 0 {
            let alignments =
                creation.context.devices.iter().filter_map(|it| Some(it.discrete()?.image_row_alignment()));
            let row = image.extent(image.size)[0].next_multiple_of(alignments.max().unwrap_or(1));
            image.pitches = image.complete_pitches(image.size, [row, 0])?;
        }
        let (size, max) = (image.bytes(), creation.max_size());
        ensure!(size <= max, CL_MEM_OBJECT_ALLOCATION_FAILURE, "the image's {size} bytes exceed {max}");
        let storage = creation.storage(size)?;
        let memory = creation.finish(storage, size, Some(image));
        if memory.flags & CL_MEM_COPY_HOST_PTR != 0 {
            Copy::first_contents(
                image.host_place(host, image.size, host_pitches)?,
                memory.pixels([0; 3], image.size)?,
            )?;
        }
        Ok(memory)
    }

    pub fn as_image(&self) -> Result<&Image> {
        self.image.as_ref().ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "the memory object is a buffer, not an image"))
    }

    /// A region of an image.
    pub fn pixels(self: &Arc<Self>, origin: [usize; 3], region: [usize; 3]) -> Result<Place> {
        let image = self.as_image()?;
        let (size, fits) = (image.size, (0..3).all(|d| origin[d].saturating_add(region[d]) <= image.size[d]));
        ensure!(fits, CL_INVALID_VALUE, "the region {region:?} at {origin:?} leaves the image of {size:?}");
        Place::within(self, image.extent(origin), image.extent(region), image.steps(image.pitches))
    }
}

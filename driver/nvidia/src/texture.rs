//! Textures over images' own memory: which images can have one, and one for each sampler that reads them.

use crate::cuda::{RESOURCE_TYPE_PITCH2D, Resource, Sampling, TRSF_NORMALIZED_COORDINATES, TRSF_READ_AS_INTEGER, call};
use crate::gpu::Gpu;
use cruller_format::launch::{ImageArg, sampler};
use cruller_format::program::{ArgKind, ImageAccess, ImageShape};
use cruller_runtime::Result;
use cruller_runtime::memory::Memory;
use cruller_runtime::memory::image::Image;
use cruller_runtime::os::Lock;
use opencl_sys::*;

pub const ROW_ALIGNMENT: usize = 32;
const START_ALIGNMENT: usize = 512;
const MAX_ROW_PITCH: usize = (2 << 20) - ROW_ALIGNMENT;

/// The channel types that the unit reads, each with its `CUarray_format` and its size. It filters the least value of
/// `CL_SNORM_INT8` as if that were below -1.
const TYPES: [(cl_channel_type, u32, usize); 11] = [
    (CL_UNORM_INT8, 0x01, 1),
    (CL_UNORM_INT16, 0x02, 2),
    (CL_SNORM_INT16, 0x09, 2),
    (CL_UNSIGNED_INT8, 0x01, 1),
    (CL_UNSIGNED_INT16, 0x02, 2),
    (CL_UNSIGNED_INT32, 0x03, 4),
    (CL_SIGNED_INT8, 0x08, 1),
    (CL_SIGNED_INT16, 0x09, 2),
    (CL_SIGNED_INT32, 0x0a, 4),
    (CL_HALF_FLOAT, 0x10, 2),
    (CL_FLOAT, 0x20, 4),
];

/// The format that the kernel is told of for an image argument.
pub fn format_bits(kind: ArgKind, memory: &Memory, image: &Image) -> u32 {
    let offset: usize = std::iter::successors(memory.parent(), |(parent, _)| parent.parent()).map(|it| it.1).sum();
    // The unit's conversion from sRGB is too coarse, and it does not see a kernel's own writes.
    let has_texture =
        matches!(kind, ArgKind::Image { shape: ImageShape::D1 | ImageShape::D2, access: ImageAccess::Read })
            && !image.format.is_srgb()
            && !memory.is_shared
            && TYPES.iter().any(|it| it.0 == image.format.channel_type)
            && offset.is_multiple_of(START_ALIGNMENT)
            && image.pitches[0].is_multiple_of(ROW_ALIGNMENT)
            && image.pitches[0] <= MAX_ROW_PITCH;
    image.format.bits() | if has_texture { ImageArg::HAS_TEXTURE } else { 0 }
}

/// The address, the format, the sampler's bits, and the width, height and pitch.
type Key = (usize, u32, u32, [usize; 3]);

/// Those over one allocation.
#[derive(Default)]
pub struct Textures(Lock<Vec<(Key, u64)>>);

impl Textures {
    pub fn get(&self, gpu: &Gpu, address: usize, image: &Image, bits: u32) -> Result<u64> {
        let sizes @ [width, height, pitch] = [image.size[0], image.size[1], image.pitches[0]];
        let (key, mut textures) = ((address, image.format.bits(), bits, sizes), self.0.lock());
        if let Some(&(_, texture)) = textures.iter().find(|known| known.0 == key) {
            return Ok(texture);
        }
        let &(kind, format, size) =
            TYPES.iter().find(|it| it.0 == image.format.channel_type).expect("the image has a texture");
        let channels = (image.pixel_size / size) as u32;
        let resource = Resource {
            kind: RESOURCE_TYPE_PITCH2D,
            address,
            format,
            channels,
            width,
            height,
            pitch,
            ..Resource::default()
        };
        let sampling = sampling(bits, (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&kind));
        let (cuda, mut texture) = (gpu.enter()?, 0);
        // SAFETY: the image lies in the allocation, which outlives the texture.
        unsafe { call!(cuda, cuTexObjectCreate(&mut texture, &resource, &sampling, std::ptr::null()))? };
        textures.push((key, texture));
        Ok(texture)
    }

    pub fn destroy(&mut self, gpu: &Gpu) {
        for (_, texture) in self.0.lock().drain(..) {
            // SAFETY: no stream has work that uses the allocation.
            let _ = gpu.enter().map(|cuda| unsafe { (cuda.cuTexObjectDestroy)(texture) });
        }
    }
}

fn sampling(bits: u32, reads_integers: bool) -> Sampling {
    let address_mode = match bits & 0xe {
        sampler::ADDRESS_REPEAT => 0,
        sampler::ADDRESS_MIRRORED_REPEAT => 2,
        sampler::ADDRESS_CLAMP => 3,
        _ => 1,
    };
    let normalized = if bits & sampler::NORMALIZED_COORDS != 0 { TRSF_NORMALIZED_COORDINATES } else { 0 };
    Sampling {
        address_modes: [address_mode; 3],
        filter: (bits & sampler::FILTER_LINEAR != 0 && !reads_integers).into(),
        flags: normalized | if reads_integers { TRSF_READ_AS_INTEGER } else { 0 },
        ..Sampling::default()
    }
}

//! OpenCL's images and samplers as the hardware's state. Images are linear, as the host has them.

use crate::part::Part;
use cruller_format::launch::sampler::*;
use cruller_format::program::ImageShape::*;
use cruller_gen_commands::format::{Channels, Format, Number};
use cruller_gen_commands::state::{SamplerState, SliceStep, SurfaceState};
use cruller_runtime::memory::format::ImageFormat;
use cruller_runtime::memory::image::Image;
use opencl_sys::*;

const MAX_PITCH: usize = 1 << 18;

#[expect(non_upper_case_globals, reason = "the specification spells them so")]
pub fn format(ImageFormat { order, channel_type }: ImageFormat) -> Option<Format> {
    let channels = match order {
        CL_R | CL_DEPTH => Channels::R,
        CL_RG => Channels::Rg,
        CL_RGBA | CL_sRGBA => Channels::Rgba,
        CL_BGRA | CL_sBGRA => Channels::Bgra,
        CL_A => Channels::A,
        CL_LUMINANCE => Channels::Luminance,
        CL_INTENSITY => Channels::Intensity,
        _ => return None,
    };
    let (number, bytes) = match channel_type {
        CL_UNORM_INT8 if matches!(order, CL_sRGBA | CL_sBGRA) => (Number::Srgb, 1),
        CL_UNORM_INT8 | CL_UNORM_INT16 => (Number::Unorm, 1 << (channel_type - CL_UNORM_INT8)),
        CL_SNORM_INT8 | CL_SNORM_INT16 => (Number::Snorm, 1 << (channel_type - CL_SNORM_INT8)),
        CL_SIGNED_INT8..=CL_SIGNED_INT32 => (Number::Signed, 1 << (channel_type - CL_SIGNED_INT8)),
        CL_UNSIGNED_INT8..=CL_UNSIGNED_INT32 => (Number::Unsigned, 1 << (channel_type - CL_UNSIGNED_INT8)),
        CL_HALF_FLOAT => (Number::Float, 2),
        CL_FLOAT => (Number::Float, 4),
        _ => return None,
    };
    Format::all().find(|format| (format.channels, format.number, format.channel_bytes) == (channels, number, bytes))
}

/// Where an image's rows lie: the bytes from one to the next, and from one slice or layer to the next.
#[derive(Clone, Copy, PartialEq)]
pub struct Rows {
    pub row_bytes: usize,
    pub rows: usize,
    pub slices: usize,
    pub pitches: [usize; 2],
}

impl Rows {
    pub fn on_host(image: &Image) -> Self {
        let arg = image.to_arg(0);
        let (rows, slices) = (arg.height as usize, arg.depth as usize);
        Self { row_bytes: image.size[0] * image.pixel_size, rows, slices, pitches: image.pitches }
    }

    pub fn bytes(&self) -> usize {
        self.pitches[1] * self.slices
    }

    pub fn starts(self) -> impl Iterator<Item = usize> {
        (0..self.slices * self.rows).map(move |n| n / self.rows * self.pitches[1] + n % self.rows * self.pitches[0])
    }
}

/// An image's state but for its address, and the layout that this means. That is the host's wherever it can be.
pub fn surface(part: &Part, image: &Image) -> Option<(SurfaceState, Rows)> {
    let (chip, format, host) = (part.chip(), format(image.format)?, Rows::on_host(image));
    let [red, green, blue, alpha] = [0, 1, 2, 3].map(|component| SurfaceState::RED + component);
    let (caching, is_integer) = (part.caching(), format.is_integer());
    let common =
        SurfaceState { format: format.code, is_integer, caching, red, green, blue, alpha, ..Default::default() };
    let kind = match image.shape {
        D1Buffer => {
            let state = SurfaceState { kind: SurfaceState::BUFFER, pitch: format.pixel_bytes() - 1, ..common };
            return Some((state.with_elements(image.size[0] as u64).with_least_alignment(chip), host));
        }
        D1 | D1Array => SurfaceState::D1,
        D2 | D2Array => SurfaceState::D2,
        D3 => SurfaceState::D3,
    };
    let row_pitch = if host.pitches[0] <= MAX_PITCH { host.pitches[0] } else { host.row_bytes };
    let [width, height, depth, pitch] = [image.size[0], host.rows, host.slices, row_pitch].map(|size| size as u32 - 1);
    let is_array = matches!(image.shape, D1Array | D2Array);
    let state = SurfaceState { kind, is_array, width, height, depth, view_extent: depth, pitch, ..common };
    let state = state.with_tight_slices(chip);
    let slice_pitch = match state.slice_step(chip)? {
        _ if host.slices == 1 && row_pitch == host.pitches[0] => host.pitches[1],
        SliceStep::Rows(rows) => rows as usize * row_pitch,
        SliceStep::Pixels(pixels) => pixels as usize * image.pixel_size,
    };
    Some((state, Rows { pitches: [row_pitch, slice_pitch], ..host }))
}

/// `border` is where a colour of zeros lies. The hardware adds an alpha of 1 where the format has none.
pub fn sampler(bits: u32, border: u32) -> SamplerState {
    let (is_normalized, is_linear) = (bits & NORMALIZED_COORDS != 0, bits & FILTER_LINEAR != 0);
    let wrap = match bits & (ADDRESS_REPEAT | ADDRESS_MIRRORED_REPEAT) {
        ADDRESS_CLAMP => SamplerState::BORDER,
        ADDRESS_REPEAT if is_normalized => SamplerState::REPEAT,
        ADDRESS_MIRRORED_REPEAT if is_normalized => SamplerState::MIRROR,
        _ => SamplerState::EDGE,
    };
    let filter = if is_linear { SamplerState::LINEAR } else { SamplerState::NEAREST };
    SamplerState {
        minify: filter,
        magnify: filter,
        clamp_level_first: true,
        level_clamping: SamplerState::CLAMP_LEVEL_FIRST,
        border,
        wrap_x: wrap,
        wrap_y: wrap,
        wrap_z: wrap,
        unnormalized: !is_normalized,
        // The nearest texel is found by truncation.
        round_u: is_linear,
        round_v: is_linear,
        round_r: is_linear,
        round_u_minified: is_linear,
        round_v_minified: is_linear,
        round_r_minified: is_linear,
        ..Default::default()
    }
}

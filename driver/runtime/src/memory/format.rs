//! Image formats: which exist, how large a pixel is, and how a colour is stored.

use crate::os::FloatMode;
use crate::{Result, error};
use half::f16;
use opencl_sys::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    pub order: cl_channel_order,
    pub channel_type: cl_channel_type,
}

/// Each order whose channels are whole numbers of bytes, with the components of an RGBA colour in memory's order.
const ORDERS: [(cl_channel_order, &[usize]); 13] = [
    (CL_R, &[0]),
    (CL_A, &[3]),
    (CL_RG, &[0, 1]),
    (CL_RA, &[0, 3]),
    (CL_RGBA, &[0, 1, 2, 3]),
    (CL_BGRA, &[2, 1, 0, 3]),
    (CL_ARGB, &[3, 0, 1, 2]),
    (CL_ABGR, &[3, 2, 1, 0]),
    (CL_INTENSITY, &[0]),
    (CL_LUMINANCE, &[0]),
    (CL_DEPTH, &[0]),
    (CL_sRGBA, &[0, 1, 2, 3]),
    (CL_sBGRA, &[2, 1, 0, 3]),
];

/// Each type that is a whole number of bytes, with that number.
const TYPES: [(cl_channel_type, usize); 12] = [
    (CL_SNORM_INT8, 1),
    (CL_SNORM_INT16, 2),
    (CL_UNORM_INT8, 1),
    (CL_UNORM_INT16, 2),
    (CL_SIGNED_INT8, 1),
    (CL_SIGNED_INT16, 2),
    (CL_SIGNED_INT32, 4),
    (CL_UNSIGNED_INT8, 1),
    (CL_UNSIGNED_INT16, 2),
    (CL_UNSIGNED_INT32, 4),
    (CL_HALF_FLOAT, 2),
    (CL_FLOAT, 4),
];

/// The types of `CL_RGB`, each with the bits of red, green and blue, of which blue has the lowest.
const PACKED_TYPES: [(cl_channel_type, [u32; 3]); 3] =
    [(CL_UNORM_SHORT_565, [5, 6, 5]), (CL_UNORM_SHORT_555, [5; 3]), (CL_UNORM_INT_101010, [10; 3])];

impl ImageFormat {
    /// The formats that the runtime can store and fill. A device supports some of them.
    pub fn all() -> impl Iterator<Item = Self> {
        let with_each_type = |(order, _)| TYPES.map(|(channel_type, _)| Self { order, channel_type });
        let packed = PACKED_TYPES.map(|(channel_type, _)| Self { order: CL_RGB, channel_type });
        ORDERS.into_iter().flat_map(with_each_type).filter(|format| format.is_defined()).chain(packed)
    }

    /// Whether the specification has this pair of an order and a type.
    #[expect(non_upper_case_globals, reason = "the specification spells them so")]
    pub fn is_defined(self) -> bool {
        let (kind, size) = (self.channel_type, self.channel_size());
        match self.order {
            CL_R | CL_A | CL_RG | CL_RA | CL_Rx | CL_RGx => size.is_some(),
            CL_RGBA => size.is_some() || kind == CL_UNORM_INT_101010_2,
            CL_RGB | CL_RGBx => matches!(kind, CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010),
            CL_BGRA | CL_ARGB | CL_ABGR => size == Some(1),
            CL_INTENSITY | CL_LUMINANCE => size.is_some() && !(CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&kind),
            CL_DEPTH => matches!(kind, CL_UNORM_INT16 | CL_FLOAT),
            _ => self.is_srgb() && kind == CL_UNORM_INT8,
        }
    }

    pub fn is_srgb(self) -> bool {
        [CL_sRGB, CL_sRGBx, CL_sRGBA, CL_sBGRA].contains(&self.order)
    }

    /// The value of [`cruller_format::launch::ImageArg::format`].
    pub fn bits(self) -> u32 {
        self.order << 16 | self.channel_type
    }

    pub fn pixel_size(self) -> Result<usize> {
        let packed = self.packed_bits().map_or(0, |bits| bits.iter().sum::<u32>().div_ceil(8) as usize);
        let size = self.channel_size().map_or(packed, |size| size * self.components().len());
        (size > 0).then_some(size).ok_or_else(|| error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "{self:x?} is not supported"))
    }

    /// The number of 32-bit components in the colour of `clEnqueueFillImage`.
    pub fn colour_components(self) -> usize {
        if self.order == CL_DEPTH { 1 } else { 4 }
    }

    /// Stores a colour of floats or integers, whichever the format takes, as `write_image` would.
    pub fn encode(self, colour: &[u32]) -> Vec<u8> {
        let _mode = FloatMode::standard();
        if let Some(widths) = self.packed_bits() {
            let word = widths.into_iter().zip(colour).fold(0u32, |word, (width, &bits)| {
                let (value, max) = (f32::from_bits(std::hint::black_box(bits)), (1 << width) - 1);
                word << width | ((value * max as f32).round_ties_even() as u32).min(max)
            });
            return word.to_le_bytes()[..self.pixel_size().unwrap_or(0)].to_vec();
        }
        let size = self.channel_size().unwrap_or(0);
        let channel = |&component: &usize| {
            // The optimiser must not move the arithmetic out from under the mode.
            let bits = std::hint::black_box(colour[component]);
            self.encode_channel(bits, component, size).to_le_bytes().into_iter().take(size)
        };
        self.components().iter().flat_map(channel).collect()
    }

    fn encode_channel(self, bits: u32, component: usize, size: usize) -> i64 {
        let unsigned_max = (1i64 << (8 * size)) - 1;
        let signed_max = unsigned_max / 2;
        let mut value = f32::from_bits(bits);
        if self.is_srgb() && component < 3 {
            value = if value < 0.003_130_8 { 12.92 * value } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 };
        }
        let scaled = |max: i64| (value * max as f32).round_ties_even() as i64;
        match self.channel_type {
            CL_UNORM_INT8 | CL_UNORM_INT16 => scaled(unsigned_max).clamp(0, unsigned_max),
            CL_SNORM_INT8 | CL_SNORM_INT16 => scaled(signed_max).clamp(-signed_max - 1, signed_max),
            CL_SIGNED_INT8 | CL_SIGNED_INT16 => i64::from(bits as i32).clamp(-signed_max - 1, signed_max),
            CL_HALF_FLOAT => f16::from_f32(value).to_bits().into(),
            _ => i64::from(bits).min(unsigned_max),
        }
    }

    fn packed_bits(self) -> Option<[u32; 3]> {
        PACKED_TYPES.iter().find(|(kind, _)| self.order == CL_RGB && *kind == self.channel_type).map(|(_, bits)| *bits)
    }

    fn components(self) -> &'static [usize] {
        ORDERS.iter().find(|(order, _)| *order == self.order).map_or(&[], |(_, components)| components)
    }

    fn channel_size(self) -> Option<usize> {
        TYPES.iter().find(|(kind, _)| *kind == self.channel_type).map(|(_, size)| *size)
    }
}

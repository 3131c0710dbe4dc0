//! The formats of surfaces. Every channel of one has the same size and kind of number.

/// The format of a buffer of plain bytes.
pub const RAW: u32 = 0x1ff;

/// The channels, in the order of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    R,
    Rg,
    Rgba,
    Bgra,
    A,
    /// One channel for red, green and blue.
    Luminance,
    /// One channel for all four components.
    Intensity,
}

impl Channels {
    /// The component that each channel is written from.
    pub fn components(self) -> &'static [usize] {
        match self {
            Self::R | Self::Luminance | Self::Intensity => &[0],
            Self::Rg => &[0, 1],
            Self::Rgba => &[0, 1, 2, 3],
            Self::Bgra => &[2, 1, 0, 3],
            Self::A => &[3],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unorm,
    Snorm,
    Signed,
    Unsigned,
    Float,
    /// `Unorm` on the sRGB curve, but for alpha.
    Srgb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// As a surface's state has it.
    pub code: u32,
    pub channels: Channels,
    pub number: Number,
    pub channel_bytes: u32,
}

use Channels::*;
use Number::*;

/// Channels and their size, with the code for each kind of number.
type Family = (Channels, u32, &'static [(Number, u32)]);

const FAMILIES: &[Family] = &[
    (Rgba, 4, &[(Float, 0x000), (Signed, 0x001), (Unsigned, 0x002)]),
    (Rgba, 2, &[(Unorm, 0x080), (Snorm, 0x081), (Signed, 0x082), (Unsigned, 0x083), (Float, 0x084)]),
    (Rgba, 1, &[(Unorm, 0x0c7), (Srgb, 0x0c8), (Snorm, 0x0c9), (Signed, 0x0ca), (Unsigned, 0x0cb)]),
    (Bgra, 1, &[(Unorm, 0x0c0), (Srgb, 0x0c1)]),
    (Rg, 4, &[(Float, 0x085), (Signed, 0x086), (Unsigned, 0x087)]),
    (Rg, 2, &[(Unorm, 0x0cc), (Snorm, 0x0cd), (Signed, 0x0ce), (Unsigned, 0x0cf), (Float, 0x0d0)]),
    (Rg, 1, &[(Unorm, 0x106), (Snorm, 0x107), (Signed, 0x108), (Unsigned, 0x109)]),
    (R, 4, &[(Signed, 0x0d6), (Unsigned, 0x0d7), (Float, 0x0d8)]),
    (R, 2, &[(Unorm, 0x10a), (Snorm, 0x10b), (Signed, 0x10c), (Unsigned, 0x10d), (Float, 0x10e)]),
    (R, 1, &[(Unorm, 0x140), (Snorm, 0x141), (Signed, 0x142), (Unsigned, 0x143)]),
    (A, 4, &[(Float, 0x0e5)]),
    (A, 2, &[(Unorm, 0x113), (Float, 0x117)]),
    (A, 1, &[(Unorm, 0x144)]),
    (Luminance, 4, &[(Float, 0x0e4)]),
    (Luminance, 2, &[(Unorm, 0x112), (Float, 0x116)]),
    (Luminance, 1, &[(Unorm, 0x146)]),
    (Intensity, 4, &[(Float, 0x0e3)]),
    (Intensity, 2, &[(Unorm, 0x111), (Float, 0x115)]),
    (Intensity, 1, &[(Unorm, 0x145)]),
];

impl Format {
    pub fn all() -> impl Iterator<Item = Self> {
        FAMILIES.iter().flat_map(|&(channels, channel_bytes, codes)| {
            codes.iter().map(move |&(number, code)| Self { code, channels, number, channel_bytes })
        })
    }

    pub fn from_code(code: u32) -> Option<Self> {
        Self::all().find(|format| format.code == code)
    }

    pub fn pixel_bytes(self) -> u32 {
        self.channel_bytes * self.channels.components().len() as u32
    }

    pub fn is_integer(self) -> bool {
        matches!(self.number, Signed | Unsigned)
    }

    /// Whether a typed message can write it. The sampler reads them all.
    pub fn is_writable(self) -> bool {
        match self.channels {
            R | Rg | Rgba | Bgra => self.number != Srgb,
            A => self.channel_bytes == 1,
            Luminance | Intensity => false,
        }
    }
}

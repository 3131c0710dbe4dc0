//! Between a pixel's bytes and a colour.

use super::Colour;
use cruller_gen_commands::format::{Channels, Format, Number};
use half::f16;

pub fn one(format: Format) -> u32 {
    if format.is_integer() { 1 } else { 1f32.to_bits() }
}

/// Gives the components that the format lacks their values.
pub fn complete(format: Format, [red, green, blue, alpha]: Colour) -> Colour {
    match format.channels {
        Channels::R => [red, 0, 0, one(format)],
        Channels::Rg => [red, green, 0, one(format)],
        Channels::Rgba | Channels::Bgra => [red, green, blue, alpha],
        Channels::A => [0, 0, 0, alpha],
        Channels::Luminance => [red, red, red, one(format)],
        Channels::Intensity => [red; 4],
    }
}

/// The greatest unsigned and signed numbers of a channel.
fn limits(format: Format) -> (u32, i32) {
    let unsigned = u32::MAX >> (32 - 8 * format.channel_bytes);
    (unsigned, (unsigned / 2) as i32)
}

pub fn decode(format: Format, pixel: &[u8]) -> Colour {
    let ((unsigned_max, signed_max), spare) = (limits(format), 32 - 8 * format.channel_bytes);
    let mut colour = [0; 4];
    for (&component, bytes) in format.channels.components().iter().zip(pixel.chunks(format.channel_bytes as usize)) {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
        let (signed, fraction) = ((bits << spare) as i32 >> spare, bits as f32 / unsigned_max as f32);
        colour[component] = match format.number {
            Number::Srgb if component < 3 && fraction <= 0.04045 => (fraction / 12.92).to_bits(),
            Number::Srgb if component < 3 => ((fraction + 0.055) / 1.055).powf(2.4).to_bits(),
            Number::Unorm | Number::Srgb => fraction.to_bits(),
            Number::Snorm => (signed as f32 / signed_max as f32).max(-1.0).to_bits(),
            Number::Signed => signed as u32,
            Number::Float if format.channel_bytes == 2 => f16::from_bits(bits as u16).to_f32().to_bits(),
            Number::Float | Number::Unsigned => bits,
        };
    }
    complete(format, colour)
}

/// A channel's bits for a component. What is out of range is clamped, and a NaN is 0.
pub fn encode(format: Format, bits: u32) -> u32 {
    let ((unsigned_max, signed_max), value) = (limits(format), f32::from_bits(bits));
    let scaled = |least: f32, max: f64| (f64::from(value.clamp(least, 1.0)) * max).round_ties_even() as i32 as u32;
    match format.number {
        Number::Unorm | Number::Srgb => scaled(0.0, unsigned_max.into()),
        Number::Snorm => scaled(-1.0, signed_max.into()),
        Number::Signed => (bits as i32).clamp(-signed_max - 1, signed_max) as u32,
        Number::Unsigned => bits.min(unsigned_max),
        Number::Float if format.channel_bytes == 2 => f16::from_f32(value).to_bits().into(),
        Number::Float => bits,
    }
}

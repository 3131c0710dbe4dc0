//! What a binding table holds: buffers, and images with the messages that reach them.

mod convert;
mod image;
mod sampler;
mod typed;

use crate::streamer::{ADDRESS_MASK, Heaps, require};
use crate::{Memory, Surfaces};
use cruller_gen_commands::state::{Binding, InterfaceDescriptor, SurfaceState};
use cruller_gen_commands::{Layout, format};
use cruller_gen_isa::{Chip, Message};
use image::Image;
use sampler::Sampler;
use std::sync::OnceLock;

/// Red, green, blue and alpha: integers, or the bits of floats.
type Colour = [u32; 4];
/// The dwords of a register.
const DWORDS: usize = 8;

/// State that is parsed when a message first names it.
struct Parsed<T>(Vec<OnceLock<Box<Result<T, String>>>>);

impl<T> Parsed<T> {
    fn new(count: usize) -> Self {
        Self((0..count).map(|_| OnceLock::new()).collect())
    }

    fn get(&self, index: u8, parse: impl FnOnce() -> Result<T, String>) -> Result<&T, String> {
        self.0[usize::from(index)].get_or_init(|| Box::new(parse())).as_ref().as_ref().map_err(String::clone)
    }
}

/// The surfaces and samplers of one walker.
pub(crate) struct Bindings<'a> {
    chip: &'static Chip,
    memory: &'a Memory,
    heaps: Heaps,
    binding_table: u32,
    sampler_table: u32,
    images: Parsed<Image>,
    samplers: Parsed<Sampler>,
}

impl<'a> Bindings<'a> {
    pub fn new(chip: &'static Chip, memory: &'a Memory, heaps: Heaps, descriptor: &InterfaceDescriptor) -> Self {
        let InterfaceDescriptor { binding_table, samplers: sampler_table, .. } = *descriptor;
        Self { chip, memory, heaps, binding_table, sampler_table, images: Parsed::new(256), samplers: Parsed::new(16) }
    }

    fn state(&self, index: u8) -> Result<SurfaceState, String> {
        let entry = u64::from(self.binding_table) + u64::from(index) * Binding::bytes(self.chip);
        let binding: Binding = self.heaps.surface.state(self.chip, self.memory, entry)?;
        let state: SurfaceState = self.heaps.surface.state(self.chip, self.memory, binding.surface.into())?;
        Ok(SurfaceState { address: state.address & ADDRESS_MASK, ..state })
    }

    fn image(&self, index: u8) -> Result<&Image, String> {
        let parse = || Image::new(self.chip, &self.state(index)?);
        self.images.get(index, || parse().map_err(|why| format!("surface {index}: {why}")))
    }
}

impl Surfaces for Bindings<'_> {
    fn buffer(&self, index: u8) -> Result<(u64, u64), String> {
        let state = self.state(index)?;
        if state.kind == SurfaceState::NULL {
            return Ok((0, 0));
        }
        require(state.kind == SurfaceState::BUFFER && state.format == format::RAW, "the surface is no raw buffer")?;
        require((state.address | state.elements()).is_multiple_of(4), "a raw buffer must consist of aligned dwords")?;
        Ok((state.address, state.elements()))
    }

    fn texels(&self, message: &Message, mask: u32, payload: &[u32], response: &mut [u32]) -> Result<(), String> {
        match *message {
            Message::Sampler { .. } => self.sample(message, mask, payload, response),
            _ => self.access_typed(message, mask, payload, response),
        }
    }
}

/// The lanes that a mask enables.
fn enabled(mask: u32, lanes: usize) -> impl Iterator<Item = usize> {
    (0..lanes).filter(move |lane| mask >> lane & 1 == 1)
}

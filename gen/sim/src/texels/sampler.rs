//! The sampler, for images of one level. Like the hardware, it filters with weights of eight bits.

use super::image::Image;
use super::{Bindings, Colour, DWORDS, convert, enabled};
use crate::streamer::{require, words};
use cruller_gen_commands::Layout;
use cruller_gen_commands::state::SamplerState;
use cruller_gen_isa::message::{Message, Sample};

/// The steps between one texel and the next.
const STEPS: i64 = 256;

pub struct Sampler {
    is_linear: bool,
    is_normalized: bool,
    wraps: [u32; 3],
    border: Colour,
}

impl Sampler {
    /// The two texels that a coordinate lies between, `None` for the border, and the second one's weight.
    fn texels(&self, dimension: usize, coordinate: f32, size: u32) -> ([Option<u32>; 2], f32) {
        let (wrap, size) = (self.wraps[dimension], i64::from(size));
        let coordinate = match wrap {
            SamplerState::REPEAT => coordinate - coordinate.floor(),
            SamplerState::MIRROR => (coordinate - 2.0 * (coordinate / 2.0).round_ties_even()).abs(),
            _ => coordinate,
        };
        let position = f64::from(if self.is_normalized { coordinate * size as f32 } else { coordinate });
        let position = position.clamp(-2.0, size as f64 + 2.0);
        let steps = match self.is_linear {
            true => (position * STEPS as f64).round_ties_even() as i64 - STEPS / 2,
            false => position.floor() as i64 * STEPS,
        };
        let wrapped = |texel: i64| match wrap {
            SamplerState::REPEAT => Some(texel.rem_euclid(size) as u32),
            SamplerState::BORDER => (0..size).contains(&texel).then_some(texel as u32),
            _ => Some(texel.clamp(0, size - 1) as u32),
        };
        let first = steps.div_euclid(STEPS);
        ([first, first + 1].map(wrapped), steps.rem_euclid(STEPS) as f32 / STEPS as f32)
    }
}

impl Bindings<'_> {
    pub(super) fn sample(
        &self,
        message: &Message,
        mask: u32,
        payload: &[u32],
        response: &mut [u32],
    ) -> Result<(), String> {
        let Message::Sampler { operation, surface, sampler, lanes, header, returned, .. } = *message else {
            return Err("the message is not for the sampler".into());
        };
        let (image, lanes) = (self.image(surface)?, usize::from(lanes));
        let (header, parameters) = payload.split_at(if header { DWORDS } else { 0 });
        let control = header.get(2).copied().unwrap_or(0);
        require(control & 0xfff == 0, "offsets to coordinates are not simulated")?;
        let is_same_table = header.get(3).is_none_or(|pointer| pointer & !31 == self.sampler_table);
        // Components that are turned off keep their registers only in a response of full length.
        let wanted: Vec<usize> = (0..4).filter(|component| control >> (12 + component) & 1 == 0).collect();
        let is_packed = usize::from(returned) <= wanted.len();

        for lane in enabled(mask, lanes) {
            let parameter = |index: usize| parameters.get(index * lanes + lane).copied().unwrap_or(0);
            let filter = |first: usize| {
                require(is_same_table, "a header with another table of samplers is not simulated")?;
                let sampler = self.samplers.get(sampler, || self.sampler(sampler))?;
                self.filter(image, sampler, [0, 1, 2].map(|d| f32::from_bits(parameter(first + d))))
            };
            let colour = match operation {
                Sample::Sample | Sample::SampleLodZero => filter(0)?,
                Sample::SampleLod => filter(1)?,
                Sample::LoadLodZero => self.load(image, [0, 1, 2].map(parameter), 0)?,
                Sample::Load if self.chip.version >= 90 => self.load(image, [0, 1, 3].map(parameter), parameter(2))?,
                Sample::Load => self.load(image, [0, 2, 3].map(parameter), parameter(1))?,
                Sample::Size => [image.size[0], image.size[1], image.size[2], 1],
            };
            for (packed, &component) in wanted.iter().enumerate().take(returned.into()) {
                let register = if is_packed { packed } else { component };
                *response.get_mut(register * lanes + lane).ok_or("the response is too short")? = colour[component];
            }
        }
        Ok(())
    }

    fn sampler(&self, index: u8) -> Result<Sampler, String> {
        let offset = u64::from(self.sampler_table) + u64::from(index) * SamplerState::bytes(self.chip);
        let state: SamplerState = self.heaps.dynamic.state(self.chip, self.memory, offset)?;
        let wraps = [state.wrap_x, state.wrap_y, state.wrap_z];
        let clamps = |wrap: &u32| matches!(*wrap, SamplerState::EDGE | SamplerState::BORDER);
        let is_known = state.magnify <= SamplerState::LINEAR
            && state.minify == state.magnify
            && wraps.iter().all(|wrap| clamps(wrap) || *wrap <= SamplerState::MIRROR);
        require(is_known, "the sampler's modes are not simulated")?;
        require(!state.unnormalized || wraps.iter().all(clamps), "only normalised coordinates can repeat")?;
        let border = words(&self.heaps.dynamic.bytes(self.memory, state.border.into(), 16, "the border colour")?);
        Ok(Sampler {
            is_linear: state.magnify == SamplerState::LINEAR,
            is_normalized: !state.unnormalized,
            wraps,
            border: std::array::from_fn(|component| border[component]),
        })
    }

    fn load(&self, image: &Image, at: [u32; 3], level: u32) -> Result<Colour, String> {
        let outside = convert::complete(image.format, [0; 4]);
        let address = image.locate(at).filter(|_| level == 0);
        Ok(image.select(address.map_or(Ok(outside), |address| image.read(self.memory, address))?))
    }

    fn filter(&self, image: &Image, sampler: &Sampler, coordinates: [f32; 3]) -> Result<Colour, String> {
        require(!image.is_buffer, "a buffer can be loaded from, but not sampled")?;
        let axes = [0, 1, 2].map(|d| match d < image.dimensions {
            true => sampler.texels(d, coordinates[d], image.size[d]),
            false => ([Some((coordinates[d].round_ties_even() as u32).min(image.size[d] - 1)); 2], 0.0),
        });
        let texel = |corner: usize| {
            let [x, y, z] = [0, 1, 2].map(|d| axes[d].0[corner >> d & 1]);
            match x.zip(y).zip(z).and_then(|((x, y), z)| image.locate([x, y, z])) {
                Some(address) => image.read(self.memory, address),
                None => Ok(convert::complete(image.format, sampler.border)),
            }
        };
        if !sampler.is_linear || image.format.is_integer() {
            return Ok(image.select(texel(0)?));
        }
        let mut sum = [0.0; 4];
        for corner in 0..1 << image.dimensions {
            let weights = (0..3).map(|d| if corner >> d & 1 == 1 { axes[d].1 } else { 1.0 - axes[d].1 });
            let weight = f64::from(weights.product::<f32>());
            if weight > 0.0 {
                let colour = texel(corner)?.map(|bits| f64::from(f32::from_bits(bits)));
                sum.iter_mut().zip(colour).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        Ok(image.select(sum.map(|value| (value as f32).to_bits())))
    }
}

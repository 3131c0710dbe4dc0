//! A surface of pixels, and where each lies.

use super::{Colour, convert};
use crate::Memory;
use crate::streamer::require;
use cruller_gen_commands::format::Format;
use cruller_gen_commands::state::{SliceStep, SurfaceState};
use cruller_gen_isa::Chip;

pub struct Image {
    pub format: Format,
    /// How many coordinates it has, without an array's layer, which follows them.
    pub dimensions: usize,
    pub is_array: bool,
    pub is_buffer: bool,
    /// Along each coordinate.
    pub size: [u32; 3],
    /// See [`SurfaceState::red`].
    selects: [u32; 4],
    address: u64,
    pitch: u64,
    is_tiled: bool,
    slice_step: SliceStep,
}

impl Image {
    pub fn new(chip: &Chip, state: &SurfaceState) -> Result<Self, String> {
        let format = Format::from_code(state.format).ok_or("its format is not simulated")?;
        let (pixel, pitch) = (u64::from(format.pixel_bytes()), u64::from(state.pitch) + 1);
        let [width, height, depth] = [state.width, state.height, state.depth].map(|last| last + 1);
        let (dimensions, size) = match state.kind {
            SurfaceState::BUFFER if state.elements() <= 1 << 27 => (1, [state.elements() as u32, 1, 1]),
            SurfaceState::D1 if height == 1 => (1, [width, depth, 1]),
            SurfaceState::D2 => (2, [width, height, depth]),
            SurfaceState::D3 if !state.is_array && width.max(height) <= 2048 => (3, [width, height, depth]),
            _ => return Err("it is no image of a size that its type allows".into()),
        };
        let (is_buffer, is_tiled) = (state.kind == SurfaceState::BUFFER, state.tiling == SurfaceState::Y_TILES);
        let has_slices = !is_buffer && depth > 1;
        require(is_tiled || state.tiling == SurfaceState::LINEAR, "its tiling is not simulated")?;
        let (alignment, pitch_alignment) = if is_tiled { (4096, 128) } else { (pixel, pixel) };
        require(state.address.is_multiple_of(alignment), "its address is not aligned")?;
        require(pitch.is_multiple_of(pitch_alignment), "its pitch is not aligned")?;
        require(if is_buffer { pitch == pixel } else { pitch >= pixel * u64::from(width) }, "its pitch is too small")?;
        require(chip.version < 80 || state.vertical_alignment * state.horizontal_alignment > 0, "it has no alignment")?;
        require(!has_slices || state.is_array || dimensions == 3, "it has layers, but is no array")?;
        require(!has_slices || state.view_extent == state.depth, "a view of some slices is not simulated")?;
        let slice_step = state.slice_step(chip).or((!has_slices).then_some(SliceStep::Rows(0)));
        let selects = match chip.version {
            70 => [0, 1, 2, 3].map(|component| SurfaceState::RED + component),
            _ => [state.red, state.green, state.blue, state.alpha],
        };
        Ok(Self {
            format,
            dimensions,
            is_array: state.is_array,
            is_buffer,
            size,
            selects,
            address: state.address,
            pitch,
            is_tiled,
            slice_step: slice_step.ok_or("room for mipmaps is not simulated")?,
        })
    }

    /// The address of a pixel, unless that lies outside. Coordinates that the image lacks do not count.
    pub fn locate(&self, mut at: [u32; 3]) -> Option<u64> {
        at[self.dimensions + usize::from(self.is_array)..].fill(0);
        let [x, y, z] = (0..3).all(|d| at[d] < self.size[d]).then_some(at)?.map(u64::from);
        let (y, slice) = if self.dimensions == 1 { (0, y) } else { (y, z) };
        let (x, row) = match self.slice_step {
            SliceStep::Rows(rows) => (x, y + slice * u64::from(rows)),
            SliceStep::Pixels(pixels) => (x + slice * u64::from(pixels), y),
        };
        let byte = x * u64::from(self.format.pixel_bytes());
        // A tile is 32 rows of 128 bytes, stored as columns of 16 bytes.
        let tiled = row / 32 * 32 * self.pitch + byte / 16 * 512 + row % 32 * 16 + byte % 16;
        Some(self.address + if self.is_tiled { tiled } else { row * self.pitch + byte })
    }

    pub fn read(&self, memory: &Memory, address: u64) -> Result<Colour, String> {
        let pixel = &mut [0; 16][..self.format.pixel_bytes() as usize];
        memory.read(address, pixel).map(|()| convert::decode(self.format, pixel))
    }

    /// What the sampler returns for a colour.
    pub fn select(&self, colour: Colour) -> Colour {
        self.selects.map(|select| match select.checked_sub(SurfaceState::RED) {
            Some(component) => colour[component as usize],
            None => select * convert::one(self.format),
        })
    }
}

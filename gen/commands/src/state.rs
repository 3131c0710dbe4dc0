//! The state that commands and messages point to.

use crate::layout::{address, at, flag, layouts};
use cruller_gen_isa::Chip;

layouts! {
    /// A kernel, and what its groups need.
    InterfaceDescriptor = "INTERFACE_DESCRIPTOR_DATA", None, [8, 8, 8, 8] {
        /// In the instruction heap.
        kernel: u64 = address("Kernel Start Pointer", 0, 6, 31).then(80, 0, 6, 47),
        kernel_sets_denormals: bool = flag("Denorm Mode", 2, 19).since(80),
        /// How many fours of samplers to fetch ahead.
        sampler_prefetch: u32 = at("Sampler Count", 2, 2, 4).then(80, 3, 2, 4),
        /// In the dynamic heap.
        samplers: u32 = address("Sampler State Pointer", 2, 5, 31).then(80, 3, 5, 31),
        binding_prefetch: u32 = at("Binding Table Entry Count", 3, 0, 4).then(80, 4, 0, 4),
        /// In the surface heap.
        binding_table: u32 = address("Binding Table Pointer", 3, 5, 15).then(80, 4, 5, 15),
        /// The registers of the CURBE that each thread has to itself.
        thread_registers: u32 = at("Constant URB Entry Read Length", 4, 16, 31).then(80, 5, 16, 31),
        threads: u32 = at("Number of Threads in GPGPU Thread Group", 5, 0, 7).then(80, 6, 0, 9),
        /// See [`InterfaceDescriptor::local_bytes`].
        local_size: u32 = at("Shared Local Memory Size", 5, 16, 20).then(80, 6, 16, 20),
        barrier: bool = flag("Barrier Enable", 5, 21).then(80, 6, 21, 21),
        /// The registers at the start of the CURBE, which every thread gets before its own.
        shared_registers: u32 = at("Cross-Thread Constant Data Read Length", 6, 0, 7).then(80, 7, 0, 7).since(75),
    }

    Binding = "BINDING_TABLE_STATE", None, [1, 1, 1, 1] {
        /// In the surface heap.
        surface: u32 = address("Surface State Pointer", 0, 5, 31).then(80, 0, 6, 31),
    }

    /// A buffer or an image. Its sizes and its pitch are one less than the real ones.
    SurfaceState = "RENDER_SURFACE_STATE", None, [8, 8, 16, 16] {
        /// Slices lie as close as their alignment allows, with no room for mipmaps.
        tight_slices: bool = flag("Surface Array Spacing", 0, 10).before(80),
        tiling: u32 = at("Tile Mode", 0, 12, 13).since(80),
        horizontal_alignment: u32 = flag("Surface Horizontal Alignment", 0, 15).then(80, 0, 14, 15),
        /// Slices start at a multiple of `2 << vertical_alignment` rows.
        vertical_alignment: u32 = at("Surface Vertical Alignment", 0, 16, 17),
        format: u32 = at("Surface Format", 0, 18, 26).then(90, 0, 18, 27),
        is_array: bool = flag("Surface Array", 0, 28),
        kind: u32 = at("Surface Type", 0, 29, 31),
        address: u64 = address("Surface Base Address", 1, 0, 31).then(80, 8, 0, 63),
        /// A quarter of the distance between slices. See [`SurfaceState::slice_step`].
        slice_pitch: u32 = at("Surface QPitch", 1, 0, 14).since(80),
        width: u32 = at("Width", 2, 0, 13),
        height: u32 = at("Height", 2, 16, 29),
        pitch: u32 = at("Surface Pitch", 3, 0, 17),
        /// Haswell finds the border colour of integer formats by this.
        is_integer: bool = at("Integer Surface Format", 3, 18, 20).since(75).before(80),
        depth: u32 = at("Depth", 3, 21, 31),
        /// The last slice that typed messages reach.
        view_extent: u32 = at("Render Target View Extent", 4, 7, 17),
        mip_tail: u32 = at("Mip Tail Start LOD", 5, 8, 11).since(90),
        snoops: bool = flag("Coherency Type", 5, 14).since(80),
        caching: u32 = at("MOCS", 5, 16, 19).then(80, 1, 24, 30),
        /// What the sampler returns in each component: 0, 1, or a component from [`SurfaceState::RED`] on.
        alpha: u32 = at("Shader Channel Select Alpha", 7, 16, 18).since(75),
        blue: u32 = at("Shader Channel Select Blue", 7, 19, 21).since(75),
        green: u32 = at("Shader Channel Select Green", 7, 22, 24).since(75),
        red: u32 = at("Shader Channel Select Red", 7, 25, 27).since(75),
    }

    SamplerState = "SAMPLER_STATE", None, [4, 4, 4, 4] {
        minify: u32 = at("Min Mode Filter", 0, 14, 16),
        magnify: u32 = at("Mag Mode Filter", 0, 17, 19),
        mip_filter: u32 = at("Mip Mode Filter", 0, 20, 21),
        clamp_level_first: bool = flag("LOD PreClamp Enable", 0, 28).before(80),
        level_clamping: u32 = at("LOD PreClamp Mode", 0, 27, 28).since(80),
        cube_override: bool = flag("Cube Surface Control Mode", 1, 0),
        depth_comparison: u32 = at("Shadow Function", 1, 1, 3),
        max_level: u32 = at("Max LOD", 1, 8, 19),
        /// In the dynamic heap.
        border: u32 = address("Border Color Pointer", 2, 5, 31).then(80, 2, 6, 23),
        wrap_z: u32 = at("TCZ Address Control Mode", 3, 0, 2),
        wrap_y: u32 = at("TCY Address Control Mode", 3, 3, 5),
        wrap_x: u32 = at("TCX Address Control Mode", 3, 6, 8),
        unnormalized: bool = flag("Non-normalized Coordinate Enable", 3, 10),
        trilinear_quality: u32 = at("Trilinear Filter Quality", 3, 11, 12),
        round_r_minified: bool = flag("R Address Min Filter Rounding Enable", 3, 13),
        round_r: bool = flag("R Address Mag Filter Rounding Enable", 3, 14),
        round_v_minified: bool = flag("V Address Min Filter Rounding Enable", 3, 15),
        round_v: bool = flag("V Address Mag Filter Rounding Enable", 3, 16),
        round_u_minified: bool = flag("U Address Min Filter Rounding Enable", 3, 17),
        round_u: bool = flag("U Address Mag Filter Rounding Enable", 3, 18),
    }
}

impl InterfaceDescriptor {
    /// A group's shared local memory for a value of `local_size`.
    pub fn local_bytes(chip: &Chip, local_size: u32) -> Option<u32> {
        match local_size {
            0 => Some(0),
            1..=7 if chip.version >= 90 => Some(512 << local_size),
            1 | 2 | 4 | 8 | 16 if chip.version < 90 => Some(4096 * local_size),
            _ => None,
        }
    }

    /// The least `local_size` that holds so many bytes.
    pub fn local_size_for(chip: &Chip, bytes: u64) -> Option<u32> {
        (0..32).find(|&size| Self::local_bytes(chip, size).is_some_and(|room| u64::from(room) >= bytes))
    }

    /// Without them, every thread needs a copy of what they share.
    pub fn has_shared_registers(chip: &Chip) -> bool {
        chip.version >= 75
    }
}

/// How far apart the slices of an array or a volume are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SliceStep {
    Rows(u32),
    Pixels(u32),
}

impl SurfaceState {
    /// Values of `kind`.
    pub const D1: u32 = 0;
    pub const D2: u32 = 1;
    pub const D3: u32 = 2;
    pub const BUFFER: u32 = 4;
    pub const NULL: u32 = 7;

    /// Values of `tiling`.
    pub const LINEAR: u32 = 0;
    pub const Y_TILES: u32 = 3;

    pub const RED: u32 = 4;

    /// A buffer's number of elements, less one, is spread over the three sizes. `pitch` is an element's size.
    pub fn with_elements(self, elements: u64) -> Self {
        let last = (elements - 1) as u32;
        Self { width: last & 0x7f, height: last >> 7 & 0x3fff, depth: last >> 21, ..self }
    }

    pub fn elements(&self) -> u64 {
        u64::from(self.width & 0x7f | self.height << 7 | self.depth << 21) + 1
    }

    /// `None` if there would be room for mipmaps between the slices.
    pub fn slice_step(&self, chip: &Chip) -> Option<SliceStep> {
        let tight = (self.height + 1).next_multiple_of(2 << self.vertical_alignment);
        match (chip.version, self.kind) {
            (90.., Self::D1) => Some(SliceStep::Pixels(4 * self.slice_pitch)),
            (..90, Self::D3) => Some(SliceStep::Rows(tight)),
            (80.., _) => Some(SliceStep::Rows(4 * self.slice_pitch)),
            _ => self.tight_slices.then_some(SliceStep::Rows(tight)),
        }
    }

    /// Puts the slices as close together as the chip allows.
    pub fn with_tight_slices(self, chip: &Chip) -> Self {
        let is_row = chip.version >= 90 && self.kind == Self::D1;
        let step = if is_row { (self.width + 1).next_multiple_of(64) } else { (self.height + 1).next_multiple_of(4) };
        Self { tight_slices: true, slice_pitch: step / 4, ..self.with_least_alignment(chip) }
    }

    /// From Gen8 on, an alignment of 0 is reserved, even for a buffer.
    pub fn with_least_alignment(self, chip: &Chip) -> Self {
        let least = u32::from(chip.version >= 80);
        Self { horizontal_alignment: least, vertical_alignment: least, ..self }
    }
}

impl SamplerState {
    /// Filters.
    pub const NEAREST: u32 = 0;
    pub const LINEAR: u32 = 1;

    /// Ways to wrap.
    pub const REPEAT: u32 = 0;
    pub const MIRROR: u32 = 1;
    pub const EDGE: u32 = 2;
    pub const BORDER: u32 = 4;

    /// The value of `level_clamping` that matches `clamp_level_first`.
    pub const CLAMP_LEVEL_FIRST: u32 = 2;

    /// The size and alignment that suit a border colour in every generation.
    pub const BORDER_BYTES: u64 = 80;
    pub const BORDER_ALIGNMENT: u64 = 512;
}

//! The launch ABI: what a CPU kernel's entry point is handed, and what GPUs share with that.

/// The alignment of `long16`, the strictest type. Argument blocks, local memory and scratch have it.
pub const MAX_ALIGNMENT: usize = 128;
/// A CPU looks up a small table fastest if that lies within one page, as it does with this alignment.
pub const TABLE_ALIGNMENT: usize = 1024;

/// Runs a box of work-groups on the calling thread. `args` is the argument block.
pub type Entry = unsafe extern "C" fn(launch: *const Launch, args: *const u8, work: *const Work);

/// What all work-groups of a launch share. Unused dimensions have offset 0 and size 1.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Launch {
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    /// As enqueued: the last group of a dimension may be smaller.
    pub local_size: [u64; 3],
    pub num_groups: [u64; 3],
    pub work_dim: u64,
    /// The address of the program's [`crate::program::ProgramData`].
    pub program_data: u64,
}

/// One call's share of a launch, and the memory that only this call may use while it runs.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Work {
    /// The box of groups, which is never empty: `first_group[d] <= group[d] < end_group[d]`.
    pub first_group: [u64; 3],
    pub end_group: [u64; 3],
    /// The address and size of the local memory, which the groups use in turn.
    pub local: u64,
    pub local_bytes: u64,
    /// The address and size of [`crate::code::KernelCode::scratch_bytes`] of memory, in any state.
    pub scratch: u64,
    pub scratch_bytes: u64,
    /// The address of this thread's [`PrintfBuffer`], if the kernel prints.
    pub printf: u64,
    /// The address of this thread's block for [`crate::code::KernelCode::probes`], if the code has any.
    pub probes: u64,
}

/// Where a thread's printf records go. A kernel writes a record at `cursor` and advances it. If the record
/// would pass `end` it first calls `drain`, which empties the buffer and leaves room for at least `needed` bytes.
#[derive(Debug)]
#[repr(C)]
pub struct PrintfBuffer {
    pub cursor: *mut u8,
    pub end: *mut u8,
    pub drain: unsafe extern "C" fn(buffer: *mut PrintfBuffer, needed: u64),
}

/// The first word of a GPU's printf buffer, which all work-items share. The records follow it, and both fields
/// count their 64-bit words. A call that finds no room prints nothing, and returns -1.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PrintfHeader {
    /// Where the next record would start.
    pub cursor: u32,
    /// The room, until a record does not fit: then where that one would have started.
    pub limit: u32,
}

impl PrintfHeader {
    pub const MAX_WORDS: u32 = 1 << 30;

    /// For an empty buffer of so many bytes, the header's included.
    pub fn new(bytes: usize) -> Self {
        Self { cursor: 0, limit: (bytes / size_of::<u64>() - 1).min(Self::MAX_WORDS as usize) as u32 }
    }

    pub fn from_word(word: u64) -> Self {
        Self { cursor: word as u32, limit: (word >> 32) as u32 }
    }

    pub fn to_word(self) -> u64 {
        u64::from(self.cursor) | u64::from(self.limit) << 32
    }

    /// The words that whole records take.
    pub fn used(self) -> usize {
        self.cursor.min(self.limit) as usize
    }

    pub fn has_overflowed(self) -> bool {
        self.cursor > self.limit
    }
}

/// An image argument. Sizes that the image's shape lacks are 1.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ImageArg {
    pub address: u64,
    pub row_pitch: u64,
    /// From one slice of a 3-D image, or one layer of an array (1-D arrays too), to the next.
    pub slice_pitch: u64,
    pub width: u32,
    pub height: u32,
    /// The depth of a 3-D image, or an array's number of layers.
    pub depth: u32,
    /// `cl_channel_order << 16 | cl_channel_type`.
    pub format: u32,
}

impl ImageArg {
    /// A bit of the format, on a device whose texture units can read only some images.
    pub const HAS_TEXTURE: u32 = 1 << 31;

    /// Writes itself to the start of an argument's place.
    pub fn write_to(self, place: &mut [u8]) {
        let words = [self.address, self.row_pitch, self.slice_pitch].map(u64::to_ne_bytes);
        let numbers = [self.width, self.height, self.depth, self.format].map(u32::to_ne_bytes);
        place[..size_of::<Self>()].copy_from_slice(&[words.as_flattened(), numbers.as_flattened()].concat());
    }
}

/// The bits of a sampler, as OpenCL C's `CLK_` constants have them.
pub mod sampler {
    pub const NORMALIZED_COORDS: u32 = 1;
    pub const ADDRESS_NONE: u32 = 0;
    pub const ADDRESS_CLAMP_TO_EDGE: u32 = 2;
    pub const ADDRESS_CLAMP: u32 = 4;
    pub const ADDRESS_REPEAT: u32 = 6;
    pub const ADDRESS_MIRRORED_REPEAT: u32 = 8;
    pub const FILTER_NEAREST: u32 = 0x10;
    pub const FILTER_LINEAR: u32 = 0x20;
}

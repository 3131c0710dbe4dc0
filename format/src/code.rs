//! A kernel's native code, and the launches that a variant of it is made for.

use crate::probes::Probes;
use serde::{Deserialize, Serialize};

/// Buffers, images and global ids stay below this in a launch that is [`Specialization::small`].
pub const SMALL_LIMIT: u64 = (1 << 31) - (1 << 24);

/// Facts about a launch. Code compiled for them is faster than general code, and gives the same bits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Specialization {
    pub local_size: [u32; 3],
    /// Every group has the full local size.
    pub uniform_groups: bool,
    pub zero_offset: bool,
    /// The largest power of two, up to 256, that divides the global size.
    pub global_multiple: [u32; 3],
    /// The largest power of two, up to 1024, that the global size reaches.
    pub global_at_least: [u32; 3],
    /// See [`SMALL_LIMIT`].
    pub small: bool,
    /// No two arguments share memory.
    pub distinct_buffers: bool,
    /// The launch has so many work-items, and so much memory, that what it writes will not stay in the caches.
    pub exceeds_caches: bool,
    /// How many threads share the launch.
    pub threads: u32,
    /// Known arguments, by ascending index: an integer's zero-extended bits, a sampler's bits or an image's format.
    pub values: Vec<(u32, u64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelCode {
    /// Position-independent code and constants, to be mapped read-only and executable at a page boundary.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// The offset of the [`crate::launch::Entry`].
    pub entry: u64,
    /// The image's 8-byte slots that take the address of a host function.
    pub imports: Vec<(u64, Import)>,
    /// The most stack that a call of the entry point takes.
    pub stack_bytes: u64,
    pub scratch_fixed: u64,
    pub scratch_per_item: u64,
    /// The dimension along which work-items share a vector, and how many do.
    pub lane_dimension: u32,
    pub lanes: u32,
    /// A box of groups must start, and end unless the range ends there, at a multiple of so many work-items.
    pub granule: [u32; 3],
    /// The dimensions in which the code cannot tell groups apart, so that the local size costs nothing.
    pub merged: [bool; 3],
    /// The integer arguments whose values would make specialised code faster.
    pub worth_fixing: Vec<u32>,
    /// What compiling this took, from which the driver judges whether another variant would pay.
    pub compile_micros: u64,
    /// Present under [`crate::target::Target::profile`], if the program was compiled from source under it too.
    pub probes: Option<Probes>,
}

impl KernelCode {
    /// The size of [`crate::launch::Work::scratch`] for groups of this size.
    pub fn scratch_bytes(&self, mut local_size: [u64; 3]) -> u64 {
        let lanes = u64::from(self.lanes);
        let row = &mut local_size[self.lane_dimension as usize];
        // A row may start in the middle of a vector.
        *row = row.next_multiple_of(lanes) + lanes;
        self.scratch_fixed + self.scratch_per_item * local_size.iter().product::<u64>()
    }
}

macro_rules! imports {
    ($($variant:ident = $symbol:literal,)*) => {
        /// The host functions that LLVM's x86 code may call. All have the C ABI, in which a half
        /// travels in the low 16 bits of an XMM register.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Import { $($variant,)* }

        impl Import {
            pub fn from_symbol(symbol: &str) -> Option<Self> {
                match symbol {
                    $($symbol => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

imports! {
    Memset = "memset",
    Memcpy = "memcpy",
    Memmove = "memmove",
    Fma = "fma",
    Fmaf = "fmaf",
    Floor = "floor",
    Floorf = "floorf",
    Ceil = "ceil",
    Ceilf = "ceilf",
    Trunc = "trunc",
    Truncf = "truncf",
    RoundEven = "roundeven",
    RoundEvenf = "roundevenf",
    HalfToFloat = "__extendhfsf2",
    FloatToHalf = "__truncsfhf2",
    DoubleToHalf = "__truncdfhf2",
}

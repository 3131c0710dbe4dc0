//! A kernel's native code, and the launches that a variant of it is made for.

pub mod cpu;
pub mod intel;
pub mod ptx;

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
    /// An argument in shared memory may have any alignment, and more of its block before it.
    pub inner_pointers: bool,
    /// The launch has so many work-items, and so much memory, that what it writes will not stay in the caches.
    pub exceeds_caches: bool,
    /// The code is wanted soon: what takes long to compile and gains little is left out.
    pub hurried: bool,
    /// Whether work-items share vectors, unless the compiler is to choose.
    pub in_vectors: Option<bool>,
    /// How many threads share the launch; on a GPU, how many it holds at once.
    pub threads: u32,
    /// Known arguments, by ascending index: an integer's zero-extended bits, a sampler's bits or an image's format.
    pub values: Vec<(u32, u64)>,
    /// On a GPU, the largest power of two, up to 2^16, that the number of whole groups reaches.
    pub groups_at_least: [u32; 3],
    /// On a GPU, the largest power of two, up to 8, that divides it.
    pub groups_multiple: [u32; 3],
    /// On a GPU, whether the last groups are filled up with threads that do nothing. General code always allows that,
    /// if the kernel [ignores its groups](crate::program::KernelInfo::ignores_groups).
    pub padded: [bool; 3],
    /// On a GPU, a bound on a group's local memory, its arguments' included.
    pub local_bytes: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelCode {
    /// The bare code, in the form that its [`Details`] describe.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// How many work-items share an instruction.
    pub lanes: u32,
    /// The integer arguments whose values would make specialised code faster.
    pub worth_fixing: Vec<u32>,
    /// The code is likely to be faster if it is not [`Specialization::hurried`].
    pub held_back: bool,
    /// The other choice of [`Specialization::in_vectors`] may be faster, depending on the data.
    pub is_close_call: bool,
    /// What compiling this took, from which the driver judges whether another variant would pay.
    pub compile_micros: u64,
    /// Present under [`crate::target::Target::profile`], if the program was compiled from source under it too.
    pub probes: Option<Probes>,
    pub details: Details,
}

/// What one kind of device must know to load and launch the code. It is always the target's kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Details {
    Cpu(cpu::CpuCode),
    Ptx(ptx::PtxCode),
    Gen(Box<intel::GenCode>),
}

impl Default for Details {
    fn default() -> Self {
        Self::Cpu(cpu::CpuCode::default())
    }
}

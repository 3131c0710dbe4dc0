//! A kernel's code for Intel Gen, and the state that a launch must give it.
//!
//! The image holds instructions, which start at its first byte and depend on no address. A hardware thread runs
//! [`KernelCode::lanes`] work-items, 8 or 16, with consecutive local linear ids. It finds its group's id in
//! `r0`, and the CURBE from `r1` on. A launch with groups of several sizes takes a walker for each size. The code sets
//! its own denormal mode, and expects IEEE floating point.

use super::{Details, KernelCode};
use serde::{Deserialize, Serialize};

/// The size of a register, which is the unit of the CURBE.
pub const REGISTER_BYTES: u32 = 32;
/// No buffer may be larger, since code reaches into one with 32-bit offsets.
pub const MAX_BUFFER_BYTES: u64 = 1 << 31;
/// A launch's global offset plus its global size may be no larger, since ids have 32 bits.
pub const MAX_GLOBAL_END: u64 = u32::MAX as u64;
/// The most entries in a binding table, and in a table of samplers.
pub const MAX_SURFACES: usize = 240;
pub const MAX_SAMPLERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Generation {
    Gen7,
    Gen75,
    Gen8,
    Gen9,
}

impl Generation {
    pub const ALL: [Self; 4] = [Self::Gen7, Self::Gen75, Self::Gen8, Self::Gen9];

    /// As `cruller compile --device` takes it.
    pub fn name(self) -> &'static str {
        ["gen7", "gen75", "gen8", "gen9"][self as usize]
    }

    /// The size of a pointer in memory, and of `size_t`.
    pub fn pointer_bytes(self) -> u32 {
        if self >= Self::Gen8 { 8 } else { 4 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GenCode {
    /// The contents of [`Memory::Constants`].
    #[serde(with = "serde_bytes")]
    pub constants: Vec<u8>,
    /// The start of the CURBE, which all threads share: cross-thread data, where the hardware has that.
    pub shared: Curbe<Input>,
    /// What follows it, and differs by thread.
    pub per_thread: Curbe<ThreadInput>,
    /// By binding-table index.
    pub surfaces: Vec<Surface>,
    /// By sampler index.
    pub samplers: Vec<Sampler>,
    /// Each thread's scratch space, for spilled registers. The driver rounds it up to a size that the hardware has.
    pub scratch_bytes: u32,
    /// Each thread's share of [`Memory::Private`].
    pub private_bytes: u32,
    /// Whether the code uses shared local memory. Its size is the kernel's and its arguments', as on any device.
    pub uses_local_memory: bool,
    pub uses_barrier: bool,
    /// How many registers the code uses, and how many registers' worth of values it keeps in scratch space.
    pub registers: u32,
    pub spills: u32,
    /// By ascending offset. Each holds until the next.
    pub lines: Vec<SourceLine>,
    /// As the build log names them.
    pub files: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curbe<T> {
    /// The size, which may be 0.
    pub registers: u32,
    /// Each with its offset in bytes from the start of this part. The other bytes may hold anything.
    pub inputs: Vec<(u32, T)>,
}

impl<T> Default for Curbe<T> {
    fn default() -> Self {
        Self { registers: 0, inputs: Vec::new() }
    }
}

/// A `u32`, unless it says otherwise. A `u8` is a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    /// So many bytes of the argument block: values, offsets into local memory, samplers' bits, and images' sizes and
    /// formats. Never an address.
    Arguments {
        offset: u32,
        size: u32,
    },
    /// The device's address, in [`Generation::pointer_bytes`]. That of a null buffer is 0.
    Address(Memory),
    /// These bits. Many instructions take no immediate, and this spares the ones that would load it.
    Constant(u32),
    GlobalOffset(u8),
    GlobalSize(u8),
    NumGroups(u8),
    /// Of the groups that this walker starts.
    LocalSize(u8),
    EnqueuedLocalSize(u8),
    WorkDim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ThreadInput {
    /// A `u16` for each lane.
    LocalId(u8),
    /// A `u32`: the thread's place in its group.
    Index,
}

/// A block of the device's memory, aligned to [`crate::launch::MAX_ALIGNMENT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Memory {
    /// The global or constant argument with this index.
    Buffer(u32),
    /// A copy of the argument block, for a struct that the kernel indexes.
    Arguments,
    /// [`GenCode::constants`].
    Constants,
    /// [`crate::program::ProgramData`].
    ProgramData,
    /// [`GenCode::private_bytes`], in any state, for each thread id that the hardware may put in `r0.5`.
    Private,
    /// A [`crate::launch::PrintfHeader`], and room for records.
    Printf,
    /// A block of [`crate::probes::Probes::words`], zeros at first, for each thread id likewise.
    Probes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Surface {
    /// A raw buffer over the block, its size rounded up to a multiple of 4. A null buffer has a null surface.
    Memory(Memory),
    /// A raw buffer of [`MAX_BUFFER_BYTES`] at address 0, for pointers of unknown origin where they have 32 bits.
    /// Every block that has an [`Input::Address`] must lie within it.
    Everything,
    /// The image argument with this index. An array has its layers on the coordinate after its last dimension.
    Image(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sampler {
    /// Made of the constants in [`crate::launch::sampler`].
    Constant(u32),
    /// The argument with this index.
    Argument(u32),
}

/// Where the code of a source line starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceLine {
    /// Into the image.
    pub offset: u32,
    /// An index into [`GenCode::files`].
    pub file: u32,
    /// From 1.
    pub number: u32,
}

impl KernelCode {
    /// For code whose target is Gen.
    pub fn intel(&self) -> &GenCode {
        let Details::Gen(code) = &self.details else { panic!("the code is not for Gen") };
        code
    }
}

impl GenCode {
    /// The file and line that the instruction at this offset came from.
    pub fn source_line(&self, offset: u32) -> Option<(&str, u32)> {
        let line = self.lines[..self.lines.partition_point(|line| line.offset <= offset)].last()?;
        Some((self.files.get(line.file as usize)?, line.number))
    }
}

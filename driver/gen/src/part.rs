//! The GPUs of these generations, and what the driver must know of each.

use cruller_format::code::intel::Generation::{self, *};
use cruller_gen_isa::Chip;

#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub generation: Generation,
    pub family: &'static str,
    pub execution_units: u32,
    /// How many threads run at once.
    pub threads: u32,
    /// Their ids stay below this. Units that a part lacks leave gaps.
    pub thread_ids: u32,
    pub curbe_registers: u32,
}

/// The generation and the family of the GPU with a PCI id, or why it cannot be used.
pub fn identify(id: u16) -> Result<(Generation, &'static str), String> {
    let atom = |family| Err(format!("{family} ({id:#06x}) is an Atom, whose cache and instructions differ"));
    Ok(match id.to_be_bytes() {
        [0x01, 0x52 | 0x56 | 0x5a | 0x62 | 0x66 | 0x6a] => (Gen7, "Ivy Bridge"),
        [0x04 | 0x0a | 0x0c | 0x0d, ..0x30] => (Gen75, "Haswell"),
        [0x16, ..0x40] => (Gen8, "Broadwell"),
        [0x19, ..0x40] => (Gen9, "Skylake"),
        [0x59, 0x1c] | [0x87, 0xc0 | 0xca] => (Gen9, "Amber Lake"),
        [0x59, ..0x40] => (Gen9, "Kaby Lake"),
        [0x3e, 0xa0..=0xa4] => (Gen9, "Whiskey Lake"),
        [0x3e, 0x90..=0xa9] => (Gen9, "Coffee Lake"),
        [0x9b, _] => (Gen9, "Comet Lake"),
        [0x0f, 0x30..=0x33] | [0x01, 0x55 | 0x57] => return atom("Bay Trail"),
        [0x22, 0xb0..=0xb3] => return atom("Cherry Trail"),
        [0x0a | 0x1a | 0x5a, 0x84 | 0x85] => return atom("Apollo Lake"),
        [0x31, 0x84 | 0x85] => return atom("Gemini Lake"),
        _ => return Err(format!("the GPU {id:#06x} is not of generation 7 to 9")),
    })
}

impl Part {
    /// Before Gen8, the PCI id tells the size. Later parts have units fused off, so the kernel is asked for the
    /// numbers of slices and of execution units.
    pub fn new<E: From<String>>(id: u16, ask: impl FnOnce() -> Result<(u32, u32), E>) -> Result<Self, E> {
        let ((generation, family), grade) = (identify(id)?, id >> 4 & 3);
        let (execution_units, threads_each, thread_ids) = match generation {
            Gen7 if grade == 1 => (6, 6, 36),
            Gen7 => (16, 8, 128),
            // An id has four bits for the unit in its half-slice, and three for the thread.
            Gen75 => (10 << grade, 7, 128 << grade),
            // Every slice counts as four sub-slices of eight units.
            Gen8 | Gen9 => ask().map(|(slices, units)| (units, 7, slices * 4 * 8 * 7))?,
        };
        // The URB's size, less 32 registers for interface descriptors.
        let curbe_registers = if execution_units == 6 { 992 } else { 2016 };
        let threads = execution_units * threads_each;
        Ok(Self { generation, family, execution_units, threads, thread_ids, curbe_registers })
    }

    /// A common part, or a larger one where that lets the largest groups use more of the host's cores.
    pub fn simulated(generation: Generation, cores: usize) -> Self {
        let slices = if cores > 8 { 2 } else { 1 };
        let id =
            [0x0162, 0x0402, 0x1602, 0x1902][generation as usize] + if generation == Gen7 { 0 } else { slices << 4 };
        Self::new::<String>(id, || Ok((slices.into(), 24 * u32::from(slices)))).expect("the id is known")
    }

    pub fn chip(&self) -> &'static Chip {
        Chip::named(self.generation.name()).expect("every generation has a row")
    }

    /// Whether the GPU sees memory at the host's addresses. Otherwise they have 32 bits, and are relocated.
    pub fn shares_addresses(&self) -> bool {
        self.generation.pointer_bytes() == 8
    }

    /// The memory object control state that caches in L3 and in the last-level cache. On Gen9 it is an index into a
    /// table of the kernel's.
    pub fn caching(&self) -> u32 {
        match self.generation {
            Gen7 | Gen75 => 1,
            Gen8 => 0x78,
            Gen9 => 2 << 1,
        }
    }
}

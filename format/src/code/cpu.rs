//! Code for the CPU. Its image is position-independent code and constants, to be mapped read-only and executable
//! at a page boundary.

use super::{Details, KernelCode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CpuCode {
    /// The offset of the [`crate::launch::Entry`].
    pub entry: u64,
    /// The image's 8-byte slots that take the address of a host function.
    pub imports: Vec<(u64, Import)>,
    /// The most stack that a call of the entry point takes.
    pub stack_bytes: u64,
    pub scratch_fixed: u64,
    pub scratch_per_item: u64,
    /// The dimension along which work-items share a vector.
    pub lane_dimension: u32,
    /// A box of groups must start, and end unless the range ends there, at a multiple of so many work-items.
    pub granule: [u32; 3],
    /// The dimensions in which the code cannot tell groups apart, so that the local size costs nothing.
    pub merged: [bool; 3],
}

impl KernelCode {
    pub fn cpu(&self) -> &CpuCode {
        let Details::Cpu(code) = &self.details else { panic!("the code is not for a CPU") };
        code
    }

    pub fn cpu_mut(&mut self) -> &mut CpuCode {
        let Details::Cpu(code) = &mut self.details else { panic!("the code is not for a CPU") };
        code
    }

    /// The size of [`crate::launch::Work::scratch`] for groups of this size.
    pub fn scratch_bytes(&self, mut local_size: [u64; 3]) -> u64 {
        let (code, lanes) = (self.cpu(), u64::from(self.lanes));
        let row = &mut local_size[code.lane_dimension as usize];
        // A row may start in the middle of a vector.
        *row = row.next_multiple_of(lanes) + lanes;
        code.scratch_fixed + code.scratch_per_item * local_size.iter().product::<u64>()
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

//! What the compiler must know of a device.

use crate::code::intel::Generation;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub machine: Machine,
    /// The device's OpenCL version, as `__OPENCL_VERSION__` gives it.
    pub opencl_version: u32,
    /// The extensions (`cl_khr_fp64`) and OpenCL C features (`__opencl_c_fp64`) that the device reports.
    pub extensions: Vec<String>,
    /// The words of `CRULLER_DEBUG`, which ask for dumps and force rare paths.
    pub debug: Vec<String>,
    /// Whether programs keep their source lines, and kernels get [`crate::probes::Probes`].
    pub profile: bool,
    pub slots: Slots,
}

/// How many of each a kernel may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slots {
    pub read_images: u32,
    /// Those that are also read among them.
    pub write_images: u32,
    pub samplers: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Machine {
    X86(X86Level),
    /// An NVIDIA GPU, by its compute capability: 90 for 9.0.
    Ptx(u32),
    Gen(Generation),
}

impl Machine {
    /// The sizes that sub-groups can have. The first is that of a kernel which requires none.
    pub fn sub_group_sizes(&self) -> &'static [u32] {
        match self {
            Self::Ptx(_) => &[32],
            Self::Gen(_) => &[16, 8],
            _ => &[16, 8, 32],
        }
    }

    /// The size of a pointer in memory, and of `size_t`.
    pub fn pointer_bytes(&self) -> u32 {
        if let Self::Gen(generation) = self { generation.pointer_bytes() } else { 8 }
    }

    /// Whether a group's sub-groups run at the same time, and atomics order nothing by themselves.
    pub fn is_gpu(&self) -> bool {
        !matches!(self, Self::X86(_))
    }

    /// Where the library has a built-in function under one of these prefixes, the first takes the plain one's place.
    pub fn library_prefixes(&self) -> &'static [&'static str] {
        match self {
            Self::X86(_) => &[],
            Self::Ptx(_) => &["__ptx_", "__gpu_"],
            Self::Gen(_) => &["__unit_", "__gpu_"],
        }
    }
}

/// The x86-64 psABI's micro-architecture levels that get code of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum X86Level {
    /// x86-64.
    Sse2,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v4.
    Avx512,
}

impl X86Level {
    pub fn vector_bytes(self) -> u32 {
        match self {
            Self::Sse2 => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }
}

impl Target {
    pub fn debug_flag(&self, name: &str) -> bool {
        self.debug.iter().any(|word| word == name)
    }

    /// The value of a `name=value` word.
    pub fn debug_value(&self, name: &str) -> Option<&str> {
        self.debug.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }
}

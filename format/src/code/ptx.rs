//! Code for NVIDIA's GPUs. Its image is PTX.
//!
//! The entry's parameters are the kernel's arguments, each as the argument block holds it, and then the hidden ones.
//! Local memory is the launch's dynamic shared memory.

use super::{Details, KernelCode};
use serde::{Deserialize, Serialize};

pub const WARP: u32 = 32;
pub const MAX_GROUP_SIZE: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PtxCode {
    pub entry: String,
    pub hidden: Vec<Hidden>,
    /// The groups that one block runs, in each dimension. Specialised code takes only groups of the full size.
    pub tile: [u32; 3],
    /// The shared memory of a block that runs several groups.
    pub tile_local_bytes: u32,
    /// For each argument, whether it is a buffer that the code never writes.
    pub unwritten: Vec<bool>,
}

/// A parameter of 64 bits. The number is a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hidden {
    /// The group at which the grid starts, since a launch may take several grids.
    FirstGroup(u8),
    GlobalOffset(u8),
    GlobalSize(u8),
    NumGroups(u8),
    EnqueuedLocalSize(u8),
    WorkDim,
    ProgramData,
    /// The address of a [`crate::launch::PrintfHeader`].
    Printf,
    /// The address of [`crate::probes::Probes::SHARED_BLOCKS`] blocks.
    Probes,
    /// The texture of the image that is the argument with this index.
    Texture(u16, TextureSampler),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextureSampler {
    Argument(u16),
    Bits(u32),
}

impl KernelCode {
    pub fn ptx(&self) -> &PtxCode {
        let Details::Ptx(code) = &self.details else { panic!("the code is not for an NVIDIA GPU") };
        code
    }
}

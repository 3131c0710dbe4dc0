//! What the compiler tells the driver about a linked program.

use crate::printf::Format;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProgramInfo {
    /// In the order of the source.
    pub kernels: Vec<KernelInfo>,
    pub data: ProgramData,
    pub printf_formats: Vec<Format>,
    /// The strings that `%s` may print, without their NULs.
    pub printf_strings: Vec<ByteBuf>,
}

/// The program-scope variables that kernels may write, or that hold or are the target of a stored pointer.
/// One block serves all launches of a built program; other constants are part of the kernels' code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProgramData {
    pub size: u64,
    pub alignment: u64,
    /// The block's first bytes; the rest is zero.
    #[serde(with = "serde_bytes")]
    pub initial: Vec<u8>,
    /// Offsets of the pointers in the block. The block's address must be added to each.
    pub pointers: Vec<u64>,
    /// The bytes that variables in the global address space take.
    pub global_variable_size: u64,
}

impl ProgramData {
    /// Gives a zeroed block, which kernels find at `address`, its first values.
    pub fn write_to(&self, block: &mut [u8], address: u64) {
        block[..self.initial.len()].copy_from_slice(&self.initial);
        for &offset in &self.pointers {
            let pointer = block[offset as usize..].first_chunk_mut().expect("a pointer lies in the block");
            *pointer = u64::from_ne_bytes(*pointer).wrapping_add(address).to_ne_bytes();
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelInfo {
    pub name: String,
    pub args: Vec<ArgInfo>,
    /// The size of the argument block, which is aligned to [`crate::launch::MAX_ALIGNMENT`].
    pub args_size: u32,
    /// Whether the program was compiled with `-cl-kernel-arg-info`; without it, arguments have no names.
    pub has_arg_info: bool,
    /// `CL_KERNEL_ATTRIBUTES`.
    pub attributes: String,
    pub required_group_size: Option<[u32; 3]>,
    /// The bytes of local memory that the kernel takes without its arguments.
    pub local_size: u64,
    /// The bytes of private variables that one work-item declares.
    pub private_size: u64,
    /// Whether the global size must be a multiple of the local size.
    pub uniform_groups_only: bool,
    /// `-cl-denorms-are-zero`.
    pub flush_denormals: bool,
    /// Whether the kernel may call `printf`.
    pub prints: bool,
    /// A sub-group is a run of so many consecutive local linear ids; a group's last one may be shorter.
    pub sub_group_size: u32,
    /// Whether `intel_reqd_sub_group_size` chose the size.
    pub required_sub_group_size: bool,
    /// The number of sub-groups that a group must have, or 0.
    pub required_sub_groups: u32,
    /// Whether the kernel takes pointers from memory, and so may reach more than its arguments.
    pub follows_pointers: bool,
    /// Whether the kernel cannot tell how its work-items are grouped.
    pub ignores_groups: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArgInfo {
    pub kind: ArgKind,
    /// Where the argument lies in the argument block.
    pub offset: u32,
    pub name: String,
    pub type_name: String,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

/// What an argument is, and so what the argument block holds for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgKind {
    /// A scalar, vector, struct or union: its bytes.
    Value { size: u32 },
    /// A 64-bit address.
    Global,
    /// A 64-bit address.
    Constant,
    /// A 64-bit offset into the group's local memory, past [`KernelInfo::local_size`]
    /// and aligned to [`crate::launch::MAX_ALIGNMENT`].
    Local,
    /// A [`crate::launch::ImageArg`].
    Image { shape: ImageShape, access: ImageAccess },
    /// 32 bits, made of the constants in [`crate::launch::sampler`].
    Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageShape {
    D1,
    D1Buffer,
    D1Array,
    D2,
    D2Array,
    D3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageAccess {
    Read,
    Write,
    ReadWrite,
}

/// What the source lines of a kernel's IR stand for.
#[derive(Clone, Debug, Default)]
pub struct SourceLines {
    /// As the build log names them.
    pub files: Vec<String>,
    /// The file's index and the line's number, for the IR's lines from 1.
    pub lines: Vec<(u32, u32)>,
}

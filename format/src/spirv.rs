//! SPIR-V as far as the driver must know it: a module's outline, its specialisation constants, and what a device takes.

use crate::target::Target;

use std::collections::HashMap;
use std::ffi::CStr;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
/// Every version from 1.0 to this one is taken.
pub const LAST_MINOR_VERSION: u32 = 6;

const TYPE_BOOL: u16 = 20;
const TYPE_INT: u16 = 21;
const TYPE_FLOAT: u16 = 22;
const SPEC_CONSTANT_TRUE: u16 = 48;
const SPEC_CONSTANT_FALSE: u16 = 49;
const SPEC_CONSTANT: u16 = 50;
const DECORATE: u16 = 71;
const SPEC_ID: u32 = 1;

/// A module's words, which are a header and whole instructions.
#[derive(Clone)]
pub struct Module(Vec<u32>);

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// In words, from the module's start.
    pub offset: usize,
    pub opcode: u16,
    pub operands: &'a [u32],
}

/// Where a specialisation constant's instruction is, and the bytes of its value.
#[derive(Clone, Copy)]
pub struct Constant {
    offset: usize,
    pub size: usize,
}

/// Whether bytes are meant as SPIR-V. No text starts so.
pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

impl Module {
    /// The bytes may be in either order.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        if !is_spirv(bytes) {
            return Err("the module does not start with SPIR-V's magic number".into());
        }
        let (words, rest) = bytes.as_chunks();
        let word = if words[0] == MAGIC.to_le_bytes() { u32::from_le_bytes } else { u32::from_be_bytes };
        let module = Self(words.iter().copied().map(word).collect());
        let end = module.instructions().last().map_or(HEADER_WORDS, |last| last.offset + 1 + last.operands.len());
        if end != module.0.len() || !rest.is_empty() {
            return Err(format!("the module is damaged or cut short at word {}", end.min(module.0.len())));
        }
        Ok(module)
    }

    /// In the host's order.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Major and minor.
    pub fn version(&self) -> (u32, u32) {
        (self.0[1] >> 16, self.0[1] >> 8 & 0xff)
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        let at = |offset: usize| {
            let first = *self.0.get(offset)?;
            let operands = self.0.get(offset + 1..offset + (first >> 16) as usize)?;
            Some(Instruction { offset, opcode: first as u16, operands })
        };
        std::iter::successors(at(HEADER_WORDS), move |last| at(last.offset + 1 + last.operands.len()))
    }

    /// The specialisation constants by their `SpecId`, which several may share.
    pub fn constants(&self) -> HashMap<u32, Vec<Constant>> {
        let (mut numbers, mut sizes, mut constants) = (HashMap::new(), HashMap::new(), HashMap::<_, Vec<_>>::new());
        for Instruction { offset, opcode, operands } in self.instructions() {
            match (opcode, operands) {
                (DECORATE, &[id, SPEC_ID, number]) => _ = numbers.insert(id, number),
                (TYPE_BOOL, &[id]) => _ = sizes.insert(id, 1),
                (TYPE_INT | TYPE_FLOAT, &[id, bits, ..]) => _ = sizes.insert(id, bits as usize / 8),
                (SPEC_CONSTANT_TRUE..=SPEC_CONSTANT, [ty, id, ..]) => {
                    if let Some((&number, &size)) = numbers.get(id).zip(sizes.get(ty)) {
                        constants.entry(number).or_default().push(Constant { offset, size });
                    }
                }
                _ => {}
            }
        }
        constants
    }

    /// Replaces the default of one of this module's constants.
    pub fn specialize(&mut self, constant: Constant, value: &[u8]) {
        let length = self.0[constant.offset] >> 16;
        let instruction = &mut self.0[constant.offset..][..length as usize];
        if instruction[0] as u16 != SPEC_CONSTANT {
            let opcode = if value.iter().any(|&byte| byte != 0) { SPEC_CONSTANT_TRUE } else { SPEC_CONSTANT_FALSE };
            instruction[0] = length << 16 | u32::from(opcode);
        }
        for (word, bytes) in instruction[3..].iter_mut().zip(value.chunks(4)) {
            *word = bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
        }
    }
}

pub const INSTRUCTION_SETS: [&CStr; 2] = [c"OpenCL.std", c"OpenCL.DebugInfo.100"];

/// What every device that takes SPIR-V has.
const ALWAYS: &str = "cl_khr_il_program";

/// Each with the extension or feature that a device needs for it.
const EXTENSIONS: &[(&CStr, &str)] = &[
    (c"SPV_EXT_optnone", ALWAYS),
    (c"SPV_EXT_shader_atomic_float_add", "cl_ext_float_atomics"),
    (c"SPV_EXT_shader_atomic_float_min_max", "cl_ext_float_atomics"),
    (c"SPV_INTEL_optnone", ALWAYS),
    (c"SPV_INTEL_subgroups", "cl_intel_subgroups"),
    (c"SPV_INTEL_unstructured_loop_controls", ALWAYS),
    (c"SPV_KHR_bit_instructions", "cl_khr_extended_bit_ops"),
    (c"SPV_KHR_expect_assume", ALWAYS),
    (c"SPV_KHR_integer_dot_product", "cl_khr_integer_dot_product"),
    (c"SPV_KHR_linkonce_odr", ALWAYS),
    (c"SPV_KHR_no_integer_wrap_decoration", ALWAYS),
    (c"SPV_KHR_non_semantic_info", ALWAYS),
    (c"SPV_KHR_shader_clock", "cl_khr_kernel_clock"),
    (c"SPV_KHR_subgroup_rotate", "cl_khr_subgroup_rotate"),
];

const CAPABILITIES: &[(&[u32], &str)] = &[
    // Addresses, Linkage, Kernel, Vector16, Float16Buffer, Int64, Int16, Int8, ExpectAssume,
    // UnstructuredLoopControls, OptNone and UniformDecoration.
    (&[4, 5, 6, 7, 8, 11, 22, 39, 5629, 5886, 6094, 71], ALWAYS),
    (&[9], "cl_khr_fp16"),
    (&[10], "cl_khr_fp64"),
    (&[12], "cl_khr_int64_base_atomics"),
    // ImageBasic, LiteralSampler, Sampled1D, Image1D, SampledBuffer and ImageBuffer.
    (&[13, 20, 43, 44, 46, 47], "__opencl_c_images"),
    (&[14], "__opencl_c_read_write_images"),
    (&[38], "__opencl_c_generic_address_space"),
    // Groups.
    (&[18], "__opencl_c_work_group_collective_functions"),
    // SubgroupDispatch and GroupNonUniform.
    (&[58, 61], "__opencl_c_subgroups"),
    (&[62], "cl_khr_subgroup_non_uniform_vote"),
    (&[63], "cl_khr_subgroup_non_uniform_arithmetic"),
    (&[64], "cl_khr_subgroup_ballot"),
    (&[65], "cl_khr_subgroup_shuffle"),
    (&[66], "cl_khr_subgroup_shuffle_relative"),
    (&[67], "cl_khr_subgroup_clustered_reduce"),
    (&[5055], "cl_khr_kernel_clock"),
    // Shuffles, and block access to buffers and images.
    (&[5568, 5569, 5570], "cl_intel_subgroups"),
    (&[5612], "__opencl_c_ext_fp32_global_atomic_min_max"),
    (&[5613], "__opencl_c_ext_fp64_global_atomic_min_max"),
    // DotProduct, and its inputs of 4x8 bits, packed or not.
    (&[6017, 6018, 6019], "cl_khr_integer_dot_product"),
    (&[6025], "cl_khr_extended_bit_ops"),
    (&[6026], "cl_khr_subgroup_rotate"),
    (&[6033], "__opencl_c_ext_fp32_global_atomic_add"),
    (&[6034], "__opencl_c_ext_fp64_global_atomic_add"),
];

fn offered<T: Copy>(table: &'static [(T, &str)], target: &Target) -> impl Iterator<Item = T> {
    table.iter().filter(|(_, needed)| target.extensions.iter().any(|name| name == needed)).map(|row| row.0)
}

pub fn extensions(target: &Target) -> impl Iterator<Item = &'static CStr> {
    offered(EXTENSIONS, target)
}

pub fn capabilities(target: &Target) -> impl Iterator<Item = u32> {
    offered(CAPABILITIES, target).flatten().copied()
}

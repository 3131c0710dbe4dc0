//! All that the device advertises.

use crate::card::Card;
use cruller_format::code::ptx::{MAX_GROUP_SIZE, WARP};
use cruller_format::target::{Machine, Slots, Target};
use cruller_runtime::device::{ImageLimits, Properties};
use cruller_runtime::{extensions, settings, trace};
use opencl_sys::*;

/// What CUDA's own context takes of the card's memory, at most.
const RESERVED_MEMORY: u64 = 1 << 30;

/// The clock that kernels read is a multiprocessor's own, and sRGB images are only read.
const LACKING: [&str; 2] = ["__opencl_c_kernel_clock_scope_device", "cl_khr_srgb_image_writes"];

const IMAGE_LIMITS: ImageLimits = ImageLimits {
    max_size_2d: 32768,
    max_size_3d: 16384,
    max_layers: 2048,
    max_buffer_pixels: 1 << 28,
    max_args: 128,
    max_samplers: 32,
    supports: Some(|format, writes| !(writes && format.is_srgb())),
};

pub fn properties(card: &Card) -> Properties {
    let ImageLimits { max_args, max_samplers, .. } = IMAGE_LIMITS;
    let target = Target {
        machine: Machine::Ptx(card.capability),
        opencl_version: 310,
        extensions: extensions::all().filter(|name| !LACKING.contains(name)).map(String::from).collect(),
        debug: settings::DEBUG.clone(),
        profile: trace::is_on(),
        slots: Slots { read_images: max_args, write_images: max_args, samplers: max_samplers },
    };
    let float = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
    let all_roundings = float | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
    Properties {
        key: crate::DRIVER.key,
        name: card.name.clone(),
        vendor: "NVIDIA Corporation".into(),
        vendor_id: 0x10de,
        kind: CL_DEVICE_TYPE_GPU,
        target,
        compute_units: card.multiprocessors,
        clock_megahertz: || 0,
        global_memory: card.memory,
        max_allocation: card.memory - RESERVED_MEMORY.min(card.memory / 4),
        cache_size: card.cache,
        cache_line: 128,
        local_memory: card.local_memory.into(),
        max_group_size: MAX_GROUP_SIZE.into(),
        preferred_group_multiple: WARP.into(),
        sub_group_sizes: &[WARP as usize],
        max_parameter_size: 4096,
        half_config: float,
        single_config: all_roundings | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        double_config: all_roundings,
        images: IMAGE_LIMITS,
    }
}

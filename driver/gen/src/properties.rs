//! All that a Gen device advertises.

use crate::image;
use crate::part::Part;
use cruller_format::code::intel::{Generation, MAX_BUFFER_BYTES, MAX_SAMPLERS};
use cruller_format::target::{Machine, Slots, Target};
use cruller_runtime::device::{ImageLimits, Properties};
use cruller_runtime::{extensions, os, settings, trace};
use opencl_sys::*;

/// 32 threads of eight lanes, which the smallest half-slice holds.
pub const MAX_GROUP_SIZE: u64 = 256;

const IMAGE_LIMITS: ImageLimits = ImageLimits {
    max_size_2d: 16384,
    max_size_3d: 2048,
    max_layers: 2048,
    max_buffer_pixels: 1 << 27,
    max_args: 128,
    max_samplers: MAX_SAMPLERS as u32,
    supports: Some(|format, writes| image::format(format).is_some_and(|format| !writes || format.is_writable())),
};

pub fn properties(key: &'static str, name: String, part: &Part, clock_megahertz: fn() -> u32) -> Properties {
    let is_wide = part.generation >= Generation::Gen8;
    let names = extensions::COMMON.iter().chain(extensions::WIDE.iter().filter(|_| is_wide));
    let extensions = names.map(|&name| name.into()).collect();
    let ImageLimits { max_args, max_samplers, .. } = IMAGE_LIMITS;
    let slots = Slots { read_images: max_args, write_images: max_args, samplers: max_samplers };
    let (machine, debug) = (Machine::Gen(part.generation), settings::DEBUG.clone());
    // Before Gen8, all of a launch must fit into 2 GiB of addresses, which the display has a share of.
    let memory = (*os::MEMORY as u64 / 2).min(if is_wide { u64::MAX } else { 3 << 29 });
    let basic = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
    let full = basic | CL_FP_DENORM | CL_FP_FMA;
    Properties {
        key,
        name,
        vendor: "Intel".into(),
        vendor_id: 0x8086,
        kind: CL_DEVICE_TYPE_GPU,
        target: Target { machine, opencl_version: 300, extensions, debug, profile: trace::is_on(), slots },
        compute_units: part.execution_units,
        clock_megahertz,
        global_memory: memory,
        max_allocation: (memory / 2).next_multiple_of(1 << 20).min(MAX_BUFFER_BYTES),
        cache_size: 256 << 10,
        cache_line: 64,
        local_memory: 64 << 10,
        max_group_size: MAX_GROUP_SIZE,
        preferred_group_multiple: 16,
        sub_group_sizes: &[],
        max_parameter_size: 1024,
        half_config: if is_wide { full } else { 0 },
        single_config: if is_wide { full } else { basic },
        double_config: if is_wide { full | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF } else { 0 },
        images: IMAGE_LIMITS,
    }
}

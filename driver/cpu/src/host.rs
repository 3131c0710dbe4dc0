//! What this machine's processor is, and all that the device advertises.

use cruller_format::target::{Machine, Slots, Target, X86Level};
use cruller_runtime::device::{ImageLimits, Properties};
use cruller_runtime::os::{self, CACHE_SIZE, THREADS};
use cruller_runtime::{extensions, settings, trace};
use opencl_sys::*;
use std::arch::is_x86_feature_detected;
use std::arch::x86_64::__cpuid;

pub const MAX_GROUP_SIZE: u64 = 4096;

/// Those that no other device has.
const EXTENSIONS: &[&str] = &["cl_intel_subgroups"];

const IMAGE_LIMITS: ImageLimits = ImageLimits {
    max_size_2d: 32768,
    max_size_3d: 2048,
    max_layers: 2048,
    max_buffer_pixels: 1 << 27,
    max_args: 128,
    max_samplers: 128,
    supports: Some(|_, _| true),
};

pub fn properties() -> Properties {
    let extensions = extensions::all().chain(EXTENSIONS.iter().copied()).map(String::from).collect();
    let debug = settings::DEBUG.clone();
    let ImageLimits { max_args, max_samplers, .. } = IMAGE_LIMITS;
    let slots = Slots { read_images: max_args, write_images: max_args, samplers: max_samplers };
    let machine = Machine::X86(X86Level::Sse2);
    let mut target = Target { machine, opencl_version: 310, extensions, debug, profile: trace::is_on(), slots };
    let ceiling = match target.debug_value("isa") {
        Some("sse2") => X86Level::Sse2,
        Some("avx2") => X86Level::Avx2,
        _ => X86Level::Avx512,
    };
    let level = level().min(ceiling);
    target.machine = Machine::X86(level);

    let identity = __cpuid(0);
    let vendor = text([identity.ebx, identity.edx, identity.ecx]);
    let brand = (0x8000_0002..=0x8000_0004).map(__cpuid).flat_map(|part| [part.eax, part.ebx, part.ecx, part.edx]);
    let memory = *os::MEMORY as u64;
    let float = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
    let all_roundings = float | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
    Properties {
        key: crate::DRIVER.key,
        name: text(brand),
        // The vendors' PCI numbers.
        vendor_id: match &*vendor {
            "GenuineIntel" => 0x8086,
            "AuthenticAMD" => 0x1022,
            _ => 0,
        },
        vendor,
        kind: CL_DEVICE_TYPE_CPU,
        target,
        compute_units: *THREADS as u32,
        clock_megahertz: || clock_megahertz().unwrap_or(0),
        global_memory: memory,
        max_allocation: (memory / 2).next_multiple_of(1 << 20),
        cache_size: *CACHE_SIZE as u64,
        cache_line: 64,
        local_memory: 512 << 10,
        max_group_size: MAX_GROUP_SIZE,
        preferred_group_multiple: (level.vector_bytes() / 4).into(),
        sub_group_sizes: &[8, 16, 32],
        max_parameter_size: 4096,
        half_config: float,
        single_config: all_roundings | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        double_config: all_roundings,
        images: IMAGE_LIMITS,
    }
}

fn level() -> X86Level {
    macro_rules! has {
        ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if !has!("avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "popcnt" "sse4.2") {
        X86Level::Sse2
    } else if !has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
        X86Level::Avx2
    } else {
        X86Level::Avx512
    }
}

/// The text that `cpuid` leaves in registers.
fn text(registers: impl IntoIterator<Item = u32>) -> String {
    let bytes: Vec<u8> = registers.into_iter().flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).trim().into()
}

fn clock_megahertz() -> Option<u32> {
    let read = |path| std::fs::read_to_string(path).ok();
    if let Some(kilohertz) = read("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq") {
        return Some(kilohertz.trim().parse::<u32>().ok()? / 1000);
    }
    // Virtual machines tell only the present rate.
    let info = read("/proc/cpuinfo")?;
    info.lines().find(|line| line.starts_with("cpu MHz"))?.split([':', '.']).nth(1)?.trim().parse().ok()
}

//! Devices. What a device reports follows from its properties and its list of extensions and features.

use super::partition::partition_info;
use super::platform::{self, PLATFORM, Platform, driver_version, version, versioned};
use super::usm;
use crate::boundary::{In, Info, Out, Target};
use cruller_format::launch::MAX_ALIGNMENT;
use cruller_format::spirv;
use cruller_runtime::device::{Properties, RootDevice};
use cruller_runtime::{Result, compiler, ensure, os, queue};
use opencl_sys::*;

type Device = Target<RootDevice>;

/// The queries of `cl_ext_float_atomics`, for `float`, `double` and `half`.
const FLOAT_ATOMICS: std::ops::RangeInclusive<cl_device_info> = 0x4231..=0x4233;

/// The devices of a type; at least one.
pub fn devices_of_type(kind: cl_device_type) -> Result<Vec<&'static RootDevice>> {
    let known = CL_DEVICE_TYPE_DEFAULT
        | CL_DEVICE_TYPE_CPU
        | CL_DEVICE_TYPE_GPU
        | CL_DEVICE_TYPE_ACCELERATOR
        | CL_DEVICE_TYPE_CUSTOM;
    let is_valid = kind == CL_DEVICE_TYPE_ALL || (kind != 0 && kind & !known == 0);
    ensure!(is_valid, CL_INVALID_DEVICE_TYPE, "{kind:#x} is no device type");
    let mut devices = PLATFORM.devices.clone();
    let default = devices.first().copied().filter(|_| kind & CL_DEVICE_TYPE_DEFAULT != 0);
    devices.retain(|device| device.properties().kind & kind != 0 || Some(*device) == default);
    ensure!(!devices.is_empty(), CL_DEVICE_NOT_FOUND, "there is no device of the type {kind:#x}");
    Ok(devices)
}

/// The devices of a list, which may be empty.
pub fn device_list(length: cl_uint, list: In<cl_device_id>) -> Result<Vec<&'static RootDevice>> {
    list.handles(length, CL_INVALID_VALUE, "the device list")?.map(|device: Result<Device>| Ok(device?.0)).collect()
}

pub fn clGetDeviceIDs(
    _: Option<Target<Platform>>,
    kind: cl_device_type,
    room: cl_uint,
    list: Out<cl_device_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    let devices = devices_of_type(kind);
    if devices.as_ref().is_err_and(|error| error.code == CL_DEVICE_NOT_FOUND) {
        platform::write_ids::<RootDevice>(&[], room, list, count)?;
    }
    platform::write_ids(&devices?, room, list, count)
}

pub fn clGetDeviceAndHostTimer(_: Device, device_time: Out<cl_ulong>, host_time: Out<cl_ulong>) -> Result<()> {
    ensure!(!device_time.is_null() && !host_time.is_null(), CL_INVALID_VALUE, "a timestamp's pointer is null");
    let now = os::now();
    device_time.set(now);
    host_time.set(now);
    Ok(())
}

pub fn clGetHostTimer(device: Device, time: Out<cl_ulong>) -> Result<()> {
    clGetDeviceAndHostTimer(device, time, time)
}

/// The most sub-groups that a work-group can have; 0 without sub-groups.
pub fn max_sub_groups(device: &Properties) -> u64 {
    let smallest = device.sub_group_sizes.iter().min().filter(|_| device.has("__opencl_c_subgroups"));
    smallest.map_or(0, |&size| device.max_group_size.div_ceil(size as u64))
}

fn uuid(parts: &[&str]) -> Info {
    Info::list(&blake3::hash(parts.join("\n").as_bytes()).as_bytes()[..CL_UUID_SIZE_KHR])
}

pub fn clGetDeviceInfo(Target(device): Device, name: cl_device_info) -> Result<Info> {
    let about = device.properties();
    let (uint, ulong, size) = (Info::of::<cl_uint>, Info::of::<cl_ulong>, Info::of::<usize>);
    let has = |feature: &str| about.has(&format!("__opencl_c_{feature}"));
    let bits_if = |pairs: &[(&str, u64)]| pairs.iter().filter(|pair| has(pair.0)).fold(0, |all, pair| all | pair.1);
    let atomics = || {
        let optional = bits_if(&[
            ("atomic_order_acq_rel", CL_DEVICE_ATOMIC_ORDER_ACQ_REL),
            ("atomic_order_seq_cst", CL_DEVICE_ATOMIC_ORDER_SEQ_CST),
            ("atomic_scope_device", CL_DEVICE_ATOMIC_SCOPE_DEVICE),
            ("atomic_scope_all_devices", CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES),
        ]);
        CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP | optional
    };
    let opencl = version(about.target.opencl_version / 100, about.target.opencl_version / 10 % 10);
    let spirv_versions = || (0..=spirv::LAST_MINOR_VERSION).filter(|_| about.has("cl_khr_il_program"));
    let (images, is_cpu) = (&about.images, about.kind == CL_DEVICE_TYPE_CPU);
    Ok(match name {
        CL_DEVICE_TYPE => ulong(about.kind),
        CL_DEVICE_NAME => Info::text(&about.name),
        CL_DEVICE_VENDOR => Info::text(&about.vendor),
        CL_DEVICE_VENDOR_ID => uint(about.vendor_id),
        CL_DEVICE_PLATFORM => Info::handle(&*PLATFORM),
        CL_DEVICE_PROFILE => Info::text("FULL_PROFILE"),
        CL_DRIVER_VERSION => Info::text(driver_version()),
        CL_DEVICE_VERSION => Info::text(platform::version_text(opencl)),
        CL_DEVICE_NUMERIC_VERSION => uint(opencl),
        // The form for a device that has passed no conformance process.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => Info::text("v0000-01-01-00"),
        CL_DEVICE_UUID => {
            device.uuid().map_or_else(|| uuid(&[about.key, &about.vendor, &about.name]), |own| Info::list(&own))
        }
        CL_DRIVER_UUID => uuid(&["cruller", &driver_version()]),
        CL_DEVICE_LUID => Info::list(&[0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_AVAILABLE | CL_DEVICE_ENDIAN_LITTLE | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => Info::flag(true),
        CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => Info::flag(compiler::is_available()),

        // The language.
        CL_DEVICE_OPENCL_C_VERSION => Info::text("OpenCL C 1.2 cruller"),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => uint(version(1, 2)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            let all =
                [(1, 0), (1, 1), (1, 2), (3, 0), (3, 1)].map(|(major, minor)| ("OpenCL C", version(major, minor)));
            versioned(all.into_iter().filter(|language| language.1 <= opencl))
        }
        CL_DEVICE_OPENCL_C_FEATURES => {
            let features = about.target.extensions.iter().filter(|name| name.starts_with("__opencl_c_"));
            versioned(features.map(|name| (&**name, version(3, 0))))
        }
        CL_DEVICE_EXTENSIONS | CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            platform::extension_list(platform::extensions_of(device).collect(), name != CL_DEVICE_EXTENSIONS)
        }
        CL_DEVICE_HALF_FP_CONFIG => ulong(about.half_config),
        CL_DEVICE_SINGLE_FP_CONFIG => ulong(about.single_config),
        CL_DEVICE_DOUBLE_FP_CONFIG => ulong(about.double_config),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => ulong(atomics()),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            ulong(atomics() | CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => Info::flag(has("generic_address_space")),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => Info::flag(has("work_group_collective_functions")),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            ulong(bits_if(&[("program_scope_global_variables", 16 << 20)]))
        }
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => ulong(bits_if(&[
            ("integer_dot_product_input_4x8bit", CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT),
            ("integer_dot_product_input_4x8bit_packed", CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED),
        ])),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | opencl_sys::CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => Info::list(&[CL_FALSE; 6]),
        // Kernels are vectorised across work-items, so their own vectors gain nothing.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => uint(1),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => uint(has("fp64").into()),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            uint(about.has("cl_khr_fp16").into())
        }
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR if about.has("cl_khr_kernel_clock") => ulong(bits_if(&[
            ("kernel_clock_scope_device", CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR),
            ("kernel_clock_scope_work_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR),
            ("kernel_clock_scope_sub_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
        ])),
        _ if FLOAT_ATOMICS.contains(&name) && about.has("cl_ext_float_atomics") => {
            let bits = [32, 64, 16][(name - FLOAT_ATOMICS.start()) as usize];
            // OpenCL C itself can load and store atomic floats, and doubles if it has 64-bit atomics.
            let can = |space: &str| {
                let [add, min_max] =
                    ["add", "min_max"].map(|op| u64::from(has(&format!("ext_fp{bits}_{space}_atomic_{op}"))));
                add | add << 1 | min_max << 2
            };
            ulong(can("global") | can("local") << 16)
        }
        CL_DEVICE_IL_VERSION => {
            Info::text(spirv_versions().map(|minor| format!("SPIR-V_1.{minor}")).collect::<Vec<_>>().join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => versioned(spirv_versions().map(|minor| ("SPIR-V", version(1, minor)))),
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS if about.has("cl_khr_spirv_queries") => {
            Info::texts(spirv::INSTRUCTION_SETS)
        }
        CL_DEVICE_SPIRV_EXTENSIONS if about.has("cl_khr_spirv_queries") => {
            Info::texts(spirv::extensions(&about.target))
        }
        CL_DEVICE_SPIRV_CAPABILITIES if about.has("cl_khr_spirv_queries") => {
            Info::list(&spirv::capabilities(&about.target).collect::<Vec<_>>())
        }
        CL_DEVICE_PRINTF_BUFFER_SIZE => size(16 << 20),

        // Launches.
        CL_DEVICE_MAX_COMPUTE_UNITS => uint(about.compute_units),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => uint(device.clock_megahertz()),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => uint(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => Info::list(&device.max_item_sizes().map(|side| side as usize)),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => size(about.max_group_size as usize),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => size(about.preferred_group_multiple as usize),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => Info::flag(true),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => uint(max_sub_groups(about) as cl_uint),

        CL_DEVICE_SUB_GROUP_SIZES_INTEL if about.has("cl_intel_required_subgroup_size") => {
            Info::list(about.sub_group_sizes)
        }
        CL_DEVICE_MAX_PARAMETER_SIZE => size(about.max_parameter_size),
        CL_DEVICE_MAX_CONSTANT_ARGS => uint(64),
        CL_DEVICE_EXECUTION_CAPABILITIES => ulong(CL_EXEC_KERNEL | if is_cpu { CL_EXEC_NATIVE_KERNEL } else { 0 }),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES | CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => {
            ulong(queue::SUPPORTED_PROPERTIES)
        }
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => ulong(0),
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => ulong(CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => size(1),

        // Memory.
        CL_DEVICE_ADDRESS_BITS => uint(8 * about.target.machine.pointer_bytes()),
        CL_DEVICE_GLOBAL_MEM_SIZE => ulong(about.global_memory),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => ulong(about.max_allocation),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => ulong(about.max_allocation.min(128 << 20)),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => uint(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => ulong(about.cache_size),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => uint(about.cache_line),
        CL_DEVICE_LOCAL_MEM_TYPE => uint(if is_cpu { CL_GLOBAL } else { CL_LOCAL }),
        CL_DEVICE_LOCAL_MEM_SIZE => ulong(about.local_memory),
        CL_DEVICE_HOST_UNIFIED_MEMORY => Info::flag(device.discrete().is_none()),
        CL_DEVICE_SVM_CAPABILITIES => ulong(device.shared_memory()),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL..=CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL
            if about.has(usm::EXTENSION) =>
        {
            ulong(usm::capabilities(device, name))
        }
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => uint(8 * MAX_ALIGNMENT as cl_uint),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => uint(MAX_ALIGNMENT as cl_uint),

        // Images.
        CL_DEVICE_IMAGE_SUPPORT => Info::flag(images.supports.is_some()),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => size(images.max_size_2d),
        CL_DEVICE_IMAGE3D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH => size(images.max_size_3d),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => size(images.max_layers),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => size(images.max_buffer_pixels),
        CL_DEVICE_MAX_READ_IMAGE_ARGS | CL_DEVICE_MAX_WRITE_IMAGE_ARGS => uint(images.max_args),
        CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => uint(if has("read_write_images") { images.max_args } else { 0 }),
        CL_DEVICE_MAX_SAMPLERS => uint(images.max_samplers),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => {
            uint(about.has("cl_khr_image2d_from_buffer").into())
        }

        // What no device has.
        CL_DEVICE_BUILT_IN_KERNELS => Info::text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => versioned([]),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => ulong(0),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT
        | CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | CL_DEVICE_LUID_VALID
        | CL_DEVICE_NODE_MASK
        | CL_DEVICE_PIPE_SUPPORT
        | CL_DEVICE_MAX_PIPE_ARGS
        | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
        | CL_DEVICE_PIPE_MAX_PACKET_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS
        | CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => uint(0),
        _ => partition_info(device, name)?,
    })
}

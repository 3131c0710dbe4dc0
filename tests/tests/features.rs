//! OpenCL 3.1's additions, command buffers and sub-devices.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Device, Local, create, extension, query, succeed};
use std::ptr::{null, null_mut};

fn text(device: &Device, name: cl_device_info) -> String {
    String::from_utf8(device.info(name)).unwrap().trim_end_matches('\0').into()
}

#[test]
fn a_device_of_version_3_1_has_all_that_it_demands() {
    let device = Device::open();
    assert!(text(&device, CL_DEVICE_VERSION).starts_with("OpenCL 3.1 "));
    assert!(text(&device, CL_DEVICE_IL_VERSION).starts_with("SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4"));
    let extensions = text(&device, CL_DEVICE_EXTENSIONS);
    let required = "device_uuid extended_bit_ops integer_dot_product spirv_queries subgroup_extended_types \
                    subgroup_rotate subgroup_shuffle subgroup_shuffle_relative suggested_local_work_size";
    for name in required.split(' ') {
        assert!(extensions.split(' ').any(|own| own.strip_prefix("cl_khr_") == Some(name)), "{name}");
    }
    let source = "kernel void k(global int *p, local int *unused) {
        *p = __OPENCL_C_VERSION__ + CL_VERSION_3_1 + bit_reverse(0x80000000u) + sub_group_rotate(2, 0); }";
    let out = device.buffer(&[0]);
    device.run(&device.build(source, "-cl-std=CL3.1 -Werror").kernel("k"), &[&out, &Local(0)], &[1], None);
    assert_eq!(device.read(&out), [623]);
}

#[test]
fn a_command_buffer_repeats_what_was_recorded() {
    let device = Device::open();
    let kernel = device.build("kernel void k(global int *p, int n) { p[get_global_id(0)] += n; }", "").kernel("k");
    let (sums, copies) = (device.buffer(&[0; 64]), device.buffer(&[0; 64]));
    let (launch, copy) =
        (extension!(device, clCommandNDRangeKernelKHR_t), extension!(device, clCommandCopyBufferKHR_t));
    let (make, enqueue) =
        (extension!(device, clCreateCommandBufferKHR_t), extension!(device, clEnqueueCommandBufferKHR_t));
    let buffer = create(|status| unsafe { make(1, &device.handle, null(), status) }).unwrap();
    let run = || unsafe { enqueue(0, null_mut(), buffer, 0, null(), null_mut()) };
    let copy_after = |point: u32| unsafe {
        copy(buffer, null_mut(), null(), sums.handle, copies.handle, 0, 0, 256, 1, &point, null_mut(), null_mut())
    };
    let mut point = 0;
    for step in [1, 10] {
        kernel.set_args(&[&sums, &step]);
        succeed(unsafe {
            launch(buffer, null_mut(), null(), kernel.handle, 1, null(), &64, null(), 0, null(), &mut point, null_mut())
        });
    }
    drop(kernel);
    assert_eq!(
        [copy_after(point + 1), copy_after(point), run()],
        [CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, CL_SUCCESS, CL_INVALID_OPERATION]
    );
    succeed(unsafe { extension!(device, clFinalizeCommandBufferKHR_t)(buffer) });
    assert_eq!([copy_after(point), run(), run(), run()], [CL_INVALID_OPERATION, CL_SUCCESS, CL_SUCCESS, CL_SUCCESS]);
    succeed(unsafe { extension!(device, clReleaseCommandBufferKHR_t)(buffer) });
    assert_eq!(device.read(&copies), [33; 64]);
}

#[test]
fn a_sub_device_runs_one_group_at_a_time_for_each_compute_unit() {
    let root = Device::open();
    let (mut id, list) = (null_mut(), [CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0]);
    let status = unsafe { clCreateSubDevices(root.id, list.as_ptr(), 1, &mut id, null_mut()) };
    if root.info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS) == [1] {
        return assert_eq!(status, CL_INVALID_VALUE);
    }
    let device = Device::on(id, 0);
    assert_eq!(device.info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS), [1]);
    assert_eq!(device.info::<usize>(CL_DEVICE_PARENT_DEVICE), [root.id.addr()]);
    assert_eq!(device.info::<isize>(CL_DEVICE_PARTITION_TYPE), list);
    // Groups that ran at the same time would lose counts.
    let source = "kernel void k(volatile global int *count) {
        barrier(CLK_GLOBAL_MEM_FENCE); for (int i = 0; i < 100000; i++) *count += get_local_id(0) + 1; }";
    let count = device.buffer(&[0]);
    device.run(&device.build(source, "").kernel("k"), &[&count], &[256], Some(&[1]));
    assert_eq!(device.read(&count), [25_600_000]);
    let both = create(|status| unsafe { clCreateContext(null(), 2, [id, root.id].as_ptr(), None, null_mut(), status) });
    let text = c"kernel void k(void) {}".as_ptr();
    let program =
        create(|status| unsafe { clCreateProgramWithSource(both.unwrap(), 1, &text, null(), status) }).unwrap();
    succeed(unsafe { clBuildProgram(program, 1, &root.id, null(), None, null_mut()) });
    let status = |n, to, size| unsafe { clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_STATUS, n, to, size) };
    assert_eq!(query::<cl_int>(status), [CL_BUILD_SUCCESS]);
    assert_eq!([(); 2].map(|()| unsafe { clReleaseDevice(id) }), [CL_SUCCESS, CL_INVALID_DEVICE]);
}

/// Debian's loader lacks the entry point, so this does as a current one does.
#[test]
fn the_dispatch_table_suggests_a_local_size() {
    let device = Device::open();
    let kernel = device.build("kernel __attribute__((reqd_work_group_size(6, 1, 1))) void k(void) {}", "").kernel("k");
    let (table, mut local) = (unsafe { &**device.handle.cast::<*const cl_icd::cl_icd_dispatch>() }, 0);
    let suggest = table.clGetKernelSuggestedLocalWorkSize.unwrap();
    succeed(unsafe { suggest(device.handle, kernel.handle, 1, null(), &60, &mut local) });
    assert_eq!(local, 6);
}

#[test]
fn queries_agree_with_the_features_that_the_device_has() {
    let (device, mut count) = (Device::open(), 0);
    let (flags, shape) = (CL_MEM_KERNEL_READ_AND_WRITE, CL_MEM_OBJECT_IMAGE2D);
    succeed(unsafe { clGetSupportedImageFormats(device.context, flags, shape, 0, null_mut(), &mut count) });
    assert_eq!(count > 0, device.info::<u32>(CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS)[0] > 0);
    // All devices have work-group functions, for which SPIR-V needs the capability `Groups`.
    let takes_spirv = device.info::<u8>(CL_DEVICE_IL_VERSION).len() > 1;
    assert!(!takes_spirv || device.info::<u32>(CL_DEVICE_SPIRV_CAPABILITIES).contains(&18));
    // The platform's version counts, not the device's.
    assert_eq!(device.build("kernel void k(local int *p) {}", "").kernel("k").try_set_arg(0, &Local(0)), CL_SUCCESS);
}

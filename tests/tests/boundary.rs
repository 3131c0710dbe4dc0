//! The library as a loader and an application meet it: symbols, handles and error messages.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Device, artefact, create, query, succeed};
use std::ffi::{CStr, c_char, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};

#[test]
fn the_library_exports_and_needs_little() {
    let inspect = |tool, flags: &[&str]| {
        String::from_utf8(Command::new(tool).args(flags).arg(artefact("libcruller.so")).output().unwrap().stdout)
            .unwrap()
    };
    let exports = inspect("nm", &["--dynamic", "--defined-only", "--format=just-symbols"]);
    assert_eq!(exports, "clGetExtensionFunctionAddress\nclIcdGetPlatformIDsKHR\n");
    let needs = inspect("ldd", &[]);
    assert!(
        needs.contains("libc.so") && !["OpenCL", "LLVM", "stdc++"].iter().any(|name| needs.contains(name)),
        "{needs}"
    );
}

#[test]
fn every_entry_of_the_dispatch_table_is_filled() {
    const ENTRIES: usize = size_of::<cl_icd::cl_icd_dispatch>() / size_of::<usize>();
    let device = Device::open();
    let table = unsafe { **device.id.cast::<&[usize; ENTRIES]>() };
    assert!(!table.contains(&0));
    let pipe = create(|status| unsafe { clCreatePipe(device.context, 0, 4, 4, null(), status) });
    assert_eq!(pipe, Err(CL_INVALID_OPERATION));
}

#[test]
fn a_handle_of_the_wrong_type_gets_its_parameters_code() {
    let device = Device::open();
    let buffer = device.buffer(&[0u8; 4]);
    unsafe {
        assert_eq!(clFinish(buffer.handle), CL_INVALID_COMMAND_QUEUE);
        assert_eq!(clRetainMemObject(device.context), CL_INVALID_MEM_OBJECT);
        assert_eq!(clReleaseEvent(device.id), CL_INVALID_EVENT);
        assert_eq!(
            clEnqueueMarkerWithWaitList(device.handle, 1, &buffer.handle, null_mut()),
            CL_INVALID_EVENT_WAIT_LIST
        );
        assert_eq!(clEnqueueMarkerWithWaitList(device.handle, 1, null(), null_mut()), CL_INVALID_EVENT_WAIT_LIST);
    }
    let foreign = Device::open().user_event();
    assert_eq!(
        unsafe { clEnqueueMarkerWithWaitList(device.handle, 1, &foreign.handle, null_mut()) },
        CL_INVALID_CONTEXT
    );
}

#[test]
fn the_contexts_callback_hears_the_cause_of_an_error() {
    extern "C" fn listen(message: *const c_char, _: *const c_void, _: usize, heard: *mut c_void) {
        unsafe { *heard.cast::<String>() += CStr::from_ptr(message).to_str().unwrap() };
    }
    let (id, mut heard) = (Device::open().id, String::new());
    let data = (&raw mut heard).cast();
    let context = create(|status| unsafe { clCreateContext(null(), 1, &id, Some(listen), data, status) }).unwrap();
    assert_eq!(
        create(|status| unsafe { clCreateBuffer(context, 0, 0, null_mut(), status) }),
        Err(CL_INVALID_BUFFER_SIZE)
    );
    succeed(unsafe { clReleaseContext(context) });
    assert!(heard.starts_with("clCreateBuffer: the size 0 is not between 1 and "), "{heard}");
}

#[test]
fn a_context_lives_on_in_its_objects() {
    let buffer = Device::open().buffer(&[0u8; 4]);
    let context =
        query::<usize>(|n, to, size| unsafe { clGetMemObjectInfo(buffer.handle, CL_MEM_CONTEXT, n, to, size) })[0];
    succeed(unsafe { clRetainContext(context as _) });
    drop(buffer);
    let devices =
        query::<cl_uint>(|n, to, size| unsafe { clGetContextInfo(context as _, CL_CONTEXT_NUM_DEVICES, n, to, size) });
    assert_eq!(devices, [1]);
    succeed(unsafe { clReleaseContext(context as _) });
}

#[test]
fn a_query_with_too_little_room_writes_nothing() {
    let (device, mut name) = (Device::open(), [9u8; 4]);
    let status = unsafe { clGetDeviceInfo(device.id, CL_DEVICE_VERSION, 4, name.as_mut_ptr().cast(), null_mut()) };
    assert_eq!((status, name), (CL_INVALID_VALUE, [9; 4]));
}

#[test]
fn a_stale_handle_names_no_newer_object() {
    let device = Device::open();
    let (buffer, event, queue) = (device.buffer(&[0]).handle, device.user_event().handle, device.sibling(0).handle);
    let _newer: Vec<_> = (0..50).map(|_| (device.buffer(&[0]), device.user_event(), device.sibling(0))).collect();
    let codes = unsafe { [clReleaseMemObject(buffer), clRetainEvent(event), clFinish(queue)] };
    assert_eq!(codes, [CL_INVALID_MEM_OBJECT, CL_INVALID_EVENT, CL_INVALID_COMMAND_QUEUE]);
}

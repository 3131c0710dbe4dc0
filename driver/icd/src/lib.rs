//! `libcruller.so`: OpenCL's C API, as an installable client driver.
//!
//! [`boundary`] turns C's handles, pointers and error codes into Rust's types, once for all calls. The functions
//! in [`api`] have the specification's names, check what is particular to them, and call the runtime.

mod api;
mod boundary;
mod dispatch;
mod extensions;

use opencl_sys::{cl_int, cl_platform_id, cl_uint};
use std::ffi::{CStr, c_char, c_void};

/// # Safety
/// As `cl_khr_icd` specifies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    list: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    // SAFETY: the caller's promise.
    dispatch::TABLE
        .clGetPlatformIDs
        .map_or(opencl_sys::CL_PLATFORM_NOT_FOUND_KHR, |get| unsafe { get(room, list, count) })
}

/// # Safety
/// `name` must be null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { function_address(name) }
}

/// The exported function's body. Our own use of the exported name would bind to the loader's function.
unsafe extern "C" fn function_address(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    extensions::function(if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } })
}

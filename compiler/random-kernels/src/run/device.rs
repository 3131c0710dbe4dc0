//! Runs a case on an OpenCL implementation, through the ICD loader, in a process that may crash or hang.

use crate::case::{Argument, Case, PAGE};
use opencl_sys::*;
use std::ffi::{CString, c_void};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::ptr::{null, null_mut};

const SECONDS: u32 = 60;

/// `setting` is the value of `CRULLER_DEBUG`.
pub fn run(case: &Case, library: &Path, setting: &str, scratch: &Path) -> Result<Vec<u8>, String> {
    let file = scratch.join("device.cl");
    super::write(&file, case.to_string())?;
    super::write(&scratch.join("only.icd"), library.as_os_str().as_encoded_bytes())?;
    let mut worker = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    worker.arg("--worker").arg(file).env("OCL_ICD_VENDORS", scratch).env_remove("OCL_ICD_FILENAMES");
    super::output(worker.env("CRULLER_DEBUG", setting).env("CRULLER_CACHE_DIR", scratch.join("cache")))
}

fn check(call: &str, status: cl_int) -> Result<(), String> {
    if status == CL_SUCCESS { Ok(()) } else { Err(format!("{call} gave {status}")) }
}

macro_rules! call {
    ($function:ident($($argument:expr),*)) => { check(stringify!($function), $function($($argument),*)) };
}

macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let handle = $function($($argument),*, &mut status);
        check(stringify!($function), status).map(|()| handle)
    }};
}

/// A copy of whole pages, with inaccessible ones on both sides. It is never unmapped.
fn guarded(bytes: &[u8]) -> *mut c_void {
    const GUARD: usize = 256 * PAGE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, and the copy fills just the part that was made writable.
    unsafe {
        let start =
            libc::mmap(null_mut(), bytes.len() + 2 * GUARD, libc::PROT_NONE, flags, -1, 0).wrapping_byte_add(GUARD);
        assert_eq!(libc::mprotect(start, bytes.len(), libc::PROT_READ | libc::PROT_WRITE), 0);
        start.copy_from(bytes.as_ptr().cast(), bytes.len());
        start
    }
}

/// The other side of [`run`]: launches on the only platform, and prints the buffers.
pub fn work(Case { launch, source }: &Case) -> Result<(), String> {
    let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
    let (source, options, mut contents) = (text(source)?, text(&launch.options)?, launch.initial_buffers());
    let (mut platform, mut device) = (null_mut(), null_mut());
    // SAFETY: each call gets live handles, and pointers to as many bytes as it is told, or as the launch's dimensions.
    unsafe {
        libc::alarm(SECONDS);
        call!(clGetPlatformIDs(1, &mut platform, null_mut()))?;
        call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &mut device, null_mut()))?;
        let context = create!(clCreateContext(null(), 1, &device, None, null_mut()))?;
        let queue = create!(clCreateCommandQueue(context, device, 0))?;
        let program = create!(clCreateProgramWithSource(context, 1, &source.as_ptr(), null()))?;
        let with_log = |error| {
            let mut log = vec![0u8; 1 << 20];
            clGetProgramBuildInfo(
                program,
                device,
                CL_PROGRAM_BUILD_LOG,
                log.len(),
                log.as_mut_ptr().cast(),
                null_mut(),
            );
            format!("{error}\n{}", String::from_utf8_lossy(&log).trim_end_matches('\0'))
        };
        call!(clBuildProgram(program, 1, &device, options.as_ptr(), None, null_mut())).map_err(with_log)?;
        let kernel = create!(clCreateKernel(program, c"k".as_ptr())).map_err(with_log)?;
        let buffer =
            |bytes: &Vec<u8>| create!(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, bytes.len(), guarded(bytes)));
        let buffers = contents.iter().map(buffer).collect::<Result<Vec<_>, _>>()?;
        for (position, argument) in launch.arguments.iter().enumerate() {
            let (size, value): (_, *const c_void) = match argument {
                Argument::Buffer(..) | Argument::Alias => {
                    (8, (&raw const buffers[launch.buffer_index(position)]).cast())
                }
                Argument::Integer(scalar, number) => (scalar.bytes(), (&raw const *number).cast()),
                Argument::Local(bytes) => (*bytes, null()),
            };
            call!(clSetKernelArg(kernel, position as u32, size, value))?;
        }
        let (range, local) = (launch.range(), launch.local.as_ref().map_or(null(), Vec::as_ptr));
        let (offset, global) = (range.offset.as_ptr().cast(), launch.global.as_ptr());
        call!(clEnqueueNDRangeKernel(queue, kernel, range.work_dim, offset, global, local, 0, null(), null_mut()))
            .map_err(with_log)?;
        for (&buffer, bytes) in buffers.iter().zip(&mut contents) {
            let target = bytes.as_mut_ptr().cast();
            call!(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes.len(), target, 0, null(), null_mut()))
                .map_err(with_log)?;
        }
    }
    std::io::stdout().write_all(&contents.concat()).map_err(|error| error.to_string())
}

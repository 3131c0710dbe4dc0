//! Runs a case on an OpenCL implementation, through the ICD loader, in a process that may crash or hang.

use crate::case::{Argument, Case, PAGE};
use cruller_tests::cl::*;
use cruller_tests::{Arg, Device, Local, create, succeed};
use std::ffi::c_void;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{null, null_mut};

const SECONDS: u32 = 60;

/// `setting` is the value of `CRULLER_DEBUG`.
pub fn run(case: &Case, library: &Path, setting: &str, scratch: &Path) -> Result<Vec<u8>, String> {
    run_with(Command::new(this_program()?), case, library, setting, scratch)
}

pub fn this_program() -> Result<PathBuf, String> {
    std::env::current_exe().map_err(|error| error.to_string())
}

/// `worker` starts this program.
pub fn run_with(
    mut worker: Command,
    case: &Case,
    library: &Path,
    setting: &str,
    scratch: &Path,
) -> Result<Vec<u8>, String> {
    let file = scratch.join("device.cl");
    super::write(&file, case.to_string())?;
    super::write(&scratch.join("only.icd"), library.as_os_str().as_encoded_bytes())?;
    worker
        .arg("--worker")
        .arg(file)
        .env("RUST_BACKTRACE", "0")
        .env("CRULLER_DEVICES", case.launch.device.to_string())
        .env("OCL_ICD_VENDORS", scratch)
        .env_remove("OCL_ICD_FILENAMES");
    super::output(worker.env("CRULLER_DEBUG", setting).env("CRULLER_CACHE_DIR", "").env("CRULLER_LOG", "warn"))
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

/// The only device that the loader shows.
fn open() -> Device {
    let (mut platform, mut id) = (null_mut(), null_mut());
    // SAFETY: each call gets live handles, and room for the one that it gives.
    unsafe {
        succeed(clGetPlatformIDs(1, &mut platform, null_mut()));
        succeed(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &mut id, null_mut()));
        let context = create(|status| clCreateContext(null(), 1, &id, None, null_mut(), status)).unwrap();
        let queue = create(|status| clCreateCommandQueueWithProperties(context, id, null(), status));
        Device { handle: queue.unwrap(), id, context }
    }
}

/// The other side of [`run`]: launches, and prints the buffers.
pub fn work(Case { launch, source }: &Case) -> Result<(), String> {
    // SAFETY: this only starts a timer, whose signal ends the process.
    unsafe { libc::alarm(SECONDS) };
    let device = open();
    let kernel = device.try_build(source, &launch.options).map_err(|error| error.log)?.kernel("k");
    // SAFETY: the memory has this length, and outlives the buffer.
    let buffer =
        |bytes: Vec<u8>| unsafe { device.buffer_at(CL_MEM_USE_HOST_PTR, guarded(&bytes).cast::<u8>(), bytes.len()) };
    let buffers: Vec<_> = launch.initial_buffers().into_iter().map(buffer).collect();
    for (position, argument) in launch.arguments.iter().enumerate() {
        let value: &dyn Arg = match *argument {
            Argument::Buffer(..) | Argument::Alias => &buffers[launch.buffer_index(position)],
            Argument::Integer(scalar, number) => match scalar.bytes() {
                1 => &(number as i8),
                2 => &(number as i16),
                4 => &(number as i32),
                _ => &{ number },
            },
            Argument::Local(bytes) => &Local(bytes),
        };
        succeed(kernel.try_set_arg(position as u32, value));
    }
    let launched = device.try_enqueue(&kernel, Some(&launch.offset), &launch.global, launch.local.as_deref(), &[]);
    launched.map_err(|status| format!("the launch gave {status}"))?;
    buffers
        .iter()
        .try_for_each(|buffer| std::io::stdout().write_all(&device.read(buffer)))
        .map_err(|error| error.to_string())
}

//! Starts a process that the host cannot notice.
//!
//! A child of the host's would raise `SIGCHLD`, and would hang a host that waits for all its children. So a
//! short-lived go-between, which signals nothing when it ends, starts the process and leaves it an orphan.
//! A host that adopts orphans, as a container's first process does, would get it back. There the go-between stays.

use super::{Mapping, without_signals};
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{
    AtomicI32,
    Ordering::{Acquire, Release},
};
use std::{env, io, ptr};

struct Plan {
    arguments: [*mut c_char; 2],
    environment: *const *mut c_char,
    streams: [c_int; 3],
    stays: bool,
    /// [`PENDING`] until the go-between has done with the plan.
    error: AtomicI32,
}

const PENDING: c_int = -1;

/// A go-between, and its stack. Dropping it waits for its end.
pub struct Keeper(libc::pid_t, #[expect(dead_code, reason = "the go-between runs on it")] Mapping);

impl Drop for Keeper {
    fn drop(&mut self) {
        // SAFETY: the call takes any id.
        without_signals(|| unsafe { libc::waitpid(self.0, ptr::null_mut(), libc::__WALL) });
    }
}

fn adopts_orphans() -> bool {
    let mut is_subreaper: c_int = 0;
    // SAFETY: the call only writes the flag.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &mut is_subreaper) };
    is_subreaper != 0 || std::process::id() == 1
}

/// Runs `program` with these standard streams and no other open file.
pub fn unnoticed(program: &Path, streams: [BorrowedFd; 3]) -> io::Result<Option<Keeper>> {
    let program = CString::new(program.as_os_str().as_bytes())?;
    // What the host preloads, such as a sanitiser or another LLVM, is meant for the host.
    let variables: Vec<CString> = env::vars_os()
        .filter(|(name, _)| name != "LD_PRELOAD")
        .filter_map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()).ok())
        .collect();
    let environment: Vec<_> = variables.iter().map(|text| text.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect();
    let plan = Plan {
        arguments: [program.as_ptr().cast_mut(), ptr::null_mut()],
        environment: environment.as_ptr(),
        streams: streams.map(|stream| stream.as_raw_fd()),
        stays: adopts_orphans(),
        error: PENDING.into(),
    };
    let stack = Mapping::new(256 << 10)?;
    // SAFETY: this thread waits while the go-between uses the plan and this thread's thread-local storage. No handler
    // of the host's runs in it, as signals are blocked.
    let keeper = without_signals(|| unsafe {
        let (top, flags) = (stack.start().add(stack.size()).cast(), if plan.stays { 0 } else { libc::CLONE_VFORK });
        let pid = libc::clone(go_between, top, libc::CLONE_VM | flags, (&raw const plan).cast_mut().cast());
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        let is_alive = || libc::waitpid(pid, ptr::null_mut(), libc::__WALL | libc::WNOHANG) == 0;
        while plan.error.load(Acquire) == PENDING && is_alive() {
            std::thread::yield_now();
        }
        Ok(Keeper(pid, stack))
    })?;
    match plan.error.into_inner() {
        0 => Ok(plan.stays.then_some(keeper)),
        error => Err(io::Error::from_raw_os_error(if error == PENDING { libc::ECHILD } else { error })),
    }
}

/// Shares the host's memory, but has its own copy of the table of open files.
extern "C" fn go_between(plan: *mut c_void) -> c_int {
    // SAFETY: see `unnoticed`. No call after the answer can fail, so none writes `errno`.
    unsafe {
        let plan = &*plan.cast::<Plan>();
        let (stays, error) = (plan.stays, start(plan));
        plan.error.store(error, Release);
        if stays && error == 0 {
            (0..3).for_each(|file| _ = libc::syscall(libc::SYS_close, file));
            libc::syscall(libc::SYS_wait4, -1, 0, 0, 0);
        }
    }
    0
}

/// Returns an error's number, or 0.
///
/// # Safety
/// Only the go-between may call this.
unsafe fn start(plan: &Plan) -> c_int {
    // SAFETY: the attributes and sets are initialised by the first call that takes them.
    unsafe {
        // A host that has closed its standard streams may have given us their numbers.
        let streams = plan.streams.map(|stream| libc::fcntl(stream, libc::F_DUPFD, 3));
        if (0..).zip(streams).any(|(number, stream)| libc::dup2(stream, number) < 0) {
            return libc::EMFILE;
        }
        if libc::syscall(libc::SYS_close_range, 3, c_int::MAX, 0) != 0 {
            // Linux before 5.9.
            (3..libc::getdtablesize()).for_each(|file| _ = libc::close(file));
        }
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let (mut attributes, mut signals) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (attributes, signals) = (attributes.as_mut_ptr(), signals.as_mut_ptr());
        libc::posix_spawnattr_init(attributes);
        libc::sigemptyset(signals);
        libc::posix_spawnattr_setsigmask(attributes, signals);
        libc::posix_spawnattr_setflags(attributes, libc::POSIX_SPAWN_SETSIGMASK as _);
        let arguments = plan.arguments.as_ptr();
        libc::posix_spawn(&mut 0, *arguments, ptr::null(), attributes, arguments, plan.environment)
    }
}

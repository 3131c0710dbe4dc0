//! Starts a process that the host cannot notice.
//!
//! A child of the host's would raise `SIGCHLD`, and would hang a host that waits for all its children. So a
//! short-lived go-between, which signals nothing when it ends, starts the process and leaves it an orphan.

use super::{Mapping, without_signals};
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, io, ptr};

struct Plan {
    arguments: [*mut c_char; 2],
    environment: *const *mut c_char,
    streams: [c_int; 3],
    error: c_int,
}

/// Runs `program` with these standard streams and no other open file.
pub fn orphan(program: &Path, streams: [BorrowedFd; 3]) -> io::Result<()> {
    let program = CString::new(program.as_os_str().as_bytes())?;
    // What the host preloads, such as a sanitiser or another LLVM, is meant for the host.
    let variables: Vec<CString> = env::vars_os()
        .filter(|(name, _)| name != "LD_PRELOAD")
        .filter_map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()).ok())
        .collect();
    let environment: Vec<_> = variables.iter().map(|text| text.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect();
    let mut plan = Plan {
        arguments: [program.as_ptr().cast_mut(), ptr::null_mut()],
        environment: environment.as_ptr(),
        streams: streams.map(|stream| stream.as_raw_fd()),
        error: libc::ECHILD,
    };
    let stack = Mapping::new(256 << 10)?;
    // SAFETY: this thread is suspended until the go-between ends, so that has the plan, the stack and this
    // thread's thread-local storage to itself. No handler of the host's runs in it, as signals are blocked.
    without_signals(|| unsafe {
        let top = stack.start().add(stack.size()).cast();
        let pid = libc::clone(go_between, top, libc::CLONE_VM | libc::CLONE_VFORK, (&raw mut plan).cast());
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        libc::waitpid(pid, ptr::null_mut(), libc::__WALL);
        Ok(())
    })?;
    if plan.error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(plan.error)) }
}

/// Shares the host's memory, but has its own copy of the table of open files.
extern "C" fn go_between(plan: *mut c_void) -> c_int {
    // SAFETY: see `orphan`. The attributes and sets are initialised by the first call that takes them.
    unsafe {
        let plan = &mut *plan.cast::<Plan>();
        // A host that has closed its standard streams may have given us their numbers.
        let streams = plan.streams.map(|stream| libc::fcntl(stream, libc::F_DUPFD, 3));
        for (number, stream) in (0..).zip(streams) {
            if libc::dup2(stream, number) < 0 {
                plan.error = libc::EMFILE;
                return 0;
            }
        }
        if libc::syscall(libc::SYS_close_range, 3, c_int::MAX, 0) != 0 {
            // Linux before 5.9.
            (3..libc::getdtablesize()).for_each(|file| _ = libc::close(file));
        }
        let (mut attributes, mut signals) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (attributes, signals) = (attributes.as_mut_ptr(), signals.as_mut_ptr());
        libc::posix_spawnattr_init(attributes);
        libc::sigemptyset(signals);
        libc::posix_spawnattr_setsigmask(attributes, signals);
        libc::posix_spawnattr_setflags(attributes, libc::POSIX_SPAWN_SETSIGMASK as _);
        let arguments = plan.arguments.as_ptr();
        plan.error = libc::posix_spawn(&mut 0, *arguments, ptr::null(), attributes, arguments, plan.environment);
    }
    0
}

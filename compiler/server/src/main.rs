//! `cruller-compiler`: answers the driver's requests, from standard input to standard output, until the input ends.

mod observer;
mod pipeline;

use cruller_format::protocol::{receive, send};
use std::ffi::{c_int, c_void};
use std::io::{IsTerminal, Write, stderr, stdin, stdout};

/// It replaces `malloc` too, in which LLVM otherwise spends a tenth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Clang and LLVM recurse as deep as the program nests.
const STACK_BYTES: usize = 256 << 20;

/// Past this an allocation fails, and the build with it, before the machine runs out.
const MEMORY_BYTES: u64 = 8 << 30;

fn main() -> std::io::Result<()> {
    if stdin().is_terminal() {
        eprintln!("cruller-compiler is started by the driver. To compile a file, use `cruller compile`.");
        std::process::exit(2);
    }
    let stack = STACK_BYTES.min(limit_memory() as usize / 4);
    let serve = || {
        while let Ok(request) = receive(stdin().lock()) {
            send(stdout().lock(), &pipeline::answer(&request))?;
        }
        Ok(())
    };
    std::thread::spawn(end_with_host);
    let server = std::thread::Builder::new().stack_size(stack).spawn(serve);
    let server =
        server.map_err(|cause| std::io::Error::other(format!("no thread with a stack of {stack} bytes: {cause}")))?;
    server.join().unwrap_or_else(|_| std::process::exit(101))
}

unsafe extern "C" {
    fn mi_register_error(hear: extern "C" fn(c_int, *mut c_void), argument: *mut c_void);
}

/// A `new` that fails would otherwise end the process without a word.
extern "C" fn hear_allocator(error: c_int, _: *mut c_void) {
    if error == libc::ENOMEM {
        let _ = stderr().write_all(b"out of memory\n");
    }
}

/// Returns the limit, which may be the host's lower one.
fn limit_memory() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointers come from references.
    unsafe {
        libc::getrlimit(libc::RLIMIT_DATA, &mut limit);
        limit.rlim_cur = limit.rlim_cur.min(MEMORY_BYTES);
        libc::setrlimit(libc::RLIMIT_DATA, &limit);
        mi_register_error(hear_allocator, std::ptr::null_mut());
    }
    limit.rlim_cur
}

/// A long compilation would not notice that nobody is left to read its answer, and a forked child of the host's keeps
/// the input open.
fn end_with_host() {
    let (mut host, mut size) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the pointers come from references. `exit` would run LLVM's destructors under the thread that uses it.
    unsafe {
        libc::getsockopt(libc::STDIN_FILENO, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut host).cast(), &mut size);
        // If this fails, `poll` ignores it.
        let host = libc::syscall(libc::SYS_pidfd_open, host.pid, 0) as c_int;
        let watched = [(libc::STDIN_FILENO, libc::POLLRDHUP), (host, libc::POLLIN)];
        let mut watched = watched.map(|(fd, events)| libc::pollfd { fd, events, revents: 0 });
        while libc::poll(watched.as_mut_ptr(), 2, -1) < 1 {}
        libc::_exit(0)
    }
}

//! `cruller-compiler`: answers the driver's requests, from standard input to standard output, until the input ends.

mod observer;
mod pipeline;

use cruller_format::protocol::{receive, send};
use std::io::{IsTerminal, stdin, stdout};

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
    limit_memory();
    let serve = || {
        while let Ok(request) = receive(stdin().lock()) {
            send(stdout().lock(), &pipeline::answer(&request))?;
        }
        Ok(())
    };
    std::thread::spawn(end_with_host);
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve)?.join().unwrap_or_else(|_| std::process::exit(101))
}

fn limit_memory() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointers come from references.
    unsafe {
        libc::getrlimit(libc::RLIMIT_DATA, &mut limit);
        limit.rlim_cur = limit.rlim_cur.min(MEMORY_BYTES);
        libc::setrlimit(libc::RLIMIT_DATA, &limit);
    }
}

/// A long compilation would not notice that nobody is left to read its answer.
fn end_with_host() {
    let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: the pointer comes from a reference. `exit` would run LLVM's destructors under the thread that uses it.
    unsafe {
        while libc::poll(&mut input, 1, -1) < 1 {}
        libc::_exit(0)
    }
}

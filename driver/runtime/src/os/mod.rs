//! The edge to Linux and the processor.

mod cores;
mod float_mode;
mod lazy;
mod lock;
mod mapping;
mod per_process;
pub(crate) mod spawn;

pub use cores::{Berth, THREADS};
pub use float_mode::FloatMode;
pub use lazy::Lazy;
pub use lock::Lock;
pub use mapping::{Mapping, PAGE};
pub use per_process::{PerProcess, generation};

use std::io;
use std::mem::MaybeUninit;
use std::path::Path;
use std::thread::{Builder, JoinHandle};

/// The machine's memory, or the least limit of the process and its cgroups, in bytes.
pub static MEMORY: Lazy<usize> = Lazy::new(|| {
    // SAFETY: sysconf takes any name.
    let machine = usize::try_from(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }).unwrap_or(0) * PAGE;
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let versions =
        [("0::/", "/sys/fs/cgroup", "memory.max"), (":memory:/", "/sys/fs/cgroup/memory", "memory.limit_in_bytes")];
    let of_groups = versions.into_iter().flat_map(|(label, root, file)| {
        let own = groups.lines().find_map(|line| line.split_once(label)).unwrap_or_default().1;
        let limit =
            move |group| std::fs::read_to_string(Path::new(root).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(own).ancestors().filter_map(limit)
    });
    of_groups.chain([libc::RLIMIT_DATA, libc::RLIMIT_AS].map(limit)).fold(machine, usize::min)
});

/// The process's soft limit of a resource.
pub fn limit(resource: libc::__rlimit_resource_t) -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the call only writes the limit.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur as usize
}

/// The size of the last cache that a core can use, in bytes. (`sysconf` adds up those of all chiplets.)
pub static CACHE_SIZE: Lazy<usize> = Lazy::new(|| {
    let kibibytes = |index| {
        let text = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size")).ok()?;
        text.trim().strip_suffix('K')?.parse::<usize>().ok()
    };
    [3, 2].into_iter().find_map(kibibytes).unwrap_or(8 << 10) << 10
});

/// The monotonic clock, in nanoseconds. It serves as the host's and the devices' timer too.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer comes from a reference.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Starts a thread that none of the host's signals reach.
pub fn spawn_thread<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let body = || {
        cores::use_all();
        body()
    };
    // The application's callbacks and native kernels run on these stacks.
    without_signals(|| Builder::new().name(name.into()).stack_size(4 << 20).spawn(body))
}

/// Runs `body` with signals blocked; a thread or process that it starts inherits that.
/// Faults stay unblocked, or they would end the process without asking the host's handler.
fn without_signals<T>(body: impl FnOnce() -> T) -> T {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is initialised by the first call that takes it.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
        let result = body();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}

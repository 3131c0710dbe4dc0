//! The cores that the driver's threads run on.

use super::Lazy;
use libc::{cpu_set_t, pid_t};

/// The number of threads that can run at once, within the affinity mask and the cgroup's quota.
pub static THREADS: Lazy<usize> = Lazy::new(|| {
    CORES.force();
    std::thread::available_parallelism().map_or(1, usize::from)
});

/// The affinity mask that [`THREADS`] counts.
static CORES: Lazy<Option<cpu_set_t>> = Lazy::new(|| cores_of(0));

/// A thread of 0 is the caller.
fn cores_of(thread: pid_t) -> Option<cpu_set_t> {
    // SAFETY: zeros are a valid set, and the pointer comes from a reference.
    unsafe {
        let mut cores = std::mem::zeroed();
        (libc::sched_getaffinity(thread, size_of_val(&cores), &mut cores) == 0).then_some(cores)
    }
}

fn confine(thread: pid_t, cores: &cpu_set_t) {
    // SAFETY: the pointer comes from a reference.
    unsafe { libc::sched_setaffinity(thread, size_of_val(cores), cores) };
}

/// For a new thread, since the one that started it may have been pinned to one core, as OpenMP does.
pub(super) fn use_all() {
    CORES.iter().for_each(|cores| confine(0, cores));
}

fn current() -> Option<usize> {
    // SAFETY: the call has no precondition.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok().filter(|&core| core < libc::CPU_SETSIZE as usize)
}

/// Where one of our threads has gone to sleep.
///
/// Linux tends to wake a thread on its last core, even if the waker is running there and another core is idle. The two
/// then share that core for milliseconds.
pub struct Berth {
    thread: pid_t,
    core: Option<usize>,
    /// What the thread was allowed before it was turned away.
    allowed: Option<Box<cpu_set_t>>,
}

impl Berth {
    pub fn here() -> Self {
        // SAFETY: the call has no precondition.
        Self { thread: unsafe { libc::gettid() }, core: current(), allowed: None }
    }

    /// Keeps the thread off the caller's core until this is dropped.
    pub fn keep_clear_of_caller(&mut self) {
        if let Some(core) = current().filter(|&core| Some(core) == self.core)
            && let Some(mut cores) = cores_of(self.thread)
        {
            self.allowed = Some(Box::new(cores));
            // SAFETY: the core is within the set's size. Linux refuses a set that this empties.
            unsafe { libc::CPU_CLR(core, &mut cores) };
            confine(self.thread, &cores);
        }
    }
}

impl Drop for Berth {
    fn drop(&mut self) {
        self.allowed.iter().for_each(|cores| confine(self.thread, cores));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_leaves_its_wakers_core_and_is_then_free_again() {
        // SAFETY: the set is a whole one.
        let count = || unsafe { libc::CPU_COUNT(&cores_of(0).unwrap()) };
        let before = count();
        let turned_away = |_| {
            let mut berth = Berth::here();
            berth.keep_clear_of_caller();
            berth.allowed.is_some().then(|| (count(), current() == berth.core))
        };
        assert_eq!((0..100).find_map(turned_away), Some(((before - 1).max(1), before == 1)));
        assert_eq!(count(), before);
    }
}

//! Spreads a range of numbers over the cores.
//!
//! Each thread begins in a part of its own, the same part from one call to the next, so that it finds its data in
//! its own cache. When that is used up it takes from the others' parts.

use crate::error::catch_panic;
use crate::os::THREADS;
use crate::{Result, scheduler};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

thread_local! {
    /// The most threads that this thread's command may use.
    static LIMIT: Cell<u32> = const { Cell::new(u32::MAX) };
}

/// Runs a sub-device's command.
pub(crate) fn with_limit<T>(threads: u32, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = LIMIT.replace(threads);
    let result = catch_panic(body);
    LIMIT.set(before);
    result
}

/// Aligned so that no two share a pair of cache lines.
#[repr(align(128))]
struct Part {
    next: AtomicU64,
    end: u64,
}

/// One thread's access to the numbers that are left.
pub struct Share<'a> {
    parts: &'a [Part],
    current: usize,
    parts_left: usize,
}

impl Share<'_> {
    /// Takes up to `most` numbers; fewer as the end draws near, so that all threads finish together.
    pub fn take(&mut self, most: u64) -> Option<Range<u64>> {
        while self.parts_left > 0 {
            let Part { next, end } = &self.parts[self.current];
            let after = |start: u64| start + ((end - start) / 3).clamp(most.div_ceil(16), most).min(end - start);
            if let Ok(start) = next.fetch_update(Relaxed, Relaxed, |start| (start < *end).then(|| after(start))) {
                return Some(start..after(start));
            }
            self.current = (self.current + 1) % self.parts.len();
            self.parts_left -= 1;
        }
        None
    }
}

/// Calls `body` on this thread and on others that are free, `most_threads` in all.
/// Each call must take from its share until that is empty.
pub fn spread(numbers: Range<u64>, most_threads: u64, body: impl Fn(Share) -> Result<()> + Sync) -> Result<()> {
    let count = numbers.end - numbers.start;
    let threads = count.min(most_threads).min(LIMIT.get().into()).clamp(1, *THREADS as u64);
    let edge = |part: u64| numbers.start + (u128::from(count) * u128::from(part) / u128::from(threads)) as u64;
    let parts: Vec<_> = (0..threads).map(|part| Part { next: edge(part).into(), end: edge(part + 1) }).collect();
    let run = || body(Share { parts: &parts, current: scheduler::home() % parts.len(), parts_left: parts.len() });
    if threads == 1 { run() } else { scheduler::get().share(parts.len() - 1, &run) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error;

    #[test]
    fn every_number_is_taken_once() {
        for (count, most) in [(0, 1), (1, 5), (2, 1), (1000, 7), (100_000, 1 << 40)] {
            let taken: Vec<_> = (0..count).map(|_| AtomicU64::new(0)).collect();
            let body = |mut share: Share| {
                while let Some(numbers) = share.take(most) {
                    numbers.for_each(|number| _ = taken[number as usize - 3].fetch_add(1, Relaxed));
                }
                Ok(())
            };
            spread(3..3 + count, 8, body).unwrap();
            assert!(taken.iter().all(|times| times.load(Relaxed) == 1));
        }
    }

    #[test]
    fn a_failure_comes_back() {
        assert_eq!(spread(0..100, 8, |_| Err(error!(-5, "no room"))).unwrap_err().code, -5);
    }
}

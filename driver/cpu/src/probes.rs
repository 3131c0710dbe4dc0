//! What the profilers need of a kernel's code: memory for its probes, and its name for Linux's `perf`.

use crate::code::Code;
use cruller_runtime::os::{Lazy, Mapping, now};
use cruller_runtime::trace::record::Variant;
use cruller_runtime::trace::{self, Block};
use std::arch::x86_64::_rdtsc;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

/// The rate of the clock that probes read, from a comparison with the system's.
static TICKS_PER_SECOND: Lazy<u64> = Lazy::new(|| {
    // SAFETY: every x86-64 processor has the instruction.
    let ticks = || unsafe { _rdtsc() };
    // The reading that was disturbed least.
    let read =
        || (0..5).map(|_| (ticks(), now(), ticks())).min_by_key(|(a, _, b)| b.wrapping_sub(*a)).unwrap_or_default();
    let first = read();
    while now() < first.1 + 50_000 {}
    let last = read();
    (u128::from(last.0.wrapping_sub(first.0)) * 1_000_000_000 / u128::from(last.1 - first.1)) as u64
});

/// One thread's memory for the probes of one variant.
pub enum Counters {
    Recorded(Block),
    /// The code has no probes, or the recording has failed.
    Discarded(Vec<u64>),
}

impl Counters {
    pub fn new(code: &Code) -> Self {
        let words = code.about.probes.as_ref().map_or(0, |probes| probes.words());
        let describe = || {
            let ((kernel, specialization), probes) = (code.identity.clone(), code.about.probes.clone());
            Variant { kernel, specialization, lanes: code.about.lanes, probes, ticks_per_second: *TICKS_PER_SECOND }
        };
        // The same kernel may also have come from a binary, without probes.
        let block = trace::is_on().then(|| Block::take(&code.identity, describe)).flatten();
        block
            .filter(|block| block.words().len() == words)
            .map_or_else(|| Self::Discarded(vec![0; words]), Self::Recorded)
    }

    /// The value of [`cruller_format::launch::Work::probes`].
    pub fn address(&mut self) -> u64 {
        match self {
            Self::Recorded(block) => block.words().as_ptr().expose_provenance() as u64,
            Self::Discarded(words) => words.as_mut_ptr().expose_provenance() as u64,
        }
    }
}

/// Adds code to the file in which `perf` looks for the names of this process's generated code.
pub fn tell_perf(name: &str, pages: &Mapping) {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let line = format!("{:x} {:x} {name}\n", pages.start().addr(), pages.size());
    let file = File::options().append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        log::warn!("cannot write to {path}: {error}");
    }
}

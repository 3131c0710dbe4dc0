//! The memory that a kernel's probes write on the GPU, and its way into the profiler's recording.

use crate::code::Code;
use crate::memory::Allocation;
use crate::stream::Stream;
use cruller_format::probes::Probes;
use cruller_runtime::Result;
use cruller_runtime::discrete::{DeviceMemory, DeviceStream, Side};
use cruller_runtime::trace::record::Variant;
use cruller_runtime::trace::{self, Block};
use std::sync::atomic::Ordering::Relaxed;

/// Calls `launch` with the address of the code's blocks, if it has probes, and records what they then hold.
pub fn around(stream: &Stream, code: &Code, launch: impl FnOnce(usize) -> Result<()>) -> Result<()> {
    let describe = || {
        let ((kernel, specialization), probes) = (code.identity.clone(), code.about.probes.clone());
        let ticks_per_second = u64::from(stream.gpu.card.megahertz) * 1_000_000;
        Variant { kernel, specialization, lanes: code.about.lanes, probes, ticks_per_second }
    };
    let record = trace::is_on().then(|| Block::take(&code.identity, describe)).flatten();
    let Some(probes) = &code.about.probes else { return launch(0) };

    let words = Probes::SHARED_BLOCKS * probes.words();
    let (blocks, size) = (Allocation::new(stream.gpu, 8 * words)?, 8 * words);
    stream.fill(&[0], [size, 1, 1], Side::dense(blocks.address(), size))?;
    let launched = launch(blocks.address());
    let found = stream.read_words(blocks.address(), words)?;
    // The same kernel may also have come from a binary, without probes.
    if let Some(record) = record.filter(|record| record.words().len() == probes.words()) {
        let mut sum: Vec<_> = record.words().iter().map(|word| word.load(Relaxed)).collect();
        found.chunks(probes.words()).for_each(|block| probes.add(&mut sum, block));
        record.words().iter().zip(sum).for_each(|(word, total)| word.store(total, Relaxed));
    }
    launched
}

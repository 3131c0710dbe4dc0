//! Reads what one process has left in the profiler's folder. It may have ended at any point, or not yet.

use cruller_format::protocol;
use cruller_runtime::trace::record::{self, Activity, KEPT_SPANS, Record, Totals, Variant, span_start};
use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Recording {
    pub process: u32,
    pub name: String,
    /// By their positions in the words, which is the order in which they first happened.
    pub activities: BTreeMap<usize, (Activity, Tally)>,
    /// Each with the sum of its blocks.
    pub variants: Vec<(Variant, Vec<u64>)>,
    pub spans: Vec<Span>,
    /// Those that were not kept included.
    pub span_count: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: u64,
    pub unfinished: u64,
    pub nanos: u64,
    pub amount: u64,
}

pub struct Span {
    pub start: u64,
    pub end: Option<u64>,
    /// A key of [`Recording::activities`].
    pub activity: usize,
    pub queue: u64,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.unfinished += other.unfinished;
        self.nanos += other.nanos;
        self.amount = self.amount.saturating_add(other.amount);
    }
}

/// The journals in a folder, in the order in which they were begun.
pub fn journals(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|kind| kind == record::JOURNAL));
    paths.sort();
    Ok(paths)
}

impl Recording {
    pub fn read(journal: &Path) -> io::Result<Self> {
        // In this order, since words exist before the record that names them does.
        let (journal, bytes) = (fs::read(journal)?, fs::read(journal.with_extension(record::WORDS))?);
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect();
        let (mut this, mut rest) = (Self::default(), &journal[..]);
        while let Ok(record) = protocol::receive(&mut rest) {
            match record {
                Record::Process { id, name } => (this.process, this.name) = (id, name),
                Record::Activity { activity, at } => {
                    let word = |word: Totals| words[at + word as usize];
                    let (count, nanos, amount) = (word(Totals::Ended), word(Totals::Nanos), word(Totals::Amount));
                    let unfinished = word(Totals::Begun).saturating_sub(count);
                    this.activities.insert(at, (activity, Tally { count, unfinished, nanos, amount }));
                }
                Record::Variant(variant) => {
                    let sum = vec![0; variant.probes.as_ref().map_or(0, |probes| probes.words())];
                    this.variants.push((*variant, sum));
                }
                Record::Block { variant, at } => {
                    let (variant, sum) = &mut this.variants[variant];
                    variant.probes.iter().for_each(|probes| probes.add(sum, &words[at..][..probes.words()]));
                }
            }
        }
        this.span_count = words.first().copied().unwrap_or(0);
        for number in 0..(2 * KEPT_SPANS).min(this.span_count as usize) {
            let word = |word: record::Span| words[span_start(number) + word as usize];
            let (start, activity) = (word(record::Span::Start), word(record::Span::Activity) as usize);
            let (end, queue) = (Some(word(record::Span::End)).filter(|&end| end >= start), word(record::Span::Queue));
            if this.activities.contains_key(&activity) {
                this.spans.push(Span { start, end, activity, queue });
            }
        }
        Ok(this)
    }
}

//! What the profiler's probes leave in memory, and what that says about each source line.
//!
//! Code with [`Probes`] takes a block of [`Probes::words`] `u64`s at [`crate::launch::Work::probes`], which starts as
//! zeros and serves one thread and one variant for any number of calls. [`Probes::add`] sums such blocks, and
//! [`Probes::figures`] reads a sum. Times are ticks of the device's clock, summed over threads.
//!
//! A block is a [`Header`], a [`Site`] for each place that reads the clock, and then counters.

use crate::program::SourceLines;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Probes {
    pub files: Vec<File>,
    /// Every line with code that the kernel may reach, in no order.
    pub lines: Vec<Line>,
    /// How work-items run together, in each stretch between barriers.
    pub tiles: Vec<Tile>,
    /// The point to which each site leads.
    pub sites: Vec<u32>,
    pub points: Vec<Point>,
    pub counters: u32,
    /// How often control takes the source's edges and blocks.
    pub flows: Vec<Flow>,
}

/// A count, as the total of two sums.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    /// Of the block's counters.
    pub counted: Sum,
    /// Of earlier flows.
    pub implied: Sum,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// As the build log has it: `<source>` is the program's own text.
    pub path: String,
    /// As it was compiled; empty for a file that only a `#line` names.
    pub text: ByteBuf,
}

/// `rows` rows, each of `parts` vectors of `width` lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tile {
    pub width: u32,
    pub parts: u32,
    pub rows: u32,
}

/// Counts by their numbers, each with a factor.
pub type Sum = Vec<(u32, i32)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub file: u32,
    /// From 1.
    pub number: u32,
    /// For each function on the line, the flows of its blocks there. The busiest one counts.
    pub blocks: Vec<Vec<u32>>,
    /// These are in terms of the block's counters.
    pub lanes: Sum,
    pub active_lanes: Sum,
    pub gathers: Sum,
    pub scatters: Sum,
}

/// Code that is timed as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub costs: Vec<Cost>,
}

/// A line's claim on a point's time: so many cycles, by estimate, for each count of one of the block's counters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub line: u32,
    pub counter: u32,
    pub cycles: f32,
}

/// The words at the start of a block.
pub enum Header {
    /// From prologue to epilogue.
    Ticks,
    /// Those that passed within stamps.
    OwnTicks,
    Stamps,
    /// The ticks between two reads of the clock with nothing between them, once for each call.
    EmptyTicks,
    Calls,
    /// The clock at the first prologue.
    Origin,
    /// The negated offset of the site whose code is being timed, or 0.
    Open,
    /// The clock when that began.
    Opened,
    Words,
}

/// A site's words. It times a sample of its arrivals, each of which stands for those that it skipped.
pub enum Site {
    /// How many arrivals it skips this time, and how many of them are left.
    Skip,
    Left,
    /// The sums of each sample's weighted ticks, and of the weights.
    Ticks,
    Weight,
    /// The ticks from the origin to the first arrival, or 0.
    First,
    Words,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    /// All the time in the kernel's code.
    pub ticks: u64,
    /// The real clock: `ticks` without the probes' own. Scale a time taken from outside by the ratio of the two.
    pub real_ticks: u64,
    /// For each of [`Probes::lines`].
    pub lines: Vec<LineFigures>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LineFigures {
    /// An index into [`Probes::files`].
    pub file: u32,
    pub number: u32,
    /// How often work-items ran the line, as the source is written.
    pub runs: u64,
    /// The line's part of [`Figures::real_ticks`].
    pub ticks: f64,
    /// The lanes of all vectors that ran the line's code, and those that were active. Both are 0 if the optimiser
    /// left the line no code.
    pub lanes: u64,
    pub active_lanes: u64,
    /// How many vectors were loaded from, or stored to, addresses that are not close together.
    pub gathers: u64,
    pub scatters: u64,
    /// The ticks from a block's first prologue until it first came to the line's point: the least of all blocks.
    pub first_arrival: Option<u64>,
}

fn total(sum: &Sum, counts: &[u64]) -> u64 {
    sum.iter().fold(0, |total, &(at, factor)| total.wrapping_add(counts[at as usize].wrapping_mul(factor as u64)))
}

/// The earlier of two times, of which 0 is none.
fn earlier(a: u64, b: u64) -> u64 {
    a.wrapping_sub(1).min(b.wrapping_sub(1)).wrapping_add(1)
}

impl Probes {
    /// A GPU's threads add their blocks to one of so many, so that they seldom wait for each other.
    pub const SHARED_BLOCKS: usize = 64;

    /// The position in a block of a site's first word. The counters start where the sites end.
    pub fn site_start(site: usize) -> usize {
        Header::Words as usize + site * Site::Words as usize
    }

    pub fn source_lines(&self) -> SourceLines {
        let files = self.files.iter().map(|file| file.path.clone()).collect();
        SourceLines { files, lines: self.lines.iter().map(|line| (line.file, line.number)).collect() }
    }

    pub fn words(&self) -> usize {
        Self::site_start(self.sites.len()) + self.counters as usize
    }

    /// Adds a block, or a sum of blocks, to a sum, which starts as zeros.
    pub fn add(&self, sum: &mut [u64], block: &[u64]) {
        let mut firsts = (0..self.sites.len()).map(|site| Self::site_start(site) + Site::First as usize).peekable();
        for (at, (sum, &word)) in sum.iter_mut().zip(block).enumerate() {
            *sum = if firsts.next_if_eq(&at).is_some() { earlier(*sum, word) } else { sum.wrapping_add(word) };
        }
    }

    pub fn figures(&self, sum: &[u64]) -> Figures {
        let counters = &sum[Self::site_start(self.sites.len())..];
        let mut counts = Vec::new();
        for flow in &self.flows {
            counts.push(total(&flow.counted, counters).wrapping_add(total(&flow.implied, &counts)));
        }
        let busiest = |blocks: &Vec<u32>| blocks.iter().map(|&block| counts[block as usize]).max();
        let lines = self.lines.iter().map(|line| LineFigures {
            file: line.file,
            number: line.number,
            runs: line.blocks.iter().filter_map(busiest).fold(0, u64::wrapping_add),
            lanes: total(&line.lanes, counters),
            active_lanes: total(&line.active_lanes, counters),
            gathers: total(&line.gathers, counters),
            scatters: total(&line.scatters, counters),
            ..LineFigures::default()
        });
        let mut lines: Vec<_> = lines.collect();

        let header = |word: Header| sum[word as usize];
        let empty = header(Header::EmptyTicks) as f64 / header(Header::Calls).max(1) as f64;
        let own = header(Header::OwnTicks) + (empty * header(Header::Stamps) as f64) as u64;
        let real_ticks = header(Header::Ticks).saturating_sub(own);
        let claim = |cost: &Cost| f64::from(cost.cycles) * counters[cost.counter as usize] as f64;
        let mut largest_claims = vec![0.0; lines.len()];
        for cost in self.points.iter().flat_map(|point| &point.costs) {
            largest_claims[cost.line as usize] = claim(cost).max(largest_claims[cost.line as usize]);
        }
        for (point, (ticks, first)) in self.points.iter().zip(self.point_times(sum, empty, real_ticks as f64)) {
            let all_claims: f64 = point.costs.iter().map(claim).sum();
            for cost in point.costs.iter().filter(|cost| claim(cost) > 0.0) {
                let line = &mut lines[cost.line as usize];
                line.ticks += ticks * claim(cost) / all_claims;
                // A scrap of a line, such as a loop's first test, is often moved far ahead of the rest.
                if claim(cost) >= largest_claims[cost.line as usize] / 16.0 {
                    line.first_arrival = Some(earlier(line.first_arrival.unwrap_or(0), first));
                }
            }
        }
        let sampled: f64 = lines.iter().map(|line| line.ticks).sum();
        lines.iter_mut().filter(|_| sampled > 0.0).for_each(|line| line.ticks *= real_ticks as f64 / sampled);
        Figures { ticks: header(Header::Ticks), real_ticks, lines }
    }

    /// Each point's ticks, as the samples have them, and its first arrival.
    fn point_times(&self, sum: &[u64], empty: f64, real_ticks: f64) -> Vec<(f64, u64)> {
        let word = |site: usize, word: Site| sum[Self::site_start(site) + word as usize];
        let ticks = |site: usize, overhead: f64| {
            let [weight, skip, left] = [Site::Weight, Site::Skip, Site::Left].map(|name| word(site, name));
            let each = word(site, Site::Ticks) as f64 / weight.max(1) as f64;
            (each - overhead).max(each / 32.0) * weight.wrapping_add(skip).wrapping_sub(left) as f64
        };
        // A sample also pays for filling and draining the pipeline, which would weigh most on the briefest points.
        // That cost is what makes the samples add up to more than the real time.
        let adds_up =
            |&overhead: &f64| (0..self.sites.len()).map(|site| ticks(site, overhead)).sum::<f64>() <= real_ticks;
        let overhead = (16..32).map(|step| empty * f64::from(step) / 16.0).find(adds_up).unwrap_or(2.0 * empty);

        let mut times = vec![(0.0, 0); self.points.len()];
        for (site, &point) in self.sites.iter().enumerate() {
            let (total, first) = &mut times[point as usize];
            (*total, *first) = (*total + ticks(site, overhead), earlier(*first, word(site, Site::First)));
        }
        times
    }
}

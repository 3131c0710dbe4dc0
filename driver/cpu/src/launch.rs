//! Runs a launch, on one thread if history says that it is brief, and else on all.
//!
//! Threads take tiles in batches, and time each. That sizes the next batch, and pays towards specialised code,
//! to which they switch as soon as it is there. While that has a challenger, the two take turns.

use crate::code::Code;
use crate::grid::Grid;
use crate::kernel::Kernel;
use crate::printer::Printer;
use crate::probes::Counters;
use crate::workspace::Workspace;
use cruller_format::code::KernelCode;
use cruller_format::launch::{TABLE_ALIGNMENT, Work};
use cruller_runtime::device::KernelLaunch;
use cruller_runtime::event::Command;
use cruller_runtime::os::{FloatMode, THREADS, now};
use cruller_runtime::parallel::{self, Share};
use cruller_runtime::trace::record::KernelKey;
use cruller_runtime::variants::History;
use cruller_runtime::{Result, printf};
use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Up to so many nanoseconds of work take less time than sharing them does.
const BRIEF: u64 = 10_000;
/// The nanoseconds that a batch should take.
const BATCH: u64 = 100_000;

pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub history: Arc<History<Code>>,
    pub request: KernelLaunch,
}

impl Launch {
    /// General code takes any box, but a box of less than a vector wastes lanes. That beats idle threads only.
    fn granule(&self, code: &KernelCode) -> [u32; 3] {
        let (mut granule, along) = (code.cpu().granule, code.cpu().lane_dimension as usize);
        if code.cpu().merged[along] {
            let per_thread = 1 << (self.amount() / *THREADS as u64).clamp(1, code.lanes.into()).ilog2();
            granule[along] = granule[along].max(per_thread);
        }
        granule
    }
}

impl Command for Launch {
    fn is_brief(&self) -> bool {
        self.history.expected_time(self.amount()).is_some_and(|nanos| nanos <= BRIEF)
    }

    fn amount(&self) -> u64 {
        self.request.range.global_size.iter().product()
    }

    fn kernel(&self) -> Option<KernelKey> {
        Some(self.history.first_code().identity.0.clone())
    }

    fn run(&mut self) -> Result<()> {
        let (code, expected) = (self.history.best(), self.history.expected_time(self.amount()));
        let is_long = expected.is_none_or(|nanos| nanos > 10 * BATCH);
        let grid_for = |granule| Grid::new(&self.request.range, granule, *THREADS as u64, is_long);
        let granule = self.granule(&code.about);
        let for_both = self
            .history
            .contest()
            .challenger()
            .map(|other| grid_for(from_fn(|d| granule[d].max(other.about.cpu().granule[d]))));
        let grid = for_both.filter(|grid| grid.count() >= 4 * *THREADS as u64).unwrap_or_else(|| grid_for(granule));
        let run = Run { launch: self, grid, code, spent: 0.into(), has_printed: false.into() };
        let (tiles, mut done) = (run.grid.count(), 0);
        if tiles == 1 || expected.is_some_and(|nanos| nanos <= BRIEF) {
            let mut runner = Runner::new(&run);
            // The data may have changed since the last launch, so a first part shows whether this one is brief too.
            done = if tiles < 64 { tiles } else { tiles / 8 };
            if runner.run(0..done)? <= BRIEF && done < tiles {
                runner.run(done..tiles)?;
                done = tiles;
            }
        }
        // A launch that has outrun its history gets all threads.
        let expected = expected.filter(|_| done == 0);
        let threads = expected.map_or(u64::MAX, |nanos| nanos.div_ceil(BRIEF));
        let result = if done == tiles {
            Ok(())
        } else {
            parallel::spread(done..tiles, threads, |share| run.help(share, expected))
        };
        if run.has_printed.into_inner() {
            printf::flush();
        }
        self.history.record(self.amount(), run.spent.into_inner());
        result
    }
}

/// What the threads of a launch share.
struct Run<'a> {
    launch: &'a Launch,
    grid: Grid,
    /// The code that the grid was made for.
    code: &'a Code,
    spent: AtomicU64,
    has_printed: AtomicBool,
}

impl Run<'_> {
    fn help(&self, mut share: Share, expected: Option<u64>) -> Result<()> {
        let tiles = self.grid.count();
        // Cheap tiles may be followed by costly ones, so no batch is a large part of a thread's share.
        let most = tiles.div_ceil(4 * *THREADS as u64);
        let batch_for = |tiles: u64, nanos: u64| (tiles.saturating_mul(BATCH) / nanos.max(1)).clamp(1, most);
        let mut batch = expected.map_or(1, |nanos| batch_for(tiles, nanos));
        let mut runner = Runner::new(self);
        while let Some(range) = share.take(batch) {
            batch = batch_for(range.end - range.start, runner.run(range)?).min(batch.saturating_mul(8));
        }
        Ok(())
    }
}

/// One thread's part in a launch.
struct Runner<'a> {
    run: &'a Run<'a>,
    workspace: Workspace,
    /// The code that the workspace is laid out for, the arguments in it, and the rest of it.
    layout: Option<(&'a Code, *const u8, Work)>,
    counters: Option<Counters>,
    printer: Printer<'a>,
    /// In a trial: whether the challenger ran the last batch, and the nanoseconds for each of its tiles.
    last_turn: Option<(bool, f32)>,
    tiles_done: u64,
    spent: u64,
    _mode: FloatMode,
}

impl<'a> Runner<'a> {
    fn new(run: &'a Run<'a>) -> Self {
        let kernel = &run.launch.kernel;
        let (workspace, printer) = (Workspace::take(), Printer::new(&kernel.variants.source.executable.info));
        let _mode = FloatMode::new(kernel.info().flush_denormals);
        Self { run, workspace, layout: None, counters: None, printer, last_turn: None, tiles_done: 0, spent: 0, _mode }
    }

    fn lay_out(&mut self, code: &'a Code) -> Result<(&'a Code, *const u8, Work)> {
        let KernelLaunch { range, args, local_bytes, .. } = &self.run.launch.request;
        let aligned = |bytes: u64| bytes.next_multiple_of(TABLE_ALIGNMENT as u64);
        let (local, scratch_bytes) = (aligned(args.len() as u64), code.about.scratch_bytes(range.local_size));
        let scratch = aligned(local + local_bytes);
        let size = scratch.saturating_add(scratch_bytes);
        let block = self.workspace.reserve(code.about.cpu().stack_bytes as usize, size as usize)?;
        // SAFETY: the block has room for the arguments, and is this thread's alone.
        unsafe { block.copy_from_nonoverlapping(args.as_ptr(), args.len()) };
        let start = block.expose_provenance() as u64;
        let (local, scratch) = (start + local, start + scratch);
        let probes = self.counters.insert(Counters::new(code)).address();
        let work = Work { local, local_bytes: *local_bytes, scratch, scratch_bytes, probes, ..Work::default() };
        Ok(*self.layout.insert((code, block, work)))
    }

    /// Runs some tiles, and returns the nanoseconds that they took.
    fn run(&mut self, tiles: Range<u64>) -> Result<u64> {
        let Run { launch, grid, code: first, .. } = self.run;
        let (contest, count) = (launch.history.contest(), tiles.end - tiles.start);
        let challenger = contest.challenger();
        let best = challenger.filter(|_| matches!(self.last_turn, Some((false, _)))).unwrap_or(launch.history.best());
        let (code, args, mut work) = match self.layout {
            Some(layout) if std::ptr::eq(layout.0, best) => layout,
            _ if std::ptr::eq(*first, best) || grid.suits(best.about.cpu().granule) => self.lay_out(best)?,
            Some(layout) => layout,
            None => self.lay_out(first)?,
        };
        work.printf = self.printer.address();
        self.tiles_done += count;
        let start = now();
        for (first_group, end_group) in grid.boxes(tiles) {
            (work.first_group, work.end_group) = (first_group, end_group);
            // SAFETY: the launch has been validated, its memory objects are alive, and the workspace is laid out
            // for this code. What the kernel does with its pointers is the application's affair.
            unsafe { self.workspace.on_stack(|| (code.entry)(&launch.request.range, args, &work)) };
        }
        let nanos = now() - start;
        self.spent += nanos;
        if let Some(challenger) = challenger {
            let (was_its_turn, pace) = (std::ptr::eq(code, challenger), nanos as f32 / count as f32);
            let other =
                self.last_turn.replace((was_its_turn, pace)).filter(|last| last.0 != was_its_turn && nanos > BRIEF / 2);
            contest.judge(
                challenger,
                nanos,
                other.map(|(_, other)| if was_its_turn { other / pace } else { pace / other }),
            );
        }
        // The first batches, with their page faults, say little about the rest.
        let foreseen =
            if self.spent > 10 * BATCH { (self.spent / self.tiles_done).saturating_mul(grid.count()) } else { 0 };
        launch.history.charge(&launch.kernel.variants.source, nanos, foreseen);
        Ok(nanos)
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.run.spent.fetch_add(self.spent, Relaxed);
        if self.printer.finish() {
            self.run.has_printed.store(true, Relaxed);
        }
    }
}

//! The simulator as a receiver. It gets each block to the byte, so that it notices any access past one.

use crate::part::Part;
use crate::submission::{self, Block, Failure, Receiver, Relocation, Report, Submission};
use cruller_format::code::intel::MAX_BUFFER_BYTES;
use cruller_gen_sim::{Fault, Memory, Streamer};
use cruller_runtime::os::FloatMode;
use cruller_runtime::{error, parallel, settings};
use opencl_sys::CL_MEM_OBJECT_ALLOCATION_FAILURE;
use std::sync::OnceLock;

/// Keeps 32-bit addresses away from 0, and from each other.
const GAP: u64 = 1 << 20;

pub struct Simulator {
    streamer: Streamer,
    shares_addresses: bool,
}

impl Simulator {
    pub fn new(part: &Part) -> Self {
        Self { streamer: Streamer::new(part.chip()), shares_addresses: part.shares_addresses() }
    }

    /// Runs a batch on all cores.
    ///
    /// # Safety
    /// Each block must be valid, at the GPU's address that goes with it.
    pub unsafe fn execute(&mut self, blocks: impl Iterator<Item = (Block, u64)>, batch: u64) -> Result<Report, Fault> {
        let (mut memory, panic) = (Memory::new(), OnceLock::new());
        for (Block { bytes, is_writable }, address) in blocks {
            // SAFETY: the caller's promise.
            unsafe { memory.map(address, bytes.start as *mut u8, bytes.len() as u64, is_writable) };
        }
        let cores = |most: u32, work: &(dyn Fn() + Sync)| {
            let result = parallel::spread(0..most.into(), most.into(), |mut share| {
                let _mode = FloatMode::standard();
                // Each number stands for one call, and all calls after a thread's first find no group left.
                if share.take(1).is_some() {
                    work();
                }
                while share.take(most.into()).is_some() {}
                Ok(())
            });
            result.unwrap_or_else(|error| _ = panic.set(error.to_string()));
        };
        // Hardware checks these bounds, and so programs get away with it.
        self.streamer.overrun = (!settings::DEBUG.iter().any(|word| word == "verify")).then(OnceLock::new);
        let counts = self.streamer.run(&memory, batch, &cores)?;
        let overrun = self.streamer.overrun.take().and_then(OnceLock::into_inner);
        panic.into_inner().map_or(Ok(Report { counts, overrun }), |why| Err(why.into()))
    }
}

/// Gives objects 32-bit addresses, from `first` on.
pub fn place(objects: &[Block], first: u64) -> Option<Vec<u64>> {
    let mut next = first;
    let mut take = |object: &Block| {
        let address = next;
        next += object.bytes.len() as u64 + GAP;
        (next <= MAX_BUFFER_BYTES).then_some(address)
    };
    objects.iter().map(&mut take).collect()
}

impl Receiver for Simulator {
    fn run(&mut self, submission: &Submission) -> Result<Option<Report>, Failure> {
        let objects = submission.objects();
        let places = match self.shares_addresses {
            true => objects.iter().map(|object| object.bytes.start as u64).collect(),
            false => place(&objects, GAP)
                .ok_or_else(|| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the launch's memory exceeds 2 GiB"))?,
        };
        let address = |host: usize| {
            let (object, offset) = submission::find(&objects, host);
            places[object] + offset as u64
        };
        for &Relocation { at, target } in &submission.relocations {
            let at = at as *mut u32;
            // SAFETY: the dword lies in the submission's own pages.
            unsafe { at.write_unaligned(at.read_unaligned().wrapping_add(address(target) as u32)) };
        }
        let blocks = submission::merge(submission.blocks.iter().cloned());
        let placed = blocks.into_iter().map(|block| (block.clone(), address(block.bytes.start)));
        // SAFETY: a submission's blocks are valid while it lives.
        unsafe { self.execute(placed, address(submission.batch.start)) }.map(Some).map_err(Failure::Fault)
    }
}

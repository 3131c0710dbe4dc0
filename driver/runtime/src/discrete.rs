//! What the runtime asks of a device that has memory of its own, and that works through streams.

use crate::Result;
use crate::memory::transfer::{Extent, Pitches};
use crate::os::now;
use std::any::Any;
use std::thread;
use std::time::Duration;

pub trait Discrete: Send + Sync {
    /// Bytes in any state, at least as aligned as the host's are.
    fn allocate(&self, size: usize, placement: Placement) -> Result<Box<dyn DeviceMemory>>;

    fn new_stream(&self) -> Result<Box<dyn DeviceStream>>;

    /// A stream of no queue's, on which memory objects move.
    fn spare_stream(&self) -> Result<&dyn DeviceStream>;

    /// The multiple of bytes at which the rows of an image are fastest to read.
    fn image_row_alignment(&self) -> usize;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    Device,
    /// On the device, with as many bytes of the host's own at the same addresses.
    Mirrored,
    /// On the host, where every device of this kind reaches it by the host's addresses.
    PinnedHost,
}

/// The runtime drops it only when no stream has work that uses it.
pub trait DeviceMemory: Any + Send + Sync {
    fn address(&self) -> usize;
}

/// Does what it is handed in order, while the host goes on.
pub trait DeviceStream: Any + Send + Sync {
    /// The host's side is not touched after the call, so a copy to the host waits for the stream.
    fn copy(&self, direction: Direction, extent: Extent, from: Side, to: Side) -> Result<()>;

    /// A row is a whole number of the pattern's shortest periods.
    fn fill(&self, pattern: &[u8], extent: Extent, to: Side) -> Result<()>;

    /// Marks the end of what the stream has been handed so far.
    fn mark(&self, is_timed: bool) -> Result<Box<dyn Mark>>;
}

impl dyn DeviceStream {
    /// Waits for all that the stream has been handed.
    pub fn drain(&self) -> Result<()> {
        self.mark(false)?.wait()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
    Within,
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub struct Side {
    pub address: usize,
    pub pitches: Pitches,
}

impl Side {
    pub fn dense(address: usize, size: usize) -> Self {
        Self { address, pitches: [size; 2] }
    }
}

pub trait Mark: Send + Sync {
    /// Fails if the device has.
    fn is_reached(&self) -> Result<bool>;

    /// When a timed mark was reached, on the clock of [`now`].
    fn time(&self) -> Result<u64>;
}

impl dyn Mark {
    pub fn wait(&self) -> Result<()> {
        let start = now();
        while !self.is_reached()? {
            pause(start);
        }
        Ok(())
    }
}

/// Pauses between two looks at something that has been awaited since `start`. A short wait spins, and a long one
/// sleeps, so briefly that it ends at most a hundredth late.
pub fn pause(start: u64) {
    match now() - start {
        ..50_000 => std::hint::spin_loop(),
        50_000..2_000_000 => thread::yield_now(),
        waited => thread::sleep(Duration::from_nanos((waited / 128).min(2_000_000))),
    }
}

//! A queue's CUDA stream: copies and fills.

use crate::cuda::{Copy2d, CopyEnd, Handle, MEMORYTYPE_DEVICE, MEMORYTYPE_HOST, STREAM_NON_BLOCKING, call};
use crate::gpu::Gpu;
use crate::marks::Event;
use crate::pieces::{Piece, Pieces};
use crate::staging::{self, SLOT_BYTES, SharedSlot};
use cruller_runtime::Result;
use cruller_runtime::discrete::{DeviceStream, Direction, Mark, Side};
use cruller_runtime::memory::transfer::Extent;

/// The bytes of a long pattern's fill that come from the host.
const FILL_SEED: usize = 64 << 10;

pub struct Stream {
    pub gpu: &'static Gpu,
    pub handle: Handle,
    pub shared_slot: SharedSlot,
}

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let (cuda, mut handle) = (gpu.enter()?, Handle::default());
        // SAFETY: the call only writes the handle.
        unsafe { call!(cuda, cuStreamCreate(&mut handle, STREAM_NON_BLOCKING))? };
        Ok(Self { gpu, handle, shared_slot: SharedSlot::default() })
    }

    /// The host's end, if there is one, is pinned.
    pub fn copy_piece(&self, direction: Direction, Piece { from, to, width, rows }: Piece) -> Result<()> {
        let cuda = self.gpu.enter()?;
        let end = |(address, pitch), is_host| {
            let (memory_type, host, device) =
                if is_host { (MEMORYTYPE_HOST, address, 0) } else { (MEMORYTYPE_DEVICE, 0, address) };
            CopyEnd { memory_type, host, device, pitch, ..CopyEnd::default() }
        };
        // SAFETY: both ends stay valid until the stream has passed the copy.
        unsafe {
            match direction {
                _ if rows > 1 => {
                    let (from, to) =
                        (end(from, direction == Direction::ToDevice), end(to, direction == Direction::ToHost));
                    call!(cuda, cuMemcpy2DAsync_v2(&Copy2d { from, to, width, height: rows }, self.handle))
                }
                Direction::ToDevice => call!(cuda, cuMemcpyHtoDAsync_v2(to.0, from.0, width, self.handle)),
                Direction::ToHost => call!(cuda, cuMemcpyDtoHAsync_v2(to.0, from.0, width, self.handle)),
                Direction::Within => call!(cuda, cuMemcpyDtoDAsync_v2(to.0, from.0, width, self.handle)),
            }
        }
    }

    pub fn write(&self, bytes: &[u8], address: usize) -> Result<()> {
        let [from, to] = [bytes.as_ptr().expose_provenance(), address].map(|start| Side::dense(start, bytes.len()));
        self.copy(Direction::ToDevice, [bytes.len(), 1, 1], from, to)
    }

    pub fn read_words(&self, address: usize, count: usize) -> Result<Vec<u64>> {
        let (mut words, size) = (vec![0; count], count * size_of::<u64>());
        let [from, to] = [address, words.as_mut_ptr().expose_provenance()].map(|start| Side::dense(start, size));
        self.copy(Direction::ToHost, [size, 1, 1], from, to).map(|()| words)
    }

    /// Fills the start of a row, and returns how many bytes that is.
    fn fill_start(&self, period: &[u8], address: usize, width: usize) -> Result<usize> {
        let (cuda, count) = (self.gpu.enter()?, width / period.len());
        // SAFETY: the row stays valid until the stream has passed the fill, and starts at a multiple of the period.
        unsafe {
            match *period {
                [a] => call!(cuda, cuMemsetD8Async(address, a, count, self.handle))?,
                [a, b] => call!(cuda, cuMemsetD16Async(address, u16::from_le_bytes([a, b]), count, self.handle))?,
                [a, b, c, d] => {
                    call!(cuda, cuMemsetD32Async(address, u32::from_le_bytes([a, b, c, d]), count, self.handle))?
                }
                _ => {
                    let seed = period.repeat(width.min(FILL_SEED) / period.len());
                    return self.write(&seed, address).map(|()| seed.len());
                }
            }
        }
        Ok(width)
    }
}

impl DeviceStream for Stream {
    fn copy(&self, direction: Direction, extent: Extent, from: Side, to: Side) -> Result<()> {
        if extent.contains(&0) {
            return Ok(());
        }
        if direction != Direction::Within {
            return staging::transfer(self, direction, &Pieces::new(extent, [from, to], SLOT_BYTES));
        }
        let pieces = Pieces::new(extent, [from, to], usize::MAX);
        (0..pieces.count()).try_for_each(|number| self.copy_piece(direction, pieces.get(number)))
    }

    /// What is filled doubles, along one dimension after the other.
    fn fill(&self, mut pattern: &[u8], mut extent: Extent, mut to: Side) -> Result<()> {
        while let (first, second) = pattern.split_at(pattern.len() / 2)
            && first == second
        {
            pattern = first;
        }
        let size = extent.iter().product();
        if (extent[1] == 1 || to.pitches[0] == extent[0]) && (extent[2] == 1 || to.pitches[1] == extent[0] * extent[1])
        {
            (extent, to) = ([size, 1, 1], Side::dense(to.address, size));
        }
        let mut done = [self.fill_start(pattern, to.address, extent[0])?, 1, 1];
        for (d, pitch) in [1, to.pitches[0], to.pitches[1]].into_iter().enumerate() {
            while done[d] < extent[d] {
                let mut more = done;
                more[d] = done[d].min(extent[d] - done[d]);
                self.copy(Direction::Within, more, to, Side { address: to.address + done[d] * pitch, ..to })?;
                done[d] += more[d];
            }
        }
        Ok(())
    }

    fn mark(&self, is_timed: bool) -> Result<Box<dyn Mark>> {
        Ok(Box::new(Event::record(self, is_timed)?))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.shared_slot.close(self);
        // SAFETY: nothing else has the handle, and CUDA finishes what the stream still holds.
        let _ = self.gpu.enter().map(|cuda| unsafe { (cuda.cuStreamDestroy_v2)(self.handle) });
    }
}

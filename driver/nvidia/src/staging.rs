//! Transfers between the application's memory and the GPU, through pinned slots. Several cores fill or empty slots
//! while the GPU copies others, since one core is several times slower than the bus.

use crate::cuda::call;
use crate::gpu::Gpu;
use crate::marks::Event;
use crate::pieces::{Piece, Pieces};
use crate::stream::Stream;
use cruller_format::launch::MAX_ALIGNMENT;
use cruller_runtime::discrete::{Direction, Mark};
use cruller_runtime::os::Lock;
use cruller_runtime::{Result, parallel};
use std::collections::VecDeque;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

pub const SLOT_BYTES: usize = 1 << 20;
/// Once so many wait for the GPU, no more are pinned.
const MOST_BUSY: usize = 32;
const MOST_THREADS: usize = 12;
/// Writes of up to so many bytes share a slot, and so one mark.
const SMALL: usize = SLOT_BYTES / 16;

#[derive(Default)]
pub struct Staging(Lock<Slots>);

/// By their addresses. They stay pinned as long as the process lives.
#[derive(Default)]
struct Slots {
    idle: Vec<usize>,
    /// The oldest first, each with the mark behind the copy that reads it.
    busy: VecDeque<(usize, Event)>,
}

struct Slot {
    gpu: &'static Gpu,
    address: usize,
    read_until: Option<Event>,
}

/// The slot of a stream's small writes, and how much of it is taken.
#[derive(Default)]
pub struct SharedSlot(Lock<Option<(Slot, usize)>>);

impl SharedSlot {
    fn write(&self, stream: &Stream, piece: Piece) -> Result<()> {
        let (mut shared, size) = (self.0.lock(), piece.width * piece.rows);
        shared.take_if(|(_, taken)| *taken + size > SLOT_BYTES).map_or(Ok(()), |(slot, _)| slot.retire(stream))?;
        let (slot, taken) = match &mut *shared {
            Some(shared) => shared,
            empty => empty.insert((Slot::take(stream.gpu)?, 0)),
        };
        let address = slot.address + *taken;
        *taken += size.next_multiple_of(MAX_ALIGNMENT);
        send(stream, piece, address)
    }

    pub fn close(&self, stream: &Stream) -> Result<()> {
        self.0.lock().take().map_or(Ok(()), |(slot, _)| slot.retire(stream))
    }
}

impl Slot {
    /// Gives the slot back, for when the stream has done all that it has been handed.
    fn retire(mut self, stream: &Stream) -> Result<()> {
        Event::record(stream, false).map(|mark| self.read_until = Some(mark))
    }

    fn take(gpu: &'static Gpu) -> Result<Self> {
        let mut slots = gpu.staging.0.lock();
        let mut slot = Self { gpu, address: slots.idle.pop().unwrap_or(0), read_until: None };
        let is_full = slots.busy.len() >= MOST_BUSY;
        let oldest =
            slots.busy.pop_front_if(|(_, mark)| slot.address == 0 && (is_full || mark.is_reached().unwrap_or(true)));
        drop(slots);
        if let Some((address, mark)) = oldest {
            slot.address = address;
            mark.wait()?;
        } else if slot.address == 0 {
            let cuda = gpu.enter()?;
            // SAFETY: the call only writes the address.
            unsafe { call!(cuda, cuMemHostAlloc(&mut slot.address, SLOT_BYTES, 0))? };
        }
        Ok(slot)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut slots = self.gpu.staging.0.lock();
        match self.read_until.take() {
            Some(mark) => slots.busy.push_back((self.address, mark)),
            None => slots.idle.extend((self.address != 0).then_some(self.address)),
        }
    }
}

/// # Safety
/// Both ends must be the host's, valid, and apart.
unsafe fn copy_on_host(Piece { from, to, width, rows }: Piece) {
    for row in 0..rows {
        let (from, to) =
            (with_exposed_provenance::<u8>(from.0 + row * from.1), with_exposed_provenance_mut(to.0 + row * to.1));
        // SAFETY: the caller's promise.
        unsafe { from.copy_to_nonoverlapping(to, width) };
    }
}

/// Copies a piece to the GPU by way of pinned bytes that are ours alone.
fn send(stream: &Stream, piece: Piece, pinned: usize) -> Result<()> {
    let staged = (pinned, piece.width);
    // SAFETY: the runtime has checked the host's end, and the piece fits.
    unsafe { copy_on_host(Piece { to: staged, ..piece }) };
    stream.copy_piece(Direction::ToDevice, Piece { from: staged, ..piece })
}

fn transfer_piece(stream: &Stream, direction: Direction, piece: Piece) -> Result<()> {
    if direction == Direction::ToDevice && piece.width * piece.rows <= SMALL {
        return stream.shared_slot.write(stream, piece);
    }
    let slot = Slot::take(stream.gpu)?;
    if direction == Direction::ToDevice {
        return send(stream, piece, slot.address).and_then(|()| slot.retire(stream));
    }
    let staged = (slot.address, piece.width);
    stream.copy_piece(direction, Piece { to: staged, ..piece })?;
    Event::record(stream, false)?.wait()?;
    // SAFETY: the runtime has checked the host's end, and the piece fits the slot, which is ours alone.
    unsafe { copy_on_host(Piece { from: staged, ..piece }) };
    Ok(())
}

/// The pieces must fit a slot.
pub fn transfer(stream: &Stream, direction: Direction, pieces: &Pieces) -> Result<()> {
    if pieces.count() == 1 {
        return transfer_piece(stream, direction, pieces.get(0));
    }
    if direction == Direction::ToHost {
        // One thread is enough to wait for a long kernel.
        Event::record(stream, false)?.wait()?;
    }
    parallel::spread(0..pieces.count() as u64, MOST_THREADS as u64, |mut share| {
        let mut numbers = std::iter::from_fn(|| share.take(1)).flatten();
        numbers.try_for_each(|number| transfer_piece(stream, direction, pieces.get(number as usize)))
    })
}

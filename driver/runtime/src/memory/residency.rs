//! Where a memory object's bytes are valid, in a context that has discrete devices.
//!
//! A command *acquires* its bytes when it runs or is submitted. A move is done when the call returns, so other queues
//! may rely on it. Whoever acquires from a device must know that the device has finished writing.

use super::Memory;
use crate::Result;
use crate::device::RootDevice;
use crate::discrete::{DeviceMemory, Direction, Discrete, Placement, Side};
use crate::os::Lock;
use rangemap::RangeMap;
use std::ops::Range;
use std::sync::Arc;

/// A discrete device, or else the host.
pub type Location = Option<&'static RootDevice>;

/// The host's bit among the holders. Each device's follows, by the order of [`State::copies`].
const HOST: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    /// Every byte is written, and none is read first.
    Overwrite,
}

/// Of one block of the host's addresses. All memory objects that lie in the block share it.
pub(super) struct Residency {
    block: Range<usize>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// Who holds each byte's value, by its address on the host. Bytes that were never written are left out.
    holders: RangeMap<usize, u64>,
    copies: Vec<(&'static RootDevice, Arc<dyn DeviceMemory>)>,
}

fn discrete(device: &RootDevice) -> &dyn Discrete {
    device.discrete().expect("only a discrete device is a location")
}

impl Residency {
    pub(super) fn unwritten(block: Range<usize>) -> Arc<Self> {
        Arc::new(Self { block, state: Lock::default() })
    }

    pub(super) fn on_host(block: Range<usize>) -> Arc<Self> {
        let this = Self::unwritten(block.clone());
        this.state.lock().holders.insert(block, HOST);
        this
    }

    /// Of a block that has the same addresses on a device.
    pub(super) fn mirrored(device: &'static RootDevice, memory: Box<dyn DeviceMemory>, size: usize) -> Arc<Self> {
        let this = Self::unwritten(memory.address()..memory.address() + size);
        this.state.lock().copies.push((device, memory.into()));
        this
    }

    /// The index of a device's copy.
    fn copy_on(&self, state: &mut State, device: &'static RootDevice) -> Result<usize> {
        if let Some(index) = state.copies.iter().position(|copy| copy.0 == device) {
            return Ok(index);
        }
        state.copies.push((device, discrete(device).allocate(self.block.len(), Placement::Device)?.into()));
        Ok(state.copies.len() - 1)
    }

    fn address_in(&self, state: &State, copy: usize, on_host: usize) -> usize {
        state.copies[copy].1.address() + (on_host - self.block.start)
    }

    fn transfer(&self, state: &State, copy: usize, direction: Direction, bytes: &Range<usize>) -> Result<()> {
        let [host, own] =
            [bytes.start, self.address_in(state, copy, bytes.start)].map(|at| Side::dense(at, bytes.len()));
        let (from, to) = if direction == Direction::ToHost { (own, host) } else { (host, own) };
        let stream = discrete(state.copies[copy].0).spare_stream()?;
        stream.copy(direction, [bytes.len(), 1, 1], from, to)?;
        if direction == Direction::ToHost { Ok(()) } else { stream.drain() }
    }

    /// Brings bytes, which are named by their addresses on the host, to a location. Returns the first one's there.
    pub(super) fn acquire(&self, location: Location, bytes: Range<usize>, purpose: Use) -> Result<usize> {
        let state = &mut *self.state.lock();
        let copy = location.map(|device| self.copy_on(state, device)).transpose()?;
        let (own, address) = copy.map_or((HOST, bytes.start), |it| (2 << it, self.address_in(state, it, bytes.start)));
        let is_sole = |(range, holders): (&Range<_>, &u64)| *holders == own && bytes.end <= range.end;
        if bytes.is_empty() || state.holders.get_key_value(&bytes.start).is_some_and(is_sole) {
            return Ok(address);
        }
        let lacking = state.holders.overlapping(&bytes).filter(|piece| piece.1 & own == 0 && purpose != Use::Overwrite);
        let clip = |(range, holders): (&Range<usize>, &u64)| {
            (range.start.max(bytes.start)..range.end.min(bytes.end), *holders)
        };
        for (piece, holders) in lacking.map(clip).collect::<Vec<_>>() {
            if holders & HOST == 0 {
                self.transfer(state, holders.trailing_zeros() as usize - 1, Direction::ToHost, &piece)?;
            }
            copy.map_or(Ok(()), |copy| self.transfer(state, copy, Direction::ToDevice, &piece))?;
            state.holders.insert(piece, holders | HOST | own);
        }
        if purpose != Use::Read {
            state.holders.insert(bytes, own);
        }
        Ok(address)
    }
}

impl Memory {
    /// Whether the bytes may be anywhere but on the host.
    pub fn moves(&self) -> bool {
        self.residency.is_some()
    }

    /// As [`Residency::acquire`].
    pub fn acquire(&self, location: Location, bytes: Range<usize>, purpose: Use) -> Result<usize> {
        self.residency.as_ref().map_or(Ok(bytes.start), |it| it.acquire(location, bytes, purpose))
    }

    pub fn acquire_all(&self, location: Location, purpose: Use) -> Result<usize> {
        self.acquire(location, self.address..self.address + self.size, purpose)
    }

    /// What holds the bytes on a device that has acquired them.
    pub fn storage_on(&self, device: &RootDevice) -> Option<Arc<dyn DeviceMemory>> {
        let state = self.residency.as_ref()?.state.lock();
        state.copies.iter().find(|copy| copy.0 == device).map(|copy| copy.1.clone())
    }

    /// Whether no byte would have to move for the host to read it.
    pub(super) fn is_on_host(&self, bytes: Range<usize>) -> bool {
        let has_all = |state: &State| state.holders.overlapping(bytes).all(|piece| piece.1 & HOST != 0);
        self.residency.as_ref().is_none_or(|it| has_all(&it.state.lock()))
    }
}

//! Where a memory object's bytes are valid, in a context that has discrete devices, and the commands that move them.
//!
//! A command *acquires* its bytes when it runs or is submitted. A move is done when the call returns, so other queues
//! may rely on it. Whoever acquires from a device must know that the device has finished writing.

use super::Memory;
use crate::Result;
use crate::device::RootDevice;
use crate::discrete::{DeviceMemory, Direction, Discrete, Side};
use crate::event::Command;
use crate::stream::{Progress, Stream};
use crate::trace::record::KernelKey;
use rangemap::RangeMap;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// A discrete device, or else the host.
pub type Location = Option<&'static RootDevice>;

/// The host's bit among the holders. Each device's follows, by the order of [`Residency::copies`].
const HOST: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    /// Every byte is written, and none is read first.
    Overwrite,
}

#[derive(Default)]
pub(super) struct Residency {
    /// Who holds each byte's value. Bytes that were never written are left out.
    holders: RangeMap<usize, u64>,
    copies: Vec<(&'static RootDevice, Arc<dyn DeviceMemory>)>,
}

fn discrete(device: &RootDevice) -> &dyn Discrete {
    device.discrete().expect("only a discrete device is a location")
}

impl Residency {
    pub(super) fn on_host(size: usize) -> Self {
        Self { holders: [(0..size, HOST)].into_iter().collect(), copies: Vec::new() }
    }

    /// The index of a device's copy of `root`.
    fn copy_on(&mut self, device: &'static RootDevice, root: &Memory) -> Result<usize> {
        if let Some(index) = self.copies.iter().position(|copy| copy.0 == device) {
            return Ok(index);
        }
        self.copies.push((device, discrete(device).allocate(root.size)?.into()));
        Ok(self.copies.len() - 1)
    }

    fn transfer(&self, copy: usize, direction: Direction, root: &Memory, bytes: &Range<usize>) -> Result<()> {
        let (device, memory) = &self.copies[copy];
        let [host, own] = [root.address, memory.address()].map(|start| Side::dense(start + bytes.start, bytes.len()));
        let (from, to) = if direction == Direction::ToHost { (own, host) } else { (host, own) };
        let stream = discrete(device).spare_stream()?;
        stream.copy(direction, [bytes.len(), 1, 1], from, to)?;
        if direction == Direction::ToHost { Ok(()) } else { stream.drain() }
    }

    fn acquire(&mut self, copy: Option<usize>, root: &Memory, bytes: Range<usize>, purpose: Use) -> Result<()> {
        let own = copy.map_or(HOST, |copy| 2 << copy);
        let is_sole = |(range, holders): (&Range<_>, &u64)| *holders == own && bytes.end <= range.end;
        if bytes.is_empty() || self.holders.get_key_value(&bytes.start).is_some_and(is_sole) {
            return Ok(());
        }
        let lacking = self.holders.overlapping(&bytes).filter(|piece| piece.1 & own == 0 && purpose != Use::Overwrite);
        let clip = |(range, holders): (&Range<usize>, &u64)| {
            (range.start.max(bytes.start)..range.end.min(bytes.end), *holders)
        };
        for (piece, holders) in lacking.map(clip).collect::<Vec<_>>() {
            if holders & HOST == 0 {
                self.transfer(holders.trailing_zeros() as usize - 1, Direction::ToHost, root, &piece)?;
            }
            copy.map_or(Ok(()), |copy| self.transfer(copy, Direction::ToDevice, root, &piece))?;
            self.holders.insert(piece, holders | HOST | own);
        }
        if purpose != Use::Read {
            self.holders.insert(bytes, own);
        }
        Ok(())
    }
}

impl Memory {
    /// The object that owns the bytes.
    fn root(&self) -> &Memory {
        self.parent().map_or(self, |(parent, _)| parent.root())
    }

    /// Whether the bytes may be anywhere but on the host.
    pub fn moves(&self) -> bool {
        self.root().residency.is_some()
    }

    /// Brings bytes, which are named by their addresses on the host, to a location. Returns the first one's there.
    pub fn acquire(&self, location: Location, bytes: Range<usize>, purpose: Use) -> Result<usize> {
        let root = self.root();
        let Some(mut residency) = root.residency.as_ref().map(|it| it.lock()) else { return Ok(bytes.start) };
        let copy = location.map(|device| residency.copy_on(device, root)).transpose()?;
        let offset = bytes.start - root.address;
        residency.acquire(copy, root, offset..offset + bytes.len(), purpose)?;
        Ok(copy.map_or(root.address, |copy| residency.copies[copy].1.address()) + offset)
    }

    pub fn acquire_all(&self, location: Location, purpose: Use) -> Result<usize> {
        self.acquire(location, self.address..self.address + self.size, purpose)
    }

    /// What holds the bytes on a device that has acquired them.
    pub fn storage_on(&self, device: &RootDevice) -> Option<Arc<dyn DeviceMemory>> {
        let residency = self.root().residency.as_ref()?.lock();
        residency.copies.iter().find(|copy| copy.0 == device).map(|copy| copy.1.clone())
    }

    /// Whether no byte would have to move for the host to read it.
    pub(super) fn is_on_host(&self, bytes: Range<usize>) -> bool {
        let root = self.root();
        let bytes = bytes.start - root.address..bytes.end - root.address;
        root.residency.as_ref().is_none_or(|it| it.lock().holders.overlapping(bytes).all(|piece| piece.1 & HOST != 0))
    }
}

/// Bytes of a memory object, by their addresses on the host, and what they are wanted for.
pub struct Claim {
    pub memory: Arc<Memory>,
    pub bytes: Range<usize>,
    pub purpose: Use,
}

impl Claim {
    pub fn whole(memory: &Arc<Memory>, purpose: Use) -> Self {
        Self { memory: memory.clone(), bytes: memory.address..memory.address + memory.size, purpose }
    }
}

/// Moves memory objects, and then runs a command that works in the host's memory, if there is one.
pub struct Migration {
    claims: SmallVec<[Claim; 1]>,
    /// If not, they go to the queue's device.
    to_host: bool,
    then: Option<Box<dyn Command>>,
}

impl Migration {
    /// `then` itself if nothing moves.
    pub fn to_host(
        claims: impl IntoIterator<Item = Claim>,
        then: Option<Box<dyn Command>>,
    ) -> Option<Box<dyn Command>> {
        Self::command(claims, true, then)
    }

    pub fn to_device(claims: impl IntoIterator<Item = Claim>) -> Option<Box<dyn Command>> {
        Self::command(claims, false, None)
    }

    fn command(
        claims: impl IntoIterator<Item = Claim>,
        to_host: bool,
        then: Option<Box<dyn Command>>,
    ) -> Option<Box<dyn Command>> {
        let claims: SmallVec<_> = claims.into_iter().filter(|claim| claim.memory.moves()).collect();
        if claims.is_empty() { then } else { Some(Box::new(Self { claims, to_host, then })) }
    }

    fn acquire(&self, location: Location) -> Result<()> {
        let acquire = |claim: &Claim| claim.memory.acquire(location, claim.bytes.clone(), claim.purpose).map(drop);
        self.claims.iter().try_for_each(acquire)
    }
}

impl Command for Migration {
    fn is_brief(&self) -> bool {
        self.then.as_ref().is_none_or(|command| command.is_brief())
            && self.claims.iter().all(|claim| claim.memory.is_on_host(claim.bytes.clone()))
    }

    fn run(&mut self) -> Result<()> {
        self.acquire(None)?;
        self.then.as_mut().map_or(Ok(()), |command| command.run())
    }

    fn submit(&mut self, stream: &Stream) -> Result<Progress> {
        if !self.to_host {
            return self.acquire(Some(stream.device)).map(|()| Progress::InFlight);
        }
        stream.work.drain()?;
        self.run().map(|()| Progress::Done)
    }

    fn amount(&self) -> u64 {
        let bytes = || self.claims.iter().map(|claim| claim.bytes.len() as u64).sum();
        self.then.as_ref().map_or_else(bytes, |command| command.amount())
    }

    fn kernel(&self) -> Option<KernelKey> {
        self.then.as_ref()?.kernel()
    }
}

//! The commands that move memory objects, for migrations and for maps.

use super::Memory;
use super::residency::{Location, Use};
use crate::Result;
use crate::event::Command;
use crate::os::Lock;
use crate::stream::{Progress, Stream};
use crate::trace::record::KernelKey;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// What the application has mapped of a memory object or a region, and what an unmap must do about it.
#[derive(Default)]
pub struct Maps(Lock<Vec<(Range<usize>, Use)>>);

impl Maps {
    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    pub fn add(&self, bytes: Range<usize>, purpose: Use) {
        self.0.lock().push((bytes, purpose));
    }

    pub fn remove(&self, address: usize) -> Option<(Range<usize>, Use)> {
        let mut maps = self.0.lock();
        let index = maps.iter().rposition(|(mapped, _)| mapped.start == address)?;
        Some(maps.swap_remove(index))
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

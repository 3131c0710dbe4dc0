//! Copies and fills. Each is of a box of bytes, whether the ends are buffers, images or the host's memory.

use super::migration::Claim;
use super::residency::{Location, Use};
use super::stores::{self, PERIOD};
use super::{HostPointer, Memory};
use crate::device::RootDevice;
use crate::discrete::{DeviceStream, Direction, Side};
use crate::event::Command;
use crate::os::CACHE_SIZE;
use crate::stream::{Progress, Stream};
use crate::trace::{self, record::Activity};
use crate::{Result, bail, ensure, parallel};
use opencl_sys::{CL_INVALID_MEM_OBJECT, CL_INVALID_VALUE, CL_MEM_COPY_OVERLAP};
use std::ops::Range;
use std::sync::Arc;

/// Up to so many bytes take less time than waking a thread does.
const BRIEF: usize = 256 << 10;
/// Threads take multiples of so many bytes.
const PIECE: usize = 32 << 10;

/// Bytes in a row, rows, and slices.
pub type Extent = [usize; 3];
/// The bytes from one row to the next, and from one slice to the next.
pub type Pitches = [usize; 2];

/// A box of bytes that lies within its memory object, and keeps that alive.
#[derive(Clone)]
pub struct Place {
    pub address: usize,
    pub extent: Extent,
    pub pitches: Pitches,
    owner: Option<Arc<Memory>>,
}

/// Fills in the pitches that are 0, and checks the others.
pub fn complete_pitches(extent: Extent, [row, slice]: Pitches) -> Result<Pitches> {
    let row = if row == 0 { extent[0] } else { row };
    ensure!(row >= extent[0], CL_INVALID_VALUE, "the row pitch {row} is less than a row of {} bytes", extent[0]);
    let least = row.saturating_mul(extent[1]);
    let slice = if slice == 0 { least } else { slice };
    ensure!(slice >= least, CL_INVALID_VALUE, "the slice pitch {slice} is less than a slice of {least} bytes");
    Ok([row, slice])
}

fn offset_of([x, y, z]: Extent, [row, slice]: Pitches) -> usize {
    x.saturating_add(y.saturating_mul(row)).saturating_add(z.saturating_mul(slice))
}

/// From a box's first byte to its end.
fn span([width, rows, slices]: Extent, pitches: Pitches) -> usize {
    offset_of([width, rows.saturating_sub(1), slices.saturating_sub(1)], pitches)
}

impl Place {
    fn new(memory: Range<usize>, origin: Extent, extent: Extent, pitches: Pitches) -> Result<Self> {
        let pitches = complete_pitches(extent, pitches)?;
        let start = offset_of(origin, pitches);
        let (end, size) = (start.saturating_add(span(extent, pitches)), memory.len());
        ensure!(end <= size, CL_INVALID_VALUE, "the bytes {start} to {end} pass the end at {size}");
        Ok(Self { address: memory.start + start, extent, pitches, owner: None })
    }

    pub(super) fn within(memory: &Arc<Memory>, origin: Extent, extent: Extent, pitches: Pitches) -> Result<Self> {
        let place = Self::new(memory.address..memory.address + memory.size, origin, extent, pitches)?;
        Ok(Self { owner: Some(memory.clone()), ..place })
    }

    pub fn whole(memory: &Arc<Memory>) -> Self {
        let Memory { address, size, .. } = **memory;
        Self { address, extent: [size, 1, 1], pitches: [size; 2], owner: Some(memory.clone()) }
    }

    pub fn buffer(buffer: &Arc<Memory>, origin: Extent, extent: Extent, pitches: Pitches) -> Result<Self> {
        ensure!(buffer.image.is_none(), CL_INVALID_MEM_OBJECT, "the memory object is an image, not a buffer");
        Self::within(buffer, origin, extent, pitches)
    }

    pub fn bytes(buffer: &Arc<Memory>, offset: usize, size: usize) -> Result<Self> {
        Self::buffer(buffer, [offset, 0, 0], [size, 1, 1], [0; 2])
    }

    pub fn host(pointer: HostPointer, origin: Extent, extent: Extent, pitches: Pitches) -> Result<Self> {
        ensure!(!pointer.is_null(), CL_INVALID_VALUE, "the host pointer is null");
        Self::new(pointer.0..isize::MAX as usize, origin, extent, pitches)
    }

    pub fn host_bytes(pointer: HostPointer, size: usize) -> Result<Self> {
        Self::host(pointer, [0; 3], [size, 1, 1], [0; 2])
    }

    fn size(&self) -> usize {
        self.extent.iter().product()
    }

    fn addresses(&self) -> Range<usize> {
        self.address..self.address + span(self.extent, self.pitches)
    }

    /// All from the first byte to the last, if the box is in a memory object.
    pub fn claim(&self, purpose: Use) -> Option<Claim> {
        Some(Claim { memory: self.owner.clone()?, bytes: self.addresses(), purpose: self.with_gaps(purpose) })
    }

    /// The bytes between rows must keep their values.
    fn with_gaps(&self, purpose: Use) -> Use {
        if purpose == Use::Overwrite && !self.is_dense() { Use::Write } else { purpose }
    }

    /// The box at a location. The application's own memory stays where it is.
    fn acquire(&self, location: Location, purpose: Use) -> Result<Side> {
        let address = match self.owner.as_ref().filter(|owner| owner.moves()) {
            Some(owner) => owner.acquire(location, self.addresses(), self.with_gaps(purpose))?,
            None => self.address,
        };
        Ok(Side { address, pitches: self.pitches })
    }

    pub fn is_dense(&self) -> bool {
        span(self.extent, self.pitches) == self.size()
    }

    /// The address of the box's byte with this number.
    fn byte(&self, number: usize) -> *mut u8 {
        let [width, rows, _] = self.extent;
        let offset = match number {
            0 => 0,
            _ => offset_of([number % width, number / width % rows, number / width / rows], self.pitches),
        };
        std::ptr::with_exposed_provenance_mut(self.address + offset)
    }

    fn spans_meet(&self, other: &Self) -> bool {
        let end = |place: &Self| place.address + span(place.extent, place.pitches);
        self.address < end(other) && other.address < end(self)
    }

    /// Whether two boxes of the same extent share a byte. The rows of each ascend, so they are merged.
    fn overlaps(&self, other: &Self) -> bool {
        let (width, mut own, mut theirs) = (self.extent[0], 0, 0);
        while self.spans_meet(other) && own.max(theirs) < self.size() {
            match (self.byte(own).addr(), other.byte(theirs).addr()) {
                (a, b) if a.abs_diff(b) < width => return true,
                (a, b) if a < b => own += width,
                _ => theirs += width,
            }
        }
        false
    }
}

/// Calls `run` for each piece of a box that lies in one row, with its first byte's number and its size.
fn for_each_run(size: usize, row: usize, alone: bool, run: impl Fn(usize, usize) + Sync) -> Result<()> {
    let walk = |Range { mut start, end }: Range<usize>| {
        while start < end {
            let length = (row - start % row).min(end - start);
            run(start, length);
            start += length;
        }
    };
    if alone || size <= BRIEF {
        walk(0..size);
        return Ok(());
    }
    parallel::spread(0..size.div_ceil(PIECE) as u64, size.div_ceil(BRIEF) as u64, |mut share| {
        while let Some(pieces) = share.take(64) {
            walk(pieces.start as usize * PIECE..(pieces.end as usize * PIECE).min(size));
        }
        Ok(())
    })
}

/// Whether a command that touches so many bytes would only push its own data out of the cache.
fn exceeds_cache(bytes: usize) -> bool {
    bytes > BRIEF && bytes > *CACHE_SIZE
}

#[derive(Clone)]
pub struct Copy {
    from: Place,
    to: Place,
}

impl Copy {
    /// The places must have the same extent.
    pub fn new(from: Place, to: Place) -> Result<Self> {
        assert_eq!(from.extent, to.extent);
        if from.owner.is_some() && to.owner.is_some() && from.overlaps(&to) {
            bail!(CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        }
        Ok(Self { from, to })
    }

    /// Gives a new memory object its contents, on no queue.
    pub(super) fn first_contents(from: Place, to: Place) -> Result<()> {
        let mut copy = Self::new(from, to)?;
        // With no other device in the context, the host needs no copy.
        if let Some(&[device]) = copy.to.owner.as_ref().map(|owner| &owner.context.devices[..])
            && let Some(discrete) = device.discrete()
        {
            let (_occasion, stream) =
                (trace::begin_command(&copy, Activity::FirstContents, 0), discrete.spare_stream()?);
            return copy.on_device(device, stream).and_then(|_| stream.drain());
        }
        trace::run(&mut copy, Activity::FirstContents, 0)
    }

    fn on_device(&self, device: &'static RootDevice, stream: &dyn DeviceStream) -> Result<Progress> {
        let (direction, progress) = match (&self.from.owner, &self.to.owner) {
            (None, _) => (Direction::ToDevice, Progress::InFlight),
            (_, None) => (Direction::ToHost, Progress::Done),
            _ => (Direction::Within, Progress::InFlight),
        };
        let from = self.from.acquire(Some(device), Use::Read)?;
        stream.copy(direction, self.to.extent, from, self.to.acquire(Some(device), Use::Overwrite)?).map(|()| progress)
    }
}

impl Command for Copy {
    fn is_brief(&self) -> bool {
        self.to.size() <= BRIEF
    }

    fn amount(&self) -> u64 {
        self.to.size() as u64
    }

    fn submits_at_once(&self) -> bool {
        self.to.owner.is_some() && (self.from.owner.is_some() || self.is_brief())
    }

    fn is_quiet(&self) -> bool {
        self.from.owner.is_none() && self.to.owner.as_ref().is_some_and(|owner| owner.moves())
    }

    fn submit(&mut self, stream: &Stream) -> Result<Progress> {
        let is_on_host = self.from.owner.as_ref().is_none_or(|owner| owner.is_on_host(self.from.addresses()));
        if self.to.size() == 0 {
            Ok(Progress::InFlight)
        } else if is_on_host && self.to.owner.is_none() {
            stream.work.drain().and_then(|()| self.run()).map(|()| Progress::Done)
        } else {
            self.on_device(stream.device, &*stream.work)
        }
    }

    fn run(&mut self) -> Result<()> {
        let Self { from, to } = &*self;
        from.acquire(None, Use::Read)?;
        to.acquire(None, Use::Overwrite)?;
        // An application may read a buffer into the very memory that it lent the buffer.
        if from.address == to.address && from.pitches == to.pitches {
            return Ok(());
        }
        let (size, may_overlap) = (to.size(), from.spans_meet(to));
        let row = if from.is_dense() && to.is_dense() { size } else { to.extent[0] };
        let bypass_cache = !may_overlap && exceeds_cache(2 * size);
        for_each_run(size, row, may_overlap, |start, length| {
            // SAFETY: a run lies within both places, which are valid while we hold them.
            unsafe { stores::copy(from.byte(start), to.byte(start), length, bypass_cache) }
        })
    }
}

#[derive(Clone)]
pub struct Fill {
    pattern: [u8; 2 * PERIOD],
    to: Place,
}

impl Fill {
    /// The pattern's size must be a power of two, up to 128, that divides a row.
    pub fn new(pattern: &[u8], to: Place) -> Self {
        assert!(PERIOD.is_multiple_of(pattern.len()) && to.extent[0].is_multiple_of(pattern.len()));
        Self { pattern: std::array::from_fn(|at| pattern[at & (pattern.len() - 1)]), to }
    }
}

impl Command for Fill {
    fn is_brief(&self) -> bool {
        self.to.size() <= BRIEF
    }

    fn amount(&self) -> u64 {
        self.to.size() as u64
    }

    fn submits_at_once(&self) -> bool {
        true
    }

    fn submit(&mut self, stream: &Stream) -> Result<Progress> {
        if self.to.size() > 0 {
            let to = self.to.acquire(Some(stream.device), Use::Overwrite)?;
            stream.work.fill(&self.pattern[..PERIOD], self.to.extent, to)?;
        }
        Ok(Progress::InFlight)
    }

    fn run(&mut self) -> Result<()> {
        let Self { pattern, to } = &*self;
        to.acquire(None, Use::Overwrite)?;
        let size = to.size();
        let row = if to.is_dense() { size } else { to.extent[0] };
        for_each_run(size, row, false, |start, length| {
            // SAFETY: a run lies within the place, which is valid while we hold it.
            unsafe { stores::fill(pattern, to.byte(start), length, exceeds_cache(size)) }
        })
    }
}

//! Memory for buffers and images.
//!
//! Large blocks are mappings, and go back to a bounded pool, because faulting in fresh pages takes longer than
//! most kernels do.

use crate::os::{self, Lock, Mapping, PAGE, PerProcess};
use crate::{Result, error};
use cruller_format::launch::{MAX_ALIGNMENT, TABLE_ALIGNMENT};
use opencl_sys::CL_MEM_OBJECT_ALLOCATION_FAILURE;
use std::alloc::{self, Layout};
use std::collections::VecDeque;

/// Smaller blocks come from the heap.
const LARGE: usize = 64 << 10;
const POOL_BYTES: usize = 512 << 20;
const POOL_BLOCKS: usize = 256;

/// Large blocks start at one of several offsets, so that equal indices of different buffers, which kernels use
/// together, fall into different sets of the first and the second cache.
const STAGGER_STEP: usize = PAGE + 5 * MAX_ALIGNMENT;
const STAGGER_PLACES: usize = 13;

static POOL: PerProcess<Lock<Pool>> = PerProcess::new();

/// Bytes in any state, aligned to [`MAX_ALIGNMENT`].
pub struct Allocation(Block);

enum Block {
    Heap(usize, Layout),
    /// `None` only while it is dropped.
    Pages(Option<Pages>),
}

struct Pages {
    mapping: Mapping,
    /// Stays with the mapping, so that the same pages are used again.
    offset: usize,
    capacity: usize,
}

struct Pool {
    /// The oldest first.
    free: VecDeque<Pages>,
    limit: usize,
    mapped_so_far: usize,
}

impl Default for Pool {
    fn default() -> Self {
        Self { free: VecDeque::new(), limit: POOL_BYTES.min(*os::MEMORY / 16), mapped_so_far: 0 }
    }
}

impl Allocation {
    pub fn new(size: usize) -> Result<Self> {
        let block = if size < LARGE { from_heap(size) } else { from_pool(size).map(|pages| Block::Pages(Some(pages))) };
        block.map(Self).ok_or_else(|| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "there is no room for {size} bytes"))
    }

    pub fn address(&self) -> usize {
        match &self.0 {
            Block::Heap(address, _) => *address,
            Block::Pages(pages) => pages.as_ref().map_or(0, |p| p.mapping.start().expose_provenance() + p.offset),
        }
    }
}

fn from_heap(size: usize) -> Option<Block> {
    let alignment = size.next_power_of_two().clamp(MAX_ALIGNMENT, TABLE_ALIGNMENT);
    let layout = Layout::from_size_align(size.max(1), alignment).ok()?.pad_to_align();
    // SAFETY: the size is not 0.
    let start = unsafe { alloc::alloc(layout) };
    (!start.is_null()).then(|| Block::Heap(start.expose_provenance(), layout))
}

fn from_pool(size: usize) -> Option<Pages> {
    // Eight sizes to each doubling.
    let capacity = size.checked_next_multiple_of(1 << (size.ilog2() - 3))?;
    let mut pool = POOL.get().lock();
    if let Some(index) = pool.free.iter().rposition(|pages| pages.capacity == capacity) {
        return pool.free.remove(index);
    }
    pool.mapped_so_far += 1;
    let offset = pool.mapped_so_far % STAGGER_PLACES * STAGGER_STEP;
    drop(pool);
    // The last page spares the host a kernel that runs slightly past its buffer.
    let size = capacity.checked_add(offset + PAGE)?;
    let mapping = Mapping::new(size).or_else(|_| {
        POOL.get().lock().free.clear();
        Mapping::new(size)
    });
    Some(Pages { mapping: mapping.ok()?, offset, capacity })
}

impl Drop for Allocation {
    fn drop(&mut self) {
        match &mut self.0 {
            // SAFETY: the block was allocated with this layout.
            Block::Heap(address, layout) => unsafe { alloc::dealloc(*address as *mut u8, *layout) },
            Block::Pages(pages) => {
                // Unmapping is slow, so it happens after the lock is released.
                let mut evicted = Vec::new();
                let mut pool = POOL.get().lock();
                let limit = pool.limit;
                pool.free.extend(pages.take_if(|pages| pages.capacity <= limit));
                let mut bytes: usize = pool.free.iter().map(|pages| pages.capacity).sum();
                while let Some(oldest) =
                    (bytes > limit || pool.free.len() > POOL_BLOCKS).then(|| pool.free.pop_front()).flatten()
                {
                    bytes -= oldest.capacity;
                    evicted.push(oldest);
                }
            }
        }
    }
}

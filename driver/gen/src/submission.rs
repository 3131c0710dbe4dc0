//! A batch and the memory that it names, as both receivers take them. All of that memory is the host's own.

use crate::part::Part;
use cruller_gen_commands::Layout;
use cruller_gen_isa::Chip;
use cruller_gen_sim::{Counts, Fault};
use cruller_runtime::os::{Mapping, PAGE};
use cruller_runtime::{Error, error};
use opencl_sys::CL_OUT_OF_HOST_MEMORY;
use std::ops::Range;

/// Runs batches, one at a time, to their end.
pub trait Receiver: Send {
    /// Only the simulator reports. Relocations are applied in place, so a submission serves once.
    fn run(&mut self, submission: &Submission) -> Result<Option<Report>, Failure>;
}

pub struct Report {
    pub counts: Counts,
    /// The first access past a buffer's end.
    pub overrun: Option<Fault>,
}

pub enum Failure {
    /// The simulator has met something that hardware forbids.
    Fault(Fault),
    /// The kernel cannot give the GPU some of the pages, such as read-only ones.
    Unpinnable,
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

#[derive(Clone)]
pub struct Block {
    pub bytes: Range<usize>,
    pub is_writable: bool,
}

/// Asks for the GPU's address of `target` to be added to the dword at `at`. Both are the host's addresses.
#[derive(Clone, Copy)]
pub struct Relocation {
    pub at: usize,
    pub target: usize,
}

#[derive(Default)]
pub struct Submission {
    /// They may overlap.
    pub blocks: Vec<Block>,
    /// None if the GPU shares the host's addresses.
    pub relocations: Vec<Relocation>,
    /// It has its pages to itself.
    pub batch: Range<usize>,
    pages: Vec<Vec<Page>>,
}

/// From the heap, which is quicker than a mapping for the little that most launches need.
#[derive(Clone, Copy)]
#[repr(C, align(4096))]
struct Page([u8; PAGE]);

/// Joins the blocks that overlap, and sorts them.
pub fn merge(blocks: impl IntoIterator<Item = Block>) -> Vec<Block> {
    let mut blocks: Vec<_> = blocks.into_iter().collect();
    blocks.sort_by_key(|block| block.bytes.start);
    blocks.dedup_by(|next, kept| {
        let overlaps = next.bytes.start < kept.bytes.end;
        if overlaps {
            kept.bytes.end = kept.bytes.end.max(next.bytes.end);
            kept.is_writable |= next.is_writable;
        }
        overlaps
    });
    blocks
}

/// Which of some merged blocks holds an address, and the offset in it.
pub fn find(blocks: &[Block], address: usize) -> (usize, usize) {
    let index = blocks.partition_point(|block| block.bytes.start <= address) - 1;
    (index, address - blocks[index].bytes.start)
}

/// Zeroed pages that start with `contents`.
pub fn pages(contents: &[u8], size: usize) -> Result<Mapping, Error> {
    let pages = Mapping::of_small_pages(size.max(contents.len()).max(1).next_multiple_of(PAGE))
        .map_err(|error| error!(CL_OUT_OF_HOST_MEMORY, "there is no room for {size} bytes: {error}"))?;
    // SAFETY: the pages are new, and large enough.
    unsafe { pages.start().copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
    Ok(pages)
}

impl Submission {
    /// The runs of whole pages that the blocks lie in.
    pub fn objects(&self) -> Vec<Block> {
        let whole = |bytes: &Range<usize>| bytes.start / PAGE * PAGE..bytes.end.next_multiple_of(PAGE);
        merge(self.blocks.iter().map(|block| Block { bytes: whole(&block.bytes), ..*block }))
    }

    /// Gives what has been written pages of its own, which the GPU only reads.
    pub fn add(&mut self, Writer { bytes, relocations, .. }: Writer) -> Range<usize> {
        let mut pages = vec![Page([0; PAGE]); bytes.len().div_ceil(PAGE)];
        pages.iter_mut().zip(bytes.chunks(PAGE)).for_each(|(page, part)| page.0[..part.len()].copy_from_slice(part));
        let start = pages.as_mut_ptr().expose_provenance();
        self.pages.push(pages);
        self.relocations
            .extend(relocations.iter().map(|&Relocation { at, target }| Relocation { at: start + at, target }));
        self.blocks.push(Block { bytes: start..start + bytes.len(), is_writable: false });
        start..start + bytes.len()
    }
}

/// Names one of a layout's addresses.
pub type Pointer<L> = fn(&mut L) -> &mut u64;

/// Commands or state, before they have an address.
pub struct Writer {
    chip: &'static Chip,
    shares_addresses: bool,
    pub bytes: Vec<u8>,
    /// With offsets into `bytes`.
    relocations: Vec<Relocation>,
}

impl Writer {
    pub fn new(part: &Part) -> Self {
        Self {
            chip: part.chip(),
            shares_addresses: part.shares_addresses(),
            bytes: Vec::new(),
            relocations: Vec::new(),
        }
    }

    /// Pads with zeros, which are also the command that does nothing. Returns the offset that is reached.
    pub fn align(&mut self, alignment: u64) -> u32 {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment as usize), 0);
        self.bytes.len() as u32
    }

    pub fn put(&mut self, layout: impl Layout) {
        self.bytes.extend(layout.write(self.chip).into_iter().flat_map(u32::to_le_bytes));
    }

    /// Writes a layout whose fields point to the host's addresses. Each field holds an offset from its target.
    pub fn put_pointing<L: Layout + Default>(&mut self, layout: L, pointers: &[(Pointer<L>, usize)]) {
        let start = self.bytes.len();
        self.put(layout);
        for &(field, target) in pointers {
            let mut marked = L::default();
            *field(&mut marked) = 1 << 31;
            let mut words = marked.write(self.chip).into_iter().zip(L::default().write(self.chip));
            self.point(start + 4 * words.position(|(a, b)| a != b).expect("the chip has the field"), target);
        }
    }

    /// Adds the GPU's address of `target` to the pointer at an offset.
    pub fn point(&mut self, at: usize, target: usize) {
        if self.shares_addresses {
            let pointer = self.bytes[at..].first_chunk_mut().expect("the pointer has been written");
            *pointer = u64::from_le_bytes(*pointer).wrapping_add(target as u64).to_le_bytes();
        } else {
            self.relocations.push(Relocation { at, target });
        }
    }
}

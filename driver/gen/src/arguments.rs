//! Where the GPU finds a launch's buffers and images: in place, or else in a copy that lasts for the launch.

use crate::image::{self, Rows};
use crate::part::Part;
use crate::submission::{self, Block};
use cruller_format::launch::MAX_ALIGNMENT;
use cruller_gen_commands::state::SurfaceState;
use cruller_runtime::memory::Allocation;
use cruller_runtime::memory::image::Image;
use cruller_runtime::{Result, error};
use opencl_sys::CL_IMAGE_FORMAT_NOT_SUPPORTED;
use std::ops::Range;

/// The L3 cache writes whole lines back, so nothing else may share one with what the GPU writes.
const CACHE_LINE: usize = 64;

/// A buffer or an image, which stays valid until the launch has ended.
pub struct Argument {
    pub index: usize,
    pub block: Block,
    /// Whether it is the application's memory. The runtime's own is aligned, and padded to the alignment.
    pub is_foreign: bool,
    pub image: Option<Image>,
}

pub struct Placed {
    pub index: usize,
    /// Whole dwords.
    pub block: Block,
    /// An image's, but for its address.
    pub state: Option<SurfaceState>,
}

/// A copy of some rows, laid out anew.
struct Copy {
    original: Block,
    allocation: Allocation,
    layouts: [Rows; 2],
}

impl Copy {
    fn new(original: Block, layouts: [Rows; 2]) -> Result<Self> {
        let copy = Self { original, allocation: Allocation::new(layouts[1].bytes())?, layouts };
        // SAFETY: both hold their layout's rows.
        copy.rows().for_each(|(original, own)| unsafe { own.copy_from_nonoverlapping(original, layouts[0].row_bytes) });
        Ok(copy)
    }

    fn rows(&self) -> impl Iterator<Item = (*mut u8, *mut u8)> {
        let (original, own) = (self.original.bytes.start, self.allocation.address());
        let starts = self.layouts[0].starts().zip(self.layouts[1].starts());
        starts.map(move |(from, to)| ((original + from) as *mut u8, (own + to) as *mut u8))
    }
}

pub struct Arguments {
    pub placed: Vec<Placed>,
    copies: Vec<Copy>,
}

impl Arguments {
    /// With `copies_foreign`, the GPU sees none of the application's own pages.
    pub fn new(part: &Part, arguments: &[Argument], copies_foreign: bool) -> Result<Self> {
        let mut this = Self { placed: Vec::new(), copies: Vec::new() };
        // Arguments that overlap must do so in a copy too.
        let foreign = submission::merge(arguments.iter().filter(|it| it.is_foreign).map(|it| it.block.clone()));
        for Argument { index, block, is_foreign, image } in arguments {
            let unsupported = || error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "the device lacks argument {index}'s format");
            let surface = |image| Ok((Rows::on_host(image), image::surface(part, image).ok_or_else(unsupported)?));
            let surface = image.as_ref().map(surface).transpose()?;
            let bytes = match surface {
                Some((host, (_, own))) if host != own => {
                    let start = this.copy(block, [host, own])?;
                    start..start + own.bytes()
                }
                _ if *is_foreign => this.foreign_bytes(&foreign, &block.bytes, copies_foreign)?,
                _ => block.bytes.clone(),
            };
            let block = Block { bytes: bytes.start..bytes.end.next_multiple_of(4), ..*block };
            this.placed.push(Placed { index: *index, block, state: surface.map(|(_, (state, _))| state) });
        }
        Ok(this)
    }

    fn foreign_bytes(&mut self, all: &[Block], bytes: &Range<usize>, must_copy: bool) -> Result<Range<usize>> {
        let (index, offset) = submission::find(all, bytes.start);
        let (whole, size) = (&all[index], all[index].bytes.len());
        let is_aligned = whole.bytes.start.is_multiple_of(MAX_ALIGNMENT);
        if is_aligned && !must_copy && (!whole.is_writable || size.is_multiple_of(CACHE_LINE)) {
            return Ok(bytes.clone());
        }
        let start = self.copy(whole, [Rows { row_bytes: size, rows: 1, slices: 1, pitches: [size; 2] }; 2])? + offset;
        Ok(start..start + bytes.len())
    }

    fn copy(&mut self, original: &Block, layouts: [Rows; 2]) -> Result<usize> {
        if let Some(copy) = self.copies.iter().find(|it| it.original.bytes == original.bytes && it.layouts == layouts) {
            return Ok(copy.allocation.address());
        }
        self.copies.push(Copy::new(original.clone(), layouts)?);
        Ok(self.copies[self.copies.len() - 1].allocation.address())
    }

    pub fn get(&self, index: u32) -> Option<&Placed> {
        self.placed.iter().find(|placed| placed.index == index as usize)
    }

    /// Brings home what the kernel may have written to copies.
    pub fn copy_back(self) {
        let is_written = |copy: &&Copy| {
            let own = copy.allocation.address()..copy.allocation.address() + copy.layouts[1].bytes();
            self.placed.iter().any(|placed| placed.block.is_writable && own.contains(&placed.block.bytes.start))
        };
        for copy in self.copies.iter().filter(is_written) {
            let bytes = copy.layouts[0].row_bytes;
            // SAFETY: both hold their layout's rows.
            copy.rows().for_each(|(original, own)| unsafe { original.copy_from_nonoverlapping(own, bytes) });
        }
    }
}

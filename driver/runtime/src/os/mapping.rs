//! Anonymous memory straight from the kernel.

use std::io;
use std::ops::Range;

pub const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed, writable pages; huge ones where they fit.
#[derive(Debug)]
pub struct Mapping {
    start: *mut u8,
    size: usize,
}

// SAFETY: a mapping owns its pages, and hands out only raw pointers to them.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(size: usize) -> io::Result<Self> {
        let size = size.max(1).checked_next_multiple_of(PAGE).ok_or(io::ErrorKind::OutOfMemory)?;
        if size < HUGE_PAGE {
            return Self::of_small_pages(size);
        }
        let whole = std::mem::ManuallyDrop::new(Self::of_small_pages(size.saturating_add(HUGE_PAGE))?);
        let before = whole.start.addr().next_multiple_of(HUGE_PAGE) - whole.start.addr();
        let start = whole.start.wrapping_add(before);
        drop(Self { start: whole.start, size: before });
        drop(Self { start: start.wrapping_add(size), size: HUGE_PAGE - before });
        // SAFETY: this is only advice, about our own pages.
        unsafe { libc::madvise(start.cast(), size, libc::MADV_HUGEPAGE) };
        Ok(Self { start, size })
    }

    /// For memory of which little may ever be touched.
    pub fn of_small_pages(size: usize) -> io::Result<Self> {
        Self::with_flags(size, 0)
    }

    /// Likewise, even if the machine could not hold all of it.
    pub fn unreserved(size: usize) -> io::Result<Self> {
        Self::with_flags(size, libc::MAP_NORESERVE)
    }

    fn with_flags(size: usize, flags: libc::c_int) -> io::Result<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | flags);
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) };
        if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self { start: start.cast(), size }) }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Sets the access to whole pages, as `PROT_` bits.
    pub fn protect(&mut self, bytes: Range<usize>, access: libc::c_int) -> io::Result<()> {
        assert!(bytes.end <= self.size);
        // SAFETY: the pages are ours, and no reference points into them.
        let status = unsafe { libc::mprotect(self.start.add(bytes.start).cast(), bytes.len(), access) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.size > 0 {
            // SAFETY: the pages are ours.
            unsafe { libc::munmap(self.start.cast(), self.size) };
        }
    }
}

//! Writes a process's journal, and hands out its words.

use super::record::{JOURNAL, Record, WORDS};
use crate::os::{self, PAGE};
use cruller_format::protocol;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::AtomicU64;

pub type Words = &'static [AtomicU64];

/// Threads that write neighbouring words would fight over a pair of cache lines.
const APART: usize = 16;
const GROWTH: usize = 64 * PAGE;

pub struct Files {
    journal: File,
    words: File,
    /// The words that are mapped but not handed out, which end the file.
    spare: Words,
    mapped: usize,
}

impl Files {
    pub fn create(folder: &Path) -> io::Result<Self> {
        // A process keeps its id through an exec, and ids are used again.
        let stem = folder.join(format!("{:020}-{}", os::now(), std::process::id()));
        let create = |kind| File::create_new(stem.with_extension(kind));
        Ok(Self { words: create(WORDS)?, journal: create(JOURNAL)?, spare: &[], mapped: 0 })
    }

    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        protocol::send(&self.journal, record)
    }

    /// Returns so many zeros, and the position of the first.
    pub fn allocate(&mut self, count: usize) -> io::Result<(usize, Words)> {
        let padded = count.next_multiple_of(APART);
        if self.spare.len() < padded {
            self.grow((padded * size_of::<u64>()).next_multiple_of(GROWTH))?;
        }
        let (at, (words, rest)) = (self.mapped - self.spare.len(), self.spare.split_at(padded));
        self.spare = rest;
        Ok((at, &words[..count]))
    }

    fn grow(&mut self, bytes: usize) -> io::Result<()> {
        let (file, offset) = (self.words.as_raw_fd(), (self.mapped * size_of::<u64>()) as libc::off_t);
        // SAFETY: the kernel picks an unused address, and the mapping stays for ever. Its pages are given room on
        // the disk first, so that no write to them can fault.
        self.spare = unsafe {
            if let error @ 1.. = libc::posix_fallocate(file, offset, bytes as libc::off_t) {
                return Err(io::Error::from_raw_os_error(error));
            }
            let access = libc::PROT_READ | libc::PROT_WRITE;
            match libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file, offset) {
                libc::MAP_FAILED => return Err(io::Error::last_os_error()),
                start => std::slice::from_raw_parts(start.cast(), bytes / size_of::<u64>()),
            }
        };
        self.mapped += self.spare.len();
        Ok(())
    }
}

//! A thread's printf buffer, which is printed whenever it fills, so that nothing is lost.

use cruller_format::launch::PrintfBuffer;
use cruller_format::program::ProgramInfo;
use cruller_runtime::error::catch_panic;
use cruller_runtime::printf;

const WORDS: usize = 4096;

#[repr(C)]
pub struct Printer<'a> {
    /// Points into `records`. It comes first, so that `drain` finds the rest.
    buffer: PrintfBuffer,
    records: Vec<u64>,
    text: Vec<u8>,
    program: &'a ProgramInfo,
}

impl<'a> Printer<'a> {
    /// The buffer has no room, and so costs nothing, until a kernel asks for some.
    pub fn new(program: &'a ProgramInfo) -> Self {
        let mut records = Vec::<u64>::new();
        let start = records.as_mut_ptr().cast();
        Self { buffer: PrintfBuffer { cursor: start, end: start, drain }, records, text: Vec::new(), program }
    }

    /// The value of [`cruller_format::launch::Work::printf`].
    pub fn address(&mut self) -> u64 {
        std::ptr::from_mut(self).expose_provenance() as u64
    }

    /// Prints what is left. Returns whether anything has been printed at all.
    pub fn finish(&mut self) -> bool {
        self.print();
        !self.records.is_empty()
    }

    fn print(&mut self) {
        let used = (self.buffer.cursor.addr() - self.records.as_ptr().addr()) / size_of::<u64>();
        if used > 0 {
            printf::print(self.program, &self.records[..used], &mut self.text);
        }
    }
}

unsafe extern "C" fn drain(buffer: *mut PrintfBuffer, needed: u64) {
    // SAFETY: the kernel passes the address that it was given, and its thread is the printer's only user.
    let printer = unsafe { &mut *buffer.cast::<Printer>() };
    // No panic may reach the kernel's frames.
    let _ = catch_panic(|| {
        printer.print();
        Ok(())
    });
    printer.records.resize(WORDS.max((needed as usize).div_ceil(size_of::<u64>())), 0);
    let room = printer.records.as_mut_ptr_range();
    (printer.buffer.cursor, printer.buffer.end) = (room.start.cast(), room.end.cast());
}

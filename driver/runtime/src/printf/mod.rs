//! Prints the records that kernels' `printf` calls leave.
//!
//! Text goes through C's `stdout`, so it keeps its order with the host's own. One `fwrite` holds whole calls, and
//! C locks the stream for it, so no call's text is split.

mod field;
mod float;

use crate::os::FloatMode;
use cruller_format::printf::{Class, Piece, SENT_STRING, STRING_PIECE};
use cruller_format::program::ProgramInfo;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// The text that is gathered before it is written.
const BATCH: usize = 64 << 10;

thread_local! {
    /// The strings whose calls are still to come, by their keys. One thread prints all of a work-item's records.
    static SENT: RefCell<BTreeMap<u64, Vec<u8>>> = const { RefCell::new(BTreeMap::new()) };
}

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
}

/// Prints whole records. `text` is empty before and after; it only saves allocations.
pub fn print(program: &ProgramInfo, mut records: &[u64], text: &mut Vec<u8>) {
    let _mode = FloatMode::standard();
    while !records.is_empty() {
        if format_record(program, &mut records, text).is_none() {
            log::error!("a kernel has overwritten its printf buffer");
            records = &[];
        }
        if text.len() >= BATCH || records.is_empty() {
            // SAFETY: the pointer and the length come from a slice, and the C library keeps `stdout` valid.
            unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
            text.clear();
        }
    }
}

/// To be called before the event of a kernel that has printed completes.
pub fn flush() {
    // SAFETY: the C library keeps `stdout` valid.
    unsafe { libc::fflush(stdout) };
    // A device whose buffer was full has dropped their calls.
    _ = SENT.try_with(RefCell::take);
}

fn format_record(program: &ProgramInfo, records: &mut &[u64], text: &mut Vec<u8>) -> Option<()> {
    let index = *records.split_off_first()?;
    if index == STRING_PIECE {
        let (key, piece) = (*records.split_off_first()?, records.split_off_first()?.to_le_bytes());
        SENT.with_borrow_mut(|sent| {
            sent.entry(key).or_default().extend(piece.into_iter().take_while(|&byte| byte != 0))
        });
        return Some(());
    }
    let format = program.printf_formats.get(index as usize)?;
    for piece in &format.pieces {
        match piece {
            Piece::Text(literal) => text.extend_from_slice(literal),
            Piece::Conversion(conversion) => {
                for (index, &word) in records.split_off(..usize::from(conversion.elements))?.iter().enumerate() {
                    if index > 0 {
                        text.push(b',');
                    }
                    let is_sent = conversion.class() == Class::String && word & SENT_STRING != 0;
                    let sent = is_sent.then(|| SENT.with_borrow_mut(|sent| sent.remove(&word))).flatten();
                    let literal = program.printf_strings.get(word as usize).map(|literal| &literal[..]);
                    field::write(conversion, word, sent.as_deref().or(literal).unwrap_or(b"(null)"), text);
                }
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use cruller_format::printf::Format;
    use std::ffi::{CStr, CString};

    fn ours(format: &str, words: &[u64]) -> String {
        let program = ProgramInfo {
            printf_formats: vec![Format::parse(format.as_bytes()).unwrap()],
            printf_strings: vec![b"text".to_vec().into()],
            ..ProgramInfo::default()
        };
        let mut text = Vec::new();
        format_record(&program, &mut &[&[0], words].concat()[..], &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    fn libc(format: &str, word: u64, is_float: bool) -> String {
        let (format, mut text) = (CString::new(format).unwrap(), [0u8; 1024]);
        // SAFETY: each format takes one number of the class that it is given.
        unsafe {
            match is_float {
                true => libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), f64::from_bits(word)),
                false => libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), word),
            }
        };
        CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().into()
    }

    #[test]
    fn numbers_print_as_in_c() {
        let mut seed = blake3::Hasher::new().finalize_xof();
        let mut random = || {
            let mut bytes = [0; 8];
            seed.fill(&mut bytes);
            u64::from_le_bytes(bytes)
        };
        let special = [0.0, -0.0, 0.5, 2.5, 0.125, 9.9999995, 1e5, 1e-4, 1e-5, 5e-324, 1e300, f64::INFINITY, f64::NAN];
        for round in 0..100_000 {
            let mut pick = |choices: &[&'static str]| choices[random() as usize % choices.len()];
            let flags = ["-", "+", " ", "#", "0"].map(|flag| pick(&[flag, "", ""])).concat();
            let field = [pick(&["", "1", "9", "24"]), pick(&["", "", ".", ".1", ".3", ".12", ".19", ".30"])].concat();
            let is_float = round % 2 == 0;
            let kind = match is_float {
                true => pick(&["f", "F", "e", "E", "g", "G", "a", "A"]).into(),
                false => [pick(&["hh", "h", "", "l", "z"]), pick(&["d", "i", "o", "u", "x", "X"])].concat(),
            };
            let word = match (is_float, random() % 3) {
                (true, 0) => special[random() as usize % special.len()].to_bits(),
                (true, 1) => (f64::from(random() as i32) / f64::from(1 << (random() % 31))).to_bits(),
                (true, _) => random(),
                (false, _) => random() >> (random() % 64) >> (random() % 2),
            };
            let format = format!("%{flags}{field}{kind}");
            assert_eq!(ours(&format, &[word]), libc(&format, word, is_float), "{format} of {word:#x}");
        }
    }

    #[test]
    fn vectors_strings_and_pointers() {
        assert_eq!(ours("%3v2hhd|%-6.2s|%s|%3c|%p", &[255, 7, 0, 9, 65, 0xab]), " -1,  7|te    |(null)|  A|0xab");
    }
}

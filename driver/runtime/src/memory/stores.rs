//! The inner loops of copies and fills.

use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
use std::ptr;

const LINE: usize = 64;

/// The longest fill pattern. All others divide it.
pub const PERIOD: usize = 128;

/// Copies `size` bytes. With `bypass_cache`, the target is not read into the cache first.
///
/// # Safety
/// Both ranges must be valid. They may overlap only without `bypass_cache`.
pub unsafe fn copy(from: *const u8, to: *mut u8, size: usize, bypass_cache: bool) {
    // SAFETY: all offsets are below `size`, and the streamed ones start a cache line.
    unsafe {
        if !bypass_cache || size < 16 * LINE {
            return ptr::copy(from, to, size);
        }
        let head = to.align_offset(LINE);
        // Two streams keep more of memory's banks busy than one.
        let half = (size - head) / (2 * LINE) * LINE;
        let tail = head + 2 * half;
        ptr::copy(from, to, head);
        for at in (head..head + half).step_by(LINE) {
            stream_line(from.add(at), to.add(at));
            stream_line(from.add(at + half), to.add(at + half));
        }
        ptr::copy(from.add(tail), to.add(tail), size - tail);
        _mm_sfence();
    }
}

/// Fills `size` bytes with a pattern, which is given for two periods.
///
/// # Safety
/// The range must be valid.
pub unsafe fn fill(pattern: &[u8; 2 * PERIOD], to: *mut u8, size: usize, bypass_cache: bool) {
    // SAFETY: all offsets are below `size`, and the streamed ones start a cache line.
    unsafe {
        let head = to.align_offset(LINE).min(size);
        let tail = size - (size - head) % PERIOD;
        let period: [u8; PERIOD] = pattern[head..][..PERIOD].try_into().expect("a line is shorter than a period");
        ptr::copy_nonoverlapping(pattern.as_ptr(), to, head);
        if bypass_cache {
            for at in (head..tail).step_by(PERIOD) {
                stream_line(period.as_ptr(), to.add(at));
                stream_line(period.as_ptr().add(LINE), to.add(at + LINE));
            }
            _mm_sfence();
        } else {
            (head..tail).step_by(PERIOD).for_each(|at| to.add(at).cast::<[u8; PERIOD]>().write(period));
        }
        ptr::copy_nonoverlapping(period.as_ptr(), to.add(tail), size - tail);
    }
}

/// # Safety
/// Both must point to a line's worth of bytes, and `to` must be aligned.
#[inline(always)]
unsafe fn stream_line(from: *const u8, to: *mut u8) {
    for part in 0..LINE / size_of::<__m128i>() {
        // SAFETY: the caller's promise.
        unsafe { _mm_stream_si128(to.cast::<__m128i>().add(part), _mm_loadu_si128(from.cast::<__m128i>().add(part))) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alignment_writes_just_its_range() {
        let source: Vec<u8> = (0..3000).map(|at| (at % PERIOD + 1) as u8).collect();
        for (start, size, bypass_cache) in (0..140).map(|n| (n, n * n % 2500, n % 2 == 0)) {
            let mut expected = vec![0; 3000];
            expected[start..][..size].copy_from_slice(&source[..size]);
            let (mut copied, mut filled) = (vec![0; 3000], vec![0; 3000]);
            // SAFETY: the ranges lie within the vectors.
            unsafe {
                copy(source.as_ptr(), copied[start..].as_mut_ptr(), size, bypass_cache);
                fill(source.first_chunk().unwrap(), filled[start..].as_mut_ptr(), size, bypass_cache);
            }
            assert!(copied == expected && filled == expected, "{size} bytes at {start}");
        }
    }
}

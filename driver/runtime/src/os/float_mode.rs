//! The thread's floating-point controls, which the host may have set to anything.

use std::arch::asm;

/// Round to nearest, keep denormals, trap nothing.
const STANDARD: u32 = 0x1f80;
const FLUSH_DENORMALS: u32 = 0x8040;

/// Holds the thread in a known mode. Dropping it brings back the host's mode and exception flags.
pub struct FloatMode(u32);

impl FloatMode {
    pub fn standard() -> Self {
        Self::new(false)
    }

    pub fn new(flush_denormals: bool) -> Self {
        const FLAGS: u32 = 0x3f;
        let before = read();
        let wanted = STANDARD | if flush_denormals { FLUSH_DENORMALS } else { 0 };
        if before & !FLAGS != wanted {
            write(wanted);
        }
        Self(before)
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        if read() != self.0 {
            write(self.0);
        }
    }
}

fn read() -> u32 {
    let mut mode = 0;
    // SAFETY: this stores four bytes in `mode`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack)) };
    mode
}

fn write(mode: u32) {
    // SAFETY: no reserved bit is set. Rust code that computes with floats does so in the standard mode.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack)) };
}

//! A thread's registers. The architecture registers follow the general ones in one array, so operands treat all alike.

use cruller_gen_isa::{Arf, Combine, Instruction, REGISTER_SIZE, REGISTERS};

pub const GENERAL: usize = REGISTERS * REGISTER_SIZE;
pub const ACCUMULATOR: usize = GENERAL;
pub const ADDRESS: usize = GENERAL + 64;
pub const FLAGS: usize = GENERAL + 96;
pub const CHANNEL_ENABLE: usize = GENERAL + 104;
pub const IP: usize = GENERAL + 108;
pub const STATE: usize = GENERAL + 112;
pub const CONTROL: usize = GENERAL + 128;
pub const NOTIFICATION: usize = GENERAL + 144;
pub const TIMESTAMP: usize = GENERAL + 160;
const NULL: usize = GENERAL + 192;
/// With room for sixteen lanes of any operand, whatever its execution size.
const SIZE: usize = GENERAL + 512;

pub fn start_of(register: Arf) -> usize {
    match register {
        Arf::Null => NULL,
        Arf::Address => ADDRESS,
        Arf::Accumulator(number) => ACCUMULATOR + usize::from(number) * REGISTER_SIZE,
        Arf::Flag(number) => FLAGS + usize::from(number) * 4,
        Arf::ChannelEnable => CHANNEL_ENABLE,
        Arf::State => STATE,
        Arf::Control => CONTROL,
        Arf::Notification => NOTIFICATION,
        Arf::Ip => IP,
        Arf::Timestamp => TIMESTAMP,
    }
}

/// A type of which any bits are a value.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

#[repr(C, align(64))]
pub struct Registers {
    pub bytes: [u8; SIZE],
    /// Bits 32 to 63 of the integer accumulator's channels.
    pub accumulator_high: [u32; 16],
}

impl Registers {
    /// Hardware leaves registers as the last thread left them, so they do not start as zeros here either.
    pub fn new() -> Self {
        Self { bytes: [0xcd; SIZE], accumulator_high: [0xcdcd_cdcd; 16] }
    }

    #[inline(always)]
    pub fn get<T: Plain>(&self, at: usize) -> T {
        let bytes = &self.bytes[at..at + size_of::<T>()];
        // SAFETY: the slice is as long as a `T`, which any bits are.
        unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    pub fn set<T: Plain>(&mut self, at: usize, value: T) {
        let bytes = &mut self.bytes[at..at + size_of::<T>()];
        // SAFETY: the slice is as long as a `T`, which has no padding.
        unsafe { bytes.as_mut_ptr().cast::<T>().write_unaligned(value) }
    }

    /// The general registers.
    pub fn dwords(&mut self) -> &mut [u32; GENERAL / 4] {
        // SAFETY: they come first in an aligned struct, and any bits are a dword.
        unsafe { &mut *self.bytes.as_mut_ptr().cast() }
    }
}

/// Which channels an instruction runs on, and their flag bits. In its masks, bit 0 is the instruction's first channel.
#[derive(Clone, Copy)]
pub struct Channels {
    pub count: u8,
    pub first: u8,
    pub all: u32,
    /// `all` if the execution mask is ignored, else 0.
    pub forced: u32,
    flag_register: u16,
    flag_shift: u8,
    predicate: Option<Combine>,
    inverted: bool,
}

impl Channels {
    pub fn new(instruction: &Instruction) -> Self {
        let all = u32::MAX >> (32 - instruction.channels);
        Self {
            count: instruction.channels,
            first: instruction.first_channel,
            all,
            forced: if instruction.no_mask { all } else { 0 },
            flag_register: start_of(Arf::Flag(instruction.flag.0 / 2)) as u16,
            flag_shift: instruction.flag.0 % 2 * 16 + instruction.first_channel,
            predicate: instruction.predicate.map(|predicate| predicate.combine),
            inverted: instruction.predicate.is_some_and(|predicate| predicate.inverted),
        }
    }

    #[inline(always)]
    pub fn enabled(&self, execution_mask: u32) -> u32 {
        execution_mask >> self.first & self.all | self.forced
    }

    #[inline(always)]
    pub fn predicate(&self, registers: &Registers) -> u32 {
        let Some(combine) = self.predicate else { return u32::MAX };
        let flag = registers.get(self.flag_register.into());
        let bits = if combine == Combine::Own { flag } else { combined(combine, flag, registers.get(FLAGS)) };
        (if self.inverted { !bits } else { bits }) >> self.flag_shift
    }

    #[inline(always)]
    pub fn set_flag(&self, registers: &mut Registers, bits: u32, mask: u32) {
        let (at, mask) = (self.flag_register.into(), mask << self.flag_shift);
        registers.set(at, registers.get::<u32>(at) & !mask | bits << self.flag_shift & mask);
    }
}

fn combined(combine: Combine, flag: u32, [f0, f1]: [u32; 2]) -> u32 {
    let any = |bits: u32, group: u8| {
        let groups = (0..32).step_by(group.into()).map(|first| u32::MAX >> (32 - group) << first);
        groups.filter(|group| bits & group != 0).sum::<u32>()
    };
    match combine {
        Combine::Own => flag,
        Combine::Any(group) => any(flag, group),
        Combine::All(group) => !any(!flag, group),
        Combine::AnyVertical => f0 | f1,
        Combine::AllVertical => f0 & f1,
    }
}

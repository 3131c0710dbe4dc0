//! Reading and writing an operand's lanes.
//!
//! Code works on `N` lanes whatever the execution size, so that its loops become vector instructions. Lanes beyond the
//! execution size read anything, and are never written.

use std::array::from_fn;

use cruller_gen_isa::{Operand, Place, REGISTER_SIZE, Region, Type};

use super::registers::{self, ADDRESS, GENERAL, Plain, Registers};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Constant,
    ScalarDword,
    PackedDwords,
    PackedWords,
    PackedQwords,
    /// A narrower element in each dword, or in each qword.
    InDwords,
    InQwords,
    /// Of another size than a dword.
    Scalar,
    Null,
    Region,
    Vector,
    Indirect,
    AddressPerRow,
}

/// An operand, prepared.
#[derive(Clone, Copy)]
pub struct Lanes {
    layout: Layout,
    pub ty: Type,
    pub negate: bool,
    pub absolute: bool,
    /// Of the first element, or of an indirect operand's first address.
    start: u16,
    /// The strides, in bytes.
    vertical: u16,
    horizontal: u8,
    width_log2: u8,
    channels: u8,
    /// The bits of a qword above an element.
    unused: u8,
    signed: bool,
    /// An immediate, extended to 64 bits, or an indirect operand's offset.
    constant: u64,
}

fn extend(bits: u64, ty: Type) -> u64 {
    let unused = 64 - 8 * ty.size();
    if ty.is_signed_integer() { ((bits << unused) as i64 >> unused) as u64 } else { bits }
}

/// A sign, three bits of exponent and four of fraction.
fn vector_float(byte: u8) -> u32 {
    let (sign, magnitude) = (u32::from(byte & 0x80) << 24, u32::from(byte & 0x7f));
    sign | if magnitude == 0 { 0 } else { (magnitude << 19) + (124 << 23) }
}

/// The lanes in which `holds`.
#[inline(always)]
pub fn mask_of<const N: usize>(holds: impl Fn(usize) -> bool) -> u32 {
    let mut mask = 0;
    for lane in 0..N {
        mask |= if holds(lane) { 1 << lane } else { 0 };
    }
    mask
}

/// As `from_fn`, which is not always inlined into code for a wider instruction set.
#[inline(always)]
pub fn each<T: Copy + Default, const N: usize>(value: impl Fn(usize) -> T) -> [T; N] {
    let mut lanes = [T::default(); N];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

#[inline(always)]
pub fn select<T: Copy + Default, const N: usize>(mask: u32, set: &[T; N], clear: &[T; N]) -> [T; N] {
    each(|lane| {
        let (set, clear) = (set[lane], clear[lane]);
        if mask & 1 << lane != 0 { set } else { clear }
    })
}

/// The numbers of the set bits.
#[inline(always)]
pub fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Lanes {
    pub fn new(operand: &Operand, channels: u8) -> Self {
        let Operand { place, ty, region, negate, .. } = *operand;
        let per_row = region.vertical == Region::ADDRESS_PER_ROW;
        let direct = match (region.stride(channels), ty.size()) {
            _ if operand.is_null() => Layout::Null,
            (Some(0), 4) => Layout::ScalarDword,
            (Some(1), 4) => Layout::PackedDwords,
            (Some(1), 8) => Layout::PackedQwords,
            (Some(1), 2) => Layout::PackedWords,
            (Some(4), 1) | (Some(2), 2) => Layout::InDwords,
            (Some(4), 2) | (Some(2), 4) => Layout::InQwords,
            (Some(0), _) => Layout::Scalar,
            _ => Layout::Region,
        };
        let (layout, start, constant) = match place {
            Place::Grf(start) => (direct, start.into(), 0),
            Place::Arf(register, start) => (direct, registers::start_of(register) + usize::from(start), 0),
            Place::Immediate(bits) if ty.is_packed() => (Layout::Vector, 0, bits),
            Place::Immediate(bits) => (Layout::Constant, 0, extend(bits, ty)),
            Place::Indirect { address, offset } => {
                let layout = if per_row { Layout::AddressPerRow } else { Layout::Indirect };
                (layout, ADDRESS + 2 * usize::from(address), offset as u64)
            }
        };
        Self {
            layout,
            ty: if ty == Type::Vf { Type::F } else { ty },
            negate,
            absolute: operand.absolute && (ty.is_float() || ty.is_signed_integer()),
            start: start as u16,
            vertical: if per_row { 0 } else { u16::from(region.vertical) * ty.size() as u16 },
            horizontal: region.horizontal * ty.size() as u8,
            width_log2: region.width.ilog2() as u8,
            channels,
            unused: 64 - 8 * ty.size() as u8,
            signed: ty.is_signed_integer(),
            constant,
        }
    }

    #[inline(always)]
    fn place(&self, registers: &Registers, lane: usize) -> usize {
        let (row, start) = (lane >> self.width_log2, usize::from(self.start));
        let within =
            row * usize::from(self.vertical) + (lane - (row << self.width_log2)) * usize::from(self.horizontal);
        let addressed =
            |word: usize| usize::from(registers.get::<u16>(start + 2 * word).wrapping_add(self.constant as u16));
        within
            + match self.layout {
                Layout::Indirect => addressed(0),
                Layout::AddressPerRow => addressed(row),
                _ => start,
            }
    }

    /// The rules that depend on what `a0` holds.
    pub fn check_addresses(&self, registers: &Registers, mask: u32) -> Result<(), &'static str> {
        if !matches!(self.layout, Layout::Indirect | Layout::AddressPerRow) {
            return Ok(());
        }
        let first_register = self.place(registers, 0) / REGISTER_SIZE;
        for place in lanes_in(mask).map(|lane| self.place(registers, lane)) {
            if place >= GENERAL || place % self.ty.size() != 0 {
                return Err("an indirect operand is misaligned, or beyond the registers");
            }
            if self.layout == Layout::Indirect && place / REGISTER_SIZE > first_register + 1 {
                return Err("an indirect operand spans more than two registers");
            }
        }
        Ok(())
    }

    /// Each lane's bits, extended as its type says. The type has at most 32 bits.
    #[inline(always)]
    pub fn read32<const N: usize>(&self, registers: &Registers) -> [u32; N] {
        let start = usize::from(self.start);
        match self.layout {
            Layout::PackedDwords => registers.get(start),
            Layout::ScalarDword => [registers.get(start); N],
            Layout::Constant => [self.constant as u32; N],
            Layout::PackedWords => {
                let words: [u16; N] = registers.get(start);
                self.extend32(each(|lane| words[lane].into()))
            }
            Layout::InDwords => self.extend32(registers.get(start)),
            Layout::InQwords => {
                let qwords: [u64; N] = registers.get(start);
                self.extend32(each(|lane| qwords[lane] as u32))
            }
            Layout::Scalar => self.extend32([registers.get(start); N]),
            _ => {
                let lanes: [u64; N] = self.gather(registers);
                each(|lane| lanes[lane] as u32)
            }
        }
    }

    #[inline(always)]
    fn extend32<const N: usize>(&self, lanes: [u32; N]) -> [u32; N] {
        let unused = self.unused % 32;
        if self.signed {
            each(|lane| ((lanes[lane] << unused) as i32 >> unused) as u32)
        } else {
            each(|lane| lanes[lane] & u32::MAX >> unused)
        }
    }

    #[inline(always)]
    pub fn read64<const N: usize>(&self, registers: &Registers) -> [u64; N] {
        match self.layout {
            Layout::PackedQwords => registers.get(self.start.into()),
            Layout::Constant => [self.constant; N],
            Layout::Scalar if self.unused == 0 => [registers.get(self.start.into()); N],
            _ if self.unused == 0 => self.gather(registers),
            _ => {
                let dwords = self.read32::<N>(registers);
                each(|lane| if self.signed { dwords[lane] as i32 as u64 } else { dwords[lane].into() })
            }
        }
    }

    #[inline(never)]
    fn gather<const N: usize>(&self, registers: &Registers) -> [u64; N] {
        if self.layout == Layout::Vector {
            return from_fn(|lane| match self.ty {
                Type::F => vector_float((self.constant >> (lane % 4 * 8)) as u8).into(),
                Type::V => ((self.constant << (60 - lane % 8 * 4)) as i64 >> 60) as u64,
                _ => self.constant >> (lane % 8 * 4) & 15,
            });
        }
        let Self { unused, signed, .. } = *self;
        let mut lanes = [0; N];
        for (lane, slot) in lanes.iter_mut().enumerate().take(self.channels.into()) {
            // A disabled lane's address may be anything.
            let bits = registers.get::<u64>(self.place(registers, lane).min(GENERAL + 256)) << unused;
            *slot = if signed { (bits as i64 >> unused) as u64 } else { bits >> unused };
        }
        lanes
    }

    /// Writes the low bits of the lanes in `mask`. The type has at most 32 bits.
    #[inline(always)]
    pub fn write32<const N: usize>(&self, registers: &mut Registers, lanes: &[u32; N], mask: u32) {
        match self.layout {
            Layout::PackedDwords | Layout::ScalarDword => self.blend(registers, lanes, mask),
            Layout::PackedWords => self.blend::<u16, N>(registers, &each(|lane| lanes[lane] as u16), mask),
            Layout::InDwords => {
                let (old, own) = (registers.get::<[u32; N]>(self.start.into()), u32::MAX >> (self.unused % 32));
                self.blend::<u32, N>(registers, &each(|lane| old[lane] & !own | lanes[lane] & own), mask);
            }
            Layout::InQwords => {
                let (old, own) = (registers.get::<[u64; N]>(self.start.into()), u64::MAX >> self.unused);
                self.blend::<u64, N>(registers, &each(|lane| old[lane] & !own | u64::from(lanes[lane]) & own), mask);
            }
            Layout::Null => {}
            _ => self.scatter(registers, &each::<u64, N>(|lane| lanes[lane].into()), mask),
        }
    }

    #[inline(always)]
    pub fn write64<const N: usize>(&self, registers: &mut Registers, lanes: &[u64; N], mask: u32) {
        match self.layout {
            Layout::PackedQwords => self.blend(registers, lanes, mask),
            _ if self.unused == 0 => self.scatter(registers, lanes, mask),
            _ => self.write32::<N>(registers, &each(|lane| lanes[lane] as u32), mask),
        }
    }

    #[inline(always)]
    fn blend<T: Plain + Default, const N: usize>(&self, registers: &mut Registers, lanes: &[T; N], mask: u32) {
        let start = usize::from(self.start);
        if mask == (1 << N) - 1 {
            registers.set(start, *lanes);
        } else {
            registers.set(start, select(mask, lanes, &registers.get(start)));
        }
    }

    #[inline(never)]
    fn scatter(&self, registers: &mut Registers, lanes: &[u64], mask: u32) {
        for lane in lanes_in(mask) {
            let (place, bits) = (self.place(registers, lane), lanes[lane]);
            match self.ty.size() {
                1 => registers.set(place, bits as u8),
                2 => registers.set(place, bits as u16),
                4 => registers.set(place, bits as u32),
                _ => registers.set(place, bits),
            }
        }
    }
}

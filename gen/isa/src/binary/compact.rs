//! The 64-bit forms, in which an index into one of the hardware's tables stands for several fields.

use super::fields::{self, Bits, Field};
use crate::{Chip, Form, Opcode};

/// A field of the compact form, and the fields of the full form that it fills, most significant first.
struct Part {
    compact: Bits,
    full: &'static [Bits],
    /// Empty if the value is kept as it is.
    table: &'static [u64],
}

const CONTROL: &[u64] = &[
    0x2, 0x4000, 0x4001, 0x4002, 0x4003, 0x4004, 0x4005, 0x4007, 0x4008, 0x4009, 0x400d, 0x6000, 0x6001, 0x6002,
    0x6003, 0x6004, 0x6005, 0x6007, 0x6009, 0x600d, 0x6010, 0x6100, 0x8000, 0x8002, 0x8004, 0x8100, 0x16000, 0x16010,
    0x18000, 0x18100, 0x28000, 0x28100,
];
const TYPES_GEN7: &[u64] = &[
    0x8001, 0x8020, 0x8021, 0x8061, 0x80bd, 0x82fd, 0x83a1, 0x83a5, 0x83bd, 0x8421, 0x8c20, 0x8c21, 0x94a5, 0x9ca4,
    0x9ca5, 0xf3bd, 0xf79d, 0xf7bc, 0xf7bd, 0xffbc, 0x20c, 0x803d, 0x80a5, 0x8420, 0x94a4, 0x9c84, 0xa509, 0xdfbd,
    0xffbd, 0xbdac, 0xa528, 0xad28,
];
const TYPES_GEN8: &[u64] = &[
    0x40001, 0x40040, 0x40041, 0x400c1, 0x4015d, 0x405dd, 0x40741, 0x40745, 0x4075d, 0x41041, 0x43040, 0x43041,
    0x45145, 0x47144, 0x47145, 0x5c75d, 0x5d71d, 0x5d75c, 0x5d75d, 0x5f75c, 0x40c, 0x4005d, 0x40145, 0x41040, 0x45144,
    0x47104, 0x49209, 0x5775d, 0x5f75d, 0x4f34c, 0x49248, 0x4b248,
];
const SUBREGISTERS: &[u64] = &[
    0x0, 0x1, 0x8, 0xf, 0x10, 0x80, 0x100, 0x180, 0x200, 0x210, 0x280, 0x1000, 0x1001, 0x1081, 0x1082, 0x1083, 0x1084,
    0x1087, 0x1088, 0x108e, 0x108f, 0x1180, 0x11e8, 0x2000, 0x2180, 0x3000, 0x3c87, 0x4000, 0x5000, 0x6000, 0x7000,
    0x701c,
];
const REGIONS: &[u64] = &[
    0x0, 0x2, 0x10, 0x12, 0x18, 0x20, 0x28, 0x48, 0x50, 0x70, 0x78, 0x300, 0x302, 0x308, 0x310, 0x312, 0x320, 0x328,
    0x338, 0x340, 0x342, 0x348, 0x350, 0x360, 0x368, 0x370, 0x371, 0x378, 0x468, 0x469, 0x46a, 0x588,
];
const TERNARY_CONTROL: &[u64] = &[0x806001, 0x6001, 0x8001, 0x8021];
const TERNARY_SOURCES: &[u64] = &[0x7272720f000, 0x7272720f002, 0x7272720f008, 0x7272720f020];

const fn part(compact: Bits, full: &'static [Bits], table: &'static [u64]) -> Part {
    Part { compact, full, table }
}

const GEN7: &[Part] = &[
    part(Bits(12, 8), &[Bits(90, 89), Bits(31, 31), Bits(23, 8)], CONTROL),
    part(Bits(17, 13), &[Bits(63, 61), Bits(46, 32)], TYPES_GEN7),
];
const GEN8: &[Part] = &[
    part(Bits(12, 8), &[Bits(33, 31), Bits(23, 12), Bits(10, 9), Bits(34, 34), Bits(8, 8)], CONTROL),
    part(Bits(17, 13), &[Bits(63, 61), Bits(94, 89), Bits(46, 35)], TYPES_GEN8),
];
const COMMON: &[Part] = &[
    part(Bits(6, 0), &[Bits(6, 0)], &[]),
    part(Bits(27, 23), &[Bits(27, 24), Bits(28, 28)], &[]),
    part(Bits(22, 18), &[Bits(100, 96), Bits(68, 64), Bits(52, 48)], SUBREGISTERS),
    part(Bits(34, 30), &[Bits(88, 77)], REGIONS),
    part(Bits(47, 40), &[Bits(60, 53)], &[]),
    part(Bits(55, 48), &[Bits(76, 69)], &[]),
];
const SECOND_REGISTER: &[Part] =
    &[part(Bits(39, 35), &[Bits(120, 109)], REGIONS), part(Bits(63, 56), &[Bits(108, 101)], &[])];
/// Thirteen bits, sign-extended.
const IMMEDIATE: &[Bits] = &[Bits(39, 35), Bits(63, 56)];
const TERNARY: &[Part] = &[
    part(Bits(6, 0), &[Bits(6, 0)], &[]),
    part(Bits(9, 8), &[Bits(34, 32), Bits(28, 8)], TERNARY_CONTROL),
    part(Bits(11, 10), &[Bits(114, 107), Bits(93, 86), Bits(72, 65), Bits(55, 37)], TERNARY_SOURCES),
    part(Bits(18, 12), &[Bits(62, 56)], &[]),
    part(Bits(28, 28), &[Bits(64, 64)], &[]),
    part(Bits(33, 31), &[Bits(106, 106), Bits(85, 85), Bits(31, 31)], &[]),
    part(Bits(42, 34), &[Bits(117, 115), Bits(96, 94), Bits(75, 73)], &[]),
    part(Bits(63, 43), &[Bits(124, 118), Bits(103, 97), Bits(82, 76)], &[]),
];

fn gather(word: u128, pieces: &[Bits]) -> u64 {
    pieces.iter().fold(0, |value, piece| value << piece.width() | piece.get(word))
}

fn scatter(word: &mut u128, pieces: &[Bits], mut value: u64) {
    for piece in pieces.iter().rev() {
        piece.set(word, value);
        value >>= piece.width();
    }
}

fn is_ternary(word: u128) -> bool {
    Opcode::from_repr(fields::OPCODE.0.get(word) as u8).is_some_and(|opcode| opcode.form() == Form::Ternary)
}

fn has_immediate(chip: &Chip, full: u128) -> bool {
    let is_immediate = |file: Field| file.on(chip).get(full) == fields::IMMEDIATE_FILE;
    fields::SOURCES.iter().any(|source| is_immediate(source.file))
}

fn parts(chip: &Chip) -> impl Iterator<Item = &'static Part> {
    (if chip.wide_encoding { GEN8 } else { GEN7 }).iter().chain(COMMON)
}

fn pack<'a>(compact: &mut u128, full: u128, parts: impl IntoIterator<Item = &'a Part>) -> Option<()> {
    for part in parts {
        let value = gather(full, part.full);
        let index = if part.table.is_empty() { value } else { part.table.iter().position(|&row| row == value)? as u64 };
        part.compact.set(compact, index);
    }
    Some(())
}

fn unpack<'a>(full: &mut u128, compact: u128, parts: impl IntoIterator<Item = &'a Part>) {
    for part in parts {
        let index = part.compact.get(compact);
        scatter(full, part.full, part.table.get(index as usize).copied().unwrap_or(index));
    }
}

/// The compact form of an instruction, if it has one.
pub fn compact(chip: &Chip, full: u128) -> Option<u64> {
    let mut compact = 0;
    fields::COMPACT.0.set(&mut compact, 1);
    if is_ternary(full) {
        pack(&mut compact, full, TERNARY)?;
    } else if has_immediate(chip, full) {
        pack(&mut compact, full & u128::MAX >> 32, parts(chip))?;
        scatter(&mut compact, IMMEDIATE, fields::IMMEDIATE.0.get(full));
    } else {
        pack(&mut compact, full, parts(chip).chain(SECOND_REGISTER))?;
    }
    // Some bits have no place in the compact form.
    (expand(chip, compact as u64) == Some(full)).then_some(compact as u64)
}

pub fn expand(chip: &Chip, compact: u64) -> Option<u128> {
    let (compact, mut full) = (u128::from(compact), 0);
    if is_ternary(compact) {
        unpack(&mut full, compact, TERNARY);
        return chip.compact_three_source.then_some(full);
    }
    unpack(&mut full, compact, parts(chip));
    if has_immediate(chip, full) {
        fields::IMMEDIATE.0.set(&mut full, fields::sign_extend(gather(compact, IMMEDIATE), 13) as u64);
    } else {
        unpack(&mut full, compact, SECOND_REGISTER);
    }
    Some(full)
}

//! Where each field lies in the 128 bits of an instruction, and the codes that fields hold.

use crate::{Arf, Chip, Combine, Form, Opcode, Type};

/// The highest and the lowest bit.
#[derive(Clone, Copy)]
pub struct Bits(pub u8, pub u8);

impl Bits {
    pub const fn width(self) -> u32 {
        (self.0 - self.1 + 1) as u32
    }

    const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width())
    }

    pub const fn get(self, word: u128) -> u64 {
        (word >> self.1) as u64 & self.mask()
    }

    /// Keeps the bits of `value` that fit.
    pub const fn set(self, word: &mut u128, value: u64) {
        *word = *word & !((self.mask() as u128) << self.1) | ((value & self.mask()) as u128) << self.1;
    }
}

pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The bits on Gen7 and 7.5, and from Gen8 on.
#[derive(Clone, Copy)]
pub struct Field(pub Bits, pub Bits);

impl Field {
    pub const fn on(self, chip: &Chip) -> Bits {
        if chip.wide_encoding { self.1 } else { self.0 }
    }
}

const fn same(high: u8, low: u8) -> Field {
    Field(Bits(high, low), Bits(high, low))
}

const fn bit(place: u8) -> Field {
    same(place, place)
}

const fn moved(gen7: u8, gen8: u8) -> Field {
    Field(Bits(gen7, gen7), Bits(gen8, gen8))
}

pub const OPCODE: Field = same(6, 0);
pub const ALIGN16: Field = bit(8);
pub const NO_MASK: Field = moved(9, 34);
pub const NO_DEPENDENCY_CLEAR: Field = moved(10, 9);
pub const NO_DEPENDENCY_CHECK: Field = moved(11, 10);
pub const NIBBLE: Field = moved(47, 11);
pub const QUARTER: Field = same(13, 12);
pub const THREAD_CONTROL: Field = same(15, 14);
pub const PREDICATE: Field = same(19, 16);
pub const PREDICATE_INVERTED: Field = bit(20);
pub const CHANNELS: Field = same(23, 21);
/// Also the function of `math`, and the unit of `send`.
pub const CONDITION: Field = same(27, 24);
/// Also the branch control of a jump.
pub const WRITE_ACCUMULATOR: Field = bit(28);
pub const COMPACT: Field = bit(29);
pub const SATURATE: Field = bit(31);
pub const FLAG: Field = Field(Bits(90, 89), Bits(33, 32));
pub const IMMEDIATE: Field = same(127, 96);
pub const WIDE_IMMEDIATE: Field = same(127, 64);
pub const JIP: Field = Field(Bits(111, 96), Bits(127, 96));
pub const UIP: Field = Field(Bits(127, 112), Bits(95, 64));

pub const ARF_FILE: u64 = 0;
pub const GRF_FILE: u64 = 1;
pub const IMMEDIATE_FILE: u64 = 3;

/// The fields that a destination and a source both have.
pub struct OperandFields {
    pub file: Field,
    pub ty: Field,
    /// The register, above five bits that count bytes.
    pub place: Field,
    pub indirect: Field,
    pub address: Field,
    pub offset: Field,
    pub offset_sign: Field,
    pub horizontal: Field,
    /// In Align16, the low bits of `place`.
    pub extension: Field,
    pub source: Option<SourceFields>,
}

pub struct SourceFields {
    pub absolute: Field,
    pub negate: Field,
    pub width: Field,
    pub vertical: Field,
}

const fn operand(file: Field, ty: Field, low: u8, gen8_sign: u8) -> OperandFields {
    let source = SourceFields {
        absolute: bit(low + 13),
        negate: bit(low + 14),
        width: same(low + 20, low + 18),
        vertical: same(low + 24, low + 21),
    };
    OperandFields {
        file,
        ty,
        place: same(low + 12, low),
        indirect: bit(low + 15),
        address: Field(Bits(low + 12, low + 10), Bits(low + 12, low + 9)),
        offset: same(low + 8, low),
        offset_sign: moved(low + 9, gen8_sign),
        horizontal: same(low + 17, low + 16),
        extension: same(low + 3, low),
        source: Some(source),
    }
}

pub const DESTINATION: OperandFields = OperandFields {
    horizontal: same(62, 61),
    source: None,
    ..operand(Field(Bits(33, 32), Bits(36, 35)), Field(Bits(36, 34), Bits(40, 37)), 48, 47)
};
pub const SOURCES: [OperandFields; 2] = [
    operand(Field(Bits(38, 37), Bits(42, 41)), Field(Bits(41, 39), Bits(46, 43)), 64, 95),
    operand(Field(Bits(43, 42), Bits(90, 89)), Field(Bits(46, 44), Bits(94, 91)), 96, 121),
];

/// `send` and `sends`.
pub mod send {
    use super::{Field, bit, same};

    pub const CONTROL: Field = same(114, 96);
    pub const HEADER: Field = bit(115);
    pub const RESPONSE_LENGTH: Field = same(120, 116);
    pub const LENGTH: Field = same(124, 121);
    pub const END_OF_THREAD: Field = bit(127);
    pub const DESTINATION_REGISTER: Field = same(60, 53);
    pub const PAYLOAD_REGISTER: Field = same(76, 69);
    pub const SPLIT_DESTINATION_FILE: Field = bit(35);
    pub const SECOND_FILE: Field = bit(36);
    pub const SECOND_REGISTER: Field = same(51, 44);
    pub const SECOND_LENGTH: Field = same(67, 64);
    /// Descriptors or registers of a `sends` that come from `a0`.
    pub const SPLIT_INDIRECT: [Field; 4] = [bit(61), bit(63), bit(77), bit(79)];
}

/// Three-source instructions.
pub mod ternary {
    use super::{Bits, Field, bit, moved, same};
    use crate::Type;

    pub const FLAG: Field = Field(Bits(34, 33), Bits(33, 32));
    pub const SOURCE_TYPE: Field = Field(Bits(43, 42), Bits(45, 43));
    pub const DESTINATION_TYPE: Field = Field(Bits(45, 44), Bits(48, 46));
    /// With mixed floats, whether the second and the third source are `hf`.
    pub const HALF: [Field; 2] = [bit(36), bit(35)];
    /// A bit for each dword of sixteen bytes. Also the extension of a `madm`.
    pub const WRITE_MASK: Field = same(52, 49);
    /// In dwords from `r0`.
    pub const DESTINATION: Field = same(63, 53);

    pub struct Source {
        pub absolute: Field,
        pub negate: Field,
        pub replicate: Field,
        /// Also the extension of a `madm`.
        pub swizzle: Field,
        pub place: Field,
    }

    const fn source(index: u8) -> Source {
        let (modifiers, low) = (36 + 2 * index, 64 + 21 * index);
        Source {
            absolute: moved(modifiers, modifiers + 1),
            negate: moved(modifiers + 1, modifiers + 2),
            replicate: bit(low),
            swizzle: same(low + 8, low + 1),
            place: same(low + 19, low + 9),
        }
    }

    pub const SOURCES: [Source; 3] = [source(0), source(1), source(2)];
    pub const TYPES: &[Type] = &[Type::F, Type::D, Type::Ud, Type::Df, Type::Hf];
    pub const IN_ORDER: u64 = 0xe4;
    /// The swizzles that repeat the first and the second `df` of sixteen bytes.
    pub const DOUBLE: [u64; 2] = [0x44, 0xee];
}

/// The code of an extension that is not used.
pub const NO_EXTENSION: u8 = 8;

// In these tables, an entry's place is its code.
pub const REGISTER_TYPES: &[Type] = {
    use Type::*;
    &[Ud, D, Uw, W, Ub, B, Df, F, Uq, Q, Hf]
};
pub const IMMEDIATE_TYPES: &[Type] = {
    use Type::*;
    &[Ud, D, Uw, W, Uv, Vf, V, F, Uq, Q, Df, Hf]
};
pub const STRIDES: &[u8] = &[0, 1, 2, 4, 8, 16, 32];
/// The vertical stride's code for an address in each row.
pub const ADDRESS_PER_ROW: u64 = 15;
/// From code 1.
pub const COMBINES: &[Combine] = {
    use Combine::*;
    &[Own, AnyVertical, AllVertical, Any(2), All(2), Any(4), All(4), Any(8), All(8), Any(16), All(16), Any(32), All(32)]
};
pub const ARFS: &[(Arf, u8)] = &[
    (Arf::Null, 0x00),
    (Arf::Address, 0x10),
    (Arf::Accumulator(0), 0x20),
    (Arf::Accumulator(1), 0x21),
    (Arf::Flag(0), 0x30),
    (Arf::Flag(1), 0x31),
    (Arf::ChannelEnable, 0x40),
    (Arf::State, 0x70),
    (Arf::Control, 0x80),
    (Arf::Notification, 0x90),
    (Arf::Ip, 0xa0),
    (Arf::Timestamp, 0xc0),
];

/// How an instruction's jumps are held.
pub struct Jumps {
    pub jip: Bits,
    pub uip: Option<Bits>,
    /// The bytes in a step.
    pub unit: i64,
    /// The bits of the longest jump, with its sign.
    pub reach: u32,
    /// Counts from the next instruction.
    pub from_next: bool,
}

pub fn jumps(chip: &Chip, opcode: Opcode) -> Jumps {
    let whole_thread = matches!(opcode, Opcode::Jmpi | Opcode::Call);
    let far = if whole_thread { chip.far_jumps } else { chip.wide_encoding };
    let has_uip = opcode.form() == Form::Branch && (opcode != Opcode::Else || chip.wide_encoding);
    Jumps {
        jip: if whole_thread { IMMEDIATE } else { JIP }.on(chip),
        uip: has_uip.then_some(UIP.on(chip)),
        unit: if far { 1 } else { 8 },
        reach: if far { 32 } else { 16 },
        from_next: opcode == Opcode::Jmpi,
    }
}

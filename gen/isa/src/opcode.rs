//! Operations, their numbers and their properties.

use strum::{Display, EnumIter, FromRepr};

use crate::Chip;

/// The operations that compute kernels use. The discriminant is the hardware's number.
#[derive(Clone, Copy, Debug, Display, EnumIter, FromRepr, Hash, PartialEq, Eq)]
#[strum(serialize_all = "lowercase")]
#[repr(u8)]
pub enum Opcode {
    /// What zeroed memory decodes as.
    Illegal = 0,
    Mov = 1,
    /// With a predicate, the first source where it holds. With `Less` the minimum, with `GreaterEqual` the maximum.
    Sel = 2,
    Not = 4,
    And = 5,
    Or = 6,
    Xor = 7,
    Shr = 8,
    Shl = 9,
    Asr = 12,
    Cmp = 16,
    Cmpn = 17,
    /// The first source where the condition holds between the third and zero, else the second. Floats only.
    Csel = 18,
    F32to16 = 19,
    F16to32 = 20,
    Bfrev = 23,
    /// Sources: width, offset, value.
    Bfe = 24,
    /// A mask. Sources: width, offset.
    Bfi1 = 25,
    /// Sources: mask, bits to insert, base.
    Bfi2 = 26,
    /// Moves the whole thread, if channel 0 of the predicate holds.
    Jmpi = 32,
    If = 34,
    Else = 36,
    Endif = 37,
    While = 39,
    Break = 40,
    Cont = 41,
    Halt = 42,
    /// Writes the return address and the calling channels to two dwords of its destination.
    Call = 44,
    Ret = 45,
    /// Forwards, the channels whose predicate fails go to `uip`. Backwards, those whose predicate holds do.
    Goto = 46,
    Join = 47,
    Wait = 48,
    Send = 49,
    Sends = 51,
    Math = 56,
    Add = 64,
    Mul = 65,
    Avg = 66,
    Frc = 67,
    Rndu = 68,
    Rndd = 69,
    Rnde = 70,
    Rndz = 71,
    Mac = 72,
    /// The high half of a 32-bit product, after a `mul` of the same sources (the second as `uw`) to the accumulator.
    /// With `write_accumulator`, the low half is left there.
    Mach = 73,
    Lzd = 74,
    Fbh = 75,
    Fbl = 76,
    Cbit = 77,
    /// Leaves the carry in the accumulator.
    Addc = 78,
    /// Leaves the borrow in the accumulator.
    Subb = 79,
    /// `first + second * third`, fused.
    Mad = 91,
    /// `first * second + (1 - first) * third`.
    Lrp = 92,
    Madm = 93,
    Nop = 126,
}

/// Which fields an instruction has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Bare,
    Unary,
    Binary,
    Ternary,
    /// `jip`.
    Jump,
    /// `jip` and `uip`.
    Branch,
    /// `jip`, and a destination.
    Call,
    /// One source and no destination.
    Consume,
    Send,
}

impl Opcode {
    pub const fn form(self) -> Form {
        use Opcode::*;
        match self {
            Illegal | Nop => Form::Bare,
            Mov | Not | F32to16 | F16to32 | Bfrev | Frc | Rndu | Rndd | Rnde | Rndz | Lzd | Fbh | Fbl | Cbit => {
                Form::Unary
            }
            Sel | And | Or | Xor | Shr | Shl | Asr | Cmp | Cmpn | Bfi1 | Math | Add | Mul | Avg | Mac | Mach | Addc
            | Subb => Form::Binary,
            Csel | Bfe | Bfi2 | Mad | Lrp | Madm => Form::Ternary,
            Jmpi | Endif | While | Join => Form::Jump,
            If | Else | Break | Cont | Halt | Goto => Form::Branch,
            Call => Form::Call,
            Ret | Wait => Form::Consume,
            Send | Sends => Form::Send,
        }
    }

    pub const fn exists_on(self, chip: &Chip) -> bool {
        match self {
            Self::Csel | Self::Goto | Self::Join | Self::Madm => chip.gen8_opcodes,
            Self::F32to16 | Self::F16to32 => !chip.half,
            Self::Sends => chip.split_send,
            _ => true,
        }
    }

    pub const fn is_logic(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::Or | Self::Xor)
    }

    /// Whether `jip` means anything.
    pub const fn jumps(self) -> bool {
        matches!(self.form(), Form::Jump | Form::Branch | Form::Call)
    }
}

/// The functions of `math`. Logarithms and powers are to base 2.
#[derive(Clone, Copy, Debug, Display, EnumIter, FromRepr, Hash, PartialEq, Eq)]
#[strum(serialize_all = "lowercase")]
#[repr(u8)]
pub enum Math {
    Inv = 1,
    Log = 2,
    Exp = 3,
    Sqt = 4,
    Rsqt = 5,
    Sin = 6,
    Cos = 7,
    Fdiv = 9,
    Pow = 10,
    /// The quotient, and the remainder in the next register.
    Idiv = 11,
    Iqot = 12,
    Irem = 13,
    /// The first step of a correctly rounded division.
    Invm = 14,
    /// The first step of a correctly rounded square root.
    Rsqtm = 15,
}

impl Math {
    pub const fn sources(self) -> usize {
        match self {
            Self::Fdiv | Self::Pow | Self::Idiv | Self::Iqot | Self::Irem | Self::Invm => 2,
            _ => 1,
        }
    }

    pub const fn is_integer(self) -> bool {
        matches!(self, Self::Idiv | Self::Iqot | Self::Irem)
    }

    pub const fn is_macro(self) -> bool {
        matches!(self, Self::Invm | Self::Rsqtm)
    }
}

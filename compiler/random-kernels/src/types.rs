//! OpenCL C's arithmetic types.

use serde::{Deserialize, Serialize};
use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scalar {
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

use Scalar::*;

impl Scalar {
    pub const ALL: [Self; 11] = [Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double];

    pub fn bytes(self) -> usize {
        match self {
            Char | UChar => 1,
            Short | UShort | Half => 2,
            Int | UInt | Float => 4,
            Long | ULong | Double => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_float(self) -> bool {
        self >= Half
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Char | Short | Int | Long)
    }

    /// The unsigned integer of the same size.
    pub fn unsigned(self) -> Self {
        [UChar, UShort, UInt, ULong][self.bytes().ilog2() as usize]
    }

    /// The type in which C computes with these two integers.
    pub fn common(self, other: Self) -> Self {
        self.max(other).max(Int)
    }

    pub fn range(self) -> RangeInclusive<i128> {
        let low = if self.is_signed() { -1 << (self.bits() - 1) } else { 0 };
        low..=low + (1 << self.bits()) - 1
    }

    /// What a conversion to this integer type makes of a number.
    pub fn wrap(self, number: i128) -> i128 {
        let low = *self.range().start();
        (number.wrapping_sub(low) & ((1 << self.bits()) - 1)) + low
    }

    /// An integer constant of exactly this type.
    pub fn literal(self, number: i128) -> String {
        match (self, self.wrap(number)) {
            (Int, number @ 0..) => format!("{number}"),
            (UInt, number) => format!("{number}u"),
            (ULong, number) => format!("{number}ul"),
            (Long, number) if number == i64::MIN.into() => "LONG_MIN".into(),
            (_, number) => format!("(({self}){number})"),
        }
    }

    pub fn times(self, width: usize) -> Type {
        Type { scalar: self, width }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub scalar: Scalar,
    pub width: usize,
}

impl Type {
    pub const WIDTHS: [usize; 6] = [1, 2, 3, 4, 8, 16];

    pub fn with(self, scalar: Scalar) -> Self {
        scalar.times(self.width)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.width == 1 { self.scalar.fmt(f) } else { write!(f, "{}{}", self.scalar, self.width) }
    }
}

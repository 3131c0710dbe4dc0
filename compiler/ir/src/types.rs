//! The types of values.

use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// Of any width, since LLVM's optimiser makes odd ones; memory holds only 8, 16, 32 and 64 bits.
    Int(u16),
    Float(u16),
    Pointer(Space),
}

/// A scalar, a vector of them or, with no lanes, nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u16,
}

impl Type {
    pub const VOID: Self = Self { scalar: Scalar::Int(0), lanes: 0 };
    pub const BOOL: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::float(16);
    pub const F32: Self = Self::float(32);
    pub const F64: Self = Self::float(64);

    pub const fn int(bits: u32) -> Self {
        Self { scalar: Scalar::Int(bits as u16), lanes: 1 }
    }

    pub const fn float(bits: u32) -> Self {
        Self { scalar: Scalar::Float(bits as u16), lanes: 1 }
    }

    pub const fn pointer(space: Space) -> Self {
        Self { scalar: Scalar::Pointer(space), lanes: 1 }
    }

    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self { scalar: self.scalar, lanes: lanes as u16 }
    }

    pub const fn element(self) -> Self {
        self.with_lanes(1)
    }

    pub const fn lanes(self) -> u32 {
        self.lanes as u32
    }

    /// The width of one element.
    pub const fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Int(bits) | Scalar::Float(bits) => bits as u32,
            Scalar::Pointer(_) => 64,
        }
    }

    /// What a load of this type reads: a vector of three has no padding.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8) * self.lanes()
    }

    /// Integers of the same width and number.
    pub const fn as_int(self) -> Self {
        Self::int(self.bits()).with_lanes(self.lanes())
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub const fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::Int(1..))
    }

    pub const fn is_bool(self) -> bool {
        matches!(self.scalar, Scalar::Int(1))
    }

    pub const fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float(_))
    }

    pub const fn space(self) -> Option<Space> {
        match self.scalar {
            Scalar::Pointer(space) => Some(space),
            _ => None,
        }
    }

    /// The bits that an element has, of the low 64.
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// An element's bits, read as a signed number.
    pub const fn signed(self, bits: u64) -> i64 {
        let spare = 64u32.saturating_sub(self.bits());
        (bits << spare) as i64 >> spare
    }
}

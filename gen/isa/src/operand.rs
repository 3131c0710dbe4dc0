//! Operands: a place, a type and a region.

use strum::{Display, EnumIter};

use crate::REGISTER_SIZE;

#[derive(Clone, Copy, Debug, Display, EnumIter, Hash, PartialEq, Eq)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    Ub,
    B,
    Uw,
    W,
    Ud,
    D,
    Uq,
    Q,
    Hf,
    F,
    Df,
    /// An immediate of eight unsigned nibbles, read as `uw`. They lie as words do, so dwords get every other one.
    Uv,
    /// An immediate of eight signed nibbles, read as `w`.
    V,
    /// An immediate of four 8-bit floats, read as `f`.
    Vf,
}

impl Type {
    /// The bytes of one channel's value.
    pub const fn size(self) -> usize {
        match self {
            Self::Ub | Self::B => 1,
            Self::Uw | Self::W | Self::Hf | Self::Uv | Self::V => 2,
            Self::Ud | Self::D | Self::F | Self::Vf => 4,
            Self::Uq | Self::Q | Self::Df => 8,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::Hf | Self::F | Self::Df | Self::Vf)
    }

    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::B | Self::W | Self::D | Self::Q | Self::V)
    }

    pub const fn is_packed(self) -> bool {
        matches!(self, Self::Uv | Self::V | Self::Vf)
    }
}

/// An architecture register.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Arf {
    Null,
    /// `a0`.
    Address,
    /// `acc0` and `acc1`.
    Accumulator(u8),
    /// `f0` and `f1`, of two 16-bit halves each.
    Flag(u8),
    /// `ce0`, the enabled channels.
    ChannelEnable,
    /// `sr0`. Dword 0 names the hardware thread, and dword 2 is the dispatch mask.
    State,
    /// `cr0`, whose dword 0 holds the rounding and denormal modes.
    Control,
    /// `n0`, which `wait` counts down.
    Notification,
    /// `ip`.
    Ip,
    /// `tm0`: the clock's low and high dwords, and a dword that says whether the count was disturbed.
    Timestamp,
}

/// Where an operand is. Offsets count bytes.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Place {
    /// From the start of `r0`.
    Grf(u16),
    Arf(Arf, u8),
    /// In the general registers, at word `address` of `a0` plus `offset`.
    Indirect {
        address: u8,
        offset: i16,
    },
    /// The value's bits, with zeros above them.
    Immediate(u64),
}

/// `<vertical; width, horizontal>`, in elements. A destination has only `horizontal`.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Region {
    pub vertical: u8,
    pub width: u8,
    pub horizontal: u8,
}

impl Region {
    pub const SCALAR: Self = Self::new(0, 1, 0);
    /// As `vertical`: each row of an indirect source has its own word of `a0`.
    pub const ADDRESS_PER_ROW: u8 = 0xff;

    pub const fn new(vertical: u8, width: u8, horizontal: u8) -> Self {
        Self { vertical, width, horizontal }
    }

    /// Channels `stride` elements apart. As a source, this is legal at every execution size and alignment.
    pub const fn strided(stride: u8) -> Self {
        Self::new(stride, 1, 0)
    }

    /// How many elements past the first that `channel` is.
    pub const fn element(self, channel: usize) -> usize {
        channel / self.width as usize * self.vertical as usize
            + channel % self.width as usize * self.horizontal as usize
    }

    /// The distance between neighbours, if it is the same for all `channels`.
    pub const fn stride(self, channels: u8) -> Option<u8> {
        if channels == 1 {
            Some(0)
        } else if self.vertical == Self::ADDRESS_PER_ROW {
            None
        } else if self.width == 1 {
            Some(self.vertical)
        } else if self.width >= channels || self.vertical as u32 == self.width as u32 * self.horizontal as u32 {
            Some(self.horizontal)
        } else {
            None
        }
    }
}

/// A source or a destination. [`Instruction::new`](crate::Instruction::new) fits the region to the use.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Operand {
    pub place: Place,
    pub ty: Type,
    pub region: Region,
    pub negate: bool,
    pub absolute: bool,
    /// `mme0` to `mme7`: where `madm` and the macro steps of `math` keep this value's extra bits.
    pub extension: Option<u8>,
}

impl Operand {
    pub const NULL: Self = Self::null(Type::Ud);

    /// Consecutive elements from `place`.
    pub const fn new(place: Place, ty: Type) -> Self {
        Self { place, ty, region: Region::strided(1), negate: false, absolute: false, extension: None }
    }

    /// Consecutive elements from the start of a general register.
    pub const fn grf(register: u8, ty: Type) -> Self {
        Self::new(Place::Grf(register as u16 * REGISTER_SIZE as u16), ty)
    }

    pub const fn arf(register: Arf, ty: Type) -> Self {
        Self::new(Place::Arf(register, 0), ty)
    }

    pub const fn null(ty: Type) -> Self {
        Self::arf(Arf::Null, ty).scalar()
    }

    /// Keeps only the bits that `ty` has.
    pub const fn immediate(bits: u64, ty: Type) -> Self {
        let size = if ty.is_packed() { 4 } else { ty.size() };
        Self::new(Place::Immediate(bits & (u64::MAX >> (64 - 8 * size))), ty).scalar()
    }

    pub const fn ud(value: u32) -> Self {
        Self::immediate(value as u64, Type::Ud)
    }

    pub const fn d(value: i32) -> Self {
        Self::immediate(value as u64, Type::D)
    }

    pub const fn uw(value: u16) -> Self {
        Self::immediate(value as u64, Type::Uw)
    }

    pub const fn w(value: i16) -> Self {
        Self::immediate(value as u64, Type::W)
    }

    pub const fn f(value: f32) -> Self {
        Self::immediate(value.to_bits() as u64, Type::F)
    }

    /// Starts `elements` further on.
    pub const fn at(self, elements: usize) -> Self {
        let bytes = elements * self.ty.size();
        let place = match self.place {
            Place::Grf(start) => Place::Grf(start + bytes as u16),
            Place::Arf(register, start) => Place::Arf(register, start + bytes as u8),
            Place::Indirect { address, offset } => Place::Indirect { address, offset: offset + bytes as i16 },
            Place::Immediate(_) => self.place,
        };
        Self { place, ..self }
    }

    pub const fn with_region(self, vertical: u8, width: u8, horizontal: u8) -> Self {
        Self { region: Region::new(vertical, width, horizontal), ..self }
    }

    pub const fn strided(self, stride: u8) -> Self {
        Self { region: Region::strided(stride), ..self }
    }

    pub const fn scalar(self) -> Self {
        self.strided(0)
    }

    pub const fn retyped(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub const fn negated(self) -> Self {
        Self { negate: !self.negate, ..self }
    }

    pub const fn abs(self) -> Self {
        Self { negate: false, absolute: true, ..self }
    }

    /// Bytes from the start of its register, or 0 if that is not known.
    pub const fn offset(&self) -> usize {
        match self.place {
            Place::Grf(start) => start as usize % REGISTER_SIZE,
            Place::Arf(_, start) => start as usize,
            Place::Indirect { .. } | Place::Immediate(_) => 0,
        }
    }

    pub const fn is_null(&self) -> bool {
        matches!(self.place, Place::Arf(Arf::Null, _))
    }

    pub const fn is_immediate(&self) -> bool {
        matches!(self.place, Place::Immediate(_))
    }

    pub const fn is_accumulator(&self) -> bool {
        matches!(self.place, Place::Arf(Arf::Accumulator(_), _))
    }
}

//! Where the fields of a structure lie in each generation, and the code that writes and reads by that.

use cruller_gen_isa::Chip;

/// The generations, in the order of every table here.
const VERSIONS: [u8; 4] = [70, 75, 80, 90];

pub(crate) fn column(chip: &Chip) -> usize {
    VERSIONS.iter().position(|&version| version == chip.version).expect("every chip has layouts")
}

/// A run of bits, counted from the start of a dword. It may go on into the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub dword: u8,
    pub low: u8,
    pub high: u8,
}

impl Bits {
    fn mask(self) -> u64 {
        u64::MAX >> (63 - self.high) & u64::MAX << self.low
    }

    fn words(self) -> impl Iterator<Item = (usize, u32)> {
        (0..=self.high / 32).map(move |part| (usize::from(self.dword + part), 32 * u32::from(part)))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// As Intel's manuals have it.
    pub name: &'static str,
    /// An address or offset stays where it is in its dword, and the bits below the field must be zero.
    pub is_address: bool,
    places: [Option<Bits>; 4],
}

/// A field that all generations have, until the calls that follow say otherwise.
pub(crate) const fn at(name: &'static str, dword: u8, low: u8, high: u8) -> Field {
    Field { name, is_address: false, places: [Some(Bits { dword, low, high }); 4] }
}

pub(crate) const fn flag(name: &'static str, dword: u8, bit: u8) -> Field {
    at(name, dword, bit, bit)
}

pub(crate) const fn address(name: &'static str, dword: u8, low: u8, high: u8) -> Field {
    Field { is_address: true, ..at(name, dword, low, high) }
}

impl Field {
    pub fn bits(&self, chip: &Chip) -> Option<Bits> {
        self.places[column(chip)]
    }

    /// Moves the field in this generation and all later ones.
    pub(crate) const fn then(self, version: u8, dword: u8, low: u8, high: u8) -> Self {
        self.place(version, u8::MAX, Some(Bits { dword, low, high }))
    }

    pub(crate) const fn since(self, version: u8) -> Self {
        self.place(0, version, None)
    }

    pub(crate) const fn before(self, version: u8) -> Self {
        self.place(version, u8::MAX, None)
    }

    const fn place(mut self, first: u8, end: u8, bits: Option<Bits>) -> Self {
        let mut column = 0;
        while column < VERSIONS.len() {
            if first <= VERSIONS[column] && VERSIONS[column] < end {
                self.places[column] = bits;
            }
            column += 1;
        }
        self
    }
}

#[derive(Debug)]
pub struct Description {
    /// As Intel's manuals have it.
    pub name: &'static str,
    /// A command's first dword, without its length and its fields.
    pub opcode: Option<u32>,
    /// In each generation; 0 where it does not exist.
    pub dwords: [u8; 4],
    pub fields: &'static [Field],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LayoutError {
    #[error("{layout} has {found} dwords, not {expected}")]
    Length { layout: &'static str, found: usize, expected: usize },
    #[error("{layout} sets bits {bits:#x} of dword {dword}, which are reserved or not simulated")]
    Bits { layout: &'static str, dword: usize, bits: u32 },
}

/// The longest layout.
const MOST_DWORDS: usize = 19;

impl Description {
    pub fn dwords(&self, chip: &Chip) -> usize {
        self.dwords[column(chip)].into()
    }

    /// A command's opcode and length, or 0.
    pub fn header(&self, chip: &Chip) -> u32 {
        self.opcode.map_or(0, |opcode| opcode | self.dwords(chip).saturating_sub(2) as u32)
    }

    pub(crate) fn write(&self, chip: &Chip, values: &[u64]) -> Vec<u32> {
        let mut words = vec![0; self.dwords(chip)];
        words[0] = self.header(chip);
        for (field, &value) in self.fields.iter().zip(values) {
            let Some(bits) = field.bits(chip) else { continue };
            let placed = u128::from(value) << if field.is_address { 0 } else { bits.low };
            assert!(placed & !u128::from(bits.mask()) == 0, "{value:#x} does not fit {}'s {}", self.name, field.name);
            bits.words().for_each(|(at, shift)| words[at] |= (placed >> shift) as u32);
        }
        words
    }

    pub(crate) fn read(&self, chip: &Chip, words: &[u32], values: &mut [u64]) -> Result<(), LayoutError> {
        let (layout, expected) = (self.name, self.dwords(chip));
        if words.len() != expected {
            return Err(LayoutError::Length { layout, found: words.len(), expected });
        }
        let mut left = [0; MOST_DWORDS];
        left[..expected].copy_from_slice(words);
        left[0] ^= self.header(chip);
        for (field, value) in self.fields.iter().zip(values) {
            let Some(bits) = field.bits(chip) else { continue };
            for (at, shift) in bits.words() {
                let mask = (bits.mask() >> shift) as u32;
                *value |= u64::from(words[at] & mask) << shift;
                left[at] &= !mask;
            }
            *value >>= if field.is_address { 0 } else { bits.low };
        }
        let stray = left.into_iter().enumerate().find(|&(_, bits)| bits != 0);
        stray.map_or(Ok(()), |(dword, bits)| Err(LayoutError::Bits { layout, dword, bits }))
    }
}

/// A command, a piece of state or a register.
pub trait Layout: Sized {
    const DESCRIPTION: Description;

    /// Leaves out the fields that the chip lacks. Panics if a value does not fit its field.
    fn write(&self, chip: &Chip) -> Vec<u32>;

    /// A field that the chip lacks is 0.
    fn read(chip: &Chip, words: &[u32]) -> Result<Self, LayoutError>;

    fn bytes(chip: &Chip) -> u64 {
        4 * Self::DESCRIPTION.dwords(chip) as u64
    }
}

macro_rules! layouts {
    ($(
        $(#[$doc:meta])*
        $type:ident = $name:literal, $opcode:expr, $dwords:tt {
            $($(#[$field_doc:meta])* $field:ident: $kind:ty = $place:expr,)*
        }
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $type {
                $($(#[$field_doc])* pub $field: $kind,)*
            }

            impl $crate::Layout for $type {
                const DESCRIPTION: $crate::Description =
                    $crate::Description { name: $name, opcode: $opcode, dwords: $dwords, fields: &[$($place),*] };

                fn write(&self, chip: &cruller_gen_isa::Chip) -> Vec<u32> {
                    Self::DESCRIPTION.write(chip, &[$(self.$field.into()),*])
                }

                fn read(chip: &cruller_gen_isa::Chip, words: &[u32]) -> Result<Self, $crate::LayoutError> {
                    let mut values = [0; Self::DESCRIPTION.fields.len()];
                    Self::DESCRIPTION.read(chip, words, &mut values)?;
                    let [$($field),*] = values;
                    Ok(Self { $($field: $crate::layout::Value::from_bits($field)),* })
                }
            }
        )*

        /// Every layout of this module.
        pub const ALL: &[$crate::Description] = &[$(<$type as $crate::Layout>::DESCRIPTION),*];
    };
}
pub(crate) use layouts;

pub(crate) trait Value {
    fn from_bits(bits: u64) -> Self;
}

impl Value for bool {
    fn from_bits(bits: u64) -> Self {
        bits != 0
    }
}

impl Value for u32 {
    fn from_bits(bits: u64) -> Self {
        bits as u32
    }
}

impl Value for u64 {
    fn from_bits(bits: u64) -> Self {
        bits
    }
}

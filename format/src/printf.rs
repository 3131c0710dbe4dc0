//! OpenCL C's printf formats, which the compiler parses and the driver prints.
//!
//! A call leaves a record of `u64`s in a [`crate::launch::PrintfBuffer`]: the format's index in
//! [`crate::program::ProgramInfo::printf_formats`], then a word for each scalar or vector element, in order.
//! An integer is extended, and the driver narrows it to the conversion's [`Length`]. A floating value is the
//! bits of an `f64`, `%s` an index into [`crate::program::ProgramInfo::printf_strings`], and `%p` the address.
//!
//! A string that is no literal is sent ahead in pieces, and its word is then a key with [`SENT_STRING`] set.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// In place of a format's index. A key and the string's next eight bytes follow; a NUL ends them early.
pub const STRING_PIECE: u64 = u64::MAX;
pub const SENT_STRING: u64 = 1 << 62;
/// The word of a null string.
pub const NO_STRING: u64 = u64::MAX;

/// The largest width or precision, which bounds the text of one call.
pub const MAX_FIELD: u32 = 1 << 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Format {
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Piece {
    Text(ByteBuf),
    Conversion(Conversion),
}

/// What follows a `%`. It takes one argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Conversion {
    /// The flag `-`.
    pub left: bool,
    /// The flag `+`.
    pub plus: bool,
    /// The flag ` `.
    pub space: bool,
    /// The flag `#`.
    pub alternate: bool,
    /// The flag `0`.
    pub zeros: bool,
    pub width: u32,
    pub precision: Option<u32>,
    /// The size of the vector, or 1.
    pub elements: u8,
    pub length: Length,
    /// One of `diouxXfFeEgGaAcsp`.
    pub letter: u8,
}

/// The length modifier: the width of an integer, or of a vector's elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Length {
    #[default]
    None,
    /// `hh`.
    Bits8,
    /// `h`.
    Bits16,
    /// `hl`.
    Bits32,
    /// `l`, `ll`, `j`, `z` or `t`.
    Bits64,
}

/// What a conversion takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `%c` too.
    Integer,
    Float,
    String,
    Pointer,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in the printf conversion '{conversion}': {cause}")]
pub struct FormatError {
    pub conversion: String,
    pub cause: &'static str,
}

impl Length {
    pub fn bits(self) -> Option<u32> {
        match self {
            Self::None => None,
            Self::Bits8 => Some(8),
            Self::Bits16 => Some(16),
            Self::Bits32 => Some(32),
            Self::Bits64 => Some(64),
        }
    }
}

impl Format {
    /// Parses a format up to its first NUL, if it has one.
    pub fn parse(format: &[u8]) -> Result<Self, FormatError> {
        let mut rest = format.split(|&byte| byte == 0).next().unwrap_or_default();
        let mut pieces = Vec::new();
        while let Some(&byte) = rest.split_off_first() {
            if byte == b'%' && !skip(&mut rest, "%") {
                let start = rest;
                pieces.push(Piece::Conversion(Conversion::parse(&mut rest).map_err(|cause| FormatError {
                    conversion: format!("%{}", start[..start.len() - rest.len()].escape_ascii()),
                    cause,
                })?));
            } else if let Some(Piece::Text(text)) = pieces.last_mut() {
                text.push(byte);
            } else {
                pieces.push(Piece::Text(ByteBuf::from([byte])));
            }
        }
        Ok(Self { pieces })
    }

    pub fn conversions(&self) -> impl Iterator<Item = &Conversion> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Conversion(conversion) => Some(conversion),
        })
    }

    /// The number of `u64`s in a record, the format's index included.
    pub fn record_words(&self) -> usize {
        1 + self.conversions().map(|conversion| usize::from(conversion.elements)).sum::<usize>()
    }
}

impl Conversion {
    pub fn class(&self) -> Class {
        match self.letter.to_ascii_lowercase() {
            b'f' | b'e' | b'g' | b'a' => Class::Float,
            b's' => Class::String,
            b'p' => Class::Pointer,
            _ => Class::Integer,
        }
    }

    fn parse(rest: &mut &[u8]) -> Result<Self, &'static str> {
        let mut this = Self { elements: 1, ..Self::default() };
        loop {
            *match rest.first() {
                Some(b'-') => &mut this.left,
                Some(b'+') => &mut this.plus,
                Some(b' ') => &mut this.space,
                Some(b'#') => &mut this.alternate,
                Some(b'0') => &mut this.zeros,
                _ => break,
            } = true;
            rest.split_off_first();
        }
        this.width = number(rest)?;
        if skip(rest, ".") {
            this.precision = Some(number(rest)?);
        }
        if skip(rest, "v") {
            this.elements = match number(rest)? {
                size @ (2 | 3 | 4 | 8 | 16) => size as u8,
                _ => return Err("a vector has 2, 3, 4, 8 or 16 elements"),
            };
        }
        this.length = [("hh", Length::Bits8), ("hl", Length::Bits32), ("h", Length::Bits16)]
            .into_iter()
            .chain(["ll", "l", "j", "z", "t"].map(|modifier| (modifier, Length::Bits64)))
            .find_map(|(modifier, length)| skip(rest, modifier).then_some(length))
            .unwrap_or_default();
        this.letter = *rest.split_off_first().ok_or("the format ends too early")?;
        match this.letter {
            b'*' => Err("OpenCL C takes no width or precision from an argument"),
            b'c' | b's' | b'p' if this.elements > 1 => Err("only numbers can be printed as a vector"),
            b'c' | b's' | b'p' if this.length != Length::None => Err("only numbers take a length modifier"),
            letter if !b"diouxXfFeEgGaAcsp".contains(&letter) => Err("OpenCL C has no such conversion"),
            _ if this.length == Length::Bits32 && this.elements == 1 => Err("'hl' needs a vector specifier"),
            _ if this.length == Length::Bits8 && this.class() == Class::Float => Err("'hh' needs an integer"),
            _ => Ok(this),
        }
    }
}

fn skip(rest: &mut &[u8], prefix: &str) -> bool {
    rest.strip_prefix(prefix.as_bytes()).map(|after| *rest = after).is_some()
}

/// Reads a decimal number; one without digits is 0.
fn number(rest: &mut &[u8]) -> Result<u32, &'static str> {
    let mut value = 0;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        value = value * 10 + u32::from(digit - b'0');
        *rest = after;
        if value > MAX_FIELD {
            return Err("a width or precision is at most 65536");
        }
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_part_of_a_conversion() {
        let format = Format::parse(b"100%% %-+08.3v4hlf\0%d").unwrap();
        let conversion = Conversion {
            left: true,
            plus: true,
            zeros: true,
            width: 8,
            precision: Some(3),
            elements: 4,
            length: Length::Bits32,
            letter: b'f',
            ..Conversion::default()
        };
        assert_eq!(format.pieces, [Piece::Text(ByteBuf::from(*b"100% ")), Piece::Conversion(conversion)]);
        assert_eq!(format.record_words(), 5);
    }

    #[test]
    fn errors_name_the_conversion() {
        for bad in ["%", "%n", "%*", "%v5", "%v2s", "%ls", "%hld", "%hhf", "%99999"] {
            assert_eq!(Format::parse(format!("%d {bad}").as_bytes()).unwrap_err().conversion, bad);
        }
    }
}

//! Program binaries.
//!
//! The layout is frozen, since every later release must open what users have stored. Numbers are little-endian.
//!
//! | bytes | field |
//! |---|---|
//! | 8 | `CRULLER\0` |
//! | 4 | the version, 1 |
//! | 32 | the BLAKE3 hash of all that follows |
//! | 1 | the [`Kind`] |
//! | 8 + n | the options, after their length |
//! | 8 + n | the module, after its length |
//! | the rest | nothing, or a [`Stamp`] and a [`Native`] in a form that only releases with that stamp know |

use crate::code::KernelCode;
use crate::program::ProgramInfo;
use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 8] = b"CRULLER\0";
const VERSION: u32 = 1;

/// Identifies a compiler, its launch ABI and a target.
pub type Stamp = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Object = 0,
    Library = 1,
    Executable = 2,
}

/// The part of a binary from which any release can rebuild the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Portable {
    pub kind: Kind,
    pub options: Vec<u8>,
    /// LLVM bitcode.
    pub module: Vec<u8>,
}

/// What an executable needs to run with no compiler.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    pub info: ProgramInfo,
    /// Each kernel's general code, unless it failed to compile.
    pub code: Vec<Option<KernelCode>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BinaryError {
    #[error("this is not a cruller program binary")]
    Foreign,
    #[error("the binary has version {0}, and so needs a newer cruller")]
    Newer(u32),
    #[error("the binary is damaged or cut short")]
    Damaged,
}

pub fn write(portable: &Portable, native: Option<(&Stamp, &Native)>) -> Vec<u8> {
    let mut body = vec![portable.kind as u8];
    for field in [&portable.options, &portable.module] {
        body.extend((field.len() as u64).to_le_bytes());
        body.extend(field);
    }
    if let Some((stamp, native)) = native {
        body.extend(stamp);
        body = postcard::to_extend(native, body).expect("plain data serialises");
    }
    [&MAGIC[..], &VERSION.to_le_bytes(), blake3::hash(&body).as_bytes(), &body].concat()
}

/// Returns the native part only if it has this stamp.
pub fn read(binary: &[u8], stamp: &Stamp) -> Result<(Portable, Option<Native>), BinaryError> {
    let rest = binary.strip_prefix(MAGIC).ok_or(BinaryError::Foreign)?;
    let (version, rest) = rest.split_first_chunk().ok_or(BinaryError::Damaged)?;
    match u32::from_le_bytes(*version) {
        VERSION => read_version_1(rest, stamp).ok_or(BinaryError::Damaged),
        0 => Err(BinaryError::Damaged),
        newer => Err(BinaryError::Newer(newer)),
    }
}

fn read_version_1(bytes: &[u8], stamp: &Stamp) -> Option<(Portable, Option<Native>)> {
    let (checksum, mut rest) = bytes.split_first_chunk::<32>()?;
    if blake3::hash(rest) != *checksum {
        return None;
    }
    let kind = *[Kind::Object, Kind::Library, Kind::Executable].get(usize::from(*rest.split_off_first()?))?;
    let mut field = || {
        let length = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
        Some(rest.split_off(..usize::try_from(length).ok()?)?.to_vec())
    };
    let portable = Portable { kind, options: field()?, module: field()? };
    let native = rest.strip_prefix(stamp).map(postcard::from_bytes).transpose().ok()?;
    Some((portable, native))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn portable() -> Portable {
        Portable { kind: Kind::Executable, options: b"-w".to_vec(), module: b"BC!".to_vec() }
    }

    #[test]
    fn the_layout_is_frozen() {
        let body = b"\x02\x02\0\0\0\0\0\0\0-w\x03\0\0\0\0\0\0\0BC!";
        let stored = [&b"CRULLER\0\x01\0\0\0"[..], blake3::hash(body).as_bytes(), body].concat();
        assert_eq!(write(&portable(), None), stored);
        assert_eq!(read(&stored, &[0; 32]), Ok((portable(), None)));
    }

    #[test]
    fn native_code_needs_its_stamp_and_all_damage_shows() {
        let native = Native { info: ProgramInfo::default(), code: vec![Some(KernelCode::default())] };
        let binary = write(&portable(), Some((&[1; 32], &native)));
        assert_eq!(read(&binary, &[1; 32]), Ok((portable(), Some(native))));
        assert_eq!(read(&binary, &[2; 32]), Ok((portable(), None)));
        for at in 0..binary.len() {
            let mut flipped = binary.clone();
            flipped[at] ^= 1;
            assert!(read(&flipped, &[1; 32]).is_err() && read(&binary[..at], &[1; 32]).is_err(), "byte {at}");
        }
    }
}

//! Source files as people save them, made into text that clang takes.

use crate::limits::{FILE_MIB, check_bytes};
use cruller_format::protocol::Dependency;
use encoding_rs::{Encoding, UTF_8};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// DOS ends a file with it.
const END_OF_FILE: &[u8] = b"\x1a";

/// Decodes UTF-16, and drops the marks that joined files leave at the starts of lines. Other bytes stay as they are.
pub fn clean(bytes: &[u8]) -> Cow<'_, [u8]> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes).filter(|found| found.0 != UTF_8) {
        // The last character's zero byte may have been taken for a terminator.
        let whole = [bytes, &[0][..bytes.len() % 2]].concat();
        return clean(encoding.decode(&whole).0.as_bytes()).into_owned().into();
    }
    let bytes = bytes.strip_suffix(END_OF_FILE).unwrap_or(bytes);
    if bytes.is_ascii() {
        return bytes.into();
    }
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    lines.flat_map(|line| line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line)).copied().collect()
}

struct Header {
    hash: [u8; 32],
    text: Vec<u8>,
}

/// The files on disk that clang has looked for, whether they are there or not.
#[derive(Default)]
pub struct Headers(BTreeMap<Vec<u8>, Option<Header>>);

impl Headers {
    /// Each is read once, so that its hash is that of the very bytes that are compiled.
    pub fn read(&mut self, path: &[u8]) -> Option<Vec<u8>> {
        let file = Path::new(OsStr::from_bytes(path));
        if file.starts_with("/.cruller") || file.is_dir() {
            return None;
        }
        let read = || {
            let about = fs::metadata(file).ok()?;
            let checked = about.is_file().then(|| check_bytes("this file", about.len(), FILE_MIB));
            let bytes = match checked.unwrap_or(Err("this is no regular file".into())) {
                Ok(()) => fs::read(file).ok()?,
                Err(cause) => format!("#error {cause}").into(),
            };
            Some(Header { hash: blake3::hash(&bytes).into(), text: clean(&bytes).into_owned() })
        };
        Some(self.0.entry(path.to_vec()).or_insert_with(read).as_ref()?.text.clone())
    }

    pub fn dependencies(self) -> Vec<Dependency> {
        self.0
            .into_iter()
            .map(|(path, found)| Dependency { path: path.into(), hash: found.map(|it| it.hash) })
            .collect()
    }
}

//! The disk cache, which any number of processes share.
//!
//! An entry is a file, named by its key, that appears whole or not at all and starts with a checksum. Entries are
//! spread over sixteen folders, and each keeps to its share of the size limit. No failure here fails a build.

use crate::os;
use crate::settings::CACHE_DIR;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub const SIZE_LIMIT: u64 = 1 << 30;
const FOLDERS: u8 = 16;
/// The claim of a process that has been stopped must not hold up the others for ever.
const PATIENCE: Duration = Duration::from_secs(30);
const TEMPORARY: &str = "partial-";

fn folder(number: u8) -> Option<PathBuf> {
    Some(CACHE_DIR.as_ref()?.join(format!("kernels-{:x}", number % FOLDERS)))
}

fn name(key: &[u8; 32]) -> String {
    blake3::Hash::from(*key).to_string()
}

pub fn load<T: DeserializeOwned>(key: &[u8; 32]) -> Option<T> {
    let (mut file, mut bytes) = (File::open(folder(key[0])?.join(name(key))).ok()?, Vec::new());
    // SAFETY: `geteuid` has no precondition.
    let is_ours = |about: &Metadata| about.uid() == unsafe { libc::geteuid() } && about.mode() & 0o022 == 0;
    file.metadata().ok().filter(is_ours)?;
    file.read_to_end(&mut bytes).ok()?;
    decode(key, &bytes)
}

pub fn decode<T: DeserializeOwned>(key: &[u8; 32], bytes: &[u8]) -> Option<T> {
    let (checksum, body) = bytes.split_first_chunk::<32>()?;
    (blake3::keyed_hash(key, body) == *checksum).then(|| postcard::from_bytes(body).ok())?
}

/// Entries are code that we run, so nobody else may write them.
fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Tells other threads and processes that an entry is being made.
pub struct Claim(File, PathBuf);

impl Drop for Claim {
    fn drop(&mut self) {
        // A forked child shares the file, so closing it would not do.
        let _ = (fs::remove_file(&self.1), self.0.unlock());
    }
}

/// Claims an entry, or else waits for whoever has. Either way it may be there by now.
pub fn claim(key: &[u8; 32]) -> Option<Claim> {
    let folder = folder(key[0]).filter(|folder| create(folder).is_ok())?;
    let path = folder.join(format!("{TEMPORARY}{}", name(key)));
    let file = File::options().read(true).write(true).create(true).truncate(false).open(&path).ok()?;
    let Err(TryLockError::WouldBlock) = file.try_lock() else {
        if os::limit(libc::RLIMIT_FSIZE) >= size_of::<libc::pid_t>() {
            let _ = file.write_all_at(&std::process::id().to_ne_bytes(), 0);
        }
        return Some(Claim(file, path));
    };
    let start = Instant::now();
    while matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
        && start.elapsed() < PATIENCE
        && !has_lost_its_maker(&file)
    {
        std::thread::sleep(Duration::from_millis(1) + start.elapsed() / 16);
    }
    None
}

/// The lock of a process that has ended lasts as long as the children that it forked.
fn has_lost_its_maker(claim: &File) -> bool {
    let mut id = [0; size_of::<libc::pid_t>()];
    // SAFETY: the signal 0 is never sent.
    claim.read_exact_at(&mut id, 0).is_ok() && unsafe { libc::kill(libc::pid_t::from_ne_bytes(id), 0) } != 0
}

pub fn store(key: &[u8; 32], value: &impl Serialize) {
    let Some(folder) = folder(key[0]) else { return };
    let write = || -> io::Result<()> {
        let body = postcard::to_stdvec(value).map_err(io::Error::other)?;
        // To write past this limit would raise a signal.
        if 32 + body.len() > os::limit(libc::RLIMIT_FSIZE) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        create(&folder)?;
        let mut file = tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(&folder)?;
        file.write_all(blake3::keyed_hash(key, &body).as_bytes())?;
        file.write_all(&body)?;
        file.persist(folder.join(name(key)))?;
        // A look at the whole folder costs more than a small entry does, so take one per 4 MiB written, on average.
        if usize::from(u16::from_le_bytes([key[1], key[2]])) * 64 < body.len().max(4096) {
            trim(&folder, SIZE_LIMIT / u64::from(FOLDERS));
        }
        Ok(())
    };
    if let Err(error) = write() {
        log::warn!("cannot write to the cache in {}: {error}", folder.display());
    }
}

/// Removes the entries that were used longest ago, until the rest fits in `limit` bytes.
fn trim(folder: &Path, limit: u64) {
    let mut entries: Vec<_> = entries_in(folder).collect();
    entries.sort_by_key(|(_, file)| std::cmp::Reverse(file.atime().max(file.mtime())));
    let mut total = 0;
    for (path, file) in entries {
        total += file.len().next_multiple_of(4096);
        if total > limit {
            // Another process may have been quicker.
            let _ = fs::remove_file(path);
        }
    }
}

fn entries_in(folder: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let is_ours = name.starts_with(TEMPORARY) || blake3::Hash::from_hex(name).is_ok();
        Some((entry.path(), entry.metadata().ok().filter(|_| is_ours)?))
    })
}

/// All files of the cache.
pub fn entries() -> impl Iterator<Item = (PathBuf, Metadata)> {
    (0..FOLDERS).filter_map(folder).flat_map(|folder| entries_in(&folder))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::UNIX_EPOCH;

    #[test]
    fn a_claim_lapses_with_its_maker() {
        let mut ended = std::process::Command::new("true").spawn().unwrap();
        ended.wait().unwrap();
        let claim = tempfile::tempfile().unwrap();
        assert!(!has_lost_its_maker(&claim));
        for (maker, is_lost) in [(std::process::id(), false), (ended.id(), true)] {
            claim.write_all_at(&maker.to_ne_bytes(), 0).unwrap();
            assert_eq!(has_lost_its_maker(&claim), is_lost);
        }
    }

    #[test]
    fn trimming_keeps_the_newest_entries_and_strangers() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [name(&[0; 32]), "notes".into(), name(&[2; 32]), name(&[3; 32])].map(|n| folder.path().join(n));
        for (age, path) in (0..).zip(&paths) {
            fs::write(path, [0; 4096]).unwrap();
            let time = UNIX_EPOCH + Duration::from_secs(age);
            fs::File::open(path)
                .unwrap()
                .set_times(fs::FileTimes::new().set_accessed(time).set_modified(time))
                .unwrap();
        }
        trim(folder.path(), 8192);
        assert_eq!(paths.map(|path| path.exists()), [false, true, true, true]);
    }
}

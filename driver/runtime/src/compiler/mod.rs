//! Gets the answers to compile requests: from the disk cache, or else from a `cruller-compiler` process.

pub(crate) mod ahead;
pub mod cache;
mod process;

pub use process::{installation, is_available, program, unload};

use crate::{Result, settings};
use cruller_format::binary::Stamp;
use cruller_format::protocol::{Dependency, Job, Output, Reply, Request};
use cruller_format::target::Target;
use serde::Serialize;
use serde_bytes::ByteBuf;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{env, fs};

/// Hashes a value together with the identity of the compiler that this driver was built with.
pub fn key(value: &impl Serialize) -> [u8; 32] {
    let identity = include_bytes!(concat!(env!("OUT_DIR"), "/compiler-identity"));
    blake3::keyed_hash(identity, &postcard::to_stdvec(value).expect("plain data serialises")).into()
}

/// The stamp of the native code that this driver can run on a target.
pub fn stamp(target: &Target) -> Stamp {
    key(target)
}

/// Answers a request. Fails only if the compiler is missing or crashes.
pub fn ask(target: &Target, mut job: Job) -> Result<Reply> {
    // The folder stays out of the key: all that it changes shows in the dependencies.
    let key = key(&(target, &job));
    if let Job::Compile { directory, .. } = &mut job {
        *directory = ByteBuf::from(env::current_dir().unwrap_or_default().into_os_string().into_vec());
    }
    recall(&key).map_or_else(|| ask_and_store(&key, target, job), Ok)
}

/// The cached reply with this key, if the files that it depends on are unchanged.
pub(crate) fn recall(key: &[u8; 32]) -> Option<Reply> {
    // Dumps come from a compiler at work.
    if settings::DEBUG.iter().any(|word| word.starts_with("dump") || word.starts_with("time")) {
        return None;
    }
    cache::load(key).filter(|reply| dependencies(reply).is_some_and(|files| files.iter().all(is_unchanged)))
}

pub(crate) fn ask_and_store(key: &[u8; 32], target: &Target, job: Job) -> Result<Reply> {
    // Processes that start together, as MPI's ranks do, compile each thing once.
    let _claim = cache::claim(key);
    if let Some(reply) = recall(key) {
        return Ok(reply);
    }
    log::debug!("asking the compiler");
    let reply = process::ask(&Request { target: target.clone(), job })?;
    if dependencies(&reply).is_some() {
        cache::store(key, &reply);
    }
    Ok(reply)
}

/// `None` for a reply that must not be cached.
fn dependencies(reply: &Reply) -> Option<&[Dependency]> {
    match reply.result.as_ref().ok()? {
        Output::Module { dependencies, .. } => dependencies.as_deref(),
        Output::Code(_) => Some(&[]),
        Output::Text(_) => None,
    }
}

fn is_unchanged(file: &Dependency) -> bool {
    let path = OsStr::from_bytes(&file.path);
    match file.hash {
        Some(hash) => fs::read(path).is_ok_and(|contents| blake3::hash(&contents) == hash),
        None => fs::metadata(path).is_err(),
    }
}

//! The environment variables, each read once.

use crate::os::Lazy;
use std::env;
use std::path::PathBuf;

/// The words of `CRULLER_DEBUG`.
pub static DEBUG: Lazy<Vec<String>> = Lazy::new(|| words("CRULLER_DEBUG"));

/// The words of `CRULLER_DEVICES`.
pub static DEVICES: Lazy<Vec<String>> = Lazy::new(|| words("CRULLER_DEVICES"));

/// The cache's folder. An empty `CRULLER_CACHE_DIR` asks for none.
pub static CACHE_DIR: Lazy<Option<PathBuf>> = Lazy::new(|| match env::var_os("CRULLER_CACHE_DIR") {
    // This fails for an empty path.
    Some(folder) => std::path::absolute(folder).ok(),
    None => Some(user_cache_dir()?.join("cruller")),
});

/// Whether `CRULLER_PERF_MAP` asks for kernels' names to be told to Linux's `perf`.
pub static PERF_MAP: Lazy<bool> = Lazy::new(|| words("CRULLER_PERF_MAP").iter().any(|word| word != "0"));

/// How `cruller profile` names the folder that processes record in.
pub const PROFILE_VARIABLE: &str = "CRULLER_PROFILE_DIR";
pub static PROFILE_DIR: Lazy<Option<PathBuf>> = Lazy::new(|| env::var_os(PROFILE_VARIABLE).map(PathBuf::from));

fn user_cache_dir() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

fn words(variable: &str) -> Vec<String> {
    let value = env::var(variable).unwrap_or_default();
    value.split([',', ' ']).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Sends the log to standard error, if `CRULLER_LOG` asks for it.
pub fn start_logging() {
    if let Ok(filter) = env::var("CRULLER_LOG") {
        // A second call changes nothing.
        let _ = env_logger::Builder::new().parse_filters(&filter).try_init();
    }
}

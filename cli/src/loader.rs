//! Tells the ICD loader of the library: for one program, or for the whole system.

use anyhow::{Context, Result, ensure};
use cruller_runtime::compiler::installation;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const VENDORS: &str = "/etc/OpenCL/vendors";
const ENTRY: &str = "cruller.icd";

#[derive(clap::Args)]
pub struct Vendors {
    /// The loader's folder of .icd files
    #[arg(long, default_value = VENDORS)]
    vendors: PathBuf,
}

impl Vendors {
    pub fn install(&self) -> Result<()> {
        register(&self.vendors, &library()?)
    }

    pub fn uninstall(&self) -> Result<()> {
        let entry = self.vendors.join(ENTRY);
        fs::remove_file(&entry).with_context(|| format!("cannot remove {}", entry.display()))
    }
}

/// Whether a program that is started as this one was would find this copy of the driver.
pub fn check_registration() -> Result<()> {
    let entry = Path::new(&std::env::var_os("OCL_ICD_VENDORS").unwrap_or(VENDORS.into())).join(ENTRY);
    let line = fs::read(&entry)
        .with_context(|| format!("The loader does not know cruller, since {} cannot be read", entry.display()))?;
    let named = Path::new(OsStr::from_bytes(line.trim_ascii()));
    ensure!(
        named.canonicalize().ok() == Some(library()?),
        "{} names another copy, {}",
        entry.display(),
        named.display()
    );
    Ok(())
}

fn library() -> Result<PathBuf> {
    let library = installation().join("libcruller.so");
    ensure!(library.is_file(), "{} is missing", library.display());
    Ok(library)
}

/// Gives a folder an entry for the library. A loader that reads the folder meanwhile sees all of it or nothing.
fn register(folder: &Path, library: &Path) -> Result<()> {
    let (entry, line) = (folder.join(ENTRY), [library.as_os_str().as_encoded_bytes(), b"\n"].concat());
    if fs::read(&entry).is_ok_and(|present| present == line) {
        return Ok(());
    }
    let write = || -> Result<()> {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&line)?;
        Ok(file.persist(&entry)?.set_permissions(Permissions::from_mode(0o644))?)
    };
    write().with_context(|| format!("cannot write {}", entry.display()))
}

/// Becomes the program, so that its signals and its exit status are its own.
pub fn run(words: &[OsString]) -> Result<()> {
    Err(command(words)?.exec()).with_context(|| format!("cannot run {}", words[0].display()))
}

/// A program and its arguments, with cruller as its only platform.
pub fn command(words: &[OsString]) -> Result<Command> {
    let library = library()?;
    let mut folder = installation().join("cruller-vendors");
    // The installation may be read-only.
    if register(&folder, &library).is_err() {
        folder = tempfile::tempdir().context("cannot make a temporary folder")?.keep();
        register(&folder, &library)?;
    }
    let mut command = Command::new(&words[0]);
    // Some versions of the Khronos loader need the final slash.
    command.args(&words[1..]).env("OCL_ICD_VENDORS", folder.join("")).env_remove("OCL_ICD_FILENAMES");
    Ok(command)
}

//! The `cruller` command.

mod compile;
mod loader;
mod profile;

use anyhow::{Context, Result};
use clap::Parser;
use cruller_runtime::compiler::{self, cache};
use cruller_runtime::device::{self, Opened, RootDevice};
use cruller_runtime::settings;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::process::ExitCode;

/// An OpenCL driver.
#[derive(Parser)]
#[command(name = "cruller", version)]
enum Command {
    /// Run a program with cruller as its only OpenCL platform
    Run {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Run a program, and report where its kernels spend their time, line by line
    Profile(profile::Arguments),
    /// List each device, and for each missing one the reason
    Devices,
    /// Compile an OpenCL C file
    Compile(compile::Arguments),
    /// Register cruller with the system's ICD loader
    Install(loader::Vendors),
    /// Undo `install`
    Uninstall(loader::Vendors),
    /// Show or clear the cache of compiled kernels
    Cache {
        /// Remove all entries
        #[arg(long)]
        clear: bool,
    },
}

fn main() -> ExitCode {
    settings::start_logging();
    let result = match Command::parse() {
        Command::Run { command } => loader::run(&command),
        Command::Profile(arguments) => profile::run(&arguments),
        Command::Devices => list_devices(),
        Command::Compile(arguments) => compile::run(&arguments),
        Command::Install(vendors) => vendors.install(),
        Command::Uninstall(vendors) => vendors.uninstall(),
        Command::Cache { clear } => show_cache(clear),
    };
    match result {
        Err(error) if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) => {
            eprintln!("cruller: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn devices() -> Vec<(&'static str, Opened<&'static RootDevice>)> {
    device::discover(&Vec::from_iter(
        [cruller_cpu::DRIVER, cruller_nvidia::DRIVER].into_iter().chain(cruller_gen::DRIVERS),
    ))
}

fn list_devices() -> Result<()> {
    let mut out = io::stdout();
    for (key, device) in devices() {
        match device.map(|device| device.properties()) {
            Ok(about) => {
                let (name, units, memory) = (&about.name, about.compute_units, about.global_memory >> 20);
                writeln!(out, "{key}: {name}, {units} compute units, {memory} MiB, {:?}", about.target.machine)?;
            }
            Err(reason) => writeln!(out, "{key}: missing, since {reason}")?,
        }
    }
    if !compiler::is_available() {
        let folder = compiler::installation().display();
        writeln!(out, "There is no cruller-compiler in {folder}, so only binaries and cached kernels run.")?;
    }
    Ok(())
}

fn show_cache(clear: bool) -> Result<()> {
    let folder = settings::CACHE_DIR.as_ref().context("there is no cache: set CRULLER_CACHE_DIR or HOME")?;
    for (path, _) in cache::entries().filter(|_| clear) {
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    let sizes: Vec<_> = cache::entries().map(|(_, file)| file.len()).collect();
    let (used, limit) = (sizes.iter().sum::<u64>().div_ceil(1 << 20), cache::SIZE_LIMIT >> 20);
    Ok(writeln!(io::stdout(), "{}: {} entries, {used} of {limit} MiB", folder.display(), sizes.len())?)
}

//! The `cruller` command.

mod compile;
mod devices;
mod loader;
mod profile;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use cruller_runtime::compiler::cache;
use cruller_runtime::settings;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

const AFTER_HELP: &str = "\
Environment:
  CRULLER_DEVICES    The devices to show, with commas between; `cruller devices` lists their names
  CRULLER_CACHE_DIR  Where compiled kernels are kept; empty for nowhere
  CRULLER_LOG        `error` prints the cause of each error code, and `debug` much more";

/// An OpenCL driver for x86-64 CPUs, NVIDIA GPUs and Intel Gen 7 to 9 GPUs
#[derive(Parser)]
#[command(name = "cruller", version, after_help = AFTER_HELP)]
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
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
}

fn main() -> ExitCode {
    settings::start_logging();
    let result = match Command::parse() {
        Command::Run { command } => loader::run(&command),
        Command::Profile(arguments) => profile::run(&arguments),
        Command::Devices => devices::list(),
        Command::Compile(arguments) => compile::run(&arguments),
        Command::Install(vendors) => vendors.install(),
        Command::Uninstall(vendors) => vendors.uninstall(),
        Command::Cache { clear } => show_cache(clear),
        Command::Completions { shell } => print_completions(shell),
        Command::Manual { folder } => fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Command::command(), &folder))
            .map_err(Into::into),
    };
    match result {
        Err(error) if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) => {
            eprintln!("cruller: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // It would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "cruller", &mut script);
    Ok(io::stdout().write_all(&script)?)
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

//! The referees as a command, for `bench/gen`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use cruller_gen_isa::Chip;
use cruller_gen_referee::intel_kernel::IntelKernel;
use cruller_gen_referee::intel_launch::{Argument, Range, launch};
use cruller_gen_referee::{Result, check_disassembly};

#[derive(Parser)]
enum Command {
    /// Checks that Intel's disassemblers read machine code as we do
    Check {
        #[arg(value_parser = chip)]
        chip: &'static Chip,
        code: PathBuf,
    },
    /// Runs the kernel in ocloc's device binary on the simulator, and prints its counts
    Run {
        #[arg(value_parser = chip)]
        chip: &'static Chip,
        binary: PathBuf,
        #[arg(long, required = true, value_delimiter = ',')]
        global: Vec<u32>,
        #[arg(long, required = true, value_delimiter = ',')]
        local: Vec<u32>,
        /// Files named for their kind: *.value, *.buffer (rewritten), *.image, or *.local (of that size)
        arguments: Vec<PathBuf>,
    },
}

fn chip(name: &str) -> std::result::Result<&'static Chip, &'static str> {
    Chip::named(name).ok_or("the generations are gen7, gen75, gen8 and gen9")
}

fn argument(path: &Path) -> Result<Argument> {
    let bytes = fs::read(path)?;
    Ok(match path.extension().and_then(|kind| kind.to_str()) {
        Some("value") => Argument::Value(bytes),
        Some("buffer") => Argument::Buffer(bytes),
        Some("image") => Argument::Image(bytes),
        Some("local") => Argument::Local(bytes.len() as u32),
        _ => return Err(format!("{} is no kind of argument", path.display()).into()),
    })
}

fn run(command: Command) -> Result {
    match command {
        Command::Check { chip, code } => check_disassembly(chip, &fs::read(code)?),
        Command::Run { chip, binary, global, local, arguments: paths } => {
            let sizes = |given: &[u32]| [0, 1, 2].map(|dimension| given.get(dimension).copied().unwrap_or(1));
            let range = Range { dimensions: global.len() as u32, global: sizes(&global), local: sizes(&local) };
            let mut arguments = paths.iter().map(|path| argument(path)).collect::<Result<Vec<_>>>()?;
            let counts = launch(chip, &IntelKernel::parse(&fs::read(binary)?)?, &range, &mut arguments)?;
            for (path, argument) in paths.iter().zip(arguments) {
                if let Argument::Buffer(bytes) = argument {
                    fs::write(path, bytes)?;
                }
            }
            println!("{counts:?}");
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    run(Command::parse()).map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

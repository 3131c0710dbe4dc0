//! Compares a device with the interpreter on random kernels, and a sample of them with a host program.

mod case;
mod device;
mod generate;
mod judge;
mod reduce;
mod run;
mod types;

use case::Case;
use clap::Parser;
use device::Device;
use judge::{Judge, Verdict};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Parser)]
#[command(about)]
struct Options {
    /// Seeds, ranges of them such as 0..100, and case files
    #[arg(required_unless_present = "worker")]
    cases: Vec<String>,
    /// The device that seeds make cases for
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// The folder with cruller and libcruller.so [default: this program's]
    #[arg(long, value_name = "FOLDER")]
    build: Option<PathBuf>,
    /// Use this CRULLER_DEBUG in place of each case's own
    #[arg(long, value_name = "FLAGS")]
    setting: Vec<String>,
    /// Run one case in so many as a host program too; 0 for none
    #[arg(long, value_name = "COUNT", default_value_t = 4)]
    host_every: usize,
    /// Shrink each failing case
    #[arg(long)]
    reduce: bool,
    /// Write failing cases here instead of printing them
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// Print the cases, and run nothing
    #[arg(long)]
    print: bool,
    /// Cases to run at once [default: the number of cores]
    #[arg(long, short)]
    jobs: Option<usize>,
    #[arg(long, hide = true)]
    worker: Option<String>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    on_host: usize,
    skipped: usize,
    failed: usize,
}

fn expand(name: &str) -> Vec<String> {
    match name.split_once("..").map(|(from, to)| (from.parse::<u64>(), to.parse())) {
        Some((Ok(from), Ok(to))) => (from..to).map(|seed| seed.to_string()).collect(),
        _ => vec![name.into()],
    }
}

fn load(name: &str, device: Device) -> Result<Case, String> {
    let read = |_| std::fs::read_to_string(name).map_err(|error| error.to_string())?.parse();
    name.parse().map(|seed| generate::generate(seed, device)).or_else(read).map_err(|error| format!("{name}: {error}"))
}

fn try_case(options: &Options, judge: &Judge, number: usize, name: &str) -> Result<Verdict, String> {
    let mut case = load(name, options.device)?;
    if !options.setting.is_empty() {
        case.launch.settings.clone_from(&options.setting);
        if !case.launch.contracts_alike() {
            case.source.insert_str(0, &format!("{}\n", generate::NO_CONTRACTION));
        }
    }
    let verdict = judge.verdict(&case, number.checked_rem(options.host_every) == Some(0));
    if let Verdict::Failed(stage, message) = &verdict {
        let case = if options.reduce { judge.reduce(&case, stage, message) } else { case };
        let report = format!("FAILED {name} in {stage:?}: {message}");
        match &options.save {
            None => println!("{report}\n{case}"),
            Some(folder) => {
                let file = folder.join(Path::new(name).file_name().unwrap_or_default()).with_extension("cl");
                println!("{report}");
                std::fs::write(&file, case.to_string()).map_err(|error| format!("{}: {error}", file.display()))?;
            }
        }
    }
    Ok(verdict)
}

fn try_all(options: &Options, names: &[String]) -> Result<Tally, String> {
    let beside = || std::env::current_exe().map(|program| program.with_file_name(""));
    let build = options.build.as_ref().map_or_else(beside, std::path::absolute).map_err(|error| error.to_string())?;
    let (judge, next, tally) = (Judge { build }, AtomicUsize::new(0), Mutex::new(Tally::default()));
    let work = || -> Result<(), String> {
        while let number = next.fetch_add(1, Relaxed)
            && let Some(name) = names.get(number)
        {
            let verdict = try_case(options, &judge, number, name)?;
            let mut tally = tally.lock().unwrap();
            match verdict {
                Verdict::Passed { on_host } => {
                    (tally.passed, tally.on_host) = (tally.passed + 1, tally.on_host + usize::from(on_host))
                }
                Verdict::Skipped => tally.skipped += 1,
                Verdict::Failed(..) => tally.failed += 1,
            }
        }
        Ok(())
    };
    let jobs = options.jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap())
    })?;
    Ok(tally.into_inner().unwrap())
}

fn run(options: &Options) -> Result<(), String> {
    let names: Vec<_> = options.cases.iter().flat_map(|name| expand(name)).collect();
    if let Some(file) = &options.worker {
        return run::device::work(&load(file, options.device)?);
    } else if options.print {
        return names.iter().try_for_each(|name| load(name, options.device).map(|case| print!("{case}")));
    }
    let Tally { passed, on_host, skipped, failed } = try_all(options, &names)?;
    println!("{passed} passed ({on_host} on the host too), {skipped} skipped, {failed} failed");
    match failed {
        0 if 10 * skipped > passed => Err("too many cases were skipped".into()),
        0 => Ok(()),
        _ => Err("some cases failed; --reduce shrinks them".into()),
    }
}

fn main() -> ExitCode {
    run(&Options::parse()).inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

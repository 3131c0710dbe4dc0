//! `cruller compile`: builds a file as the driver would, and writes one stage's result.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use cruller_format::code::intel::{GenCode, Generation};
use cruller_format::protocol::{Emit, Output};
use cruller_format::target::Machine;
use cruller_runtime::compiler;
use cruller_runtime::context::Context;
use cruller_runtime::device::RootDevice;
use cruller_runtime::executable::Executable;
use cruller_runtime::program::{Origin, Program};
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Arguments {
    /// The OpenCL C source
    file: PathBuf,
    /// The device, as `cruller devices` names it; or gen7, gen75, gen8, gen9 or one like sm90, which need not be there
    #[arg(long, default_value = "cpu")]
    device: String,
    #[arg(long, value_enum, default_value = "binary")]
    emit: Stage,
    /// Only this kernel, for all but a binary
    #[arg(long)]
    kernel: Option<String>,
    /// The options of clBuildProgram
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    options: OsString,
    /// Where to write [default: standard output]
    #[arg(short, long)]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Stage {
    /// cruller's IR
    Ir,
    /// The device's assembly language
    Asm,
    /// One kernel's bare machine code
    Code,
    /// A program for clCreateProgramWithBinary
    Binary,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let executable = build(arguments)?;
    let all = &executable.info.kernels;
    let is_chosen = |index: &usize| arguments.kernel.as_ref().is_none_or(|name| *name == all[*index].name);
    let kernels: Vec<_> = (0..all.len()).filter(is_chosen).collect();
    if let Some(name) = &arguments.kernel {
        ensure!(!kernels.is_empty(), "the program has no kernel called {name}");
    }
    let bytes = match (arguments.emit, &kernels[..]) {
        (Stage::Ir, _) => text(&executable, &kernels, Emit::Ir)?,
        (Stage::Asm, _) => text(&executable, &kernels, Emit::Assembly)?,
        (Stage::Code, &[kernel]) => executable.general(kernel)?.image.clone(),
        (Stage::Code, _) => bail!("the program has {} kernels; choose one with --kernel", kernels.len()),
        (Stage::Binary, _) => {
            let binary = executable.to_binary();
            // A binary leaves out the code of a kernel that fails.
            (0..all.len()).try_for_each(|kernel| executable.general(kernel).map(drop))?;
            binary
        }
    };
    if matches!(executable.target.machine, Machine::Gen(_)) && !matches!(arguments.emit, Stage::Ir) {
        for &kernel in &kernels {
            let (name, code) = (&all[kernel].name, executable.general(kernel)?);
            let GenCode { registers, spills, .. } = code.intel();
            eprintln!("{name}: SIMD{}, {registers} registers, {spills} spilled", code.lanes);
        }
    }
    match &arguments.output {
        Some(path) if path != "-" => fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display())),
        _ => Ok(io::stdout().write_all(&bytes)?),
    }
}

fn device(key: &str) -> Result<&'static RootDevice> {
    if let Some(capability) = key.strip_prefix("sm").and_then(|digits| digits.parse().ok()) {
        return Ok(RootDevice::new(cruller_nvidia::offline(capability)));
    }
    if let Some(generation) = Generation::ALL.into_iter().find(|generation| generation.name() == key) {
        return Ok(RootDevice::new(cruller_gen::simulated(generation)));
    }
    let (_, device) =
        crate::devices::all().into_iter().find(|(own, _)| *own == key).context(format!("no device is called {key}"))?;
    device.map_err(|reason| anyhow!("the device {key} is missing, since {reason}"))
}

fn build(Arguments { file, device: key, options, .. }: &Arguments) -> Result<Arc<Executable>> {
    let device = device(key)?;
    let source = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let context = Context::new(vec![device], Vec::new(), None);
    let program = Program::new(context, vec![device], Origin::Source(source));
    // As with any compiler, headers beside the file are found.
    let folder = file.parent().filter(|folder| *folder != "").unwrap_or(Path::new(".")).as_os_str();
    let options = [b"-I \"", folder.as_encoded_bytes(), b"\" ", options.as_encoded_bytes()].concat();
    program.build(&[device], &options).map_err(|error| anyhow!("{}: {}", file.display(), error.message.trim_end()))?;
    eprint!("{}", program.build_for(device)?.log);
    Ok(program.executables()?[0].executable.clone())
}

fn text(executable: &Executable, kernels: &[usize], emit: Emit) -> Result<Vec<u8>> {
    let mut all = String::new();
    for &kernel in kernels {
        let reply = compiler::ask(executable.target, executable.job(kernel, None, emit))?;
        let Ok(Output::Text(text)) = reply.result else { bail!("{}", reply.log.trim_end()) };
        all += &text;
    }
    Ok(all.into())
}

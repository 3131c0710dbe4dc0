//! Runs a case in the interpreter, on the IR that the front end makes of it.

use crate::case::{Argument, Case};
use cruller_ir::interpret::{self, Error, Launch};
use cruller_ir::{Module, verify};
use std::path::Path;
use std::process::Command;

/// More than the local variables of any case take.
const LOCAL_BYTES: usize = 20 << 10;
const STEP_LIMIT: u64 = 20_000_000;

/// The kernel's IR, from the `cruller` in the folder `build`.
pub fn compile(case: &Case, build: &Path, scratch: &Path) -> Result<Module, String> {
    let (source, ir) = (scratch.join("interpreted.cl"), scratch.join("interpreted.ir"));
    super::write(&source, case.to_string())?;
    let mut command = Command::new(build.join("cruller"));
    command.arg("compile").arg(source).args(["--emit", "ir", "-o"]).arg(&ir);
    command
        .arg(format!("--options={}", case.launch.options))
        .env("CRULLER_CACHE_DIR", "")
        .env_remove("CRULLER_DEBUG")
        .env_remove("CRULLER_DEVICES");
    super::output(&mut command)?;
    let module = std::fs::read_to_string(ir).map_err(|error| error.to_string())?.parse()?;
    verify(&module).map(|()| module)
}

/// Runs twice, in opposite orders and with different unspecified values: a difference is a fault of the kernel.
pub fn run(case: &Case, module: &Module) -> Result<Vec<u8>, Error> {
    let argument = |(position, argument): (usize, &Argument)| match *argument {
        Argument::Buffer(..) | Argument::Alias => interpret::Argument::Buffer(case.launch.buffer_index(position)),
        Argument::Integer(_, number) => interpret::Argument::Value(number.to_le_bytes().into()),
        Argument::Local(bytes) => interpret::Argument::Local(bytes),
    };
    let arguments = case.launch.arguments.iter().enumerate().map(argument).collect();
    let mut launch = Launch::new(case.launch.range(), arguments, case.launch.initial_buffers());
    (launch.local_bytes, launch.step_limit) = (LOCAL_BYTES, STEP_LIMIT);
    let forwards = interpret::run(module, &launch)?.buffers.concat();
    let backwards = interpret::run(module, &Launch { backwards: true, unspecified: 0x12, ..launch })?.buffers.concat();
    let agreement = case.launch.compare(&backwards, &forwards);
    agreement.map(|()| forwards).map_err(|difference| Error::Fault(format!("the result is not defined: {difference}")))
}

//! The ways to run a case. Each gives its buffers afterwards, joined, or says what went wrong.

pub mod device;
pub mod host;
pub mod interpreter;
pub mod profile;

use std::collections::HashSet;
use std::process::Command;

/// Runs a program, and gives its standard output.
fn output(command: &mut Command) -> Result<Vec<u8>, String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot start {program}: {error}"))?;
    if !output.status.success() {
        let (errors, mut seen) = (String::from_utf8_lossy(&output.stderr), HashSet::new());
        // A compiler's panic comes in its own output, in the driver's log and in the build log.
        let lines: Vec<_> =
            errors.lines().map(str::trim).filter(|&line| seen.insert(line.rsplit(") ").next())).collect();
        return Err(format!("{}: {}", output.status, lines.join("\n")));
    }
    Ok(output.stdout)
}

fn write(path: &std::path::Path, contents: impl AsRef<[u8]>) -> Result<(), String> {
    std::fs::write(path, contents).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

//! Holds the profiler's line counts to those of a host program, in which each statement counts itself.

use super::{device, host};
use crate::case::Case;
use serde_json::Value;
use std::path::Path;
use std::process::Command;

/// Whether a line is a statement that runs once each time that control comes to it.
fn is_simple(line: &str) -> bool {
    let (text, starts) = (line.trim_start(), ["}", "case", "default", "else", "do ", "#"]);
    line.starts_with(' ')
        && !starts.iter().any(|start| text.starts_with(start))
        && !["for (", "while (", ":;"].iter().any(|part| text.contains(part))
}

/// How often each line runs, by its number.
pub fn expected_runs(case: &Case, scratch: &Path) -> Result<Vec<u64>, String> {
    let counting = |(line, number): (&str, u32)| match is_simple(line) {
        true => format!("host_line({number});{line}\n"),
        false => format!("{line}\n"),
    };
    let source = ["void host_line(int number);\n".into()].into_iter().chain(case.source.lines().zip(1..).map(counting));
    let output = host::run(&Case { source: source.collect(), ..case.clone() }, scratch)?;
    let counts = &output[case.launch.initial_buffers().iter().map(Vec::len).sum()..];
    Ok(counts.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
}

/// Runs a case under the profiler, checks its counts, and returns its buffers.
pub fn run(case: &Case, build: &Path, setting: &str, scratch: &Path, expected: &[u64]) -> Result<Vec<u8>, String> {
    let (mut profiler, file) = (Command::new(build.join("cruller")), scratch.join("profile.json"));
    profiler.args(["profile", "--json"]).arg(&file).arg("--").arg(device::this_program()?);
    let buffers = device::run_with(profiler, case, &build.join("libcruller.so"), setting, scratch)?;
    let text = std::fs::read(file).map_err(|error| error.to_string())?;
    let report: Value = serde_json::from_slice(&text).map_err(|error| error.to_string())?;
    let lines = report["kernels"][0]["lines"].as_array().ok_or("the profile has no lines")?;
    for (text, number) in case.source.lines().zip(1usize..).filter(|line| is_simple(line.0)) {
        let found = lines.iter().find(|line| line["line"] == number).and_then(|line| line["runs"].as_u64());
        let expected = expected.get(number).copied().unwrap_or(0);
        // A declaration, or a test of a constant, may have no code.
        let has_code = found.is_some() || (text.contains(" = ") && !text.contains("if ("));
        if has_code && found.unwrap_or(0) != expected {
            return Err(format!("line {number} ran {found:?} times, not {expected}: {text}"));
        }
    }
    Ok(buffers)
}

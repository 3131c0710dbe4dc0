//! Intel's tools as referees: a compiler and a simulator by the same hands could share a mistake.

pub mod gen4disasm;
pub mod iga;
pub mod intel_kernel;
pub mod intel_launch;

use std::process::Command;

use cruller_gen_isa::Chip;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Checks that Intel's disassembler for the generation reads `code` as we do.
pub fn check_disassembly(chip: &Chip, code: &[u8]) -> Result {
    if chip.far_jumps { iga::check(chip, code) } else { gen4disasm::check(chip, code) }
}

/// What a tool prints.
fn output(command: &mut Command) -> Result<String> {
    let tool = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("{tool}: {error}"))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    if !output.status.success() {
        return Err(format!("{tool} failed: {}{printed}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(printed.into())
}

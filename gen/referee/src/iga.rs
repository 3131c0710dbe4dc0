//! `iga64`, Intel's assembler for Gen7.5 and later, whose syntax our listing follows.

use std::process::Command;

use cruller_gen_isa::{Chip, disassemble};

use crate::{Result, output};

/// Intel's listing, with floats as their bits.
pub fn listing(chip: &Chip, code: &[u8]) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, code)?;
    let platform = match chip.version {
        70 | 75 => "-p=7p5".into(),
        version => format!("-p={}", version / 10),
    };
    output(Command::new("iga64").args(["-d", "-Xprint-hex-floats", &platform]).arg(file.path()))
}

pub fn check(chip: &Chip, code: &[u8]) -> Result {
    let (ours, theirs) = (instructions(&disassemble(chip, code)?), instructions(&listing(chip, code)?));
    match ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs) {
        Some((ours, theirs)) => Err(format!("on {}, iga64 reads `{ours}` as `{theirs}`", chip.name).into()),
        None if ours.len() != theirs.len() => {
            Err(format!("iga64 finds {} of {} instructions", theirs.len(), ours.len()).into())
        }
        None => Ok(()),
    }
}

/// The lines of a listing, less labels, comments and spacing. Jumps name their targets by offset.
fn instructions(listing: &str) -> Vec<String> {
    let lines = listing.lines().filter_map(|line| line.split("//").next()).map(str::trim);
    let words = |line: &str| line.split_whitespace().map(plain).collect::<Vec<_>>().join(" ");
    lines.filter(|line| !line.is_empty() && !line.ends_with(':')).map(words).collect()
}

/// One spelling for each float, and for the destination of a `send`, whose type means nothing.
fn plain(word: &str) -> String {
    let bits = match word.rsplit_once(':') {
        Some((value, "f")) => value.parse::<f32>().ok().map(|value| format!("0x{:X}:f", value.to_bits())),
        Some((value, "df")) => value.parse::<f64>().ok().map(|value| format!("0x{:X}:df", value.to_bits())),
        _ => None,
    };
    bits.unwrap_or_else(|| {
        if word.contains(['<', '.']) || word.starts_with(|c: char| !c.is_alphabetic()) {
            word
        } else {
            word.split(':').next().unwrap_or(word)
        }
        .into()
    })
}

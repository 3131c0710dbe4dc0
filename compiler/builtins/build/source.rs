//! From a source file to bitcode.
//!
//! A file is a template: a line such as `// each N: 2 4` has it compiled once for each value of the macro `N`, and
//! several such lines give every combination.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;

/// With `-O2` clang annotates its output for an optimiser, though the passes that run are ours.
const CLANG_FLAGS: &str = "-cc1 -triple spir64-unknown-unknown -x cl -cl-std=CL3.0 -Ilibrary -Wall -Werror \
    -Wno-unused-function -O2 -disable-lifetime-markers -disable-llvm-passes -ffp-contract=off -cl-fp32-correctly-rounded-divide-sqrt \
    -ferror-limit 5 -fno-convergent-functions -relaxed-aliasing -fwrapv -no-enable-noundef-analysis -discard-value-names -Qn -o -";

pub fn find(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            sources.extend(find(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "cl") {
            sources.push(path);
        }
    }
    Ok(sources)
}

/// The optimised bitcode of a file, which is kept in `out` until the file, a header or this build script changes.
pub fn compile(path: &Path, tools: &Path, out: &Path, optimise: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let unit = out.join(path.display().to_string().replace('/', "-"));
    fs::write(&unit, instances(path.strip_prefix("library")?, &fs::read_to_string(path)?))?;

    let mut hasher = DefaultHasher::new();
    (clang(tools, &["-E", "-P"], &unit)?, fs::metadata(std::env::current_exe()?)?.modified()?).hash(&mut hasher);
    let stamp = hasher.finish().to_le_bytes();
    let kept = unit.with_extension("kept");
    if let Some(bitcode) = fs::read(&kept).unwrap_or_default().strip_suffix(&stamp) {
        return Ok(bitcode.to_vec());
    }
    let bitcode = optimise(&clang(tools, &["-emit-llvm-bc"], &unit)?)?;
    fs::write(kept, [&bitcode[..], &stamp].concat())?;
    Ok(bitcode)
}

fn instances(path: &Path, template: &str) -> String {
    let mut text = format!("#include \"{}\"\n", path.display());
    for (name, values) in template.lines().rev().filter_map(|line| line.strip_prefix("// each ")?.split_once(':')) {
        text =
            values.split_whitespace().map(|value| format!("#define {name} {value}\n{text}#undef {name}\n")).collect();
    }
    format!("#include \"prelude.h\"\n{text}")
}

fn clang(tools: &Path, action: &[&str], unit: &Path) -> Result<Vec<u8>> {
    let clang = tools.join("clang");
    let output = Command::new(&clang)
        .args(CLANG_FLAGS.split_whitespace())
        .arg("-internal-isystem")
        .arg(tools.join("../lib/clang/22/include"))
        .args(action)
        .arg(unit)
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run {}: {error}", clang.display()))?;
    if output.status.success() { Ok(output.stdout) } else { Err("clang failed".into()) }
}

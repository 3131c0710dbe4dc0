//! Hashes the compiler's sources, so that the driver can tell its own cache entries and binaries from those of
//! another build, with no compiler to ask.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for folder in
        ["../../format", "../../compiler", "../../gen/isa"].into_iter().filter(|folder| Path::new(folder).exists())
    {
        println!("cargo::rerun-if-changed={folder}");
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                hasher.update(entry.path().as_os_str().as_encoded_bytes());
                hasher.update(blake3::hash(&fs::read(entry.path())?).as_bytes());
            }
        }
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("compiler-identity"), hasher.finalize().as_bytes())
}

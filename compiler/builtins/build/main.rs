//! Compiles `library/**/*.cl` to shards of bitcode, and writes the index that `src/lib.rs` searches.

mod module;
mod source;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

use module::{Context, Shard};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The front end reads the declarations of a whole shard to use one function, so shards are small.
const FUNCTIONS_PER_SHARD: usize = 48;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=library");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let tools = PathBuf::from(env::var_os("LLVM_SYS_221_PREFIX").unwrap_or("/usr/lib/llvm-22".into())).join("bin");
    println!("cargo::rustc-env=LLVM_TOOLS={}", tools.display());
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let waiting = Mutex::new(source::find(Path::new("library"))?);
    let next = || waiting.lock().ok()?.pop();
    let work = || -> Result<Vec<Shard>> {
        let mut shards = Vec::new();
        while let Some(path) = next() {
            shards.extend(build(&path, &tools, &out).map_err(|error| format!("{}: {error}", path.display()))?);
        }
        Ok(shards)
    };
    let jobs: usize = env::var("NUM_JOBS")?.parse()?;
    let mut shards = Vec::new();
    thread::scope(|scope| -> Result<()> {
        for worker in (0..jobs).map(|_| scope.spawn(work)).collect::<Vec<_>>() {
            shards.extend(worker.join().map_err(|_| "a worker panicked")??);
        }
        Ok(())
    })?;
    shards.sort();
    write_index(&shards, &out)
}

fn build(path: &Path, tools: &Path, out: &Path) -> Result<Vec<Shard>> {
    let context = Context::new();
    let bitcode = source::compile(path, tools, out, |plain| context.optimise(plain))?;
    let mut symbols = context.defined_symbols(&bitcode)?;
    // Scalar overloads are the most used, and are used together.
    symbols.sort_by_key(|symbol| symbol.contains("Dv"));
    symbols.chunks(FUNCTIONS_PER_SHARD).map(|symbols| context.extract(&bitcode, symbols)).collect()
}

fn write_index(shards: &[Shard], out: &Path) -> Result<()> {
    let (mut names, mut bitcode, mut index) = (Vec::new(), Vec::new(), Vec::new());
    let mut homes = BTreeMap::new();
    for shard in shards {
        let home = append(&mut bitcode, &shard.bitcode);
        for symbol in &shard.symbols {
            if homes.insert(symbol, home.clone()).is_some() {
                return Err(format!("{symbol} is defined twice").into());
            }
        }
    }
    for (symbol, home) in homes {
        let name = append(&mut names, symbol.as_bytes());
        for field in [name.start, name.end, home.start, home.end] {
            index.extend(u32::try_from(field)?.to_le_bytes());
        }
    }
    for (file, bytes) in [("names", names), ("shards", bitcode), ("index", index)] {
        fs::write(out.join(file), bytes)?;
    }
    Ok(())
}

fn append(all: &mut Vec<u8>, more: &[u8]) -> Range<usize> {
    all.extend(more);
    all.len() - more.len()..all.len()
}

//! A quick sample of random kernels, and the cases that once failed.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

fn judge(arguments: impl IntoIterator<Item: AsRef<OsStr>>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_random-kernels"));
    assert!(command.arg("--build").arg(cruller_tests::artefact("")).args(arguments).status().unwrap().success());
}

#[test]
fn random_kernels() {
    judge([std::env::var("RANDOM_KERNELS").unwrap_or("0..100".into())]);
}

#[test]
fn regressions() {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("regressions").read_dir().unwrap();
    judge(files.map(|entry| entry.unwrap().path()));
}

#[test]
fn simulated_gpus() {
    for (device, seeds) in
        [("gen7-sim", "0..12"), ("gen75-sim", "12..20"), ("gen8-sim", "20..28"), ("gen9-sim", "28..40")]
    {
        judge(["--device", device, seeds]);
    }
}

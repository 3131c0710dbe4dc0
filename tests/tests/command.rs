//! The `cruller` command.

use cruller_tests::{Device, artefact, scratch};
use std::fs;
use std::path::Path;
use std::process::Command;

/// The exit status, and all that is written.
fn cruller(folder: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(artefact("cruller"));
    let output =
        command.args(arguments).current_dir(folder).env("CRULLER_CACHE_DIR", folder.join("cache")).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn run_shows_the_loader_only_cruller_and_keeps_the_exit_status() {
    let said = cruller(scratch().path(), &["run", "--", "sh", "-c", "cat \"$OCL_ICD_VENDORS\"*.icd; exit 7"]);
    assert_eq!(said, (Some(7), format!("{}\n", artefact("libcruller.so").display())));
}

#[test]
fn devices_says_why_one_is_missing() {
    let folder = scratch();
    let devices = || {
        let mut command = Command::new(artefact("cruller"));
        let output =
            command.arg("devices").env("CRULLER_DEVICES", "abacus").env("OCL_ICD_VENDORS", folder.path()).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let expected =
        "abacus: missing, since this build has no such device\ncpu: missing, since CRULLER_DEVICES leaves it out\n";
    assert!(devices().starts_with(expected) && devices().contains("The loader does not know cruller"), "{}", devices());
    assert_eq!(cruller(folder.path(), &["install", "--vendors", "."]).0, Some(0));
    assert!(devices().lines().all(|line| line.contains(": missing, since")), "{}", devices());
}

#[test]
fn install_and_uninstall() {
    let folder = scratch();
    let entry = folder.path().join("vendors/cruller.icd");
    assert_eq!(cruller(folder.path(), &["install", "--vendors", "vendors"]).0, Some(0));
    assert_eq!(Path::new(fs::read_to_string(&entry).unwrap().trim_end()), artefact("libcruller.so"));
    assert_eq!(cruller(folder.path(), &["uninstall", "--vendors", "vendors"]).0, Some(0));
    assert!(!entry.exists());
}

#[test]
fn compile_makes_a_binary_that_runs_and_fills_the_cache() {
    let scratch = scratch();
    let (folder, sources) = (scratch.path(), scratch.path().join("my kernels"));
    fs::create_dir(&sources).unwrap();
    fs::write(sources.join("n.h"), "#define N 40\n").unwrap();
    fs::write(sources.join("k.cl"), "#include \"n.h\"\nkernel void k(global int *p) { *p = N + M; }").unwrap();
    let (status, said) = cruller(folder, &["compile", "my kernels/k.cl"]);
    assert!(status == Some(1) && said.contains(":2:41: error"), "{said}");
    let compile =
        |more: &[&str]| cruller(folder, &[&["compile", "my kernels/k.cl", "--options", "-D M=2"], more].concat());
    assert!(compile(&["--emit", "asm"]).1.contains("ret"));
    assert_eq!(compile(&["--device", "cpu", "-o", "k.bin"]), (Some(0), String::new()));

    let device = Device::open();
    let (program, out) =
        (device.try_build_binary(&fs::read(folder.join("k.bin")).unwrap()).unwrap(), device.buffer(&[0]));
    device.run(&program.kernel("k"), &[&out], &[1], None);
    assert_eq!(device.read(&out), [42]);
    assert!(cruller(folder, &["cache"]).1.contains(": 2 entries"));
    assert!(cruller(folder, &["cache", "--clear"]).1.contains(": 0 entries"));
}

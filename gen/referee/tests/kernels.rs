//! Intel's disassemblers read the compiler's code as we do. `bench/gen` also runs that code.

use std::fs;
use std::path::Path;
use std::process::Command;

use cruller_gen_isa::Chip;
use cruller_gen_referee::check_disassembly;
use cruller_tests::{artefact, scratch};

#[test]
fn the_benchmarks_kernels_at_each_width_and_spilled() {
    let cases = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/kernels.cl")).unwrap();
    let folder = scratch();
    let source = folder.path().join("kernel.cl");
    let mut settings = ["simd8", "simd16", "spill"].into_iter().cycle();
    let kernels: Vec<_> = cases.split("\n\n//!").skip(1).collect();
    assert!(kernels.len() >= 22);
    for kernel in kernels {
        fs::write(&source, format!("//{kernel}")).unwrap();
        for chip in Chip::ALL.into_iter().filter(|chip| chip.wide_types || !kernel.contains("cl_khr_fp64")) {
            let mut compile = Command::new(artefact("cruller"));
            compile.arg("compile").arg(&source).args([
                "--device",
                chip.name,
                "--emit",
                "code",
                "--options=-cl-std=CL3.0",
            ]);
            let output =
                compile.env("CRULLER_DEBUG", settings.next().unwrap()).env("CRULLER_CACHE_DIR", "").output().unwrap();
            assert!(
                output.status.success() && !output.stdout.is_empty(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
            check_disassembly(chip, &output.stdout).unwrap_or_else(|error| panic!("{error}\n{kernel}"));
        }
    }
}

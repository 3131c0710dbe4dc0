//! Programs past the compiler's limits fail with a log that names the limit, and the next build works.

use cruller_tests::cl::*;
use cruller_tests::{Child, Device, alone, limit};

fn kernel(before: &str, body: &str) -> String {
    format!("{before}\nkernel void k(global int *p) {{ {body} }}")
}

/// Forty definitions, each of which uses the one before twice.
fn doubling(define: impl Fn(u32, u32) -> String) -> String {
    (0..40).map(|number| define(number + 1, number)).collect()
}

#[track_caller]
fn refused(source: String, cause: &str) {
    let error = Device::open().try_build(source, "").err().expect("the build fails");
    assert!(error.code == CL_BUILD_PROGRAM_FAILURE && error.log.contains(cause), "{cause}: {:.300}", error.log);
}

#[test]
fn sizes() {
    refused(" ".repeat((64 << 20) + 1), "the limit is 64 MiB");
    refused(kernel("#include \"/dev/zero\"", ""), "no regular file");
    refused(kernel("", "int a[100000000]; a[*p] = 1; *p = a[1];"), "the limit is 256 MiB");
    refused(kernel("constant int a[1000000000] = {1};", "*p = a[*p];"), "the limit is 128 MiB");
}

#[test]
fn nesting() {
    refused(kernel("", &format!("{}{}", "{".repeat(3000), "}".repeat(3000))), "maximum of 2048");
    refused(kernel("", &format!("*p = {}1;", "~".repeat(2_000_000))), "nests too deeply");
    assert!(Device::open().try_build(kernel("", &format!("*p = {}1;", "~".repeat(10_000))), "").is_ok());
}

#[test]
fn growth() {
    let calls = doubling(|new, old| format!("void f{new}(global int *p) {{ f{old}(p); f{old}(p + 1); }}"));
    let first = "void f0(global int *p) { barrier(CLK_GLOBAL_MEM_FENCE); *p += 1; }";
    refused(kernel(&format!("{first}{calls}"), "f40(p);"), "with its calls inlined");
    let macros = doubling(|new, old| format!("#define M{new} M{old} M{old}\n"));
    refused(kernel(&format!("#define M0 {}\n{macros}", "; ".repeat(1000)), "M40"), "limit of 33554432 tokens");
}

#[test]
fn a_long_switch_needs_little_memory() {
    alone(|| {
        limit(libc::RLIMIT_DATA, 1 << 30);
        let cases: String =
            (0..5000).map(|case| format!("case {case}: p[i] = p[i + 5000] + {}; break;\n", case * case)).collect();
        let device = Device::open();
        let program = device.build(kernel("", &format!("int i = get_global_id(0); switch (p[i]) {{ {cases} }}")), "");
        let values = device.buffer(&Vec::from_iter(0..10_000));
        device.run(&program.kernel("k"), &[&values], &[5000], None);
        assert!((0..5000).zip(device.read(&values)).all(|(i, value)| value == i + 5000 + i * i));
    });
}

#[test]
fn time_and_memory() {
    // An argument is expanded whole before any of its tokens is counted.
    let macros = doubling(|new, old| format!("#define M{new} M{old} M{old}\n"));
    let endless = kernel(&format!("#define F(x) x\n#define M0 {}\n{macros}", "; ".repeat(1000)), "F(M40)");
    match Child::role().as_deref() {
        None => {
            Child::new("time").env("CRULLER_DEBUG", "deadline=50").run();
            Child::new("memory").run();
        }
        Some("time") => refused(endless, "its limit of 50ms"),
        _ => {
            limit(libc::RLIMIT_DATA, 256 << 20);
            refused(endless, "its limit of memory");
            assert!(Device::open().try_build(kernel("", "*p = __TIME__[0];"), "").is_ok());
        }
    }
}

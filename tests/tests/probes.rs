//! What the probes say about each source line. `compiler/random-kernels` checks their counts on many more kernels.

use cruller_tests::{Child, Device, scratch};
use serde_json::Value;
use std::fs;

const ITEMS: u64 = 1024;
const GEN: [&str; 4] = ["gen7-sim:verify,simd16", "gen75-sim:simd8", "gen8-sim:simd16,spill", "gen9-sim:verify,simd8"];

/// Profiles launches of `k(global float *, int)` under each setting, which may start with a device and a colon.
/// `check` finds a line by a word in its text.
fn profile(source: &str, header: &str, argument: i32, settings: &[&str], check: impl Fn(&dyn Fn(&str) -> Value)) {
    let folder = scratch();
    if Child::role().is_some() {
        let device = Device::open();
        fs::write(folder.path().join("own.h"), header).unwrap();
        let program = device.build(source, &format!("-I \"{}\"", folder.path().display()));
        let out = device.buffer(&[1f32; 32 * ITEMS as usize]);
        return device.run(&program.kernel("k"), &[&out, &argument], &[ITEMS as usize], Some(&[64]));
    }
    let (json, chosen) = (folder.path().join("json"), std::env::var("CRULLER_DEVICES").unwrap_or("cpu".into()));
    for setting in settings {
        let (device, words) = setting.split_once(':').unwrap_or((&chosen, setting));
        let child = Child::new("profiled")
            .env("CRULLER_DEVICES", device)
            .env("CRULLER_DEBUG", words)
            .env("CRULLER_CACHE_DIR", "");
        let output = child.profiled(&["--json".as_ref(), json.as_os_str()]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let report: Value = serde_json::from_slice(&fs::read(&json).unwrap()).unwrap();
        check(&|word| {
            let has_word = |line: &&Value| {
                let text = report["files"][line["file"].as_u64().unwrap() as usize]["text"].as_str().unwrap();
                text.lines().nth(line["line"].as_u64().unwrap() as usize - 1).unwrap().contains(word)
            };
            report["kernels"][0]["lines"].as_array().unwrap().iter().find(has_word).expect(word).clone()
        });
    }
}

#[test]
fn lines_count_as_written_whatever_is_unrolled_or_inlined() {
    let header = "int twice(int x) {
        return 2 * x;
    }
    __attribute__((noinline, const)) int kept(int x) {
        if (x > 2)
            x = 7;
        return x + 1;
    }";
    let source = "#include \"own.h\"
    kernel void k(global float *p, int n) {
        int id = get_global_id(0), sum = 0, copy;
        for (int i = 0; i < 4; i++) {
            sum += twice(i) + twice(id);
            if (i == 2)
                continue;
            copy = sum;
        }
        while (n--) {
            barrier(CLK_GLOBAL_MEM_FENCE);
            if (id & 1)
                for (int j = 0; j < 0; j++)
                    sum--;
        }
        switch (id & 3) {
            case 0: sum += kept(id) + kept(id);
            case 1: sum ^= 5;
                break;
            default: sum *= 3;
        }
        p[id] = sum + copy;
    }";
    let each = [("2 * x", 8), ("i < 4", 5), ("continue", 1), ("copy =", 3), ("while", 4), ("barrier", 3), ("sum--", 0)];
    let some = [("x > 2", 512), ("x = 7", 510), ("j < 0", 3 * 512), ("case 1", 512), ("break", 512), ("default", 512)];
    profile(
        source,
        header,
        3,
        &[&["verify,general", "verify,specialize", "verify,specialize,lanes=1"], &GEN[..]].concat(),
        |line| {
            for (word, runs) in each.map(|(word, runs)| (word, runs * ITEMS)).into_iter().chain(some) {
                assert_eq!(line(word)["runs"], runs, "{word}");
            }
        },
    );
}

#[test]
fn idle_lanes_gathers_and_scatters_show_at_their_lines() {
    let source = "kernel void k(global float *p, int n) {
        int id = get_global_id(0);
        float far = p[1024 + id * id % n];
        if (id % 4 == 0)
            p[id] = far;
        p[4096 + (id * 17 & 1023)] = sqrt(far);
    }";
    profile(source, "", 1000, &["general,lanes=8", "specialize,lanes=16"], |line| {
        let count = |word, name: &str| line(word)[name].as_u64().unwrap();
        assert_eq!([count("p[id]", "active_lanes"), count("p[id]", "lanes")], [ITEMS / 4, ITEMS]);
        let accesses =
            ["id * id", "p[id]", "sqrt"].map(|word| ["gathers", "scatters"].map(|name| count(word, name) > 0));
        assert_eq!(accesses, [[true, false], [false, false], [false, true]]);
    });
}

#[test]
fn idle_lanes_show_on_gen() {
    let source = "kernel void k(global float *p, int n) {
        int id = get_global_id(0);
        if (id % 4 == 0)
            p[id] = n;
    }";
    let lanes = |line: Value| ["active_lanes", "lanes"].map(|name| line[name].clone());
    profile(source, "", 1, &GEN, |line| assert_eq!(lanes(line("p[id]")), [ITEMS / 4, ITEMS]));
}

#[test]
fn each_loop_gets_time_and_a_first_arrival_in_their_order() {
    let source = "kernel void k(global float *p, int n) {
        float x = p[get_global_id(0)];
        for (int a = 0; a < n; a++) x = x * 0.5f + 1;
        for (int b = 0; b < n; b++) x = x * 0.25f + 2;
        for (int c = n; c < 0; c++) x = x * 0.75f + 3;
        p[get_global_id(0)] = x;
    }";
    profile(source, "", 1000, &[&["general", "specialize"], &GEN[..]].concat(), |line| {
        let [first, second] = ["int a", "int b"].map(line);
        assert!(first["share"].as_f64() > Some(0.0) && second["share"].as_f64() > Some(0.0));
        assert!(
            (0..second["first_arrival_ns"].as_u64().unwrap()).contains(&first["first_arrival_ns"].as_u64().unwrap())
        );
        assert_eq!(line("int c")["runs"], ITEMS);
    });
}

#[test]
fn the_kernel_clock_advances_and_no_probe_is_left_without_the_profiler() {
    let device = Device::open();
    let source = "kernel void k(global ulong *p) { p[0] = clock_read_device(); p[1] = clock_read_sub_group(); }";
    let out = device.buffer(&[0u64; 2]);
    device.run(&device.build(source, "-cl-std=CL3.0").kernel("k"), &[&out], &[1], None);
    let first = device.read(&out);
    assert!(0 < first[0] && first[0] <= first[1]);

    let reads_clock =
        |source| device.build(source, "-cl-std=CL3.0").binary().windows(5).any(|it| it == b"\x0f\xae\xe8\x0f\x31");
    assert!(reads_clock(source) && !reads_clock("kernel void k(global int *p) { while (*p) p++; *p = 1; }"));
}

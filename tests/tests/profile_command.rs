//! `cruller profile`: what it gathers from a program, however that ends, and how it reports.

use cruller_tests::{Child, Device, artefact, scratch};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs, thread};

const ADD: &str = "kernel void add(global int *p) { p[get_global_id(0)] += 1; }";

struct Profile {
    status: ExitStatus,
    terminal: String,
    json: Value,
    trace: Value,
    html: String,
}

/// Profiles a child, and has `meanwhile` look after the profiler's process.
fn profile_while(child: Child, meanwhile: impl FnOnce(&mut std::process::Child)) -> Profile {
    let folder = scratch();
    let [json, trace, html] = ["json", "trace", "html"].map(|name| folder.path().join(name));
    let options = [
        "--json".as_ref(),
        json.as_os_str(),
        "--trace".as_ref(),
        trace.as_os_str(),
        "--html".as_ref(),
        html.as_os_str(),
    ];
    let mut process = child.profiled(&options).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    meanwhile(&mut process);
    let output = process.wait_with_output().unwrap();
    let [json, trace] = [json, trace].map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap());
    let (terminal, html) = (String::from_utf8(output.stderr).unwrap(), fs::read_to_string(html).unwrap());
    Profile { status: output.status, terminal, json, trace, html }
}

/// Profiles `body`, which must be all that the test does before it looks at the profile.
fn profile(body: impl FnOnce()) -> Option<Profile> {
    match Child::role() {
        Some(_) => {
            body();
            None
        }
        None => Some(profile_while(Child::new("profiled"), |_| {})),
    }
}

fn launch(source: &str, times: usize) {
    let device = Device::open();
    let (kernel, out) = (device.build(source, "").kernel("add"), device.buffer(&[0; 64]));
    (0..times).for_each(|_| device.run(&kernel, &[&out], &[64], None));
    assert_eq!(device.read(&out), [times as i32; 64]);
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap_or_else(|| panic!("no {name} in {list}"))
}

#[test]
fn threads_and_processes_add_up() {
    let Some(profile) = profile(|| {
        thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| launch(ADD, 10))));
        // SAFETY: the child only uses the driver, and then ends at once.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(std::panic::catch_unwind(|| launch(ADD, 5)).is_err().into()),
                child => libc::waitpid(child, std::ptr::null_mut(), 0),
            };
        }
        std::process::exit(3);
    }) else {
        return;
    };
    assert_eq!((profile.status.code(), &profile.json["exit_code"]), (Some(3), &3.into()));
    let kernel = named(&profile.json["kernels"], "add");
    assert_eq!([&kernel["launches"], &kernel["work_items"]], [35, 35 * 64]);
    assert!(kernel["total_ns"].as_u64() > Some(0) && kernel["build_ns"].as_u64() > Some(0));
    let reads = named(&profile.json["transfers"], "read buffer");
    assert_eq!([&reads["count"], &reads["bytes"]], [4, 4 * 256]);
    assert!(
        profile.terminal.lines().any(|line| line.split_whitespace().take(2).eq(["add", "35"])),
        "{}",
        profile.terminal
    );

    assert!(profile.html.contains(r#""launches":35"#));

    let events = profile.trace["traceEvents"].as_array().unwrap();
    let launches: Vec<_> = events.iter().filter(|event| event["ph"] == "X" && event["name"] == "add").collect();
    let different = |field: &str| {
        launches.iter().map(|event| event[field].as_u64()).collect::<std::collections::HashSet<_>>().len()
    };
    assert_eq!((launches.len(), different("pid"), different("tid")), (35, 2, 4));
}

#[test]
fn a_million_launches_are_counted_in_bounded_room() {
    let Some(profile) = profile(|| {
        launch(ADD, 1_000_000);
        let files = fs::read_dir(env::var_os("CRULLER_PROFILE_DIR").unwrap()).unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 2 << 20);
    }) else {
        return;
    };
    assert!(profile.status.success(), "{}", profile.terminal);
    assert_eq!(named(&profile.json["kernels"], "add")["launches"], 1_000_000);
    let (spans, omitted) =
        (profile.json["timeline"]["spans"].as_array().unwrap(), &profile.json["timeline"]["omitted"]);
    assert!(omitted.as_u64() > Some(900_000));
    assert_eq!([&spans[0]["name"], &spans[spans.len() - 1]["name"]], ["build program", "read buffer"]);
}

#[test]
fn a_crash_in_a_kernel_leaves_the_profile_so_far() {
    let Some(profile) = profile(|| {
        launch(ADD, 4);
        // SAFETY: this only keeps the crash from leaving a core file.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        let device = Device::open();
        let kernel = device.build("kernel void wild(global int *p) { *p = 1; }", "").kernel("wild");
        device.run(&kernel, &[&0u64], &[1], None);
    }) else {
        return;
    };
    assert_eq!(profile.status.signal(), Some(libc::SIGSEGV));
    let [add, wild] = ["add", "wild"].map(|name| named(&profile.json["kernels"], name));
    assert_eq!([&add["launches"], &wild["launches"], &wild["unfinished"]], [4, 0, 1]);
    assert_eq!(named(&profile.json["timeline"]["spans"], "wild")["finished"], false);
}

#[test]
fn an_interrupt_reaches_the_program_and_is_reported() {
    if Child::role().is_some() {
        launch(ADD, 2);
        println!("ready");
        loop {
            thread::park();
        }
    }
    let profile = profile_while(Child::new("wait"), |process| {
        BufReader::new(process.stdout.as_mut().unwrap()).lines().find(|line| line.as_ref().unwrap().ends_with("ready"));
        // SAFETY: the process is our child, and has not been waited for.
        unsafe { libc::kill(process.id() as i32, libc::SIGTERM) };
    });
    assert_eq!(profile.status.signal(), Some(libc::SIGTERM));
    assert_eq!(named(&profile.json["kernels"], "add")["launches"], 2);
}

#[test]
fn a_binary_gets_the_kernels_figures_and_says_why_no_more() {
    if let Some(path) = Child::role() {
        let device = Device::open();
        let program = device.try_build_binary(&fs::read(path).unwrap()).unwrap();
        return device.run(&program.kernel("add"), &[&device.buffer(&[0])], &[1], None);
    }
    let folder = scratch();
    let path = folder.path().join("binary");
    fs::write(&path, Device::open().build(ADD, "").binary()).unwrap();
    let profile = profile_while(Child::new(path.to_str().unwrap()), |_| {});
    let kernel = named(&profile.json["kernels"], "add");
    assert!(kernel["launches"] == 1 && kernel["has_source"] == false, "{kernel}");
    assert!(profile.terminal.contains("a binary with no source"), "{}", profile.terminal);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_run() {
    let output =
        Command::new(artefact("cruller")).args(["profile", "--json", "/dev/null/x", "echo", "ran"]).output().unwrap();
    assert!(output.status.code() == Some(1) && output.stdout.is_empty());
}

#[test]
fn perf_can_be_told_kernels_names() {
    if Child::role().is_none() {
        Child::new("mapped").env("CRULLER_PERF_MAP", "1").run();
        return;
    }
    launch(ADD, 1);
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let (map, _) = (fs::read_to_string(&path).unwrap(), fs::remove_file(path));
    let [start, _, name] = map.lines().last().unwrap().split(' ').collect::<Vec<_>>()[..] else { panic!("{map}") };
    assert!(name == "add" && fs::read_to_string("/proc/self/maps").unwrap().contains(&format!("{start}-")), "{map}");
}

#[test]
fn lines_are_reported_in_their_files_and_stay_text() {
    let Some(profile) = profile(|| {
        let (device, folder) = (Device::open(), scratch());
        let header =
            "\u{feff}int pick(global int *p, int i) {\r\n  return p[i * i % 64]; // </script><b>\x1b[2J\r\n}\r\n";
        fs::write(folder.path().join("pick.h"), header).unwrap();
        let source = "#include \"pick.h\"\nkernel void add(global int *out, global int *in) {\n  int i = get_global_id(0);\n  \
            if (i % 4 == 0)\n    out[i] = pick(in, i);\n}";
        let kernel = device.build(source, &format!("-I \"{}\"", folder.path().display())).kernel("add");
        device.run(&kernel, &[&device.buffer(&[0; 256]), &device.buffer(&[0; 64])], &[256], None);
    }) else {
        return;
    };
    let lines = named(&profile.json["kernels"], "add")["lines"].as_array().unwrap();
    let runs_of = |start: &str| {
        let found = lines.iter().find(|line| {
            let text = profile.json["files"][line["file"].as_u64().unwrap() as usize]["text"].as_str().unwrap();
            text.split('\n').nth(line["line"].as_u64().unwrap() as usize - 1).unwrap().trim().starts_with(start)
        });
        found.unwrap_or_else(|| panic!("no {start} in {}", profile.terminal))["runs"].clone()
    };
    assert_eq!(["if (i % 4", "out[i]", "return p["].map(runs_of), [256, 64, 64]);
    assert!(profile.terminal.contains("pick.h") && !profile.terminal.contains('\x1b'));
    assert!(profile.html.contains("\\u003c/script>\\u003cb>") && !profile.html.contains("<b>"));
}

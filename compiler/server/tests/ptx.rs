//! The PTX back end, with no GPU: snapshots of a few kernels, and NVIDIA's assembler on many.
//!
//! `UPDATE_SNAPSHOTS=1` rewrites the snapshots. The assembler is the program that `PTXAS` names.

use cruller_format::code::ptx::Hidden;
use cruller_format::code::{KernelCode, Specialization};
use cruller_format::program::{ArgKind, KernelInfo};
use cruller_format::protocol::{Emit, Job, Output, Reply, Request, receive, send};
use cruller_format::target::{Machine, Slots, Target};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

struct Compiler {
    process: Child,
    target: Target,
}

impl Compiler {
    fn new(capability: u32, profile: bool) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cruller-compiler"));
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let extensions = cruller_runtime::extensions::all().map(String::from).collect();
        let (machine, slots) = (Machine::Ptx(capability), Slots { read_images: 8, write_images: 8, samplers: 8 });
        Self {
            process,
            target: Target { machine, opencl_version: 300, extensions, debug: vec!["verify".into()], profile, slots },
        }
    }

    fn ask(&mut self, job: Job) -> Output {
        send(self.process.stdin.as_mut().unwrap(), &Request { target: self.target.clone(), job }).unwrap();
        let Reply { log, result } = receive(self.process.stdout.as_mut().unwrap()).unwrap();
        result.expect(&log)
    }

    /// The code of a source's first kernel.
    fn compile(&mut self, source: &str, launch: impl Fn(&KernelInfo) -> Option<Specialization>) -> KernelCode {
        let (source, options) = (source.as_bytes().to_vec().into(), b"-cl-std=CL3.0".to_vec().into());
        let job = Job::Compile { source, options, headers: Vec::new(), directory: Default::default(), link: true };
        let Output::Module { module, info: Some(info), .. } = self.ask(job) else { panic!("no executable") };
        let (name, specialization) = (info.kernels[0].name.clone(), launch(&info.kernels[0]));
        let Output::Code(code) = self.ask(Job::Kernel { module, name, specialization, emit: Emit::Code }) else {
            panic!("no code")
        };
        code
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}

/// On an H100, with each `int` argument 1024.
fn large(kernel: &KernelInfo, local_size: [u32; 3]) -> Option<Specialization> {
    let is_int = |index: &u32| kernel.args[*index as usize].type_name == "int";
    let local_arguments = kernel.args.iter().filter(|arg| arg.kind == ArgKind::Local).count() as u32;
    let groups = if local_size[1] == 1 { [1 << 16, 1, 1] } else { [128, 128, 1] };
    Some(Specialization {
        local_size,
        uniform_groups: true,
        zero_offset: true,
        global_multiple: [1; 3],
        global_at_least: groups.map(|count: u32| count.min(2)),
        small: true,
        distinct_buffers: true,
        threads: 132 * 2048,
        values: (0..kernel.args.len() as u32).filter(is_int).map(|index| (index, 1024)).collect(),
        groups_at_least: groups,
        groups_multiple: groups.map(|count| count.min(8)),
        local_bytes: (kernel.local_size as u32).next_multiple_of(128) + 1024 * local_arguments,
        ..Specialization::default()
    })
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ptx")
}

fn cases() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "cl"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

fn benchmark() -> Vec<(String, String)> {
    let text = fs::read_to_string(folder().join("../../../../bench/kernels.cl")).unwrap().replace("//!  ", "//");
    text.split("//! ").skip(1).map(|case| (case.split(':').next().unwrap().into(), format!("// {case}"))).collect()
}

#[test]
fn general_code_is_as_it_was() {
    let mut compiler = Compiler::new(90, false);
    for (path, source) in cases() {
        let text = String::from_utf8(compiler.compile(&source, |_| None).image).unwrap();
        let lines =
            text.lines().map(|line| line.split("//").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" "));
        let (text, path) = (
            lines.filter(|line| !line.is_empty()).map(|line| line + "\n").collect::<String>(),
            path.with_extension("ptx"),
        );
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert!(text == fs::read_to_string(&path).unwrap(), "{} has become:\n{text}", path.display());
    }
}

#[test]
fn the_groups_of_a_tile_share_loads_and_local_memory() {
    let (mut compiler, benchmark) = (Compiler::new(90, false), benchmark());
    for (name, load) in [("sgemm_naive", "ld.global"), ("sgemm_tiled", "ld.shared")] {
        let code = compiler
            .compile(&benchmark.iter().find(|case| case.0 == name).unwrap().1, |kernel| large(kernel, [16, 16, 1]));
        let (text, [x, y, _]) = (String::from_utf8_lossy(&code.image), code.ptx().tile);
        assert!(x > 1 && y > 1 && 2 * text.matches(load).count() <= text.matches("fma.rn").count(), "{text}");
    }
}

#[test]
fn groups_that_may_wait_for_each_other_share_no_thread() {
    let source = "kernel void k(global int *turn) { while (atomic_cmpxchg(turn, get_group_id(0), -1) < 0) {} }";
    assert_eq!(Compiler::new(90, false).compile(source, |kernel| large(kernel, [256, 1, 1])).ptx().tile, [1; 3]);
}

#[test]
fn no_tile_is_made_where_it_would_slow_a_loop() {
    let mut compiler = Compiler::new(90, false);
    for body in [
        "for (int i = 0; i < n; i++) x = table[(x ^ in[id * n + i]) & 255];",
        "for (x = id; x > 1; id++) x = x & 1 ? 3 * x + 1 : x / 2;",
    ] {
        let source = format!(
            "kernel void k(global const uchar *in, constant uint *table, global uint *out, int n) {{
                uint id = get_global_id(0), x = 0;
                {body}
                out[get_global_id(0)] = x + id;
            }}"
        );
        assert_eq!(compiler.compile(&source, |kernel| large(kernel, [64, 1, 1])).ptx().tile, [1; 3], "{body}");
    }
}

#[test]
fn a_walk_along_a_row_moves_whole_vectors() {
    let source = "kernel void k(global const float *in, global float *out, int n) {
        for (int y = get_global_id(0), x = 0; x < 2000; x++) out[y * n + x] = in[y * n + x] + y;
    }";
    let text = Compiler::new(90, false).compile(source, |kernel| large(kernel, [64, 1, 1])).image;
    let text = String::from_utf8_lossy(&text);
    assert!(text.contains("ld.global.nc.v4") && !text.contains("ld.global.nc.b32"), "{text}");
}

#[test]
fn a_float_sum_by_exchange_is_one_atomic_with_no_fence() {
    let source = "kernel void k(global double *sum, double x) {
        ulong old;
        do old = as_ulong(*sum); while (atom_cmpxchg((global ulong *)sum, old, as_ulong(as_double(old) + x)) != old);
    }";
    let text = String::from_utf8(Compiler::new(90, false).compile(source, |_| None).image).unwrap();
    assert!(text.contains("add.f64") && !text.contains(".cas") && !text.contains("membar"), "{text}");
}

#[test]
fn general_code_takes_padded_groups_only_if_it_cannot_tell() {
    let mut compiler = Compiler::new(90, false);
    for (body, ignores_groups) in [
        ("", true),
        ("p += get_group_id(0);", false),
        ("p += get_sub_group_size();", false),
        ("barrier(CLK_GLOBAL_MEM_FENCE);", false),
        ("local int shared; p += atomic_inc(&shared);", false),
    ] {
        let source = format!("kernel void k(global int *p) {{ {body} p[get_global_id(0)] = 1; }}");
        let code = compiler.compile(&source, |kernel| {
            assert_eq!(kernel.ignores_groups, ignores_groups, "{body}");
            None
        });
        assert_eq!(code.ptx().hidden.contains(&Hidden::GlobalSize(2)), ignores_groups, "{body}");
    }
}

#[test]
fn a_generic_store_may_change_global_memory() {
    let source = "kernel void k(global int *p, int n) {
        local int shared[1];
        int *either = n ? (int *)(p + n) : (int *)shared;
        p[1] = 1, *either = 2, p[2] = p[1];
    }";
    let text = String::from_utf8(Compiler::new(90, false).compile(source, |_| None).image).unwrap();
    assert!(text.contains("ld.global"), "{text}");
}

#[test]
#[ignore = "needs NVIDIA's ptxas"]
fn ptxas_takes_all_that_we_emit() {
    let (ptxas, scratch) = (env::var_os("PTXAS").unwrap_or("ptxas".into()), Path::new(env!("CARGO_TARGET_TMPDIR")));
    let sources: Vec<_> = benchmark().into_iter().map(|case| case.1).chain(cases().map(|case| case.1)).collect();
    for (capability, profile, is_large) in [(90, false, true), (70, false, false), (80, true, false)] {
        let mut compiler = Compiler::new(capability, profile);
        for source in &sources {
            let local_size = if source.contains("_id(1)") { [16, 16, 1] } else { [256, 1, 1] };
            let code = compiler.compile(source, |kernel| large(kernel, local_size).filter(|_| is_large));
            fs::write(scratch.join("kernel.ptx"), code.image).unwrap();
            let mut command = Command::new(&ptxas);
            let output =
                command.current_dir(scratch).args([&format!("-arch=sm_{capability}"), "kernel.ptx"]).output().unwrap();
            assert!(output.status.success(), "{source}\n{}", String::from_utf8_lossy(&output.stderr));
        }
    }
}

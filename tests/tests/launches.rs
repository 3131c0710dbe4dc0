//! Launches: their ranges, their arguments, and the switch to specialised code.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Child, Device, Kernel, Local, create, scratch, under_debug};
use std::time::{Duration, Instant};

const ADD: &str = "kernel void k(global int *p, int n) { p[get_global_id(0)] += n; }";

#[test]
fn each_work_item_of_any_range_runs_once() {
    under_debug(&["general", "specialize", "general,isa=sse2"], || {
        let (device, mut random) = (Device::open(), fastrand::Rng::with_seed(2));
        let source = "kernel void merged(global int *p) { p[get_global_linear_id()] += get_global_id(1); }
            kernel void grouped(global int *p) {
                size_t y = get_group_id(1) * get_enqueued_local_size(1) + get_local_id(1) + get_global_offset(1);
                p[get_global_linear_id()] += y + (get_local_id(0) >= get_local_size(0));
            }";
        let program = device.build(source, "-cl-std=CL3.0");
        for round in 0..24 {
            let global = [random.usize(1..700), random.usize(1..70), random.usize(1..4)];
            let (offset, local) = ([0; 3].map(|_| random.usize(..3)), [26, 6, 3].map(|most| random.usize(1..most)));
            let kernel = program.kernel(["merged", "grouped"][round % 2]);
            let out = device.buffer(&vec![1; global.iter().product()]);
            kernel.set_args(&[&out]);
            let local = (round % 3 > 0).then_some(&local[..]);
            device.try_enqueue(&kernel, Some(&offset), &global, local, &[]).unwrap();
            let expected = (0..out.length).map(|at| 1 + (at / global[0] % global[1] + offset[1]) as i32);
            assert!(device.read(&out).into_iter().eq(expected), "{global:?} at {offset:?} in {local:?}");
        }
    });
}

#[test]
fn a_launch_keeps_the_arguments_that_it_was_enqueued_with() {
    let device = Device::open();
    let (kernel, gate) = (device.build(ADD, "").kernel("k"), device.user_event());
    let out = device.buffer(&[0; 100]);
    for term in 1..=200 {
        kernel.set_args(&[&out, &term]);
        device.try_enqueue(&kernel, None, &[100], None, &[&gate][..usize::from(term == 100)]).unwrap();
    }
    let clone = Kernel { handle: create(|status| unsafe { clCloneKernel(kernel.handle, status) }).unwrap() };
    drop(kernel);
    device.try_enqueue(&clone, None, &[100], None, &[]).unwrap();
    gate.set_status(CL_COMPLETE);
    assert_eq!(device.read(&out), [20_300; 100]);
}

#[test]
fn wrong_launches_get_their_codes() {
    let device = Device::open();
    let program = device.build(format!("{ADD} kernel void big(local int *tile) {{ tile[0] = 1; }}"), "");
    let (kernel, out) = (program.kernel("k"), device.buffer(&[0; 64]));
    let launch =
        |offset, global, local| device.try_enqueue(&kernel, Some(&[offset]), &[global], Some(&[local]), &[]).err();
    assert_eq!(launch(0, 64, 1), Some(CL_INVALID_KERNEL_ARGS));
    assert_eq!(kernel.try_set_arg(1, &1u64), CL_INVALID_ARG_SIZE);
    assert_eq!(kernel.try_set_arg(2, &1), CL_INVALID_ARG_INDEX);
    kernel.set_args(&[&out, &1]);
    assert_eq!(launch(0, 64, 7), Some(CL_INVALID_WORK_GROUP_SIZE));
    assert_eq!(launch(0, 64, 0), Some(CL_INVALID_WORK_GROUP_SIZE));
    assert_eq!(launch(usize::MAX, 64, 1), Some(CL_INVALID_GLOBAL_OFFSET));
    assert_eq!(launch(0, 0, 1), None);
    assert_eq!(device.read(&out), [0; 64]);
    drop(out);
    assert_eq!(launch(0, 64, 1), Some(CL_INVALID_KERNEL_ARGS));

    let big = program.kernel("big");
    big.set_args(&[&Local(usize::MAX)]);
    assert_eq!(device.try_enqueue(&big, None, &[1], None, &[]).err(), Some(CL_OUT_OF_RESOURCES));
}

#[test]
fn program_scope_variables_last_from_launch_to_launch() {
    let device = Device::open();
    let source = "global int counts[2] = {5, 40}; global int *global second = counts + 1;
        kernel void step() { *second += 1; }
        kernel void get(global int *out) { *out = counts[0] + counts[1]; }";
    for _ in 0..2 {
        let (program, out) = (device.build(source, "-cl-std=CL3.0"), device.buffer(&[0]));
        (0..2).for_each(|_| device.run(&program.kernel("step"), &[], &[1], None));
        device.run(&program.kernel("get"), &[&out], &[1], None);
        assert_eq!(device.read(&out), [47]);
    }
}

#[test]
fn a_hot_kernel_gets_a_bounded_number_of_variants() {
    let Some(cache) = Child::role() else {
        let cache = scratch();
        let child = Child::new(cache.path().to_str().unwrap()).env("CRULLER_CACHE_DIR", cache.path());
        let (_, log) = child.env("CRULLER_LOG", "debug").env("CRULLER_DEBUG", "").run();
        return assert!((3..=10).contains(&log.matches("specialising k").count()), "{log}");
    };
    let device = Device::open();
    let source = "kernel void k(global uint *p, int n) {
        uint v = get_global_id(0);
        for (int i = 0; i < n; i++) v = v * 3 + (v >> 7);
        p[get_global_id(0)] = v;
    }";
    let (kernel, out) = (device.build(source, "").kernel("k"), device.buffer(&vec![0u32; 1 << 18]));
    let entries =
        || std::fs::read_dir(&cache).unwrap().flat_map(|folder| folder.unwrap().path().read_dir().unwrap()).count();
    let (before, start) = (entries(), Instant::now());
    for n in (200..230).cycle() {
        (0..10).for_each(|_| device.run(&kernel, &[&out, &n], &[out.length], None));
        let expected = |id: u32| (0..n).fold(id, |v, _| v.wrapping_mul(3).wrapping_add(v >> 7));
        assert!((0..).zip(device.read(&out)).step_by(997).all(|(id, value)| value == expected(id)));
        if n == 229 && entries() >= before + 3 {
            break;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "no variant has come");
    }
}

//! The driver as a guest in someone else's process.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a plain system call, or sets this thread's own mode")]

use cruller_tests::cl::*;
use cruller_tests::{Child, Device, Fork, alone, eventually, limit, scratch};
use std::arch::asm;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io, thread};

/// Builds and runs a kernel that is long enough for all threads.
fn works(term: i32) -> bool {
    let device = Device::open();
    let source = format!("kernel void k(global int *p) {{ p[get_global_id(0)] = get_global_id(0) + {term}; }}");
    let out = device.buffer(&vec![0; 1 << 20]);
    device.run(&device.build(source, "").kernel("k"), &[&out], &[out.length], None);
    device.read(&out).into_iter().eq(term..term + (1 << 20))
}

/// The `status` file of each of the driver's threads that has started.
fn all_our_threads() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let statuses = tasks.filter_map(|task| fs::read_to_string(task.unwrap().path().join("status")).ok());
    statuses.filter(|status| field(status, "Name").starts_with("cruller ")).collect()
}

/// Those that have gone to sleep; at least one.
fn our_threads() -> Vec<String> {
    let asleep = || Vec::from_iter(all_our_threads().into_iter().filter(|it| field(it, "State").starts_with('S')));
    eventually(|| Some(asleep()).filter(|threads| !threads.is_empty()))
}

fn field<'a>(status: &'a str, name: &str) -> &'a str {
    status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t")).unwrap()
}

#[test]
fn workers_do_not_inherit_a_pinned_threads_core() {
    alone(|| {
        let (_device, before) = (Device::open(), fs::read_to_string("/proc/thread-self/status").unwrap());
        unsafe {
            let mut one = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&one), &one), 0);
        }
        assert!(works(6));
        assert!(our_threads().iter().all(|status| field(status, "Cpus_allowed") == field(&before, "Cpus_allowed")));
    });
}

#[test]
fn the_compiler_is_no_child_and_holds_no_file_of_the_hosts() {
    alone(|| {
        let (mut reader, writer) = io::pipe().unwrap();
        unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_SETFD, 0) };
        unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        assert!(works(1));
        drop(writer);
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        assert_eq!(unsafe { libc::waitpid(-1, null_mut(), libc::WNOHANG | libc::__WALL) }, -1);
    });
}

#[test]
fn a_host_that_adopts_orphans_has_no_child_to_wait_for() {
    alone(|| {
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        assert!(works(1));
        assert_eq!(unsafe { libc::waitpid(-1, null_mut(), libc::WNOHANG) }, -1);
        let platform = Device::open().info::<usize>(CL_DEVICE_PLATFORM)[0];
        assert_eq!(unsafe { clUnloadPlatformCompiler(platform as _) }, CL_SUCCESS);
        assert!(works(2));
    });
}

#[test]
fn a_host_may_close_our_files_and_use_their_numbers() {
    alone(|| {
        assert!(works(1));
        unsafe { libc::syscall(libc::SYS_close_range, 3, i32::MAX, 0) };
        let pairs: Vec<_> = (0..8).map(|_| UnixStream::pair().unwrap()).collect();
        assert!(works(2));
        for (mut near, mut far) in pairs {
            let mut said = Vec::new();
            near.write_all(b"own").unwrap();
            drop(near);
            assert_eq!((far.read_to_end(&mut said).unwrap(), &said[..]), (3, &b"own"[..]));
        }
    });
}

/// The processes that have a variable of this value in their environment, and are compilers.
fn compilers_with(value: &str) -> Vec<i32> {
    let is_one = |pid: &i32| {
        let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
        read("comm").starts_with("cruller-comp") && read("environ").contains(&format!("={value}\0"))
    };
    fs::read_dir("/proc").unwrap().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok()).filter(is_one).collect()
}

#[test]
fn a_killed_compiler_is_replaced_and_none_outlives_its_host() {
    let Some(mark) = Child::role() else {
        let folder = scratch();
        let mark = folder.path().to_str().unwrap();
        Child::new(mark).env("CRULLER_CACHE_DIR", "").run();
        return eventually(|| compilers_with(mark).is_empty().then_some(()));
    };
    assert!(works(1));
    assert_eq!(unsafe { libc::kill(compilers_with(&mark)[0], libc::SIGKILL) }, 0);
    assert!(works(2));
    // This child holds the compiler's socket until the test has ended.
    if unsafe { libc::fork() } == 0 {
        unsafe { (libc::close(1), libc::close(2)) };
        while fs::exists(&mark).unwrap_or(false) {
            thread::sleep(Duration::from_millis(10));
        }
        unsafe { libc::_exit(0) };
    }
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_time() {
    match Child::role() {
        None => {
            Child::new("tiny files").env("CRULLER_CACHE_DIR", scratch().path()).run();
            Child::new("no folder").env("CRULLER_CACHE_DIR", "/dev/null/cache").run();
        }
        Some(role) => {
            if role == "tiny files" {
                limit(libc::RLIMIT_FSIZE, 100);
            }
            assert!(works(1));
        }
    }
}

#[test]
fn our_threads_take_no_signals_and_no_page_is_both_written_and_run() {
    alone(|| {
        assert!(works(2));
        for status in our_threads() {
            let mask = field(&status, "SigBlk");
            let is_blocked = |signal: i32| u64::from_str_radix(mask, 16).unwrap() >> (signal - 1) & 1 == 1;
            assert!([libc::SIGINT, libc::SIGTERM, libc::SIGALRM, libc::SIGCHLD].into_iter().all(is_blocked));
        }
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains(" rwx"));
    });
}

#[test]
fn a_forked_child_starts_afresh() {
    alone(|| {
        let device = Device::open();
        assert!(works(3));
        let gate = device.user_event();
        assert_eq!(unsafe { clEnqueueMarkerWithWaitList(device.handle, 1, &gate.handle, null_mut()) }, CL_SUCCESS);
        let child = Fork::new(|| works(4) && unsafe { clFinish(device.handle) } == CL_OUT_OF_RESOURCES);
        assert!(works(5));
        assert_eq!(child.status(), 0);
    });
}

#[test]
fn a_forked_child_never_waits_for_a_thread_that_is_gone() {
    alone(|| {
        let (device, is_over) = (Device::open(), AtomicBool::new(false));
        let out = device.buffer(&[0]);
        let kernel = device.build("kernel void k(global int *p) { p[0]++; }", "").kernel("k");
        kernel.set_args(&[&out]);
        let launch = || device.try_enqueue(&kernel, None, &[1], None, &[]).map(drop);
        let is_right = || matches!(launch(), Ok(()) | Err(CL_OUT_OF_RESOURCES)) && works(7);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    launch().unwrap();
                    device.finish();
                }
            });
            let failure = (0..20).map(|_| Fork::new(is_right).status()).find(|&status| status != 0);
            is_over.store(true, Relaxed);
            assert_eq!(failure, None);
        });
    });
}

#[test]
fn the_hosts_float_mode_and_the_kernels_stay_apart() {
    let swap_mode = |mode: u32| {
        let mut before = 0u32;
        unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut before, in(reg) &mode) };
        before
    };
    // Flush denormals, round up, and trap division by zero.
    const ODD: u32 = 0x1f80 ^ 0x8040 ^ 0x4000 ^ 0x200;
    let device = Device::open();
    let source = "kernel void k(global float *p) { p[0] *= 0.5f; p[1] += 1e-9f; p[2] = 1 / p[2]; }";
    let kernel = device.build(source, "").kernel("k");
    for _ in 0..5 {
        let values = device.buffer(&[f32::from_bits(8), 1.0, 0.0]);
        let standard = swap_mode(ODD);
        device.run(&kernel, &[&values], &[1], None);
        assert_eq!(swap_mode(standard), ODD);
        assert_eq!(device.read(&values), [f32::from_bits(4), 1.0, f32::INFINITY]);
    }
}

#[test]
fn a_small_stack_is_enough_for_large_private_arrays() {
    let device = Device::open();
    let source = "kernel void k(global int *p) {
        int own[100000];
        for (int i = 0; i < 100000; i++) own[i] = i * 3;
        own[p[1]] = 0;
        p[0] = own[p[0]];
    }";
    let (kernel, values) = (device.build(source, "").kernel("k"), device.buffer(&[33_333, 5]));
    thread::scope(|scope| {
        let small = thread::Builder::new().stack_size(64 << 10);
        small.spawn_scoped(scope, || device.run(&kernel, &[&values], &[1], None)).unwrap();
    });
    assert_eq!(device.read(&values), [99_999, 5]);
}

#[test]
fn a_warm_process_stays_small_and_an_idle_one_sleeps() {
    if Child::role().is_none() {
        let cache = scratch();
        return ["cold", "warm"]
            .into_iter()
            .for_each(|role| _ = Child::new(role).env("CRULLER_CACHE_DIR", cache.path()).run());
    }
    let resident = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        field(&status, "VmRSS").trim_end_matches(" kB").trim().parse::<u64>().unwrap()
    };
    let before = resident();
    let device = Device::open();
    let out = device.buffer(&[0; 256]);
    device.run(
        &device.build("kernel void k(global int *p) { p[get_global_id(0)] = 1; }", "").kernel("k"),
        &[&out],
        &[256],
        None,
    );
    assert_eq!(device.read(&out), [1; 256]);
    let grown = resident() - before;
    println!("grown by {grown} kB");
    assert!(grown < 20_000);

    assert!(works(1));
    let switches =
        || Vec::from_iter(all_our_threads().iter().map(|it| field(it, "voluntary_ctxt_switches").to_owned()));
    eventually(|| {
        let before = switches();
        thread::sleep(Duration::from_millis(200));
        (switches() == before).then_some(())
    });
    // Or else they would keep a process alive whose own threads have ended.
    eventually(|| all_our_threads().is_empty().then_some(()));
    assert!(works(1));
}

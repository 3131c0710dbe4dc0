//! What only a GPU with memory and streams of its own can show. `scripts/test-gpu` runs these.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Buffer, Child, Device, Local, create, succeed};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

const ADD: &str = "kernel void k(global uint *p, uint n) { p[get_global_id(0)] += n; }";
const SPIN: &str = "kernel void k(global uint *p, uint n) { uint x = *p; while (n--) x = x * x + 1; *p = x; }";

fn in_child(devices: &str, body: impl FnOnce()) -> String {
    if Child::role().is_some() {
        body();
        return String::new();
    }
    Child::new("gpu").env("CRULLER_DEVICES", devices).env("CRULLER_LOG", "error").run().1
}

fn gpu_and_cpu() -> [Device; 2] {
    let (platform, mut ids) = (Device::open().info::<usize>(CL_DEVICE_PLATFORM)[0], [null_mut(); 2]);
    for (id, kind) in ids.iter_mut().zip([CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU]) {
        succeed(unsafe { clGetDeviceIDs(platform as _, kind, 1, id, null_mut()) });
    }
    let context = create(|status| unsafe { clCreateContext(null(), 2, ids.as_ptr(), None, null_mut(), status) });
    ids.map(|id| Device::in_context(context.unwrap(), id, 0))
}

fn empty(device: &Device, length: usize) -> Buffer<u32> {
    unsafe { device.buffer_at(CL_MEM_READ_WRITE, null_mut(), length) }
}

fn fill(device: &Device, buffer: &Buffer<u32>, value: u32) -> cl_int {
    let (pattern, size) = ((&raw const value).cast(), 4 * buffer.length);
    unsafe { clEnqueueFillBuffer(device.handle, buffer.handle, pattern, 4, 0, size, 0, null(), null_mut()) }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn buffers_move_between_the_cpu_and_the_gpu() {
    in_child("nvidia,cpu", || {
        let [gpu, cpu] = gpu_and_cpu();
        let (kernel, whole) = (gpu.build(ADD, "").kernel("k"), gpu.buffer(&vec![1u32; 1 << 20]));
        let (mut last, half) = (None, 1 << 19);
        for (device, amount) in [(&gpu, 10u32), (&cpu, 100), (&gpu, 1000), (&cpu, 10_000)] {
            kernel.set_args(&[&whole, &amount]);
            last = Some(device.try_enqueue(&kernel, None, &[2 * half], None, &Vec::from_iter(&last)).unwrap());
        }
        succeed(last.unwrap().try_wait());
        // Each device takes half, at the same time.
        for (device, start, amount) in [(&gpu, 0, 1u32), (&cpu, half, 2)] {
            let region = cl_buffer_region { origin: 4 * start, size: 4 * half };
            let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast());
            let handle = create(|status| unsafe { clCreateSubBuffer(whole.handle, 0, kind, region, status) }).unwrap();
            let part = Buffer::<u32> { handle, length: half, element: Default::default() };
            kernel.set_args(&[&part, &amount]);
            device.try_enqueue(&kernel, None, &[half], None, &[]).unwrap();
        }
        [&gpu, &cpu].into_iter().for_each(Device::finish);
        let expected = [vec![11_112; half], vec![11_113; half]].concat();
        assert!(gpu.read(&whole) == expected && cpu.read(&whole) == expected);
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn shared_memory_keeps_its_address_on_the_cpu_and_the_gpu() {
    in_child("nvidia,cpu", || {
        let [gpu, cpu] = gpu_and_cpu();
        let source = "kernel void k(global long *p) { p[1] += 1 + (p[0] != 0 && p[0] != (long)p); p[0] = (long)p; }";
        let kernel = gpu.build(source, "").kernel("k");
        for (flags, size) in [(0, 16), (0, 64 << 20), (CL_MEM_SVM_FINE_GRAIN_BUFFER, 16)] {
            let (start, mut values) = (unsafe { clSVMAlloc(gpu.context, flags, size, 0) }, [0usize; 2]);
            let copy =
                |to, from| unsafe { clEnqueueSVMMemcpy(cpu.handle, CL_TRUE, to, from, 16, 0, null(), null_mut()) };
            succeed(copy(start, values.as_mut_ptr().cast()));
            succeed(unsafe { clSetKernelArgSVMPointer(kernel.handle, 0, start) });
            [&gpu, &cpu, &gpu].into_iter().for_each(|device| device.run(&kernel, &[], &[1], None));
            succeed(copy(values.as_mut_ptr().cast(), start));
            assert_eq!(values, [start.addr(), 3]);
            unsafe { clSVMFree(gpu.context, start) };
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_new_queue_sees_all_blocking_writes() {
    in_child("nvidia", || {
        let (first, piece) = (Device::open(), 10_000);
        let buffer = empty(&first, 300 * piece);
        for number in 0..300 {
            let (values, size) = (vec![number as u32; piece], 4 * piece);
            let (queue, from) = (first.handle, values.as_ptr().cast());
            succeed(unsafe {
                clEnqueueWriteBuffer(queue, buffer.handle, CL_TRUE, number * size, size, from, 0, null(), null_mut())
            });
        }
        let values = first.sibling(0).read(&buffer);
        assert!(values.into_iter().eq((0..300 * piece).map(|index| (index / piece) as u32)));
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_fault_fails_its_event_and_names_its_kernel() {
    let log = in_child("nvidia", || {
        let device = Device::open();
        let kernel = device.build("kernel void stray(global int *p) { p[1L << 40] = 1; }", "").kernel("stray");
        let buffer = device.buffer(&[0]);
        kernel.set_args(&[&buffer]);
        let event = device.try_enqueue(&kernel, None, &[1], None, &[]).unwrap();
        assert_eq!(event.try_wait(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        assert_eq!((event.status(), unsafe { clFinish(device.handle) }), (CL_OUT_OF_RESOURCES, CL_OUT_OF_RESOURCES));
    });
    assert!(Child::role().is_some() || log.contains("the kernel stray failed"), "{log}");
}

#[test]
#[ignore = "needs an NVIDIA GPU, and all its memory"]
fn one_buffer_fills_the_card_and_the_next_is_refused() {
    in_child("nvidia", || {
        let device = Device::open();
        let length = device.info::<usize>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)[0] / 4;
        let (first, second, small) = (empty(&device, length), empty(&device, length), device.buffer(&[0u32]));
        succeed(fill(&device, &first, 7));
        assert_eq!(fill(&device, &second, 8), CL_MEM_OBJECT_ALLOCATION_FAILURE);
        let kernel = device.build("kernel void k(global uint *p, ulong at, global uint *to) { *to = p[at]; }", "");
        let last_of = |buffer: &Buffer<u32>| {
            device.run(&kernel.kernel("k"), &[buffer, &(length as u64 - 1), &small], &[1], None);
            device.read(&small)[0]
        };
        assert_eq!(last_of(&first), 7);
        drop(first);
        succeed(fill(&device, &second, 8));
        assert_eq!(last_of(&second), 8);
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn ranges_and_local_memory_pass_cudas_usual_limits() {
    in_child("nvidia", || {
        let device = Device::open();
        let source = "kernel void k(global uint *p, local uint *all, uint last) {
            uint place = get_global_id(1) * get_global_size(2) + get_global_id(2);
            all[last - get_local_linear_id()] = place + get_group_id(1) + get_group_id(2);
            barrier(CLK_LOCAL_MEM_FENCE);
            p[place] = all[last - get_local_linear_id()];
        }";
        let (kernel, bytes) =
            (device.build(source, "-cl-std=CL3.0").kernel("k"), device.info::<usize>(CL_DEVICE_LOCAL_MEM_SIZE)[0]);
        assert!(bytes > 48 << 10);
        for [rows, slices] in [[200_001, 3], [3, 200_001]] {
            let out = empty(&device, rows * slices);
            device.run(&kernel, &[&out, &Local(bytes), &(bytes as u32 / 4 - 1)], &[1, rows, slices], Some(&[1, 2, 2]));
            let expected = (0..rows * slices).map(|place| (place + place / slices / 2 + place % slices / 2) as u32);
            assert!(device.read(&out).into_iter().eq(expected));
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn other_queues_go_on_beside_a_long_kernel_and_its_wait_sleeps() {
    in_child("nvidia", || {
        let busy = Device::open();
        let (other, kernel) = (busy.sibling(0), busy.build(SPIN, "").kernel("k"));
        let (word, copied) = (busy.buffer(&[3u32]), busy.buffer(&vec![5u32; 1 << 20]));
        other.read(&copied);
        kernel.set_args(&[&word, &(1u32 << 29)]);
        let event = busy.try_enqueue(&kernel, None, &[1], None, &[]).unwrap();
        assert!(other.read(&copied).iter().all(|&word| word == 5) && event.status() > CL_COMPLETE);

        let used = || {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
            Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
        };
        let (start, before) = (Instant::now(), used());
        succeed(event.try_wait());
        assert!(used() - before < start.elapsed() / 2, "{:?} of {:?}", used() - before, start.elapsed());
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_program_that_uses_only_the_cpu_does_not_load_cuda() {
    match Child::role().as_deref() {
        // The first process finds the GPUs.
        None => {
            ["first", "later"].iter().for_each(|role| _ = Child::new(role).env("CRULLER_DEVICES", "cpu,nvidia").run())
        }
        Some(role) => {
            let (device, mut gpus) = (Device::open(), 0);
            let (platform, buffer) = (device.info::<usize>(CL_DEVICE_PLATFORM)[0], device.buffer(&[1u32]));
            succeed(unsafe { clGetDeviceIDs(platform as _, CL_DEVICE_TYPE_GPU, 0, null_mut(), &mut gpus) });
            device.run(&device.build(ADD, "").kernel("k"), &[&buffer, &2u32], &[1], None);
            assert!(gpus > 0 && device.read(&buffer) == [3]);
            assert!(role == "first" || !std::fs::read_to_string("/proc/self/maps").unwrap().contains("libcuda"));
        }
    }
}

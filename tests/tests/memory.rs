//! Buffers, and the commands that move their bytes.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Buffer, Device, create, query, succeed};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

fn noise(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(length as u64);
    let mut bytes = vec![0; length];
    random.fill(&mut bytes);
    bytes
}

fn sub_buffer(parent: &Buffer<u8>, flags: cl_mem_flags, origin: usize, size: usize) -> Result<Buffer<u8>, cl_int> {
    let region = cl_buffer_region { origin, size };
    let kind = CL_BUFFER_CREATE_TYPE_REGION;
    let handle =
        create(|status| unsafe { clCreateSubBuffer(parent.handle, flags, kind, (&raw const region).cast(), status) })?;
    Ok(Buffer { handle, length: size, element: parent.element })
}

fn copy(device: &Device, from: (&Buffer<u8>, usize), to: (&Buffer<u8>, usize), size: usize) -> cl_int {
    unsafe { clEnqueueCopyBuffer(device.handle, from.0.handle, to.0.handle, from.1, to.1, size, 0, null(), null_mut()) }
}

#[test]
fn copies_and_fills_of_every_size_touch_only_their_range() {
    let device = Device::open();
    // On one thread, on all, and past the cache.
    for size in [256, 100_000, 3_000_001, 70_000_003] {
        let (source, mut expected) = (noise(size), vec![7u8; size]);
        let (from, to) = (device.buffer(&source), device.buffer(&expected));
        succeed(copy(&device, (&from, 3), (&to, 17), size - 40));
        expected[17..size - 23].copy_from_slice(&source[3..size - 37]);
        assert!(device.read(&to) == expected, "a copy of {size} bytes");

        let (pattern, length) = (&source[..32], (size - 70) / 32 * 32);
        let pointer = pattern.as_ptr().cast();
        succeed(unsafe {
            clEnqueueFillBuffer(device.handle, to.handle, pointer, 32, 32, length, 0, null(), null_mut())
        });
        expected[32..][..length].copy_from_slice(&pattern.repeat(length / 32));
        assert!(device.read(&to) == expected, "a fill of {size} bytes");
    }
}

#[test]
fn rectangles_are_copied_unless_they_overlap() {
    let (device, mut random) = (Device::open(), fastrand::Rng::with_seed(1));
    let (mut expected, mut overlaps) = (noise(4096), 0);
    let buffer = device.buffer(&expected);
    for _ in 0..300 {
        let mut triple = |least: usize| [random.usize(least..8), random.usize(least..5), random.usize(least..4)];
        let (from, to, region) = (triple(0), triple(0), triple(1));
        let bytes = |[x, y, z]: [usize; 3]| -> Vec<usize> {
            let rows = (z..z + region[2]).flat_map(|z| (y..y + region[1]).map(move |y| z * 96 + y * 12));
            rows.flat_map(|row| row + x..row + x + region[0]).collect()
        };
        let (sources, targets, (queue, memory)) = (bytes(from), bytes(to), (device.handle, buffer.handle));
        let [from, to, region] = [&from, &to, &region].map(|triple| triple.as_ptr());
        let status = unsafe {
            clEnqueueCopyBufferRect(queue, memory, memory, from, to, region, 12, 96, 12, 96, 0, null(), null_mut())
        };
        if sources.iter().any(|byte| targets.contains(byte)) {
            assert_eq!(status, CL_MEM_COPY_OVERLAP);
            overlaps += 1;
        } else {
            succeed(status);
            sources.iter().zip(targets).for_each(|(&source, target)| expected[target] = expected[source]);
        }
        assert!(device.read(&buffer) == expected);
    }
    assert!((30..270).contains(&overlaps), "{overlaps}");
}

#[test]
fn wrong_ranges_are_refused_and_change_nothing() {
    let (device, contents) = (Device::open(), noise(1024));
    let buffer = device.buffer(&contents);
    let part = sub_buffer(&buffer, 0, 256, 256).unwrap();
    assert_eq!(copy(&device, (&buffer, 1000), (&buffer, 0), 25), CL_INVALID_VALUE);
    assert_eq!(copy(&device, (&buffer, usize::MAX), (&buffer, 0), 2), CL_INVALID_VALUE);
    assert_eq!(copy(&device, (&buffer, 0), (&part, 200), 57), CL_INVALID_VALUE);
    assert_eq!(copy(&device, (&buffer, 250), (&part, 0), 7), CL_MEM_COPY_OVERLAP);
    assert_eq!(copy(&device, (&buffer, 1024), (&buffer, 0), 0), CL_SUCCESS);
    assert_eq!(sub_buffer(&buffer, 0, 4, 8).err(), Some(CL_MISALIGNED_SUB_BUFFER_OFFSET));
    assert_eq!(sub_buffer(&part, 0, 0, 8).err(), Some(CL_INVALID_MEM_OBJECT));
    assert_eq!(device.read(&buffer), contents);
    assert_eq!(device.read(&part), contents[256..512]);
}

#[test]
fn a_sub_buffer_inherits_its_parents_limits() {
    let device = Device::open();
    let parent = unsafe { device.buffer_at::<u8>(CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY, null_mut(), 512) };
    assert_eq!(sub_buffer(&parent, CL_MEM_READ_WRITE, 0, 8).err(), Some(CL_INVALID_VALUE));
    assert_eq!(sub_buffer(&parent, CL_MEM_HOST_READ_ONLY, 0, 8).err(), Some(CL_INVALID_VALUE));
    let (part, mut byte) = (sub_buffer(&parent, 0, 128, 8).unwrap(), 0u8);
    let to = (&raw mut byte).cast();
    let status = unsafe { clEnqueueReadBuffer(device.handle, part.handle, CL_TRUE, 0, 1, to, 0, null(), null_mut()) };
    assert_eq!(status, CL_INVALID_OPERATION);
}

#[test]
fn a_map_is_the_hosts_own_memory() {
    let (device, mut host) = (Device::open(), noise(1000));
    let buffer = unsafe { device.buffer_at(CL_MEM_USE_HOST_PTR, host.as_mut_ptr(), host.len()) };
    let (queue, memory) = (device.handle, buffer.handle);
    let mapped = create(|status| unsafe {
        clEnqueueMapBuffer(queue, memory, CL_TRUE, CL_MAP_WRITE, 10, 20, 0, null(), null_mut(), status)
    });
    assert_eq!(mapped, Ok(host[10..].as_mut_ptr().cast()));
    let maps = || {
        query::<cl_uint>(|room, value, size| unsafe { clGetMemObjectInfo(memory, CL_MEM_MAP_COUNT, room, value, size) })
    };
    let unmap = || unsafe { clEnqueueUnmapMemObject(queue, memory, mapped.unwrap(), 0, null(), null_mut()) };
    assert_eq!((maps(), unmap(), maps(), unmap()), (vec![1], CL_SUCCESS, vec![0], CL_INVALID_VALUE));
}

#[test]
fn destructors_run_in_reverse_once_no_command_needs_the_buffer() {
    static HEARD: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    extern "C" fn destructor(_: cl_mem, data: *mut c_void) {
        HEARD.lock().unwrap().push(data.addr());
    }
    let device = Device::open();
    let (from, to, gate) = (device.buffer(&[5u8; 64]), device.buffer(&[0u8; 64]), device.user_event());
    for number in 1..=2 {
        succeed(unsafe { clSetMemObjectDestructorCallback(from.handle, Some(destructor), number as _) });
    }
    succeed(unsafe {
        clEnqueueCopyBuffer(device.handle, from.handle, to.handle, 0, 0, 64, 1, &gate.handle, null_mut())
    });
    drop(from);
    assert!(HEARD.lock().unwrap().is_empty());
    gate.set_status(CL_COMPLETE);
    assert_eq!(device.read(&to), [5; 64]);
    assert_eq!(*HEARD.lock().unwrap(), [2, 1]);
}

#[test]
fn what_a_kernel_writes_to_a_read_only_buffer_is_kept() {
    let device = Device::open();
    let buffer = unsafe { device.buffer_at::<i32>(CL_MEM_READ_ONLY, null_mut(), 1) };
    device.run(&device.build("kernel void k(global int *p) { *p = 7; }", "").kernel("k"), &[&buffer], &[1], None);
    assert_eq!(device.read(&buffer), [7]);
}

//! Shared virtual memory, and Intel's unified shared memory.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, or a use of live memory")]

use cruller_tests::cl::*;
use cruller_tests::{Device, Kernel, create, extension, query, succeed, under_debug};
use std::ptr::{null, null_mut};

/// Coarse-grained SVM, which its context frees.
struct Shared<'a> {
    device: &'a Device,
    start: *mut i64,
    length: usize,
}

impl<'a> Shared<'a> {
    fn new(device: &'a Device, length: usize) -> Self {
        let start = unsafe { clSVMAlloc(device.context, CL_MEM_READ_WRITE, 8 * length, 4096) };
        assert!(!start.is_null() && start.addr().is_multiple_of(4096));
        let this = Self { device, start: start.cast(), length };
        this.mapped(|values| values.fill(0));
        this
    }

    fn mapped<T>(&self, visit: impl FnOnce(&mut [i64]) -> T) -> T {
        let (queue, start, flags) = (self.device.handle, self.start.cast(), CL_MAP_READ | CL_MAP_WRITE);
        succeed(unsafe { clEnqueueSVMMap(queue, CL_TRUE, flags, start, 8 * self.length, 0, null(), null_mut()) });
        let result = visit(unsafe { std::slice::from_raw_parts_mut(self.start, self.length) });
        succeed(unsafe { clEnqueueSVMUnmap(queue, start, 0, null(), null_mut()) });
        result
    }

    fn read(&self) -> Vec<i64> {
        self.mapped(|values| values.to_vec())
    }
}

fn launch(device: &Device, kernel: &Kernel, pointers: &[*mut i64], items: usize) {
    for (index, pointer) in (0..).zip(pointers) {
        succeed(unsafe { clSetKernelArgSVMPointer(kernel.handle, index, pointer.cast()) });
    }
    device.run(kernel, &[], &[items], None);
}

fn has(device: &Device, capability: cl_device_svm_capabilities) -> bool {
    device.info::<u64>(CL_DEVICE_SVM_CAPABILITIES)[0] & capability != 0
}

#[test]
fn arguments_may_point_anywhere_and_alias() {
    under_debug(&["general", "specialize"], || {
        let device = Device::open();
        let source = "kernel void k(global long *a, global long *b) {
            int i = get_global_id(0); a[i] = 1; b[i - 64] += 2; a[i] *= 5; }";
        let kernel = device.build(source, "").kernel("k");
        let run = |start: *mut i64| launch(&device, &kernel, &[start, start.wrapping_add(64)], 64);
        let coarse = Shared::new(&device, 128);
        run(coarse.start);
        assert_eq!(coarse.read()[..64], [15; 64]);
        if has(&device, CL_DEVICE_SVM_FINE_GRAIN_BUFFER) {
            let start = unsafe { clSVMAlloc(device.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 8 * 128, 0) };
            run(start.cast());
            assert_eq!(unsafe { *start.cast::<[i64; 64]>() }, [15; 64]);
        }
        if has(&device, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) {
            let mut own = [0; 128];
            run(own.as_mut_ptr());
            assert_eq!(own[..64], [15; 64]);
        }
    });
}

#[test]
fn a_pointer_or_a_buffer_in_shared_memory_may_have_any_alignment() {
    under_debug(&["general", "specialize"], || {
        let device = Device::open();
        let source =
            "kernel void k(global uchar *p) { for (int i = 0; i < 16; i++) p[16 * get_global_id(0) + i] += 3; }";
        let (kernel, memory) = (device.build(source, "").kernel("k"), Shared::new(&device, 10));
        let odd = memory.start.wrapping_byte_add(1);
        launch(&device, &kernel, &[odd], 4);
        let buffer = unsafe { device.buffer_at(CL_MEM_USE_HOST_PTR, odd.cast::<u8>(), 64) };
        device.run(&kernel, &[&buffer], &[4], None);
        assert_eq!(bytemuck::cast_slice::<_, u8>(&memory.read())[..66], [&[0][..], &[6; 64], &[0]].concat());
    });
}

#[test]
fn a_buffer_in_shared_memory_may_be_written_through_its_neighbour() {
    let device = Device::open();
    let source = "kernel void k(global long *low, global long *same, global long *high) {
        (get_global_id(0) & 1 ? low : same)[get_global_id(0)] = 7; }";
    let memory = Shared::new(&device, 128);
    let [low, high] = [0, 64].map(|at| unsafe { device.buffer_at(CL_MEM_USE_HOST_PTR, memory.start.add(at), 64) });
    device.run(&device.build(source, "").kernel("k"), &[&low, &low, &high], &[128], None);
    assert_eq!(memory.read(), [7; 128]);
}

#[test]
fn pointers_in_memory_lead_to_arguments_and_to_named_allocations() {
    under_debug(&["specialize"], || {
        let device = Device::open();
        let cases = [
            ("global long *", "link->p"),
            ("long ", "((global long *)link->p)"),
            ("global long *", "Link own[2] = {*link, *link}; own[i & 1].p"),
        ];
        for (field, target) in cases {
            let source = format!(
                "typedef struct {{ {field}p; }} Link;
                 kernel void k(global long *a, global Link *link) {{
                     int i = get_global_id(0); a[i] = 1; {target}[i] += 6; a[i] += 1; }}"
            );
            let [values, other, link] = [64, 64, 1].map(|length| Shared::new(&device, length));
            let kernel = device.build(source, "-cl-std=CL3.0").kernel("k");
            link.mapped(|link| link[0] = values.start.expose_provenance() as i64);
            launch(&device, &kernel, &[values.start, link.start], 64);
            assert_eq!(values.read(), [8; 64]);

            link.mapped(|link| link[0] = other.start.expose_provenance() as i64);
            other.mapped(|other| other.fill(10));
            let list = std::ptr::from_ref(&other.start).cast();
            succeed(unsafe { clSetKernelExecInfo(kernel.handle, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, list) });
            launch(&device, &kernel, &[values.start, link.start], 64);
            assert_eq!([values.read(), other.read()], [[2; 64], [16; 64]]);
        }
    });
}

#[test]
fn unified_memory_is_described_bounded_and_freed_after_its_commands() {
    let device = Device::open();
    let (context, queue) = (device.context, device.handle);
    let (fill, copy) = (extension!(device, clEnqueueMemFillINTEL_t), extension!(device, clEnqueueMemcpyINTEL_t));
    let (describe, free) = (extension!(device, clGetMemAllocInfoINTEL_t), extension!(device, clMemBlockingFreeINTEL_t));
    let allocate = extension!(device, clDeviceMemAllocINTEL_t);
    let start = create(|status| unsafe { allocate(context, device.id, null(), 400, 0, status) }).unwrap();
    let inside = start.wrapping_byte_add(40);
    let fact = |name| query::<u8>(|n, to, size| unsafe { describe(context, inside, name, n, to, size) });
    assert_eq!(fact(CL_MEM_ALLOC_TYPE_INTEL), CL_MEM_TYPE_DEVICE_INTEL.to_ne_bytes());
    assert_eq!(fact(CL_MEM_ALLOC_BASE_PTR_INTEL), start.addr().to_ne_bytes());
    assert_eq!(fact(CL_MEM_ALLOC_SIZE_INTEL), 400usize.to_ne_bytes());

    let (gate, mut values, nine) = (device.user_event(), [0i32; 90], [9i32].as_ptr().cast());
    unsafe {
        assert_eq!(fill(queue, inside, nine, 4, 400, 0, null(), null_mut()), CL_INVALID_VALUE);
        assert_eq!(copy(queue, CL_TRUE, start, inside, 44, 0, null(), null_mut()), CL_MEM_COPY_OVERLAP);
        assert_eq!(free(context, inside), CL_INVALID_VALUE);
        assert_eq!(
            create(|status| clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 361, inside, status)),
            Err(CL_INVALID_BUFFER_SIZE)
        );
        succeed(fill(queue, inside, nine, 4, 360, 1, &gate.handle, null_mut()));
        succeed(copy(queue, CL_FALSE, values.as_mut_ptr().cast(), inside, 360, 0, null(), null_mut()));
    }
    std::thread::scope(|scope| {
        scope.spawn(|| (std::thread::sleep(std::time::Duration::from_millis(20)), gate.set_status(CL_COMPLETE)));
        succeed(unsafe { free(context, start) });
        assert_eq!(values, [9; 90]);
    });
    assert_eq!(fact(CL_MEM_ALLOC_TYPE_INTEL), CL_MEM_TYPE_UNKNOWN_INTEL.to_ne_bytes());
}

#[test]
fn a_command_buffer_at_rest_does_not_hold_up_a_free() {
    let device = Device::open();
    let (values, five) = (Shared::new(&device, 4), [5i64].as_ptr().cast());
    let start = values.start.cast();
    let buffer =
        create(|status| unsafe { extension!(device, clCreateCommandBufferKHR_t)(1, &device.handle, null(), status) })
            .unwrap();
    unsafe {
        let fill = extension!(device, clCommandSVMMemFillKHR_t);
        succeed(fill(buffer, null_mut(), null(), start, five, 8, 32, 0, null(), null_mut(), null_mut()));
        succeed(extension!(device, clFinalizeCommandBufferKHR_t)(buffer));
        succeed(extension!(device, clEnqueueCommandBufferKHR_t)(0, null_mut(), buffer, 0, null(), null_mut()));
        assert_eq!(values.read(), [5; 4]);
        device.finish();
        succeed(extension!(device, clMemBlockingFreeINTEL_t)(device.context, start));
    }
}

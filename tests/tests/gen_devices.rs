//! What is particular to the driver of the Gen devices, on the simulators and through i915's ioctls.

use cruller_tests::cl::*;
use cruller_tests::{Buffer, Child, Device, Local, artefact, create};
use std::marker::PhantomData;
use std::process::Command;

/// Each a device and a value of `CRULLER_DEBUG`.
const SIMULATORS: [(&str, &str); 4] = [("gen7-sim", ""), ("gen75-sim", ""), ("gen8-sim", ""), ("gen9-sim", "")];
const STAND_INS: [(&str, &str); 4] =
    [("gen", "i915=0152"), ("gen", "i915=0d22"), ("gen", "i915=1616"), ("gen", "i915=5912")];

/// Runs `body` on each device, and returns what each run has logged. It must come first in the test.
fn on(devices: &[(&str, &str)], body: impl FnOnce(Device)) -> Vec<String> {
    if Child::role().is_some() {
        body(Device::open());
        return Vec::new();
    }
    let child = |&(device, debug)| Child::new(device).env("CRULLER_DEVICES", device).env("CRULLER_DEBUG", debug);
    devices.iter().map(|pair| child(pair).env("CRULLER_LOG", "warn").run().1).collect()
}

fn everywhere(body: impl FnOnce(Device)) {
    on(&[SIMULATORS, STAND_INS].concat(), body);
}

fn listing(devices: &str, debug: &str) -> String {
    let mut command = Command::new(artefact("cruller"));
    command.arg("devices").env("CRULLER_DEVICES", devices).env("CRULLER_DEBUG", debug).env("CRULLER_CACHE_DIR", "");
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

#[test]
fn a_device_is_listed_only_if_it_is_named_and_works() {
    for (devices, debug, line) in [
        ("", "i915=1916", "gen: missing, since CRULLER_DEVICES does not name it"),
        ("", "", "gen9-sim: missing, since CRULLER_DEVICES does not name it"),
        ("gen", "i915=1916", "gen: Intel Skylake graphics (0x1916), 24 compute units"),
        ("gen", "i915=0a26", "gen: Intel Haswell graphics (0x0a26), 40 compute units"),
        ("gen", "i915=1916,i915_hang=1", "gen: missing, since its self-test has failed: the GPU has hung"),
        ("gen", "i915=0a84", "gen: missing, since Apollo Lake (0x0a84) is an Atom"),
        ("gen", "i915=9a49", "gen: missing, since the GPU 0x9a49 is not of generation 7 to 9"),
    ] {
        let text = listing(devices, debug);
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn groups_of_eight_sizes_each_run_once() {
    everywhere(|device| {
        let source = "kernel void k(global int *out, local int *count) {
            if (get_local_linear_id() == 0) *count = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_inc(count);
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_add(out + get_global_linear_id(), *count + 1000 * (get_group_id(0) + 10 * get_group_id(1) + 100 * get_group_id(2)));
        }";
        let (global, local) = ([17, 11, 8], [5, 4, 3]);
        let out = device.buffer(&[0i32; 17 * 11 * 8]);
        device.run(&device.build(source, "-cl-std=CL3.0").kernel("k"), &[&out, &Local(4)], &global, Some(&local));
        for (n, found) in device.read(&out).into_iter().enumerate() {
            let [x, y, z] = [n % 17 / 5, n / 17 % 11 / 4, n / 187 / 3];
            let items: usize =
                [x, y, z].iter().enumerate().map(|(d, id)| local[d].min(global[d] - id * local[d])).product();
            assert_eq!(found as usize, items + 1000 * (x + 10 * y + 100 * z), "{n}");
        }
    });
}

#[test]
fn the_applications_memory_serves_wherever_it_lies() {
    #[repr(align(4096))]
    struct Constant([u8; 256]);
    static IN_READ_ONLY_PAGES: Constant = Constant([3; 256]);

    everywhere(|device| {
        let source = "kernel void k(global uchar *whole, global uchar *part, global const uchar *addend) {
            int id = get_global_id(0);
            part[id] += addend[id];
            whole[128 + id] *= 2;
        }";
        let kernel = device.build(source, "").kernel("k");
        let mut bytes = vec![1u8; 1024];
        // SAFETY: both outlive their buffers.
        let (whole, addend) = unsafe {
            let constant = IN_READ_ONLY_PAGES.0.as_ptr().cast_mut();
            let addend = device.buffer_at(CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY, constant, 256);
            (device.buffer_at(CL_MEM_USE_HOST_PTR, bytes[3..].as_mut_ptr(), 301), addend)
        };
        let region = [128usize, 99];
        // SAFETY: the region is an offset and a size.
        let part = create(|status| unsafe {
            clCreateSubBuffer(whole.handle, 0, CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast(), status)
        });
        let part = Buffer { handle: part.unwrap(), length: 99, element: PhantomData::<u8> };
        device.run(&kernel, &[&whole, &part, &addend], &[99], None);
        assert_eq!(bytes, [vec![1; 131], vec![8; 99], vec![1; 794]].concat());
    });
}

/// The hardware pads slices and layers, so these images are copied.
#[test]
fn images_of_odd_heights() {
    everywhere(|device| {
        let source = "kernel void k(read_only image3d_t volume, read_only image1d_array_t rows, write_only image2d_array_t out) {
            int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
            write_imageui(out, at, 100 * read_imageui(volume, at) + read_imageui(rows, at.xz));
        }";
        let (size, format, counting) = ([5, 3, 4], [CL_R, CL_UNSIGNED_INT16], Vec::from_iter(0..60u16));
        let volume = device.image(CL_MEM_OBJECT_IMAGE3D, format, size, &counting);
        let rows = device.image(CL_MEM_OBJECT_IMAGE1D_ARRAY, format, [5, 1, 4], &counting);
        let out = device.image(CL_MEM_OBJECT_IMAGE2D_ARRAY, format, size, &[0u16; 60]);
        device.run(&device.build(source, "").kernel("k"), &[&volume, &rows, &out], &size, None);
        assert_eq!(device.read_image(&out, size), Vec::from_iter((0..60).map(|n| 100 * n + n % 5 + n / 15 * 5)));
    });
}

#[test]
fn constants_hold_pointers_and_threads_have_private_memory() {
    everywhere(|device| {
        let source = "constant int odd[] = {1, 3, 5}, even[] = {2, 4, 6};
        constant int *constant tables[] = {even, odd};
        kernel void k(global int *out) {
            int id = get_global_id(0), own[300];
            for (int n = 0; n < 300; n++) own[(n + id) % 300] = id + n;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[id] = own[out[id]] * tables[id % 2][id % 3];
        }";
        let (kernel, out) = (device.build(source, "").kernel("k"), device.buffer(&[299i32; 256]));
        device.run(&kernel, &[&out], &[256], Some(&[64]));
        assert_eq!(device.read(&out), Vec::from_iter((0..256).map(|id| 299 * (2 - id % 2 + 2 * (id % 3)))));
    });
}

#[test]
fn a_fault_fails_its_event_and_names_its_line() {
    let logs = on(&SIMULATORS.map(|(device, _)| (device, "verify")), |device| {
        let source = "kernel void k(global int *out, int last) {
            if (get_local_id(0) <= last)
                barrier(CLK_GLOBAL_MEM_FENCE);
            out[get_global_id(0)] = last;
        }";
        let (kernel, out) = (device.build(source, "").kernel("k"), device.buffer(&[0i32; 64]));
        for (items, last, status) in
            [(128, 63, CL_OUT_OF_RESOURCES), (64, 31, CL_OUT_OF_RESOURCES), (64, 63, CL_COMPLETE)]
        {
            kernel.set_args(&[&out, &last]);
            let event = device.try_enqueue(&kernel, None, &[items], Some(&[64]), &[]).unwrap();
            event.try_wait();
            assert_eq!(event.status(), status);
        }
    });
    for log in logs {
        let has_line = |parts: [&str; 3]| log.lines().any(|line| parts.iter().all(|part| line.contains(part)));
        assert!(has_line(["<source>:4", "out of bounds", "send"]), "{log}");
        assert!(has_line(["<source>:3", "a barrier cannot complete", "wait"]), "{log}");
    }
}

#[test]
fn an_access_past_a_buffer_does_no_harm_and_is_named() {
    let logs = on(&SIMULATORS, |device| {
        let source = "kernel void k(global int *out, global const int *in) {
            out[get_global_id(0)] = in[get_global_id(0)] + 1;
        }";
        let (out, input) = (device.buffer(&[0i32; 4]), device.buffer(&[7i32; 2]));
        device.run(&device.build(source, "").kernel("k"), &[&out, &input], &[4096], Some(&[64]));
        assert_eq!(device.read(&out), [8, 8, 1, 1]);
    });
    assert!(
        logs.iter().all(|log| log.contains("<source>:2, a read of 4 bytes") && log.contains("out of bounds")),
        "{logs:?}"
    );
}

#[test]
fn a_reset_fails_the_events_that_it_affects() {
    // The self-test's batch is the first.
    on(&[("gen", "i915=0166,i915_hang=3"), ("gen", "i915=1916,i915_hang=3")], |device| {
        let kernel = device.build("kernel void k(global int *count) { atomic_inc(count); }", "").kernel("k");
        let (count, gate) = (device.buffer(&[0i32]), device.user_event());
        kernel.set_args(&[&count]);
        let launch = |after: &[_]| device.try_enqueue(&kernel, None, &[10], None, after).unwrap();
        let before = launch(&[&gate]);
        let hung = launch(&[&before]);
        let dependent = launch(&[&hung]);
        gate.set_status(CL_COMPLETE);
        assert_eq!(dependent.try_wait(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        assert_eq!([before.status(), hung.status()], [CL_COMPLETE, CL_OUT_OF_RESOURCES]);
        // SAFETY: the queue is live.
        assert_eq!(unsafe { clFinish(device.handle) }, CL_OUT_OF_RESOURCES);
        assert_eq!(launch(&[]).try_wait(), CL_SUCCESS);
        assert_eq!(device.read(&count), [20]);
    });
}

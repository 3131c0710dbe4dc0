//! Intel's driver referees the simulator. With no GPU, it writes its commands, state and kernels to a file. The
//! simulator replays that, and must come to the result that OpenCL specifies.

mod aub;

use cruller_gen_isa::Chip;
use cruller_gen_sim::Counts;
use cruller_tests::cl::*;
use cruller_tests::{Buffer, Child, Device, Local, create, scratch};
use std::marker::PhantomData;
use std::path::Path;
use std::ptr::null_mut;

const DRIVER: &str = "/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so";
const RESULTS: usize = 1024;
/// Precedes the address of the results in the output of the process that captures.
const MARK: &str = "the results are at ";

/// The driver gives the GPU such memory in place, at the same address.
#[repr(align(4096))]
struct Pages([f32; RESULTS]);

/// Captures what `launch` does to its buffer on Broadwell and on Skylake, and hands each replay's results to `check`.
fn replay(launch: impl FnOnce(&Device, &Buffer<f32>), check: impl Fn(&[f32], Counts)) {
    if Child::role().is_some() {
        let (device, results) = (Device::open(), Box::leak(Box::new(Pages([-1.0; RESULTS]))).0.as_mut_ptr());
        // SAFETY: the memory is never freed.
        launch(&device, &unsafe { device.buffer_at(CL_MEM_USE_HOST_PTR, results, RESULTS) });
        return println!("{MARK}{} ", results.addr());
    }
    for (product, chip) in [("bdw", "gen8"), ("skl", "gen9")] {
        let folder = scratch();
        let file = folder.path().join("capture.aub");
        let (output, _) = Child::new("capture")
            .library(Path::new(DRIVER))
            .env("NEOReadDebugKeys", "1")
            .env("SetCommandStreamReceiver", "1")
            .env("ProductFamilyOverride", product)
            .env("AUBDumpCaptureFileName", &file)
            .run();
        let address = output.split_once(MARK).unwrap().1.split(' ').next().unwrap().parse().unwrap();
        let replay = aub::replay(Chip::named(chip).unwrap(), &std::fs::read(file).unwrap());
        let mut results = [0.0; RESULTS];
        replay.memory.read(address, bytemuck::cast_slice_mut(&mut results)).unwrap();
        println!("{product}: {:?}", replay.counts);
        check(&results, replay.counts);
    }
}

fn table(entry: impl Fn(usize) -> usize) -> Vec<f32> {
    (0..RESULTS).map(|index| entry(index) as f32).collect()
}

#[test]
fn groups_in_three_dimensions_with_a_partial_thread() {
    let source = "kernel void k(global float *out, int base) {
        int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
        out[x + 10 * y + 90 * z] = base + x + 100 * y + 10000 * z;
    }";
    replay(
        |device, out| device.run(&device.build(source, "").kernel("k"), &[out, &7], &[10, 9, 6], Some(&[5, 3, 3])),
        |results, _| {
            assert_eq!(results[..540], table(|n| 7 + n % 10 + 100 * (n / 10 % 9) + 10000 * (n / 90))[..540]);
            assert!(results[540..].iter().all(|&untouched| untouched == -1.0));
        },
    );
}

#[test]
fn barriers_and_local_memory() {
    let source = "kernel void k(global float *out, local int *sums) {
        int place = get_local_id(0);
        sums[place] = get_global_id(0);
        for (int gap = 1; gap < 256; gap *= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int earlier = place >= gap ? sums[place - gap] : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            sums[place] += earlier;
        }
        out[get_global_id(0)] = sums[place];
    }";
    replay(
        |device, out| device.run(&device.build(source, "").kernel("k"), &[out, &Local(1024)], &[RESULTS], Some(&[256])),
        |results, counts| {
            assert_eq!(results, table(|n| (n / 256 * 256..=n).sum()));
            assert!(counts.barrier_messages > 0);
        },
    );
}

#[test]
fn private_arrays() {
    let source = "kernel void k(global float *out, int step) {
        int id = get_global_id(0), products[600];
        for (int n = 0; n < 600; n++) products[n * step % 600] = id * (n * step % 600);
        out[id] = products[id * step % 600];
    }";
    replay(
        |device, out| device.run(&device.build(source, "").kernel("k"), &[out, &7], &[RESULTS], Some(&[64])),
        |results, _| assert_eq!(results, table(|n| n * (n * 7 % 600))),
    );
}

/// The driver fills its tiled images with a kernel of its own, so this also takes typed writes.
#[test]
fn samplers() {
    let source =
        "kernel void k(global float4 *out, image2d_t plane, image3d_t volume, image1d_array_t rows, sampler_t linear) {
        const sampler_t repeat = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
        int n = get_global_id(0);
        out[n] = read_imagef(plane, linear, (float2)(0.25f * n - 1, 2.75f));
        out[64 + n] = read_imagef(plane, repeat, (float2)((n + 0.5f) / 12, 1.29f));
        out[128 + n] = convert_float4(read_imagei(volume, (int4)(n % 3, n % 5, n % 7, 0)));
        out[192 + n] = 255 * read_imagef(rows, (int2)(n % 9, n % 4));
    }";
    let launch = |device: &Device, out: &Buffer<f32>| {
        let plane = device.image(CL_MEM_OBJECT_IMAGE2D, [CL_R, CL_FLOAT], [12, 40, 1], &table(|n| n));
        let negative: Vec<i16> = (0..210).map(|n| -n).collect();
        let volume = device.image(CL_MEM_OBJECT_IMAGE3D, [CL_RG, CL_SIGNED_INT16], [3, 5, 7], &negative);
        let bytes = Vec::from_iter(0..144u8);
        let rows = device.image(CL_MEM_OBJECT_IMAGE1D_ARRAY, [CL_BGRA, CL_UNORM_INT8], [9, 1, 4], &bytes);
        let linear = device.sampler(false, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR);
        device.run(&device.build(source, "").kernel("k"), &[out, &plane, &volume, &rows, &linear], &[64], None);
    };
    replay(launch, |results, counts| {
        let colours = results.as_chunks::<4>().0;
        for n in 0..64 {
            let column = |x: f32| if (0.0..12.0).contains(&x) { x + 12.0 * 2.25 } else { 0.0 };
            let x = 0.25 * n as f32 - 1.5;
            let filtered = (x.floor() + 1.0 - x) * column(x.floor()) + (x - x.floor()) * column(x.floor() + 1.0);
            assert_eq!(colours[n], [filtered, 0.0, 0.0, 1.0], "{n}");
            assert_eq!(colours[64 + n], [(n % 12 + 12 * 11) as f32, 0.0, 0.0, 1.0], "{n}");
            let first = (2 * (n % 3 + 3 * (n % 5) + 15 * (n % 7))) as f32;
            assert_eq!(colours[128 + n], [-first, -first - 1.0, 0.0, 1.0], "{n}");
            assert_eq!(
                colours[192 + n].map(f32::round),
                [2, 1, 0, 3].map(|byte| (4 * (n % 9 + 9 * (n % 4)) + byte) as f32)
            );
        }
        assert!(counts.image_messages > 0);
    });
}

/// Intel's driver chooses each format's code, and converts the colour that fills it.
#[test]
fn surface_formats() {
    const FRACTIONS: [f32; 4] = [0.25, 0.5, 0.125, 0.75];
    const INTEGERS: [i32; 4] = [3, 50, 7, 100];
    let floats = [CL_UNORM_INT8, CL_UNORM_INT16, CL_HALF_FLOAT, CL_FLOAT];
    let all = Vec::from_iter(
        [CL_SNORM_INT8, CL_SNORM_INT16].into_iter().chain(CL_SIGNED_INT8..=CL_UNSIGNED_INT32).chain(floats),
    );
    // Each order with its types, and where each component comes from: 4 stands for 0, and 5 for 1.
    let orders: [(_, &[_], _); 9] = [
        (CL_R, &all, [0, 4, 4, 5]),
        (CL_RG, &all, [0, 1, 4, 5]),
        (CL_RGBA, &all, [0, 1, 2, 3]),
        (CL_BGRA, &floats[..1], [0, 1, 2, 3]),
        (CL_sRGBA, &floats[..1], [0, 1, 2, 3]),
        (CL_sBGRA, &floats[..1], [0, 1, 2, 3]),
        (CL_A, &floats, [4, 4, 4, 3]),
        (CL_LUMINANCE, &floats, [0, 0, 0, 5]),
        (CL_INTENSITY, &floats, [0, 0, 0, 0]),
    ];
    let cases = || orders.iter().flat_map(|&(order, types, from)| types.iter().map(move |&kind| ([order, kind], from)));
    let colour = |kind| match kind {
        CL_SIGNED_INT8..=CL_SIGNED_INT32 => INTEGERS.map(|value| -value as f32),
        CL_UNSIGNED_INT8..=CL_UNSIGNED_INT32 => INTEGERS.map(|value| value as f32),
        CL_SNORM_INT8 | CL_SNORM_INT16 => FRACTIONS.map(|value| -value),
        _ => FRACTIONS,
    };
    let is_integer = |kind| (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&kind);
    let source = "kernel void k(global float4 *out, int n, image2d_t image, int is_integer) {
        int4 bits = read_imagei(image, (int2)(1, 1));
        out[n] = is_integer ? convert_float4(bits) : read_imagef(image, (int2)(1, 1));
    }";
    let launch = |device: &Device, out: &Buffer<f32>| {
        let kernel = device.build(source, "").kernel("k");
        for (n, (format, _)) in (0..).zip(cases()) {
            let (description, is_integer) =
                ([CL_MEM_OBJECT_IMAGE2D as usize, 2, 2, 0, 0, 0, 0, 0, 0], is_integer(format[1]));
            // SAFETY: the arrays are laid out as a format and a descriptor are.
            let image = create(|status| unsafe {
                clCreateImage(
                    device.context,
                    CL_MEM_READ_ONLY,
                    format.as_ptr().cast(),
                    description.as_ptr().cast(),
                    null_mut(),
                    status,
                )
            });
            let image = Buffer { handle: image.unwrap(), length: 4, element: PhantomData::<u8> };
            let fill = colour(format[1]).map(|value| if is_integer { value as i32 as u32 } else { value.to_bits() });
            // SAFETY: a colour has four components, and an origin and a region three.
            let filled = Device::try_command(&[], |count, after, event| unsafe {
                let (origin, region) = ([0; 3], [2, 2, 1]);
                clEnqueueFillImage(
                    device.handle,
                    image.handle,
                    fill.as_ptr().cast(),
                    origin.as_ptr(),
                    region.as_ptr(),
                    count,
                    after,
                    event,
                )
            });
            filled.unwrap();
            device.run(&kernel, &[out, &n, &image, &i32::from(is_integer)], &[1], None);
        }
    };
    replay(launch, |results, _| {
        for ((format, from), found) in cases().zip(results.chunks(4)) {
            let expected = from.map(|component| [&colour(format[1])[..], &[0.0, 1.0]].concat()[component]);
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.01),
                "{format:x?}: {found:?}, not {expected:?}"
            );
        }
    });
}

//! Reading and writing images in kernels.

use cruller_tests::cl::*;
use cruller_tests::{Buffer, Device, Pod, Sampler};

fn read<T: Pod>(device: &Device, shape: &str, image: &Buffer<T>, sampler: &Sampler, at: &str) -> [f32; 4] {
    let source = format!(
        "kernel void k(read_only {shape} image, sampler_t sampler, global float4 *colour) {{
             *colour = read_imagef(image, sampler, {at});
         }}"
    );
    let colour = device.buffer(&[[0f32; 4]]);
    device.run(&device.build(source, "").kernel("k"), &[image, sampler, &colour], &[1], None);
    device.read(&colour)[0]
}

#[test]
fn addressing_modes_and_filters() {
    let device = Device::open();
    let row = device.image(CL_MEM_OBJECT_IMAGE2D, [CL_R, CL_FLOAT], [4, 1, 1], &[8f32, 16.0, 32.0, 64.0]);
    // At -0.3125 and 1.0625: 1.25 texels before the row, and 0.25 after it.
    let cases = [
        (CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, [8.0, 64.0]),
        (CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, [0.0, 0.0]),
        (CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, [32.0, 8.0]),
        (CL_ADDRESS_MIRRORED_REPEAT, CL_FILTER_NEAREST, [16.0, 64.0]),
        (CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, [8.0, 64.0]),
        (CL_ADDRESS_CLAMP, CL_FILTER_LINEAR, [0.0, 16.0]),
        (CL_ADDRESS_REPEAT, CL_FILTER_LINEAR, [40.0, 22.0]),
        (CL_ADDRESS_MIRRORED_REPEAT, CL_FILTER_LINEAR, [14.0, 64.0]),
    ];
    for (addressing, filter, reds) in cases {
        let sampler = device.sampler(true, addressing, filter);
        let colours = ["(float2)(-0.3125f, 0.5f)", "(float2)(1.0625f, 0.5f)"]
            .map(|at| read(&device, "image2d_t", &row, &sampler, at));
        assert_eq!(colours, reds.map(|red| [red, 0.0, 0.0, 1.0]), "{addressing:#x}, {filter:#x}");
    }
}

#[test]
fn slices_are_filtered_and_layers_are_not() {
    let device = Device::open();
    let sampler = device.sampler(false, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR);
    let red = |kind, shape, z: f32| {
        let image = device.image(kind, [CL_R, CL_FLOAT], [1, 1, 2], &[4f32, 8.0]);
        read(&device, shape, &image, &sampler, &format!("(float4)(0.5f, 0.5f, {z:?}f, 0)"))[0]
    };
    assert_eq!([0.75, 9.0].map(|z| red(CL_MEM_OBJECT_IMAGE3D, "image3d_t", z)), [5.0, 0.0]);
    assert_eq!([0.75, 9.0].map(|z| red(CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t", z)), [8.0, 8.0]);
}

#[test]
fn channel_orders_and_types() {
    let device = Device::open();
    let sampler = device.sampler(false, CL_ADDRESS_NONE, CL_FILTER_NEAREST);
    let cases = [
        ([CL_BGRA, CL_UNORM_INT8], [0, 51, 255, 102], [1.0, 0.2, 0.0, 0.4]),
        ([CL_ARGB, CL_SNORM_INT8], [0, 127, 128, 129], [1.0, -1.0, -1.0, 0.0]),
        ([CL_RA, CL_HALF_FLOAT], [0, 0x3c, 0, 0xc0], [1.0, 0.0, 0.0, -2.0]),
        ([CL_LUMINANCE, CL_UNORM_INT16], [0x33, 0x33, 0, 0], [0.2, 0.2, 0.2, 1.0]),
        ([CL_sRGBA, CL_UNORM_INT8], [10, 128, 255, 51], [0.003_035_27, 0.215_860_5, 1.0, 0.2]),
    ];
    for (format, bytes, expected) in cases {
        let image = device.image::<u8>(CL_MEM_OBJECT_IMAGE1D, format, [1, 1, 1], &bytes);
        let colour = read(&device, "image1d_t", &image, &sampler, "0");
        let is_close = colour.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-6);
        assert!(is_close, "{format:x?} reads as {colour:?}");
    }
}

#[test]
fn writes_saturate_and_stay_inside() {
    let device = Device::open();
    let image = device.image(CL_MEM_OBJECT_IMAGE2D, [CL_BGRA, CL_UNORM_INT8], [3, 2, 1], &[[7u8; 4]; 6]);
    let source = "kernel void k(write_only image2d_t image) {
                      write_imagef(image, (int2)((int)get_global_id(0) - 8, 0), (float4)(NAN, 0.2f, 2, -1));
                  }";
    device.run(&device.build(source, "").kernel("k"), &[&image], &[64], None);
    assert_eq!(device.read_image(&image, [3, 2, 1]), [[[255, 51, 0, 0]; 3], [[7; 4]; 3]].concat());
}

#[test]
fn packed_and_srgb_texels_are_written_and_read_back() {
    let device = Device::open();
    let source = "kernel void k(read_write image2d_t image, global float4 *back) {
        write_imagef(image, (int2)0, (float4)(2, 0.5f, 0.2f, 0.2f));
        *back = read_imagef(image, (int2)0); }";
    let kernel = device.build(source, "-cl-std=CL3.0").kernel("k");
    for (format, texel, alpha) in [
        ([CL_RGB, CL_UNORM_SHORT_565], 31 << 11 | 32 << 5 | 6, 1.0),
        ([CL_RGB, CL_UNORM_SHORT_555], 31 << 10 | 16 << 5 | 6, 1.0),
        ([CL_RGB, CL_UNORM_INT_101010], 1023 << 20 | 512 << 10 | 205, 1.0),
        ([CL_sBGRA, CL_UNORM_INT8], u32::from_le_bytes([124, 188, 255, 51]), 0.2),
    ] {
        let (image, back) = (device.image(CL_MEM_OBJECT_IMAGE2D, format, [1; 3], &[0u32]), device.buffer(&[0f32; 4]));
        device.run(&kernel, &[&image, &back], &[1], None);
        assert_eq!(device.read_image(&image, [1; 3]), [texel], "{format:x?}");
        let found = device.read(&back);
        assert!(found.iter().zip([1.0, 0.5, 0.2, alpha]).all(|(a, b)| (a - b).abs() < 0.02), "{found:?}");
    }
}

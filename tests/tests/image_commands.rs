//! What the host does with images.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Buffer, Device, Pod, create, succeed};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

const BYTES: [cl_uint; 2] = [CL_R, CL_UNSIGNED_INT8];

fn filled<T: Pod>(format: [cl_uint; 2], channels: usize, colour: [u32; 4]) -> Vec<T> {
    let device = Device::open();
    let image = device.image(CL_MEM_OBJECT_IMAGE2D, format, [1, 1, 1], &vec![T::zeroed(); channels]);
    let (colour, origin, region) = (colour.as_ptr().cast(), [0; 3].as_ptr(), [1; 3].as_ptr());
    succeed(unsafe { clEnqueueFillImage(device.handle, image.handle, colour, origin, region, 0, null(), null_mut()) });
    device.read_image(&image, [1; 3])
}

#[test]
fn a_fill_converts_its_colour() {
    let colour = [0.5, -2.0, 7.0, f32::NAN].map(f32::to_bits);
    assert_eq!(filled::<u8>([CL_BGRA, CL_UNORM_INT8], 4, colour), [255, 0, 128, 0]);
    assert_eq!(filled::<u8>([CL_sRGBA, CL_UNORM_INT8], 4, [0.5f32.to_bits(); 4]), [188, 188, 188, 128]);
    assert_eq!(filled::<i16>([CL_RG, CL_SNORM_INT16], 2, colour), [16384, -32768]);
    assert_eq!(filled::<u16>([CL_R, CL_HALF_FLOAT], 1, colour), [0x3800]);
    assert_eq!(filled::<i8>([CL_RA, CL_SIGNED_INT8], 2, [300, 0, 0, -300i32 as u32]), [127, -128]);
}

#[test]
fn the_layers_of_a_1d_array_are_a_slice_pitch_apart_on_the_host() {
    let device = Device::open();
    let image = device.image(CL_MEM_OBJECT_IMAGE1D_ARRAY, BYTES, [3, 1, 3], &[0u8; 9]);
    let host: Vec<u8> = (1..=10).collect();
    let write = |origin: [usize; 3], region: [usize; 3]| unsafe {
        let (origin, region, from) = (origin.as_ptr(), region.as_ptr(), host.as_ptr().cast());
        clEnqueueWriteImage(device.handle, image.handle, CL_TRUE, origin, region, 2, 5, from, 0, null(), null_mut())
    };
    succeed(write([1, 1, 0], [2, 2, 1]));
    assert_eq!(
        [write([2, 0, 0], [2, 1, 1]), write([0; 3], [1, 1, 2]), write([0; 3], [0, 1, 1])],
        [CL_INVALID_VALUE; 3]
    );
    assert_eq!(device.read_image(&image, [3, 3, 1]), [0, 0, 0, 0, 1, 2, 0, 6, 7]);
}

#[test]
fn a_large_box_is_copied_by_all_threads() {
    let (device, size, region) = (Device::open(), [301, 70, 50], [290, 65, 48]);
    let pixels: Vec<u8> = (0..size.iter().product()).map(|at: usize| (at % 251) as u8).collect();
    let from = device.image(CL_MEM_OBJECT_IMAGE3D, BYTES, size, &pixels);
    let to = device.image(CL_MEM_OBJECT_IMAGE2D_ARRAY, BYTES, region, &vec![0u8; region.iter().product()]);
    let [source, target] = [&[5, 3, 1], &[0; 3]].map(|origin| origin.as_ptr());
    succeed(unsafe {
        clEnqueueCopyImage(
            device.handle,
            from.handle,
            to.handle,
            source,
            target,
            region.as_ptr(),
            0,
            null(),
            null_mut(),
        )
    });
    let rows = (1..49).flat_map(|z| (3..68).map(move |y| (z * 70 + y) * 301));
    assert!(device.read_image(&to, region).iter().eq(rows.flat_map(|row| &pixels[row + 5..][..290])));
}

#[test]
fn an_image_of_a_buffer_shares_its_bytes() {
    let device = Device::open();
    let buffer = device.buffer(&[1u8, 2, 3, 4, 5, 6]);
    let view = |format: [cl_uint; 2], rows: usize| {
        let desc = [CL_MEM_OBJECT_IMAGE2D as usize, 2, rows, 0, 0, 3, 0, 0, buffer.handle.expose_provenance()];
        create(|status| unsafe {
            clCreateImage(device.context, 0, format.as_ptr().cast(), desc.as_ptr().cast(), null_mut(), status)
        })
    };
    assert_eq!(view(BYTES, 3), Err(CL_INVALID_IMAGE_SIZE));
    assert_eq!(view([CL_BGRA, CL_FLOAT], 1), Err(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR));
    assert_eq!(view([CL_RGBx, CL_UNORM_SHORT_565], 1), Err(CL_IMAGE_FORMAT_NOT_SUPPORTED));
    let image = Buffer::<u8> { handle: view(BYTES, 2).unwrap(), length: 4, element: PhantomData };
    drop(buffer);
    assert_eq!(device.read_image(&image, [2, 2, 1]), [1, 2, 4, 5]);
}

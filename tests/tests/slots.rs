//! The slots of samplers and images.

use cruller_tests::cl::*;
use cruller_tests::{Device, under_debug};

#[test]
fn too_many_is_a_build_error_that_names_the_limit() {
    let device = Device::open();
    let try_build = |ty: &str, count: u32, body: &str| {
        let params: String = (0..count).map(|index| format!("{ty} a{index}, ")).collect();
        let head = "constant sampler_t s = CLK_FILTER_NEAREST, t = CLK_FILTER_NEAREST;";
        device.try_build(format!("{head} kernel void k({params} global float4 *p, image1d_t i) {{ {body} }}"), "")
    };
    let reads = "*p = read_imagef(i, s, 0) + read_imagef(i, t, 1);";
    let most = device.info::<u32>(CL_DEVICE_MAX_SAMPLERS)[0];
    assert!(try_build("sampler_t", most - 1, reads).is_ok());
    for (ty, count, limit) in [
        ("sampler_t", most, "CL_DEVICE_MAX_SAMPLERS"),
        ("read_only image2d_t", device.info(CL_DEVICE_MAX_READ_IMAGE_ARGS)[0], "CL_DEVICE_MAX_READ_IMAGE_ARGS"),
        ("write_only image2d_t", device.info::<u32>(CL_DEVICE_MAX_WRITE_IMAGE_ARGS)[0] + 1, "MAX_WRITE_IMAGE_ARGS"),
    ] {
        let log = try_build(ty, count, reads).err().expect("the build fails").log;
        assert!(log.contains(limit), "{log}");
    }
}

#[test]
fn a_condition_chooses_the_sampler() {
    let source = "
        constant sampler_t nearest = CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP_TO_EDGE;
        const sampler_t linear = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE;
        float at(image1d_t image, sampler_t sampler, float x) { return read_imagef(image, sampler, x).x; }
        kernel void k(image1d_t image, sampler_t given, global float *p) {
            constant sampler_t border = CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP;
            int id = get_global_id(0);
            p[id] = at(image, id & 1 ? linear : nearest, 1) + at(image, id & 2 ? given : border, -1);
        }";
    under_debug(&["general", "specialize"], || {
        let device = Device::open();
        let image = device.image(CL_MEM_OBJECT_IMAGE1D, [CL_R, CL_FLOAT], [2, 0, 0], &[10f32, 20.0]);
        let (given, out) =
            (device.sampler(false, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST), device.buffer(&[0f32; 4]));
        device.run(&device.build(source, "").kernel("k"), &[&image, &given, &out], &[4], None);
        assert_eq!(device.read(&out), [20.0, 15.0, 30.0, 25.0]);
    });
}

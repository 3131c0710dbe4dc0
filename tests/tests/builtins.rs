//! The corners of the exact built-in functions. Each case is a condition in OpenCL C, where `V` hides a value from the
//! optimiser.

use cruller_tests::Device;

fn check(conditions: &[&str]) {
    let checks: String = conditions.iter().map(|condition| format!("*holds++ = {condition};\n")).collect();
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
         #define V(type, x) (type)(never ? (type)0 : (type)(x))
         kernel void k(global int *holds, int never) {{ int n; float f; {checks} }}"
    );
    let device = Device::open();
    let holds = device.buffer(&vec![0i32; conditions.len()]);
    device.run(&device.build(source, "-cl-std=CL3.0").kernel("k"), &[&holds, &0], &[1], None);
    let failed: Vec<_> = conditions.iter().zip(device.read(&holds)).filter(|(_, holds)| *holds != 1).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn conversions_round_and_saturate() {
    check(&[
        "convert_int_sat(V(float, NAN)) == 0",
        "convert_uchar_sat_rte(V(float, 2.5f)) == 2",
        "convert_char_sat(V(uint, 200)) == 127",
        "convert_ulong_sat(V(int, -1)) == 0",
        "convert_long_sat_rtn(V(double, -1e30)) == LONG_MIN",
        "convert_float_rtz(V(int, INT_MAX)) == 0x1.fffffep30f",
        "convert_float_rtp(V(ulong, (1UL << 63) + 1)) == 0x1.000002p63f",
        "convert_float_rtz(V(double, 1e300)) == FLT_MAX",
        "convert_float_rtn(V(double, -1e-300)) == -0x1p-149f",
        "convert_half_rtp(V(int, INT_MIN)) == -HALF_MAX",
        "convert_half(V(double, 1 + 0x1p-11 + 0x1p-40)) == 1 + 0x1p-10f",
    ]);
}

#[test]
fn integer_functions_do_not_overflow() {
    check(&[
        "abs(V(int, INT_MIN)) == 0x80000000u",
        "abs_diff(V(char, -128), (char)127) == 255",
        "rhadd(V(uint, UINT_MAX), UINT_MAX) == UINT_MAX",
        "mul_hi(V(ulong, ULONG_MAX), ULONG_MAX) == ULONG_MAX - 1",
        "mul_hi(V(long, LONG_MIN), 3L) == -2",
        "mad_sat(V(long, LONG_MIN), -1L, -5L) == LONG_MAX - 4",
        "mad_sat(V(long, LONG_MIN), 2L, 5L) == LONG_MIN",
        "clz(V(ushort, 0)) == 16",
        "rotate(V(uchar, 0x81), (uchar)9) == 3",
    ]);
}

#[test]
fn exact_maths_rounds_once() {
    check(&[
        "fma(V(half, 0x1.8p-11h), 0x1p0h, 0x1p0h) == 0x1.004p0h",
        "fma(V(half, 0x1.004p0h), 0x1.8p0h, -0x1p-24h) == 0x1.804p0h",
        "ldexp(V(float, 0x1.000002p127f), -277) == 0x1p-149f",
        "frexp(V(float, 0x1p-149f), &n) == 0.5f && n == -148",
        "fract(V(float, -0x1p-100f), &f) == 0x1.fffffep-1f && f == -1",
        "remquo(V(float, 0x1p30f), 3.0f, &n) == 1 && n == 85",
        "round(V(float, 0x1.fffffep-2f)) == 0",
    ]);
}

#[test]
fn lengths_neither_overflow_nor_vanish() {
    check(&[
        "length((float2)(3, 4) * V(float, 0x1p120f)) == 0x5p120f",
        "length((float2)(3, 4) * V(float, 0x1p-149f)) == 0x5p-149f",
        "distance(normalize((float3)(V(float, -INFINITY), 7, 0)), (float3)(-1, 0, 0)) < 1e-6f",
        "fabs(normalize((float2)(V(float, 0x1p70f), 0x1.8p-50f)).y - 0x1.8p-120f) < 0x1p-141f",
        "all(normalize(V(float4, 0)) == 0)",
    ]);
}

#[test]
fn strided_copies_gather_and_scatter_whole_vectors() {
    let source = "kernel void k(global int3 *from, global int3 *to) {
                      local int3 held[50];
                      event_t done = async_work_group_strided_copy(held, from, 50, 3, 0);
                      wait_group_events(1, &done);
                      done = async_work_group_strided_copy(to, held, 50, 2, 0);
                      wait_group_events(1, &done);
                  }";
    let device = Device::open();
    let values: Vec<_> = (1..=150).map(|i| [i, -i, 2 * i, 3 * i]).collect();
    let (from, to) = (device.buffer(&values), device.buffer(&[[0; 4]; 100]));
    device.run(&device.build(source, "").kernel("k"), &[&from, &to], &[7, 3], Some(&[7, 3]));
    let expected: Vec<_> = values.into_iter().step_by(3).flat_map(|value| [value, [0; 4]]).collect();
    assert_eq!(device.read(&to), expected);
}

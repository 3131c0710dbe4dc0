//! The maths functions against the host's C library, within the specification's limits.

use cruller_tests::cl::{CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, CL_FP_DENORM};
use cruller_tests::{Device, Pod};

#[link(name = "m")]
unsafe extern "C" {
    safe fn acosh(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
    safe fn exp10(x: f64) -> f64;
    safe fn ldexp(x: f64, n: i32) -> f64;
    safe fn remainder(x: f64, y: f64) -> f64;
    safe fn tgamma(x: f64) -> f64;
}

/// An expression in `x` and `y`, its limit in ulp, and its value.
type Case = (&'static str, f64, fn(f64, f64) -> f64);

const CASES: &[Case] = &[
    ("x / y", 2.5, |x, y| x / y),
    ("exp(x)", 3.0, |x, _| x.exp()),
    ("exp2(x)", 3.0, |x, _| x.exp2()),
    ("exp10(x)", 3.0, |x, _| exp10(x)),
    ("expm1(x)", 3.0, |x, _| x.exp_m1()),
    ("log(x)", 3.0, |x, _| x.ln()),
    ("log2(x)", 3.0, |x, _| x.log2()),
    ("log10(x)", 3.0, |x, _| x.log10()),
    ("log1p(x)", 2.0, |x, _| x.ln_1p()),
    ("sinh(x)", 4.0, |x, _| x.sinh()),
    ("cosh(x)", 4.0, |x, _| x.cosh()),
    ("tanh(x)", 5.0, |x, _| x.tanh()),
    ("asinh(x)", 4.0, |x, _| asinh(x)),
    ("acosh(x)", 4.0, |x, _| acosh(x)),
    ("atanh(x)", 5.0, |x, _| atanh(x)),
    ("sin(x)", 4.0, |x, _| x.sin()),
    ("cos(x)", 4.0, |x, _| x.cos()),
    ("tan(x)", 5.0, |x, _| x.tan()),
    ("sincos(x, &y)", 4.0, |x, _| x.sin()),
    ("(sincos(x, &y), y)", 4.0, |x, _| x.cos()),
    ("asin(x)", 4.0, |x, _| x.asin()),
    ("acos(x)", 4.0, |x, _| x.acos()),
    ("atan(x)", 5.0, |x, _| x.atan()),
    ("atan2(x, y)", 6.0, f64::atan2),
    ("pow(x, y)", 16.0, f64::powf),
    ("pow(x, rint(y))", 16.0, |x, y| x.powf(y.round_ties_even())),
    ("pown(x, -7)", 16.0, |x, _| x.powf(-7.0)),
    ("rootn(x, 3)", 16.0, |x, _| x.cbrt()),
    ("sqrt(x)", 3.0, |x, _| x.sqrt()),
    ("cbrt(x)", 2.0, |x, _| x.cbrt()),
    ("hypot(x, y)", 4.0, f64::hypot),
    ("erf(x)", 16.0, |x, _| erf(x)),
    ("erfc(x)", 16.0, |x, _| erfc(x)),
    ("tgamma(x)", 16.0, |x, _| tgamma(x)),
    ("fmod(x, y)", 0.0, |x, y| x % y),
    ("remainder(x, y)", 0.0, |x, y| remainder(x, y)),
    ("ldexp(x, convert_int_sat(y))", 0.0, |x, y| ldexp(x, y as i32)),
    ("round(x)", 0.0, |x, _| x.round()),
];

/// Among them: results that are denormal, powers with huge exponents, and the float nearest to a multiple of pi / 2.
const EDGES: [f64; 25] = [
    0.0,
    0.5,
    1.0,
    2.0,
    3.0,
    9.9,
    26.9,
    30.0,
    89.2,
    100.0,
    140.0,
    710.2,
    740.0,
    1e10,
    1e300,
    1e-38,
    1e-42,
    1e-45,
    1e-308,
    5e-324,
    1e-320,
    7.729178919452935e28,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

trait Float: Pod + Into<f64> {
    const NAME: &str;
    const DIGITS: i32;
    const MIN_EXPONENT: i32;
    /// The error of the reference, in ulp of this type.
    const SLACK: f64;
    fn narrow(x: f64) -> Self;
}

impl Float for f32 {
    const NAME: &str = "float";
    const DIGITS: i32 = 24;
    const MIN_EXPONENT: i32 = -126;
    const SLACK: f64 = 0.0;
    fn narrow(x: f64) -> Self {
        x as f32
    }
}

impl Float for f64 {
    const NAME: &str = "double";
    const DIGITS: i32 = 53;
    const MIN_EXPONENT: i32 = -1022;
    const SLACK: f64 = 1.0;
    fn narrow(x: f64) -> Self {
        x
    }
}

/// Every pair of edges, then seeded pairs of every size.
fn arguments<T: Float>() -> (Vec<T>, Vec<T>) {
    let edges = || EDGES.into_iter().flat_map(|x| [x, -x]);
    let mut state = 1u64;
    let mut unit = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state as i64) as f64 / i64::MAX as f64
    };
    let mut any = |spread: i32| unit() * (unit() * f64::from(spread)).exp2();
    let random =
        [1, 3, 10, 40, T::MIN_EXPONENT].into_iter().cycle().take(20_000).map(|spread| (any(spread), any(spread)));
    edges().flat_map(|x| edges().map(move |y| (x, y))).chain(random).map(|(x, y)| (T::narrow(x), T::narrow(y))).unzip()
}

fn ulp_error<T: Float>(got: f64, exact: f64) -> f64 {
    if got.to_bits() == T::narrow(exact).into().to_bits() || (got.is_nan() && exact.is_nan()) {
        0.0
    } else if exact == 0.0 && got == 0.0 {
        f64::INFINITY
    } else {
        let exponent = ((exact.abs().to_bits() >> 52) as i32 - 1023).max(T::MIN_EXPONENT);
        ldexp((got - exact).abs(), T::DIGITS - 1 - exponent)
    }
}

fn evaluate<T: Float>(device: &Device, expression: &str, xs: &[T], ys: &[T]) -> Vec<T> {
    let source = format!(
        "kernel void k(global T *xs, global T *ys) {{
             size_t i = get_global_id(0);
             T x = xs[i], y = ys[i];
             xs[i] = {expression};
         }}"
    );
    let (kernel, results) = (device.build(source, &format!("-DT={}", T::NAME)).kernel("k"), device.buffer(xs));
    device.run(&kernel, &[&results, &device.buffer(ys)], &[xs.len()], None);
    device.read(&results)
}

fn check_accuracy<T: Float>() {
    let (device, (xs, ys)) = (Device::open(), arguments::<T>());
    let flushes = T::NAME == "float" && device.info::<u64>(CL_DEVICE_SINGLE_FP_CONFIG)[0] & CL_FP_DENORM == 0;
    for &(expression, limit, reference) in CASES {
        let limit = if limit > 0.0 { limit + T::SLACK } else { limit };
        for ((got, &x), &y) in evaluate(&device, expression, &xs, &ys).into_iter().zip(&xs).zip(&ys) {
            let (got, x, y) = (got.into(), x.into(), y.into());
            let exact = reference(x, y);
            if flushes && [x, y, exact].iter().any(|number| *number != 0.0 && number.abs() < f32::MIN_POSITIVE.into()) {
                continue;
            }
            assert!(ulp_error::<T>(got, exact) <= limit, "{expression} at {x:e}, {y:e} is {got:e}, not {exact:e}");
        }
    }
}

fn check_familiar_values<T: Float>() {
    let device = Device::open();
    let cases = [
        ("cos(x)", 0.0, 0.0, 1.0),
        ("sin(x)", std::f64::consts::FRAC_PI_2, 0.0, 1.0),
        ("cos(x)", std::f64::consts::PI, 0.0, -1.0),
        ("4 * atan(x)", 1.0, 0.0, std::f64::consts::PI),
        ("atan(x)", 1e30, 0.0, std::f64::consts::FRAC_PI_2),
        ("log10(x)", 1000.0, 0.0, 3.0),
        ("pow(x, y)", 10.0, 3.0, 1000.0),
        ("lgamma(x)", 2.0, 0.0, 0.0),
        ("sinpi(x)", -3.0, 0.0, -0.0),
        ("tanpi(x)", 1.5, 0.0, f64::NEG_INFINITY),
    ];
    for (expression, x, y, exact) in cases {
        let got = evaluate(&device, expression, &[T::narrow(x)], &[T::narrow(y)])[0].into();
        assert_eq!(got, T::narrow(exact).into(), "{expression} at {x}, {y}");
    }
}

#[test]
fn float_functions_are_accurate() {
    check_accuracy::<f32>();
}

#[test]
fn double_functions_are_accurate() {
    check_accuracy::<f64>();
}

#[test]
fn familiar_values_are_the_nearest_numbers() {
    check_familiar_values::<f32>();
    check_familiar_values::<f64>();
}

#[test]
fn sines_stay_within_one() {
    let near_peak: Vec<f32> = (0..20_000).map(|step| f32::from_bits(1.57f32.to_bits() + step)).collect();
    let sines = evaluate(&Device::open(), "sin(x)", &near_peak, &near_peak);
    assert_eq!(sines.into_iter().reduce(f32::max), Some(1.0));
}

/// The host's library loses digits here, so the value comes from arbitrary-precision arithmetic.
#[test]
fn the_hardest_angle_is_reduced() {
    let cosine = evaluate(&Device::open(), "cos(x)", &[5.319372648326541e255], &[0.0])[0];
    assert!(ulp_error::<f64>(cosine, -4.687165924254628e-19) <= 4.0, "{cosine:e}");
}

#[test]
fn quotients_and_roots_are_correctly_rounded_when_the_build_asks_for_it() {
    let (device, mut rng) = (Device::open(), fastrand::Rng::with_seed(1));
    if device.info::<u64>(CL_DEVICE_SINGLE_FP_CONFIG)[0] & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT == 0 {
        return;
    }
    let pairs: Vec<_> = (0..1024).map(|_| [rng.f32(), rng.f32() + 0.01]).collect();
    let source = "kernel void k(global float2 *p) { p += get_global_id(0); *p = (float2)(p->x / p->y, sqrt(p->y)); }";
    let (kernel, buffer) =
        (device.build(source, "-cl-fp32-correctly-rounded-divide-sqrt").kernel("k"), device.buffer(&pairs));
    device.run(&kernel, &[&buffer], &[pairs.len()], None);
    assert!(device.read(&buffer).into_iter().eq(pairs.iter().map(|&[x, y]| [x / y, y.sqrt()])));
}

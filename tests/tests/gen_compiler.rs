//! What the Gen compiler must spell out itself, on the simulated devices, against results worked out here.

use cruller_tests::{Child, Device, Pod, artefact, scratch};
use fastrand::Rng;
use std::process::Command;

const EVERY_GENERATION: &[&str] = &["gen7", "gen75", "gen8", "gen9"];
const WITH_DOUBLES: &[&str] = &["gen8", "gen9"];

/// Runs `body` on each generation, and on the first and last also at the other width and with spills.
/// It must be all that the test does.
fn on(generations: &[&str], body: impl FnOnce(&Device)) {
    if Child::role().is_some() {
        return body(&Device::open());
    }
    let forced = [(generations[0], "verify,spill"), (generations[generations.len() - 1], "verify,spill,simd8")];
    for (generation, debug) in generations.iter().map(|&generation| (generation, "verify")).chain(forced) {
        Child::new("gen").env("CRULLER_DEVICES", format!("{generation}-sim")).env("CRULLER_DEBUG", debug).run();
    }
}

/// Evaluates an expression of `a` and `b` for each pair.
fn evaluate<T: Pod, R: Pod>(device: &Device, types: [&str; 2], expression: &str, pairs: &[[T; 2]]) -> Vec<R> {
    let [input, output] = types;
    let source = format!(
        "kernel void k(global const {input} *in, global {output} *out) {{
            {input} a = in[2 * get_global_id(0)], b = in[2 * get_global_id(0) + 1];
            out[get_global_id(0)] = {expression};
        }}"
    );
    let (input, output) = (device.buffer(pairs.as_flattened()), device.buffer(&vec![R::zeroed(); pairs.len()]));
    device.run(&device.build(source, "").kernel("k"), &[&input, &output], &[pairs.len()], None);
    device.read(&output)
}

fn check<T: Pod + std::fmt::Debug, R: Pod + PartialEq + std::fmt::Debug>(
    device: &Device,
    (types, expression): ([&str; 2], &str),
    pairs: &[[T; 2]],
    expected: impl Fn(T, T) -> R,
) {
    for (&[a, b], found) in pairs.iter().zip(evaluate::<T, R>(device, types, expression, pairs)) {
        assert_eq!(found, expected(a, b), "{expression} of {a:?} and {b:?}");
    }
}

/// Of every length, and often next to a power of two.
fn any_long(random: &mut Rng) -> u64 {
    let bits = if random.bool() {
        random.u64(..)
    } else {
        (1u64 << 63).wrapping_add_signed(random.i64(-2..3) << random.u32(..40))
    };
    (bits >> random.u32(..64)).max(1)
}

#[test]
fn long_division_is_exact() {
    on(EVERY_GENERATION, |device| {
        let mut random = Rng::with_seed(1);
        let pairs: Vec<_> = (0..4096)
            .map(|case| {
                let [a, b] = [(); 2].map(|()| any_long(&mut random));
                [[a, a / b * b, (a / b * b).wrapping_sub(1), !a][case % 4], b]
            })
            .collect();
        check(device, (["ulong", "ulong2"], "(ulong2)(a / b, a % b)"), &pairs, |a, b| [a / b, a % b]);
        let signed = "(long2)((long)a / -(long)(b / 2 + 2), (long)a % (long)(b / 2 | 1))";
        check(device, (["ulong", "long2"], signed), &pairs, |a, b| {
            [a as i64 / ((b / 2 + 2) as i64).wrapping_neg(), a as i64 % ((b / 2) | 1) as i64]
        });
    });
}

#[test]
fn division_by_constants_is_exact() {
    on(EVERY_GENERATION, |device| {
        let mut random = Rng::with_seed(2);
        let edges = [0, 1, 6, 7, u32::MAX, u32::MAX - 3, 1 << 31, (1 << 31) - 1, (1 << 31) + 2];
        let pairs: Vec<_> = edges.into_iter().chain((0..1015).map(|_| random.u32(..))).map(|a| [a, 0]).collect();
        let expression = "(uint8)(a / 3, a / 7, a % 641, a / 2147483647, (int)a / 7, (int)a % 1000, (int)a / 64, (int)a / 2147483647)";
        check(device, (["uint", "uint8"], expression), &pairs, |a, _| {
            let signed = [a as i32 / 7, a as i32 % 1000, a as i32 / 64, a as i32 / i32::MAX].map(|it| it as u32);
            [[a / 3, a / 7, a % 641, a / i32::MAX as u32], signed]
        });
    });
}

#[test]
fn longs_convert_to_and_from_floats() {
    on(EVERY_GENERATION, |device| {
        let mut random = Rng::with_seed(3);
        let pairs: Vec<_> = (0..2048).map(|_| [any_long(&mut random), !any_long(&mut random)]).collect();
        check(device, (["ulong", "float2"], "(float2)(a, (long)b)"), &pairs, |a, b| [a as f32, b as i64 as f32]);
        let edges = [f32::NAN, f32::INFINITY, 2f32.powi(64), 2f32.powi(63), 2f32.powi(32), 0.75];
        let floats = edges.into_iter().chain(pairs.iter().map(|pair| pair[0] as f32 * 1.5));
        let pairs: Vec<_> = floats.map(|a| [a, -a]).collect();
        let expression =
            "(ulong4)(convert_ulong_sat(a), convert_ulong_sat(b), convert_long_sat(a), convert_long_sat(b))";
        check(device, (["float", "ulong4"], expression), &pairs, |a, b| {
            [a as u64, b as u64, a as i64 as u64, b as i64 as u64]
        });
    });
}

#[test]
fn doubles_round_correctly() {
    on(WITH_DOUBLES, |device| {
        let mut random = Rng::with_seed(4);
        let special = [0.0, -0.0, 1.0, -2.5, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, 5e-324, 1.5e-323];
        let mut pairs: Vec<_> = special.iter().flat_map(|&a| special.map(|b| [a, b])).collect();
        for _ in 0..1024 {
            let [a, b] = [(); 2].map(|()| f64::from_bits(random.u64(..)));
            let [near, far] = [(); 2].map(|()| (random.f64() - 0.5) * 2f64.powi(random.i32(-3..60)));
            // Quotients a few bits into the denormals are the ones that rounding twice gets wrong.
            pairs.extend([[a, b], [near, far], [(1.0 + random.f64()) * f64::MIN_POSITIVE, 1.0 + 7.0 * random.f64()]]);
        }
        let expression =
            "(double8)(a / b, sqrt(a), floor(a), ceil(a), trunc(a), rint(a), convert_long_sat(a), as_long(b))";
        for (&[a, b], found) in
            pairs.iter().zip(evaluate::<f64, [f64; 8]>(device, ["double", "double8"], expression, &pairs))
        {
            let whole = [a as i64 as f64, b.to_bits() as i64 as f64];
            let expected = [a / b, a.sqrt(), a.floor(), a.ceil(), a.trunc(), a.round_ties_even(), whole[0], whole[1]];
            let bits = |all: [f64; 8]| all.map(|it| (!it.is_nan()).then(|| it.to_bits()));
            assert_eq!(bits(found), bits(expected), "of {a:e} and {b:e}");
        }
    });
}

#[test]
fn pointers_of_unknown_origin_reach_every_space() {
    on(EVERY_GENERATION, |device| {
        let source = "kernel void k(global int *first, global int *second, global int *spaces) {
            local int shared[24];
            int id = get_global_id(0), own[2] = {0, 0};
            shared[id] = 0;
            int *volatile choices[] = {first + id, second + id, shared + id, own + id / 4 % 2};
            int *chosen = choices[id % 4];
            *chosen += id + 1;
            spaces[id] = !!to_global(chosen) + 2 * !!to_local(chosen) + 4 * !!to_private(chosen);
            spaces[id] += 8 * (shared[id] + own[id / 4 % 2]);
        }";
        let [first, second, spaces] = [(); 3].map(|()| device.buffer(&[0; 24]));
        device.run(&device.build(source, "-cl-std=CL3.0").kernel("k"), &[&first, &second, &spaces], &[24], Some(&[24]));
        let written = |kind| (0..24).map(|id| if id % 4 == kind { id + 1 } else { 0 }).collect::<Vec<_>>();
        assert_eq!([device.read(&first), device.read(&second)], [written(0), written(1)]);
        let expected = (0..24).map(|id| [1, 1, 2 + 8 * (id + 1), 4 + 8 * (id + 1)][id as usize % 4]);
        assert_eq!(device.read(&spaces), expected.collect::<Vec<_>>());
    });
}

#[test]
fn lanes_leave_nested_loops_for_different_places() {
    on(EVERY_GENERATION, |device| {
        let source = "uint path = 0;
            for (uint i = 0; i < b % 7; i++) {
                for (uint j = 0; j < 9; j++) {
                    a = a * 1664525 + 1013904223;
                    if (a >> 28 == 0) goto first;
                    if (a >> 28 == 1) goto second;
                    if (a >> 29 == 1) goto next;
                    path += j;
                }
                path *= 3;
                next: path ^= i;
            }
            path += 1000;
            first: path = path * 5 + 1;
            second: path;";
        let mut random = Rng::with_seed(6);
        let pairs: Vec<_> = (0..512).map(|_| [random.u32(..), random.u32(..)]).collect();
        check(device, (["uint", "uint"], &format!("({{ {source} }})")), &pairs, |mut a, b| {
            let mut path = 0u32;
            for i in 0..b % 7 {
                let stopped = (0..9).find(|j| {
                    a = a.wrapping_mul(1664525).wrapping_add(1013904223);
                    path += if a >> 28 < 4 { 0 } else { *j };
                    a >> 28 < 4
                });
                match stopped.map(|_| a >> 28) {
                    Some(0) => return path * 5 + 1,
                    Some(1) => return path,
                    Some(_) => path ^= i,
                    None => path = (path * 3) ^ i,
                }
            }
            (path + 1000) * 5 + 1
        });
    });
}

#[test]
fn work_groups_scan_and_reduce() {
    on(EVERY_GENERATION, |device| {
        let source = "kernel void k(global const int *in, global long4 *out) {
            int x = in[get_global_id(0)];
            out[get_global_id(0)] = (long4)(work_group_scan_exclusive_add(x), work_group_reduce_max(x),
                work_group_scan_inclusive_min((long)x << 20), work_group_scan_inclusive_add((float)x));
        }";
        let (kernel, mut random) = (device.build(source, "-cl-std=CL3.0").kernel("k"), Rng::with_seed(7));
        for size in [5, 43, 256] {
            let values: Vec<_> = (0..size).map(|_| random.i32(-9999..9999)).collect();
            let (input, output) = (device.buffer(&values), device.buffer(&vec![[0i64; 4]; size]));
            device.run(&kernel, &[&input, &output], &[size], Some(&[size]));
            let first = |count: usize| values[..count].iter().map(|&it| i64::from(it));
            let expected = (0..size).map(|id| {
                [first(id).sum(), first(size).max().unwrap(), first(id + 1).min().unwrap() << 20, first(id + 1).sum()]
            });
            assert_eq!(device.read(&output), expected.collect::<Vec<_>>());
        }
    });
}

#[test]
fn vectors_and_addresses_outlive_their_loop() {
    on(EVERY_GENERATION, |device| {
        let source = "kernel void k(global uint4 *data, global const uint *steps) {
            global uint4 *place;
            uint4 value = 1;
            uint round = 0, id = get_global_id(0);
            do {
                place = data + 8 * id + round;
                value = value.yzwx * *place;
            } while (++round < steps[id]);
            *place = value;
        }";
        let steps: Vec<u32> = (0..40).map(|id| 1 + id * 5 % 8).collect();
        let mut expected: Vec<[u32; 4]> = (0..320).map(|at| [at + 1, 2, 3, at % 7]).collect();
        let (data, counts) = (device.buffer(&expected), device.buffer(&steps));
        device.run(&device.build(source, "").kernel("k"), &[&data, &counts], &[40], None);
        for (own, &steps) in expected.chunks_mut(8).zip(&steps) {
            let step =
                |value: [u32; 4], by: &[u32; 4]| std::array::from_fn(|at| value[(at + 1) % 4].wrapping_mul(by[at]));
            own[steps as usize - 1] = own[..steps as usize].iter().fold([1; 4], step);
        }
        assert_eq!(device.read(&data), expected);
    });
}

#[test]
fn a_value_that_all_lanes_load_is_stored_by_each() {
    on(EVERY_GENERATION, |device| {
        check(device, (["long", "char"], "in[1]"), &[[3, 0x1234]; 40], |_, _: i64| 0x34i8);
        check(device, (["int", "int2"], "(int2)(in[in[0]], b)"), &[[1, 9]; 40], |_, b: i32| [9, b]);
    });
}

/// Keeps so many values for all of a loop.
fn crowded(count: usize) -> String {
    let each = |statement: &dyn Fn(usize) -> String| (0..count).map(statement).collect::<String>();
    format!(
        "kernel void k(global uint *data) {{
            data += get_global_id(0) * {count};
            {}
            for (uint round = x0 % 4; round; round--) {{ {} }}
            {}
        }}",
        each(&|at| format!("uint x{at} = data[{at}];")),
        each(&|at| format!("x{at} += x{} >> 1;", (at + 7) % count)),
        each(&|at| format!("data[{at}] = x{at};")),
    )
}

#[test]
fn more_values_than_registers_all_survive() {
    on(EVERY_GENERATION, |device| {
        let (count, mut random) = (150, Rng::with_seed(8));
        let mut expected: Vec<_> = (0..20 * count).map(|_| random.u32(..)).collect();
        let data = device.buffer(&expected);
        device.run(&device.build(crowded(count), "").kernel("k"), &[&data], &[20], None);
        for own in expected.chunks_mut(count) {
            for at in (0..own[0] % 4).flat_map(|_| 0..count) {
                own[at] = own[at].wrapping_add(own[(at + 7) % count] >> 1);
            }
        }
        assert_eq!(device.read(&data), expected);
    });
}

/// What `cruller compile` says of a kernel for Gen9.
fn report(source: &str, debug: &str) -> String {
    let folder = scratch();
    let file = folder.path().join("k.cl");
    std::fs::write(&file, source).unwrap();
    let mut command = Command::new(artefact("cruller"));
    command.args(["compile", "--device", "gen9", "--emit", "code"]).arg(file);
    command.env("CRULLER_DEBUG", debug).env("CRULLER_CACHE_DIR", folder.path());
    String::from_utf8(command.output().unwrap().stderr).unwrap()
}

#[test]
fn the_width_is_halved_before_anything_is_spilled() {
    let cases = [(40, "", 16, false), (90, "", 8, false), (150, "", 8, true), (40, "simd8", 8, false)];
    for (count, debug, width, spills) in cases.into_iter().chain([(90, "simd16", 16, true), (10, "spill", 16, true)]) {
        let report = report(&crowded(count), debug);
        let found = (report.contains(&format!("SIMD{width},")), !report.contains(" 0 spilled"));
        assert_eq!(found, (true, spills), "{count} values under '{debug}': {report}");
    }
}

#[test]
fn calls_that_would_inline_without_bound_are_refused() {
    let level = |n: u32| format!("__attribute__((noinline)) int f{}(int x) {{ return f{n}(f{n}(x) + 1); }}\n", n + 1);
    let levels: String = (0..40).map(level).collect();
    let source =
        format!("int f0(int x) {{ return x * x; }}\n{levels} kernel void k(global int *p) {{ *p = f40(*p); }}");
    let report = report(&source, "");
    assert!(report.contains("with its calls inlined the kernel has"), "{report}");
}

//! Kernels that take the compiler's special paths, against results worked out here.

use cruller_tests::{Device, under_debug};

const EVERY_KIND: &[&str] = &["general", "specialize", "specialize,isa=avx2", "specialize,isa=sse2"];

#[test]
fn deferred_sums_all_arrive() {
    under_debug(EVERY_KIND, || {
        let (device, mut random) = (Device::open(), fastrand::Rng::with_seed(5));
        let source = "kernel void k(global const uint *keys, global int *bins, global int *total) {
            uint key = keys[get_global_id(0)];
            if (key % 3) atomic_add(&bins[key], key % 5 - 2);
            atomic_inc(total);
        }";
        // More bins than the table has entries, so that they push each other out.
        let keys: Vec<_> = (0..100_003).map(|_| random.u32(..5000)).collect();
        let mut expected = vec![7; 5000];
        keys.iter().filter(|&key| key % 3 != 0).for_each(|&key| expected[key as usize] += key as i32 % 5 - 2);
        let (input, bins, total) = (device.buffer(&keys), device.buffer(&[7; 5000]), device.buffer(&[0]));
        device.run(&device.build(source, "").kernel("k"), &[&input, &bins, &total], &[keys.len()], None);
        assert_eq!((device.read(&bins), device.read(&total)), (expected, vec![100_003]));
    });
}

#[test]
fn float_atomics_keep_denormals() {
    let device = Device::open();
    let source = "kernel void k(global atomic_float *sums, global const float *terms) {
        size_t i = get_global_id(0);
        if (get_global_id(1) % 2) atomic_fetch_add(sums + i, terms[i]); else atomic_fetch_sub(sums + i, -terms[i]);
    }";
    let kernel = device.build(source, "-cl-std=CL3.0").kernel("k");
    let least = f32::MIN_POSITIVE;
    let sizes = [0.0, f32::from_bits(1), least / 2.0, least, least * 1.5, least * 3e7, least * 6.7108864e7, 2.2];
    let values = || sizes.into_iter().flat_map(|size| [size, -size]);
    let (starts, terms): (Vec<_>, Vec<_>) = values().flat_map(|start| values().map(move |term| (start, term))).unzip();
    for times in [1, 100] {
        let sums = device.buffer(&starts);
        device.run(&kernel, &[&sums, &device.buffer(&terms)], &[starts.len(), times], None);
        for ((start, term), found) in starts.iter().zip(&terms).zip(device.read(&sums)) {
            let expected = (0..times).fold(*start, |sum, _| sum + term);
            assert_eq!(found.to_bits(), expected.to_bits(), "{start:e} and {times} times {term:e}");
        }
    }
}

#[test]
fn floats_that_are_added_by_exchange_all_arrive() {
    under_debug(EVERY_KIND, || {
        let device = Device::open();
        let source = "kernel void k(volatile global float *sum, global float *before) {
            uint guess, found = as_uint(*sum);
            do {
                guess = found;
                found = atomic_cmpxchg((volatile global uint *)sum, guess, as_uint(as_float(guess) + 1));
            } while (found != guess);
            before[get_global_id(0)] = as_float(found);
        }";
        let (sum, before) = (device.buffer(&[0f32]), device.buffer(&[0f32; 5000]));
        device.run(&device.build(source, "").kernel("k"), &[&sum, &before], &[before.length], None);
        let mut before = device.read(&before);
        before.sort_by(f32::total_cmp);
        assert!(before.into_iter().chain(device.read(&sum)).eq((0..=5000u16).map(f32::from)));
    });
}

#[test]
fn a_loop_that_strides_over_the_range_takes_each_element_once() {
    under_debug(&["general", "specialize"], || {
        let device = Device::open();
        let source = "kernel void k(global const uint *in, global const int *n, global uint *out) {
            uint hash = 0;
            for (int i = get_global_id(0); i < *n; i += get_global_size(0)) hash = 3 * hash + in[i];
            out[get_global_id(0)] = hash;
        }";
        let (kernel, input) = (device.build(source, "").kernel("k"), device.buffer(&Vec::from_iter(0..7000u32)));
        for n in [0, 99, 3199, 3200, 3301, 7000u32] {
            let out = device.buffer(&[1u32; 100]);
            device.run(&kernel, &[&input, &device.buffer(&[n]), &out], &[100], None);
            let hash = |first| (first..n).step_by(100).fold(0u32, |hash, i| hash.wrapping_mul(3).wrapping_add(i));
            assert!(device.read(&out).into_iter().eq((0..100).map(hash)), "{n}");
        }
    });
}

#[test]
fn a_kernel_that_reads_its_sums_sees_them() {
    under_debug(EVERY_KIND, || {
        let device = Device::open();
        let source = "kernel void k(global int *sums, global int *out) {
            atomic_add(&sums[get_group_id(0)], 2);
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[get_global_id(0)] = sums[get_group_id(0)];
        }";
        let (sums, out) = (device.buffer(&[0; 10]), device.buffer(&[0; 400]));
        device.run(&device.build(source, "").kernel("k"), &[&sums, &out], &[400], Some(&[40]));
        assert_eq!(device.read(&out), [80; 400]);
    });
}

#[test]
fn division_by_a_shared_number_is_exact_around_its_multiples() {
    under_debug(EVERY_KIND, || {
        let device = Device::open();
        let source = "kernel void k(global const uint *in, global const uint *divisor, global uint4 *out) {
            uint n = in[get_global_id(0)], d = *divisor;
            out[get_global_id(0)] = (uint4)(n / d, (int)n % (int)d, (ushort)n / (ushort)(d | 1), (short)n / (short)(d | 1));
        }";
        let kernel = device.build(source, "").kernel("k");
        for d in [1u32, 3, 7, 49, 641, 65_521, 1_000_003, 0x7fff_ffff, 0xffff_fff1] {
            let multiples =
                (0..64).flat_map(|step| [step, u32::MAX / d - step.min(u32::MAX / d)]).map(|q| q.wrapping_mul(d));
            let numbers: Vec<_> = multiples.flat_map(|n| [n.wrapping_sub(1), n, n.wrapping_add(1)]).collect();
            let (input, divisor, out) =
                (device.buffer(&numbers), device.buffer(&[d]), device.buffer(&vec![0u32; 4 * numbers.len()]));
            device.run(&kernel, &[&input, &divisor, &out], &[numbers.len()], None);
            let expected = numbers.iter().flat_map(|&n| {
                let short = i32::from(n as i16) / i32::from((d | 1) as i16);
                [n / d, (n as i32 % d as i32) as u32, (n as u16 / (d | 1) as u16).into(), short as u32]
            });
            assert!(device.read(&out).into_iter().eq(expected), "divided by {d}");
        }
    });
}

#[test]
fn work_items_can_wait_for_each_other_at_a_lock() {
    under_debug(EVERY_KIND, || {
        let device = Device::open();
        let source = "kernel void k(volatile global int *state) {
            while (atomic_xchg(&state[1], 1)) {}
            state[0]++;
            atomic_xchg(&state[1], 0);
        }";
        let state = device.buffer(&[0, 0]);
        device.run(&device.build(source, "").kernel("k"), &[&state], &[4096], Some(&[64]));
        assert_eq!(device.read(&state), [4096, 0]);
    });
}

#[test]
fn ids_may_cross_a_multiple_of_two_to_the_31() {
    under_debug(EVERY_KIND, || {
        let device = Device::open();
        let source = "kernel void k(global long *out) {
            int id = get_global_id(0);
            out[get_global_id(0) - get_global_offset(0)] = id;
        }";
        let (kernel, out) = (device.build(source, "").kernel("k"), device.buffer(&[0i64; 200]));
        kernel.set_args(&[&out]);
        for first in [(1 << 31) - 37, (1 << 32) - 5] {
            device.try_enqueue(&kernel, Some(&[first]), &[200], Some(&[100]), &[]).unwrap();
            assert!(device.read(&out).into_iter().eq((first..first + 200).map(|id| i64::from(id as i32))));
        }
    });
}

#[test]
fn transpositions_of_any_size_are_right() {
    under_debug(&["specialize", "specialize,parts=2x4,lane-dim=1", "specialize,isa=avx2,parts=1x8"], || {
        let device = Device::open();
        let source = "kernel void k(uint w, uint h, global const short *in, global short *read, global int *written) {
            uint x = get_global_id(0), y = get_global_id(1);
            read[y * w + x] = in[x * h + y];
            written[x * h + y] = y * w + x;
        }";
        let kernel = device.build(source, "").kernel("k");
        for (w, h) in [(64usize, 48), (70, 37)] {
            let input = device.buffer(&(0..(w * h) as i16).collect::<Vec<_>>());
            let (read, written) = (device.buffer(&vec![0i16; w * h]), device.buffer(&vec![0; w * h]));
            device.run(&kernel, &[&(w as u32), &(h as u32), &input, &read, &written], &[w, h], None);
            assert!(device.read(&read).into_iter().eq((0..w * h).map(|at| (at % w * h + at / w) as i16)));
            assert!(device.read(&written).into_iter().eq((0..w * h).map(|at| (at % h * w + at / h) as i32)));
        }
    });
}

/// Indices stay in a window of registers, leave it for a few lanes, or are spread over the whole table.
#[test]
fn lookups_in_tables_and_along_lines_find_their_entries() {
    under_debug(&["general", "specialize", "specialize,thorough", "specialize,isa=avx2"], || {
        let (device, mut random) = (Device::open(), fastrand::Rng::with_seed(9));
        let table: Vec<_> = (0..6000).map(|_| random.u8(..)).collect();
        let keys: Vec<_> = (0..999).map(|at| random.u32(..if at % 100 < 90 { 14 } else { 700 })).collect();
        let (entries, input) = (device.buffer(&table), device.buffer(&keys));
        type Index = (&'static str, fn(usize, u32) -> usize);
        let indices: [Index; 4] = [
            ("keys[i]", |_, key| key as usize),
            ("keys[i] * 37 & 255", |_, key| key as usize * 37 % 256),
            ("(int)(i * 0.625f)", |i, _| i * 5 / 8),
            ("700 - i / 3", |i, _| 700 - i / 3),
        ];
        for (ty, size) in [("uchar", 1), ("ushort", 2), ("Triple", 3), ("uint", 4), ("ushort4", 8), ("ulong", 8)] {
            for (index, expected) in indices {
                let source = format!(
                    "typedef struct {{ uchar r, g, b; }} Triple;
                    kernel void k(constant {ty} *table, global const uint *keys, global {ty} *out) {{
                        int i = get_global_id(0);
                        out[i] = table[{index}];
                    }}"
                );
                let out = device.buffer(&vec![0u8; size * keys.len()]);
                device.run(&device.build(&source, "").kernel("k"), &[&entries, &input, &out], &[keys.len()], None);
                let entry = |(i, &key)| &table[size * expected(i, key)..][..size];
                let wanted: Vec<_> = keys.iter().enumerate().flat_map(entry).copied().collect();
                assert!(device.read(&out) == wanted, "{ty} at {index}");
            }
        }
    });
}

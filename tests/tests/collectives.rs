//! Work-group and sub-group functions.

use cruller_tests::cl::*;
use cruller_tests::{Device, query, under_debug};

const SETTINGS: [&str; 4] = ["general,verify", "specialize,verify", "specialize,isa=avx2", "general,isa=sse2"];

#[test]
fn the_manuals_example_packs_values() {
    let device = Device::open();
    let source = &include_str!("../../docs/collectives.md").split("```").nth(1).unwrap()["c".len()..];
    let values: Vec<i32> = (0..100).map(|i| i * 7 % 11 - 5).collect();
    let (buffer, count) = (device.buffer(&values), device.buffer(&[0i32]));
    device.run(&device.build(source, "-cl-std=CL3.0").kernel("k"), &[&buffer, &count], &[100], Some(&[100]));
    let kept: Vec<_> = values.into_iter().filter(|&value| value > 0).collect();
    assert_eq!(device.read(&buffer)[..device.read(&count)[0] as usize], kept);
}

#[test]
fn work_group_functions_follow_each_other_in_groups_of_any_size() {
    let source = "kernel void k(global long *p, int rounds) {
        long x = p[get_global_id(0)];
        for (int i = 0; i < rounds; i++) {
            x += work_group_scan_exclusive_add(x % 100) + work_group_scan_inclusive_max((int)x);
            x ^= work_group_reduce_min(x) + work_group_broadcast(x, get_local_size(0) / 2);
            x += (long)work_group_reduce_add((float)(x & 15)) + work_group_any(x % 97 == 0);
        }
        p[get_global_id(0)] = x;
    }";
    fn round(group: &mut [i64]) {
        let (mut sum, mut max) = (0, i32::MIN);
        for x in group.iter_mut() {
            max = max.max(*x as i32);
            (*x, sum) = (*x + sum + i64::from(max), sum + *x % 100);
        }
        let mask = group.iter().min().unwrap() + group[group.len() / 2];
        group.iter_mut().for_each(|x| *x ^= mask);
        let term = group.iter().map(|x| x & 15).sum::<i64>() + i64::from(group.iter().any(|x| x % 97 == 0));
        group.iter_mut().for_each(|x| *x += term);
    }
    under_debug(&SETTINGS, || {
        let (device, mut rng) = (Device::open(), fastrand::Rng::with_seed(1));
        let kernel = device.build(source, "-cl-std=CL3.0").kernel("k");
        for (global, local) in
            [(3, 1), (21, 7), (50, 17), (512, 256), (5000, device.info(CL_DEVICE_MAX_WORK_GROUP_SIZE)[0])]
        {
            let mut values: Vec<_> = (0..global).map(|_| rng.i64(-1000..1000)).collect();
            let buffer = device.buffer(&values);
            device.run(&kernel, &[&buffer, &3i32], &[global], Some(&[local]));
            (0..3).for_each(|_| values.chunks_mut(local).for_each(round));
            assert_eq!(device.read(&buffer), values, "groups of {local}");
        }
    });
}

#[test]
fn their_local_memory_is_counted_and_apart_from_the_kernels() {
    let device = Device::open();
    let source = "kernel void k(global int *p) {
        local int own[25];
        own[get_local_id(0)] = get_local_id(0);
        int sum = work_group_reduce_add(1);
        p[get_local_id(0)] = sum + own[24 - get_local_id(0)];
    }";
    let (kernel, out) = (device.build(source, "-cl-std=CL3.0").kernel("k"), device.buffer(&[0i32; 25]));
    // SAFETY: the handles are live, and `query` gives the room that it names.
    let size = query::<u64>(|room, to, size| unsafe {
        clGetKernelWorkGroupInfo(kernel.handle, device.id, CL_KERNEL_LOCAL_MEM_SIZE, room, to, size)
    });
    assert_eq!(size, [128 + 264]);
    device.run(&kernel, &[&out], &[25], Some(&[25]));
    assert!(device.read(&out).into_iter().eq((25..50).rev()));
}

#[test]
fn sub_groups_of_each_size_see_only_their_active_work_items() {
    let source = "__attribute__((intel_reqd_sub_group_size(SIZE))) kernel void k(global uint4 *p) {
        local uint seen[80];
        uint id = get_local_id(1) * get_local_size(0) + get_local_id(0);
        seen[id] = id;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        uint4 out = (uint4)(seen[id ^ 1], 0, 0, 0);
    #ifdef cl_intel_subgroups
        out.w = intel_sub_group_shuffle_down((uint2)id, (uint2)(id + 100), 3).y;
    #else
        out.w = sub_group_rotate(id + (id % SIZE < 3 ? 100 : 0), 3);
    #endif
        if (id % 3) out.yz = (uint2)(sub_group_ballot(id & 1).x, sub_group_non_uniform_scan_exclusive_add(id));
        p[id] = out;
    }";
    under_debug(&SETTINGS, || {
        let device = Device::open();
        // Intel's extension has these functions in OpenCL C 1.2 too.
        let has_intels = String::from_utf8_lossy(&device.info(CL_DEVICE_EXTENSIONS)).contains("cl_intel_subgroups");
        let standard = if has_intels { "" } else { "-cl-std=CL3.0" };
        for size in device.info::<usize>(CL_DEVICE_SUB_GROUP_SIZES_INTEL).into_iter().map(|size| size as u32) {
            let (kernel, out) = (
                device.build(source, &format!("-DSIZE={size} {standard}")).kernel("k"),
                device.buffer(&[[0u32; 4]; 64]),
            );
            device.run(&kernel, &[&out], &[4, 16], Some(&[4, 16]));
            for (found, id) in device.read(&out).into_iter().zip(0u32..) {
                let active = (id - id % size..).take(size as usize).filter(|other| other % 3 != 0 && id % 3 != 0);
                let ballot = active.clone().map(|other| (other & 1) << (other % size)).sum();
                let down = if id % size + 3 < size { id + 3 } else { id + 103 - size };
                assert_eq!(found, [id ^ 1, ballot, active.filter(|&other| other < id).sum(), down], "{id} of {size}");
            }
        }
    });
}

#[test]
fn blocks_move_between_images_and_buffers() {
    let source = "kernel void k(read_only image2d_t from, write_only image2d_t to, global uint *p) {
        intel_sub_group_block_write2(p, intel_sub_group_block_read2(from, (int2)(-8, 2)));
        intel_sub_group_block_write2(to, (int2)(4, -1), intel_sub_group_block_read2(p) + 1000);
    }";
    let device = Device::open();
    let image = |pixels: &[u32]| device.image(CL_MEM_OBJECT_IMAGE2D, [CL_RGBA, CL_UNORM_INT8], [10, 3, 0], pixels);
    let (from, to, words) = (image(&Vec::from_iter(0..30)), image(&[0; 30]), device.buffer(&[0u32; 32]));
    device.run(&device.build(source, "").kernel("k"), &[&from, &to, &words], &[16], Some(&[16]));
    let row: Vec<_> = (-2..14).map(|x: i32| 20 + x.clamp(0, 9) as u32).collect();
    assert_eq!(device.read(&words), row.repeat(2));
    let written = [0].into_iter().chain(row[..9].iter().map(|word| word + 1000)).chain([0; 20]);
    assert_eq!(device.read_image(&to, [10, 3, 1]), written.collect::<Vec<_>>());
}

//! Shuffles between memory's order, work-item after work-item, and a vector for each element.

use super::Copies;
use cruller_ir::{Builder, Value};

/// The first `count` of the `stride` elements that each lane has in `memory`.
pub(super) fn deinterleave(build: &mut Builder, memory: Value, stride: u32, count: u32) -> Copies {
    let width = build.ty(memory).lanes() / stride;
    if !stride.is_power_of_two() {
        return (0..count)
            .map(|element| build.swizzle(memory, (0..width).map(|lane| lane * stride + element)))
            .collect();
    }
    // Sorting by one bit at a time takes shuffles of only two registers each, and all elements share them.
    let mut vectors: Copies =
        (0..stride).map(|index| build.swizzle(memory, index * width..(index + 1) * width)).collect();
    for _ in 0..stride.ilog2() {
        let halves = [0, 1].map(|odd| {
            vectors
                .chunks(2)
                .map(|pair| build.shuffle(pair[0], pair[1], (0..width).map(|lane| 2 * lane + odd)))
                .collect::<Vec<_>>()
        });
        vectors = halves.concat().into();
    }
    vectors.truncate(count as usize);
    vectors
}

/// The inverse. The elements that fill each lane's stride are unspecified.
pub(super) fn interleave(build: &mut Builder, elements: &[Value], stride: u32) -> Value {
    let (width, count) = (build.ty(elements[0]).lanes(), elements.len() as u32);
    if !stride.is_power_of_two() || count < stride {
        let joined = build.concatenate(elements);
        return build.swizzle(
            joined,
            (0..width * stride).map(|index| (index % stride).min(count - 1) * width + index / stride),
        );
    }
    let mut vectors = elements.to_vec();
    for _ in 0..stride.ilog2() {
        let (even, odd) = vectors.split_at(vectors.len() / 2);
        let pairs = even.iter().zip(odd).flat_map(|(&even, &odd)| [0, width].map(|start| (even, odd, start)));
        vectors = pairs
            .map(|(even, odd, start)| {
                build.shuffle(even, odd, (start..start + width).map(|at| at % 2 * width + at / 2))
            })
            .collect();
    }
    build.concatenate(&vectors)
}

/// A mask for memory's order: each lane's bit for its first `count` elements, and none for the rest of its stride.
pub(super) fn spread_mask(build: &mut Builder, mask: Value, stride: u32, count: u32) -> Value {
    let (width, none) = (build.ty(mask).lanes(), build.constant(build.ty(mask), 0));
    build.shuffle(
        mask,
        none,
        (0..width * stride).map(|index| if index % stride < count { index / stride } else { width }),
    )
}

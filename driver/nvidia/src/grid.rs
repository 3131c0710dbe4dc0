//! From a range of work-groups to CUDA's grids, whose blocks all have one size, and whose sides are bounded.

use cruller_format::code::ptx::{MAX_GROUP_SIZE, WARP};
use cruller_runtime::groups::{Groups, dividing_sizes};
use cruller_runtime::os::FloatMode;

pub const MAX_ITEM_SIZES: [u64; 3] = [MAX_GROUP_SIZE as u64, MAX_GROUP_SIZE as u64, 64];
const IDEAL_SIZE: u64 = 256;
const MAX_BLOCKS: [u64; 3] = [i32::MAX as u64, u16::MAX as u64, u16::MAX as u64];

/// Each grid's first group and its blocks, of which each runs a tile of groups.
pub fn grids(groups: Groups, tile: [u32; 3]) -> impl Iterator<Item = ([u64; 3], [u32; 3])> {
    let along = move |d: usize| {
        let (tile, blocks) = (u64::from(tile[d]), groups.count[d].div_ceil(tile[d].into()));
        let grid = move |done: u64| (groups.first[d] + done * tile, (blocks - done).min(MAX_BLOCKS[d]) as u32);
        (0..blocks).step_by(MAX_BLOCKS[d] as usize).map(grid)
    };
    along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| ([x.0, y.0, z.0], [x.1, y.1, z.1]))))
}

/// The local sizes that suit a global size.
#[derive(Clone, Copy, Default)]
pub struct Choice {
    pub global: [u64; 3],
    pub dividing: [u64; 3],
    /// For a kernel that ignores its groups, so that the last ones may be padded.
    pub free: [u64; 3],
}

impl Choice {
    pub fn new(global: [u64; 3], multiprocessors: u32) -> Self {
        let _mode = FloatMode::standard();
        let best = |sizes: &mut dyn Iterator<Item = [u64; 3]>| {
            let rated =
                sizes.filter(|size| size[2] <= MAX_ITEM_SIZES[2]).map(|it| (merit(global, it, multiprocessors), it));
            rated.max_by(|a, b| a.0.total_cmp(&b.0)).map_or([1; 3], |best| best.1)
        };
        let dividing = best(&mut dividing_sizes(global, MAX_GROUP_SIZE.into()));
        let powers_of_two = dividing_sizes(global.map(|size| size.min(IDEAL_SIZE).next_power_of_two()), IDEAL_SIZE);
        Self { global, dividing, free: best(&mut powers_of_two.chain([dividing])) }
    }
}

/// Whole warps that lie along rows, in groups small enough for every multiprocessor to get some.
fn merit(global: [u64; 3], local @ [x, y, z]: [u64; 3], multiprocessors: u32) -> f32 {
    let (warp, size, items) = (u64::from(WARP), x * y * z, global.iter().product::<u64>());
    let ideal = (items / u64::from(2 * multiprocessors)).clamp(2 * warp, IDEAL_SIZE);
    let groups: f32 = (0..3).map(|d| global[d].div_ceil(local[d]) as f32).product();
    let filled = items as f32 / groups / size.next_multiple_of(warp) as f32;
    let (coalesced, misfit) =
        (x.min(warp).min(global[0]) as f32 / warp as f32, (size as f32 / ideal as f32).log2().abs());
    let is_padded = (0..3).any(|d| !global[d].is_multiple_of(local[d]));
    // Among equals, a compact group shares the most.
    filled + 0.5 * coalesced - 0.1 * misfit - 0.05 * f32::from(u8::from(is_padded)) - 1e-5 * (x + y + 2 * z) as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use cruller_format::launch::Launch;
    use cruller_runtime::groups::by_size;

    #[test]
    fn grids_cover_each_group_once() {
        let (global_size, local_size) = ([10, 200_001, 3], [4, 2, 4]);
        let range = Launch { global_size, local_size, num_groups: [3, 100_001, 1], ..Launch::default() };
        let grids = by_size(&range)
            .flat_map(|groups| grids(groups, [1; 3]).map(move |(first, blocks)| (first, blocks, groups.size)));
        let expected = [
            ([0, 0, 0], [2, 65535, 1], [4, 2, 3]),
            ([0, 65535, 0], [2, 34465, 1], [4, 2, 3]),
            ([2, 0, 0], [1, 65535, 1], [2, 2, 3]),
            ([2, 65535, 0], [1, 34465, 1], [2, 2, 3]),
            ([0, 100_000, 0], [2, 1, 1], [4, 1, 3]),
            ([2, 100_000, 0], [1, 1, 1], [2, 1, 3]),
        ];
        assert_eq!(grids.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn local_sizes_fill_warps() {
        assert_eq!(Choice::new([1 << 26, 1, 1], 132).dividing, [256, 1, 1]);
        assert_eq!(Choice::new([4096, 4096, 1], 132).dividing, [32, 8, 1]);
        assert_eq!(Choice::new([4096, 1, 1], 132).dividing, [64, 1, 1]);
        assert_eq!(Choice::new([1, 1, 1 << 20], 132).dividing, [1, 1, 64]);
        assert_eq!(Choice::new([1009, 1, 1], 132).dividing, [1009, 1, 1]);
    }

    #[test]
    fn groups_are_padded_only_where_no_good_size_divides() {
        assert_eq!(Choice::new([8191, 8191, 1], 132).free, [32, 8, 1]);
        assert_eq!(Choice::new([1_000_003, 1, 1], 132).free, [256, 1, 1]);
        assert_eq!(Choice::new([1920, 540, 1], 132).free, [64, 4, 1]);
        assert_eq!(Choice::new([1, 1, 1], 132).free, [1, 1, 1]);
    }
}

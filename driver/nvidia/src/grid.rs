//! From a range of work-groups to CUDA's grids, whose blocks all have one size, and whose sides are bounded.

use cruller_format::code::ptx::{MAX_GROUP_SIZE, WARP};
use cruller_runtime::groups::{Groups, dividing_sizes};
use cruller_runtime::os::FloatMode;

pub const MAX_ITEM_SIZES: [u64; 3] = [MAX_GROUP_SIZE as u64, MAX_GROUP_SIZE as u64, 64];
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

/// Whole warps that lie along rows, in groups small enough for every multiprocessor to get some.
pub fn choose_local_size(global: [u64; 3], multiprocessors: u32) -> [u64; 3] {
    let _mode = FloatMode::standard();
    let (warp, items) = (u64::from(WARP), global.iter().product::<u64>());
    let ideal = (items / u64::from(2 * multiprocessors)).clamp(2 * warp, 8 * warp) as f32;
    let merit = |&[x, y, z]: &[u64; 3]| {
        let size = (x * y * z) as f32;
        let (filled, coalesced) = (size / (x * y * z).next_multiple_of(warp) as f32, x.min(warp) as f32 / warp as f32);
        // Among equals, a compact group shares the most.
        filled + 0.5 * coalesced - 0.1 * (size / ideal).log2().abs() - 1e-5 * (x + y + 2 * z) as f32
    };
    let sizes = dividing_sizes(global, MAX_GROUP_SIZE.into()).filter(|size| size[2] <= MAX_ITEM_SIZES[2]);
    sizes.max_by(|a, b| merit(a).total_cmp(&merit(b))).unwrap_or([1; 3])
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
        assert_eq!(choose_local_size([1 << 26, 1, 1], 132), [256, 1, 1]);
        assert_eq!(choose_local_size([4096, 4096, 1], 132), [32, 8, 1]);
        assert_eq!(choose_local_size([4096, 1, 1], 132), [64, 1, 1]);
        assert_eq!(choose_local_size([1, 1, 1 << 20], 132), [1, 1, 64]);
        assert_eq!(choose_local_size([1009, 1, 1], 132), [1009, 1, 1]);
    }
}

//! How a launch is cut up: work-items into groups, and groups into the tiles that threads take.

use crate::host::MAX_GROUP_SIZE;
use cruller_format::launch::Launch;
use std::array::from_fn;
use std::ops::Range;

/// With so many tiles for each thread, the threads can balance their work.
const TILES_PER_THREAD: u64 = 16;

/// A local size that divides the global size, for code with this `lane_dimension` and these `merged` dimensions.
pub fn choose_local_size(global: [u64; 3], lane_dimension: usize, merged: [bool; 3], threads: u64) -> [u64; 3] {
    let (mut local, length) = ([1; 3], global[lane_dimension]);
    local[lane_dimension] = if merged[lane_dimension] {
        // Any size would do. With few different ones, few variants serve all launches.
        1 << length.trailing_zeros().min(4)
    } else {
        let per_tile = global.iter().product::<u64>() / (threads * TILES_PER_THREAD);
        let most = per_tile.clamp(64, MAX_GROUP_SIZE / 8).min(length);
        let largest = |step: u64| (1..=most / step).rev().map(|n| n * step).find(|&size| length.is_multiple_of(size));
        [64, 16, 1].into_iter().find_map(largest).unwrap_or(1)
    };
    local
}

/// A launch's groups, in tiles that are numbered row by row.
pub struct Grid {
    groups: [u64; 3],
    local_size: [u64; 3],
    /// The groups in a tile.
    tile: [u64; 3],
    tiles: [u64; 3],
}

/// The fewest groups that hold a multiple of `granule` work-items.
fn groups_for(granule: u64, local_size: u64) -> u64 {
    let (mut a, mut b) = (local_size, granule.max(1));
    while b > 0 {
        (a, b) = (b, a % b);
    }
    granule.max(1) / a
}

impl Grid {
    /// With `coarse`, tiles are made to suit the likely granules of other code too, as far as balance allows.
    pub fn new(launch: &Launch, granule: [u32; 3], threads: u64, coarse: bool) -> Self {
        let Launch { num_groups: groups, local_size, .. } = *launch;
        let with = |tile: [u64; 3]| Self { groups, local_size, tile, tiles: from_fn(|d| groups[d].div_ceil(tile[d])) };
        let mut grid = with(from_fn(|d| groups_for(granule[d].into(), local_size[d])));
        let mut grow = |d: usize, size: fn(&Self, usize) -> u64| {
            let larger = with(from_fn(|e| if e == d { size(&grid, d) } else { grid.tile[e] }));
            if larger.count() >= threads * TILES_PER_THREAD {
                grid = larger;
            }
        };
        if coarse {
            for d in [1, 0] {
                grow(d, |grid, d| grid.tile[d] * groups_for([256, 16][d], grid.tile[d] * grid.local_size[d]));
            }
        }
        // Whole rows stream through memory best.
        grow(0, |grid, _| grid.groups[0]);
        grid
    }

    pub fn count(&self) -> u64 {
        self.tiles.iter().product()
    }

    /// Whether code with this granule can run any range of the tiles.
    pub fn suits(&self, granule: [u32; 3]) -> bool {
        (0..3)
            .all(|d| self.tiles[d] == 1 || (self.tile[d] * self.local_size[d]).is_multiple_of(granule[d].max(1).into()))
    }

    /// The boxes of groups that make up a range of tiles, as their first groups and their ends.
    pub fn boxes(&self, Range { mut start, end }: Range<u64>) -> impl Iterator<Item = ([u64; 3], [u64; 3])> {
        let [columns, rows, _] = self.tiles;
        std::iter::from_fn(move || {
            let left = end.checked_sub(start).filter(|&left| left > 0)?;
            let first = [start % columns, start / columns % rows, start / columns / rows];
            let size = if first[0] > 0 || left < columns {
                [left.min(columns - first[0]), 1, 1]
            } else if first[1] > 0 || left < columns * rows {
                [columns, (left / columns).min(rows - first[1]), 1]
            } else {
                [columns, rows, left / (columns * rows)]
            };
            start += size.iter().product::<u64>();
            let group = |d: usize, tile: u64| tile.saturating_mul(self.tile[d]).min(self.groups[d]);
            Some((from_fn(|d| group(d, first[d])), from_fn(|d| group(d, first[d] + size[d]))))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_cover_each_group_once_and_keep_to_the_granule() {
        for n in 0..400u64 {
            let (num_groups, local_size) = ([1 + n * 7 % 90, 1 + n % 23, 1 + n % 3], [1 + n % 12, 1 + n % 5, 1]);
            let granule = [[1, 1, 1], [32, 1, 1], [16, 4, 1], [1, 8, 2]][n as usize % 4];
            let grid =
                Grid::new(&Launch { num_groups, local_size, ..Launch::default() }, granule, 1 + n % 7, n % 3 == 0);
            assert!(grid.suits(granule));
            let mut runs = vec![0; num_groups.iter().product::<u64>() as usize];
            let (count, step) = (grid.count(), 1 + n * n % 150);
            for (first, end) in (0..count).step_by(step as usize).flat_map(|at| grid.boxes(at..count.min(at + step))) {
                assert!((0..3).all(|d| first[d] < end[d] && first[d] * local_size[d] % u64::from(granule[d]) == 0));
                for (z, y) in (first[2]..end[2]).flat_map(|z| (first[1]..end[1]).map(move |y| (z, y))) {
                    (first[0]..end[0]).for_each(|x| runs[((z * num_groups[1] + y) * num_groups[0] + x) as usize] += 1);
                }
            }
            assert!(runs.iter().all(|&times| times == 1), "case {n}");
        }
    }

    #[test]
    fn local_sizes_divide_and_fill_vectors() {
        let choose = |global| choose_local_size(global, 0, [false; 3], 2);
        assert_eq!([[1 << 20, 1, 1], [1200, 900, 1], [7, 1, 1], [10007, 1, 1]].map(|g| choose(g)[0]), [512, 400, 7, 1]);
    }
}

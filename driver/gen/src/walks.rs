//! How a range is cut into walkers. All groups of one walker have the same size.

use crate::properties::MAX_GROUP_SIZE;
use cruller_format::launch::Launch;
use cruller_runtime::groups::{Groups, by_size, dividing_sizes};
use std::ops::Range;

/// The groups of one size.
#[derive(Debug)]
pub struct Region {
    pub local_size: [u32; 3],
    groups: [Range<u32>; 3],
}

/// Up to eight, since the last group of each dimension may be smaller.
pub fn regions(range: &Launch) -> impl Iterator<Item = Region> {
    by_size(range).map(|Groups { first, count, size }| Region {
        local_size: size.map(|side| side as u32),
        groups: [0, 1, 2].map(|d| first[d] as u32..(first[d] + count[d]) as u32),
    })
}

impl Region {
    pub fn items(&self) -> u32 {
        self.local_size.iter().product()
    }

    /// Each walker's groups. One that cannot walk a box goes back to 0 for a new row or slice, and so must not begin
    /// one unless the region starts there.
    pub fn walks(&self, walks_a_box: bool) -> impl Iterator<Item = [Range<u32>; 3]> {
        let [x, y, z] = self.groups.clone();
        let cut = move |all: Range<u32>, singly: bool| {
            let step = if singly && !walks_a_box { 1 } else { all.len() };
            all.step_by(step).map(move |first| first..first + step as u32)
        };
        let slices = cut(z, x.start > 0 || y.start > 0);
        slices.flat_map(move |z| {
            let x = x.clone();
            cut(y.clone(), x.start > 0).map(move |y| [x.clone(), y, z.clone()])
        })
    }
}

/// The size that divides the range and wastes the fewest lanes; then the largest that leaves every half-slice work.
pub fn choose_local_size(global_size: [u64; 3], lanes: u64) -> [u64; 3] {
    let enough = (global_size.iter().product::<u64>() / 8).clamp(lanes, MAX_GROUP_SIZE);
    let merit = |&[x, y, z]: &[u64; 3]| {
        let items = x * y * z;
        // A row as long as a thread reads whole cache lines. Past that, a squarer group shares more.
        (16 * items / items.next_multiple_of(lanes), x.min(lanes), items, y)
    };
    dividing_sizes(global_size, enough).max_by_key(merit).unwrap_or([1; 3])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_sizes_fill_threads() {
        let choose = |global| choose_local_size(global, 16);
        assert_eq!(choose([1 << 20, 1, 1]), [256, 1, 1]);
        assert_eq!(choose([1920, 1024, 1]), [16, 16, 1]);
        assert_eq!(choose([3, 1024, 1]), [3, 64, 1]);
        assert_eq!(choose([64, 1, 1]), [16, 1, 1]);
        assert_eq!(choose([65537, 1, 1]), [1, 1, 1]);
    }
}

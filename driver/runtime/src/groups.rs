//! A range's work-groups, for devices that start only groups of one size at a time.

use cruller_format::launch::Launch;

/// A box of groups of one size.
#[derive(Clone, Copy, Debug)]
pub struct Groups {
    pub first: [u64; 3],
    pub count: [u64; 3],
    pub size: [u64; 3],
}

/// The whole groups, if there are any, and then the smaller ones at each edge and corner.
pub fn by_size(&range: &Launch) -> impl Iterator<Item = Groups> + use<> {
    let whole: [u64; 3] = std::array::from_fn(|d| range.global_size[d] / range.local_size[d]);
    let kinds = if whole == range.num_groups { 1 } else { 8 };
    let groups = move |edges: u32| {
        let pick =
            |inner: [u64; 3], edge: [u64; 3]| std::array::from_fn(|d| [inner[d], edge[d]][edges as usize >> d & 1]);
        let rest = std::array::from_fn(|d| range.global_size[d] - whole[d] * range.local_size[d]);
        Groups { first: pick([0; 3], whole), count: pick(whole, [1; 3]), size: pick(range.local_size, rest) }
    };
    (0..kinds).map(groups).filter(|groups| !groups.count.contains(&0) && !groups.size.contains(&0))
}

/// The local sizes of at most so many work-items that divide a global size.
pub fn dividing_sizes(global: [u64; 3], most: u64) -> impl Iterator<Item = [u64; 3]> {
    let divisors = move |d: usize, most: u64| (1..=most.min(global[d])).filter(move |&n| global[d].is_multiple_of(n));
    let rows = divisors(0, most).flat_map(move |x| divisors(1, most / x).map(move |y| (x, y)));
    rows.flat_map(move |(x, y)| divisors(2, most / x / y).map(move |z| [x, y, z]))
}

//! Cuts a copy of a box into rectangles, each of which is one call of CUDA's.

use cruller_runtime::discrete::Side;
use cruller_runtime::memory::transfer::Extent;

const MAX_PITCH: usize = i32::MAX as usize;

/// `rows` rows of `width` bytes. Each end is an address and a pitch.
#[derive(Clone, Copy)]
pub struct Piece {
    pub from: (usize, usize),
    pub to: (usize, usize),
    pub width: usize,
    pub rows: usize,
}

pub struct Pieces {
    extent: Extent,
    sides: [Side; 2],
    /// The size of a whole piece.
    step: Extent,
}

impl Pieces {
    /// No piece has more than `most` bytes. The box must not be empty.
    pub fn new(mut extent: Extent, mut sides: [Side; 2], most: usize) -> Self {
        if extent[1] == 1 {
            extent.swap(1, 2);
            sides.iter_mut().for_each(|side| side.pitches[0] = side.pitches[1]);
        } else if sides.iter().all(|side| side.pitches[1] == side.pitches[0] * extent[1]) {
            extent = [extent[0], extent[1] * extent[2], 1];
        }
        if sides.iter().all(|side| side.pitches[0] == extent[0]) {
            extent = [extent[0] * extent[1], 1, extent[2]];
        }
        let rows = if sides.iter().any(|side| side.pitches[0] > MAX_PITCH) { 1 } else { (most / extent[0]).max(1) };
        Self { extent, sides, step: [extent[0].min(most), rows, 1] }
    }

    fn counts(&self) -> Extent {
        std::array::from_fn(|d| self.extent[d].div_ceil(self.step[d]))
    }

    pub fn count(&self) -> usize {
        self.counts().iter().product()
    }

    pub fn get(&self, number: usize) -> Piece {
        let [across, down, _] = self.counts();
        let [x, y, z] = [number % across * self.step[0], number / across % down * self.step[1], number / across / down];
        let [from, to] =
            self.sides.map(|Side { address, pitches }| (address + x + y * pitches[0] + z * pitches[1], pitches[0]));
        Piece { from, to, width: self.step[0].min(self.extent[0] - x), rows: self.step[1].min(self.extent[1] - y) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_pair_each_byte_once() {
        let gaps = || [[0, 0], [0, 5], [3, 0], [3, 5]].into_iter();
        for extent @ [width, rows, slices] in [[7, 1, 1], [7, 1, 3], [4, 5, 1], [4, 5, 3], [30, 2, 2]] {
            for (most, gaps) in [1, 9, 1000]
                .into_iter()
                .flat_map(|most| gaps().zip(gaps().rev()).chain([([0; 2], [0; 2])]).map(move |it| (most, it)))
            {
                let sides = [(1000, gaps.0), (5000, gaps.1)].map(|(address, [row, slice])| Side {
                    address,
                    pitches: [width + row, (width + row) * rows + slice],
                });
                let place = |n| {
                    sides.map(|it| {
                        it.address + n % width + n / width % rows * it.pitches[0] + n / width / rows * it.pitches[1]
                    })
                };
                let (pieces, mut pairs) = (Pieces::new(extent, sides, most), Vec::new());
                for Piece { from, to, width, rows } in (0..pieces.count()).map(|number| pieces.get(number)) {
                    assert!(width * rows <= most);
                    pairs
                        .extend((0..width * rows).map(|n| [from, to].map(|end| end.0 + n % width + n / width * end.1)));
                }
                assert_eq!(pairs, (0..width * rows * slices).map(place).collect::<Vec<_>>());
            }
        }
    }
}

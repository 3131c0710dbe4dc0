//! Accesses whose lanes lie far apart but whose rows are neighbours, as on one side of a transposition.
//!
//! Each lane moves its column of the tile as one vector, and shuffles turn the columns into rows.

use super::memory::Transfer;
use super::values::Part;
use super::{Abilities, Copies, Emitter, Tile};
use crate::analysis::{Address, Shapes};
use cruller_ir::*;

/// `ty` is what is accessed.
pub fn is_transposed(
    function: &Function,
    shapes: &Shapes,
    tile: Tile,
    abilities: Abilities,
    pointer: Value,
    ty: Type,
) -> bool {
    let is_far = shapes[pointer]
        .stride()
        .is_none_or(|stride| stride.unsigned_abs() > u64::from(abilities.max_interleave * ty.bytes()));
    if !abilities.small_buffers || tile.width == 1 || tile.rows < 4 || ty.is_vector() || !is_far {
        return false;
    }
    let address = Address::new(function, pointer);
    let counts_rows = |term: &Value| function.params().contains(term) && shapes[*term].is_scalar();
    match address.terms.iter().filter(|(term, _)| shapes[**term].by_row).collect::<Vec<_>>()[..] {
        [(term, &factor)] => counts_rows(term) && factor == ty.bytes() as i32 && !shapes[address.root].by_row,
        _ => false,
    }
}

impl Emitter<'_, '_, '_> {
    /// Does the load or store if it is of this kind. Returns what it loaded, row by row.
    pub(super) fn transposed(
        &mut self,
        address: Value,
        ty: Type,
        access: Access,
        stored: Option<Value>,
    ) -> Option<Copies> {
        if self.mask.is_some()
            || !is_transposed(self.source, self.shapes, self.tile, self.vectorizer.abilities, address, ty)
        {
            return None;
        }
        let (rows, access) = (self.tile.rows, Access { streaming: false, ..access });
        let columns = self.parts(0..1).map(|part| {
            let stored = stored.map(|stored| (0..rows).map(|row| self.vector(stored, Part { row, ..part })).collect());
            self.scattered(&Transfer { address, part, ty: ty.with_lanes(rows), access, mask: None, stored })
        });
        let columns: Vec<_> = columns.collect();
        Some(
            (0..rows as usize)
                .flat_map(|row| columns.iter().filter_map(move |column| column.get(row).copied()))
                .collect(),
        )
    }
}

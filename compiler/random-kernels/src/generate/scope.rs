//! What a statement can see, and who runs it.

use super::array::Array;
use super::index::Index;
use crate::types::Type;
use std::collections::HashMap;

/// One work-item in one turn of each enclosing loop.
#[derive(Clone, Copy)]
pub struct Point {
    pub item: usize,
    /// Numbers the turns of the enclosing loops that have barriers.
    pub epoch: u64,
}

#[derive(Clone)]
pub struct Variable {
    /// An lvalue.
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Default)]
pub struct Scope {
    /// All that may reach this place. Each [`Index`] has a value for each.
    pub points: Vec<Point>,
    pub indices: Vec<Index>,
    pub variables: Vec<Variable>,
    pub arrays: Vec<Array>,
    /// Statements that jump out of the scope.
    pub exits: Vec<String>,
    /// Whether barriers may stand here. If so, a group takes each exit as one.
    pub is_converged: bool,
    /// Whether the kernel's arguments are visible.
    pub in_kernel: bool,
    pub depth: usize,
    /// The array of that name, and the index, near which most accesses now go.
    pub focus: Option<(String, Index)>,
}

impl Scope {
    pub fn new(items: usize) -> Self {
        Self { points: (0..items).map(|item| Point { item, epoch: 0 }).collect(), ..Self::default() }
    }

    /// The scope of these points, which may repeat.
    pub fn select(&self, rows: &[usize]) -> Self {
        let indices = self.indices.iter().map(|index| index.select(rows)).collect();
        let focus = self.focus.as_ref().map(|(array, index)| (array.clone(), index.select(rows)));
        Self { points: rows.iter().map(|&row| self.points[row]).collect(), indices, focus, ..self.clone() }
    }

    /// The scope of the points at which a condition, if it is known, has this truth.
    pub fn given(&self, condition: Option<&[bool]>, truth: bool) -> Self {
        let holds = |&row: &usize| condition.is_none_or(|condition| condition[row] == truth);
        self.select(&(0..self.points.len()).filter(holds).collect::<Vec<_>>())
    }

    /// The scope of a nested construct. A group that has split may not leave it, and so skip a barrier.
    pub fn nested(&self, is_converged: bool) -> Self {
        let exits = if is_converged == self.is_converged { self.exits.clone() } else { Vec::new() };
        Self { exits, is_converged, depth: self.depth + 1, ..self.clone() }
    }
}

impl super::Generator {
    /// Whether each group agrees on a value, even if no compiler could prove it.
    pub(super) fn is_uniform<T: PartialEq>(&self, scope: &Scope, values: &[T]) -> bool {
        let mut seen = HashMap::new();
        let mut agrees =
            |point: &Point, value| *seen.entry((self.items[point.item].group, point.epoch)).or_insert(value) == value;
        scope.points.iter().zip(values).all(|(point, value)| agrees(point, value))
    }
}

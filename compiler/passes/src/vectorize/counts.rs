//! The profiler's counts. A tile adds its work-items' all at once, and counts its own lanes too.

use super::Emitter;
use cruller_ir::*;
use std::collections::BTreeSet;
use std::ops::Range;

impl Emitter<'_, '_, '_> {
    pub(super) fn count(&mut self, counter: Counter, condition: Value) {
        self.build.line = 0;
        let (mut amount, none) = (self.build.i64(0), self.build.i64(0));
        if self.shapes[condition].is_scalar() {
            let rows = self.rows(condition);
            for row in rows.clone() {
                let own = if rows.len() > 1 { row..row + 1 } else { 0..self.tile.rows };
                let (holds, active) = (self.first(condition, row), self.active_lanes(own, None));
                let counted = self.build.select(holds, active, none);
                amount = self.build.binary(BinaryOp::Add, amount, counted);
            }
        } else {
            amount = self.active_lanes(0..self.tile.rows, Some(condition));
        }
        self.build.push(Op::Count(counter), Type::VOID, &[amount]);
    }

    /// Counts the tile's lanes, and the active ones, for each line that has code in the block.
    pub(super) fn count_lanes(&mut self, block: Block) {
        if !self.vectorizer.counts {
            return;
        }
        let code = self.source[block].body.iter().map(|&value| &self.source[value]);
        let lines = code.filter(|it| it.line != 0 && !matches!(it.op, Op::Count(_))).map(|it| it.line);
        let lines: BTreeSet<_> = lines.collect();
        if lines.is_empty() {
            return;
        }
        let (all, active) =
            (self.build.i64((self.tile.lanes() * self.tile.rows).into()), self.active_lanes(0..self.tile.rows, None));
        for line in lines {
            self.build.line = line;
            for (counter, amount) in [(LineCounter::Lanes, all), (LineCounter::ActiveLanes, active)] {
                self.build.push(Op::Count(Counter::Line(counter)), Type::VOID, &[amount]);
            }
        }
        self.build.line = 0;
    }

    /// Counts a vector that is loaded or stored lane by lane.
    pub(super) fn count_scattered(&mut self, is_store: bool) {
        if self.vectorizer.counts && self.tile.width > 1 && self.build.line != 0 {
            let (counter, one) =
                (if is_store { LineCounter::Scatters } else { LineCounter::Gathers }, self.build.i64(1));
            self.build.push(Op::Count(Counter::Line(counter)), Type::VOID, &[one]);
        }
    }

    /// The number of active lanes, or of those among them in which a condition holds.
    fn active_lanes(&mut self, rows: Range<u32>, condition: Option<Value>) -> Value {
        let mut total = self.build.i64(0);
        for part in self.parts(rows) {
            let lanes = condition.map(|condition| self.vector(condition, part)).into_iter().chain(self.part_mask(part));
            let count = match lanes.reduce(|holds, active| self.build.binary(BinaryOp::And, holds, active)) {
                Some(lanes) => {
                    let bits = self.mask_bits(lanes);
                    let bits = self.build.cast(CastOp::ZExt, bits, Type::I64);
                    self.build.unary(UnaryOp::PopCount, bits)
                }
                None => self.build.i64(self.tile.width.into()),
            };
            total = self.build.binary(BinaryOp::Add, total, count);
        }
        total
    }
}

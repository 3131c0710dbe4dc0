//! The forms that a value takes in a tile, and the instructions that only compute.

use super::{Copies, Emitter};
use cruller_ir::*;
use std::ops::Range;

/// How far into a sum to carry its sign extension.
const WIDENING_DEPTH: u32 = 4;

/// One of a tile's vectors.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub row: u32,
    pub index: u32,
}

impl Emitter<'_, '_, '_> {
    /// The rows that have a copy of their own of this value.
    pub(super) fn rows(&self, value: Value) -> Range<u32> {
        0..if self.shapes[value].by_row { self.tile.rows } else { 1 }
    }

    pub(super) fn parts(&self, rows: Range<u32>) -> impl Iterator<Item = Part> + use<> {
        let parts = self.tile.parts;
        rows.flat_map(move |row| (0..parts).map(move |index| Part { row, index }))
    }

    pub(super) fn all_parts(&self) -> impl Iterator<Item = Part> + use<> {
        self.parts(0..self.tile.rows)
    }

    /// How many vectors a part of this type takes, and the type of each.
    pub(super) fn split_type(&self, ty: Type) -> (u32, Type) {
        if self.tile.width == 1 { (1, ty) } else { (ty.lanes(), ty.with_lanes(self.tile.width)) }
    }

    /// The first lane of a linear value.
    pub(super) fn first(&mut self, value: Value, row: u32) -> Value {
        match (&self.source[value], &self.firsts[value][..]) {
            (Instruction { op, ty, .. }, _) if op.is_constant() => self.build.push(op.clone(), *ty, &[]),
            (_, [only]) => *only,
            (_, rows) => rows[row as usize],
        }
    }

    /// A later lane of a value that is linear, or would be.
    pub(super) fn linear_lane(&mut self, value: Value, row: u32, lane: u32) -> Value {
        let (first, stride) = (self.first(value, row), self.shapes[value].stride().expect("the value is linear"));
        match stride * i64::from(lane) {
            0 => first,
            step if self.build.ty(first).is_int() => self.build.binary_with(BinaryOp::Add, first, step as u64),
            step => self.build.offset_by(first, step),
        }
    }

    pub(super) fn vector(&mut self, value: Value, part: Part) -> Value {
        self.elements(value, part)[0]
    }

    /// A vector for each element of the value's own type.
    pub(super) fn elements(&mut self, value: Value, part: Part) -> Copies {
        let (width, (count, ty)) = (self.tile.width, self.split_type(self.source[value].ty));
        match self.shapes[value].exact_stride() {
            None => {
                let row = if self.shapes[value].by_row { part.row } else { 0 };
                self.vectors[value][((row * self.tile.parts + part.index) * count) as usize..][..count as usize].into()
            }
            Some(_) if width == 1 => Copies::from_elem(self.linear_lane(value, part.row, part.index), 1),
            Some(0) => {
                let first = self.first(value, part.row);
                self.build.elements(first).into_iter().map(|element| self.build.splat(element, width)).collect()
            }
            Some(stride) => {
                let steps = (part.index * width..).take(width as usize).map(|lane| (stride * i64::from(lane)) as u64);
                let is_near = ty.space().is_some() && i32::try_from(stride * i64::from(self.tile.lanes())).is_ok();
                let step_type = if is_near { Type::I32 } else { ty.element().as_int() };
                let (first, steps) = (self.first(value, part.row), self.build.constant_vector(step_type, steps));
                let start = self.build.splat(first, width);
                Copies::from_elem(
                    if ty.is_int() {
                        self.build.binary(BinaryOp::Add, start, steps)
                    } else {
                        self.build.offset(first, steps)
                    },
                    1,
                )
            }
        }
    }

    /// Records a result that was made as vectors for all parts. In a tile of one work-item that is its scalar.
    pub(super) fn define(&mut self, value: Value, vectors: Copies) {
        let forms = if self.shapes[value].stride().is_some() { &mut self.firsts } else { &mut self.vectors };
        forms[value] = vectors;
    }

    pub(super) fn pure(&mut self, value: Value) {
        let shape = self.shapes[value];
        if shape.stride().is_some() {
            self.firsts[value] = self.rows(value).map(|row| self.scalar(value, row)).collect();
        }
        if shape.is_likely() {
            self.holds[value] = self.rows(value).map(|row| self.likely_holds(value, row)).collect();
        }
        if shape.exact_stride().is_none() {
            self.vectors[value] = self.parts(self.rows(value)).flat_map(|part| self.lanewise(value, part)).collect();
        }
    }

    /// The instruction on the first lanes of its operands.
    pub(super) fn scalar(&mut self, value: Value, row: u32) -> Value {
        let instruction = &self.source[value];
        if instruction.op == Op::Cast(CastOp::SExt) && instruction.ty == Type::I64 && !self.shapes[value].is_likely() {
            return self.widened(instruction.args[0], row, WIDENING_DEPTH);
        }
        let args: Args = instruction.args.iter().map(|&arg| self.first(arg, row)).collect();
        let scalar = self.build.push_like(instruction, instruction.ty, &args);
        // The promise covers active lanes only, and a guard must see what really happens.
        let is_first_active = self.mask.is_none() && !self.is_hoisted[value];
        self.build.function[scalar].no_signed_wrap &= !self.shapes[value].is_likely()
            && (is_first_active || self.shapes[value].is_scalar())
            && !matches!(instruction.op, Op::Cast(_));
        scalar
    }

    /// The first lane, sign-extended term by term. Its constants then fold into addresses, and it is right for the
    /// active lanes even if the first lane is not one of them and overflows.
    fn widened(&mut self, value: Value, row: u32, depth: u32) -> Value {
        use BinaryOp::*;
        let Instruction { op, args, no_signed_wrap, .. } = &self.source[value];
        let is_whole = *no_signed_wrap && depth > 0 && !self.shapes.is_guarded(value) && self.shapes[value].no_wrap();
        match *op {
            Op::Binary(op @ (Add | Sub | Mul | Shl)) if is_whole => {
                let (left, right) = (self.widened(args[0], row, depth - 1), self.widened(args[1], row, depth - 1));
                self.build.exact(op, left, right)
            }
            _ => {
                let first = self.first(value, row);
                self.build.cast(CastOp::SExt, first, Type::I64)
            }
        }
    }

    fn lanewise(&mut self, value: Value, part: Part) -> Copies {
        let Instruction { op, ty, args, .. } = &self.source[value];
        match op {
            Op::Build if self.tile.width > 1 => args.iter().map(|&arg| self.vector(arg, part)).collect(),
            Op::Extract if self.tile.width > 1 => {
                let lane = self.source.constant(args[1]).expect("vectors have been split");
                Copies::from_elem(self.elements(args[0], part)[lane as usize], 1)
            }
            _ => {
                let operands: Args = (args.iter().enumerate())
                    .map(|(index, &arg)| match op {
                        Op::Select | Op::Offset if index == 0 && self.shapes[arg].is_scalar() => {
                            self.first(arg, part.row)
                        }
                        _ => self.vector(arg, part),
                    })
                    .collect();
                Copies::from_elem(self.build.push(op.clone(), self.split_type(*ty).1, &operands), 1)
            }
        }
    }

    pub(super) fn part_mask(&self, part: Part) -> Option<Value> {
        self.mask.as_ref().map(|mask| mask[(part.row * self.tile.parts + part.index) as usize])
    }

    pub(super) fn either(&mut self, masks: impl IntoIterator<Item = Value>) -> Value {
        masks.into_iter().reduce(|left, right| self.build.binary(BinaryOp::Or, left, right)).expect("there is a mask")
    }

    /// An integer with a bit for each lane.
    pub(super) fn mask_bits(&mut self, mask: Value) -> Value {
        self.build.bit_cast(mask, Type::int(self.tile.width))
    }

    pub(super) fn any(&mut self, masks: impl IntoIterator<Item = Value>) -> Value {
        let joined = self.either(masks);
        let bits = self.mask_bits(joined);
        if self.tile.width == 1 { bits } else { self.build.compare_with(Predicate::Ne, bits, 0) }
    }

    /// Whether any lane of these rows is active, unless that is certain.
    pub(super) fn rows_are_active(&mut self, rows: Range<u32>) -> Option<Value> {
        let masks: Option<Vec<_>> = self.parts(rows.clone()).map(|part| self.part_mask(part)).collect();
        masks.filter(|_| rows.len() < self.tile.rows as usize).map(|masks| self.any(masks))
    }

    /// The value in the last active lane of one of these rows' parts.
    pub(super) fn of_an_active_lane(&mut self, value: Value, rows: Range<u32>) -> Value {
        if self.shapes[value].is_scalar() && (rows.len() == 1 || !self.shapes[value].by_row) {
            return self.first(value, rows.start);
        }
        let parts: Vec<_> = self.parts(rows).collect();
        let mut chosen = self.elements(value, parts[0]);
        for &part in &parts[1..] {
            let (later, mask) = (self.elements(value, part), self.part_mask(part));
            chosen = later
                .into_iter()
                .zip(chosen)
                .map(|(later, earlier)| mask.map_or(later, |mask| self.build.select(mask, later, earlier)))
                .collect();
        }
        if self.tile.width == 1 {
            return chosen[0];
        }
        let masks: Option<Vec<_>> = parts.iter().map(|&part| self.part_mask(part)).collect();
        let mut lane = self.build.i32(self.tile.width - 1);
        if let Some(masks) = masks {
            let joined = self.either(masks);
            let bits = self.mask_bits(joined);
            let bits = self.build.cast(CastOp::ZExt, bits, Type::I32);
            let zeros = self.build.unary(UnaryOp::Clz, bits);
            lane = self.build.binary_with(BinaryOp::Xor, zeros, 31);
        }
        let elements: Vec<_> = chosen.into_iter().map(|vector| self.lane_of(vector, lane)).collect();
        self.build.build(&elements)
    }

    /// One work-item's share of a part.
    pub(super) fn lane_of(&mut self, vector: Value, lane: Value) -> Value {
        match self.build.function.constant(lane) {
            _ if self.tile.width == 1 => vector,
            Some(lane) => self.build.extract(vector, lane as u32),
            None => self.build.push(Op::Extract, self.build.ty(vector).element(), &[vector, lane]),
        }
    }

    /// Runs `make` with true if the condition holds and with false if not, and joins what it gives.
    pub(super) fn either_way(
        &mut self,
        condition: Value,
        rare: Option<u8>,
        mut make: impl FnMut(&mut Self, bool) -> Copies,
    ) -> Copies {
        let [then, otherwise, join] = [(); 3].map(|()| self.build.new_block());
        self.build.branch(condition, then, otherwise, rare);
        let mut results = Copies::new();
        for (block, holds) in [(then, true), (otherwise, false)] {
            self.build.block = block;
            results = make(self, holds);
            self.build.jump(join, &results);
        }
        self.build.block = join;
        results.into_iter().map(|result| self.build.function.add_param(join, self.build.function[result].ty)).collect()
    }

    /// Runs `make` only if the condition holds, or there is none. Otherwise its results are unspecified.
    pub(super) fn only_if(&mut self, condition: Option<Value>, mut make: impl FnMut(&mut Self) -> Copies) -> Copies {
        let Some(condition) = condition else { return make(self) };
        let mut types = Vec::new();
        self.either_way(condition, None, |this, holds| {
            if !holds {
                return types.iter().map(|&ty| this.build.undef(ty)).collect();
            }
            let results = make(this);
            types = results.iter().map(|&result| this.build.ty(result)).collect();
            results
        })
    }
}

//! Accesses at `array[id ^ gap]`, as in sorting networks and transforms.
//!
//! If a vector's ids start at a multiple of its width, their partners are one such run too, in another order.

use super::memory::Transfer;
use super::{Copies, Emitter};
use crate::analysis::{Address, Shapes};
use crate::narrow_addresses::is_narrowed;
use cruller_ir::*;

pub struct Butterfly {
    /// All but the flipped id, which counts whole elements.
    rest: Address,
    id: Value,
    gap: Value,
}

impl Butterfly {
    /// `ty` is what is accessed.
    pub fn find(function: &Function, shapes: &Shapes, pointer: Value, ty: Type, width: u32) -> Option<Self> {
        if !is_narrowed(function, pointer) || ty.bits() != 32 || width < 8 || shapes[pointer].exact_stride().is_some() {
            return None;
        }
        let mut rest = Address::new(function, pointer);
        let (flipped, factor) = rest.terms.extract_if(.., |&term, _| !shapes[term].is_scalar()).next()?;
        let (Op::Binary(BinaryOp::Xor), &[a, b]) = (&function[flipped].op, &function[flipped].args[..]) else {
            return None;
        };
        let [id, gap] = if shapes[a].is_scalar() { [b, a] } else { [a, b] };
        let is_shared = rest.terms.keys().chain([&gap, &rest.root]).all(|&value| shapes[value].is_scalar());
        (is_shared && factor == ty.bytes() as i32 && shapes[id].exact_stride() == Some(1)).then_some(Self {
            rest,
            id,
            gap,
        })
    }
}

impl Emitter<'_, '_, '_> {
    fn low_word(&mut self, value: Value, row: u32) -> Value {
        let first = self.first(value, row);
        self.build.cast(CastOp::Trunc, first, Type::I32)
    }

    /// The low 32 bits of some of an [`Address`]'s terms and a constant, in a row's first lane.
    pub(super) fn low_sum(&mut self, terms: impl IntoIterator<Item = (Value, i32)>, constant: i32, row: u32) -> Value {
        let mut sum = self.build.i32(constant as u32);
        for (term, factor) in terms {
            let term = self.low_word(term, row);
            let scaled = self.build.binary_with(BinaryOp::Mul, term, factor as u64);
            sum = self.build.binary(BinaryOp::Add, sum, scaled);
        }
        sum
    }

    pub(super) fn is_aligned(&mut self, butterfly: &Butterfly, row: u32) -> Value {
        let id = self.low_word(butterfly.id, row);
        let within = self.build.binary_with(BinaryOp::And, id, u64::from(self.tile.width - 1));
        self.build.compare_with(Predicate::Eq, within, 0)
    }

    pub(super) fn butterfly(&mut self, butterfly: &Butterfly, transfer: &Transfer) -> Copies {
        use BinaryOp::*;
        let (width, row) = (self.tile.width, transfer.part.row);
        let offset = self.low_sum(butterfly.rest.terms.clone(), butterfly.rest.constant, row);
        let (root, id, gap) =
            (self.first(butterfly.rest.root, row), self.low_word(butterfly.id, row), self.low_word(butterfly.gap, row));

        let build = &mut *self.build;
        let (id, far) = (
            build.binary_with(Add, id, (transfer.part.index * width).into()),
            build.binary_with(And, gap, !u64::from(width - 1)),
        );
        let partner = build.binary(Xor, id, far);
        let scaled = build.binary_with(Mul, partner, transfer.ty.bytes().into());
        let offset = build.binary(Add, offset, scaled);
        let start = build.offset(root, offset);

        // The order is its own inverse.
        let (lanes, gap) = (build.constant_vector(Type::I32, 0..width.into()), build.splat(gap, width));
        let order = build.binary(Xor, lanes, gap);
        let flip = |build: &mut Builder, vector| build.push(Op::Permute, build.ty(vector), &[vector, order]);
        let mask = transfer.mask.map(|mask| {
            let wide = build.cast(CastOp::SExt, mask, Type::I32);
            let flipped = flip(build, wide);
            build.compare_with(Predicate::SLt, flipped, 0)
        });
        let stored =
            transfer.stored.as_ref().map(|stored| stored.iter().map(|&vector| flip(build, vector)).collect::<Copies>());
        let loaded = self.dense(start, transfer.ty, transfer.ty.lanes(), Access::aligned(1), mask, stored.as_deref());
        loaded.into_iter().map(|vector| flip(self.build, vector)).collect()
    }
}

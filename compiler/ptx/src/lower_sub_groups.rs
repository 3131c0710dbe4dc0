//! A sub-group is a warp, and its operations become shuffles and votes.
//!
//! Each of those names the lanes that take part, and waits for them. Where control cannot have diverged they are all
//! that the warp has, so lanes that have drifted apart meet again. Elsewhere they are those that are active.

use crate::variance::{LANE, Variance};
use crate::{Setting, nvvm};
use cruller_format::code::ptx::WARP;
use cruller_ir::{BinaryOp::*, *};

const ALL: u64 = u32::MAX as u64;

fn involves_others(op: &Op) -> bool {
    op.is_sub_group() && !matches!(op, Op::Query(..))
}

pub fn lower_sub_groups(module: &mut Module, setting: Setting) {
    for (id, function) in module.functions.iter_mut().filter(|(_, function)| function.has(involves_others)) {
        let control = (id == Module::KERNEL).then(|| Variance::new(function, 0).control);
        Builder::rewrite(function, |build, value| {
            let Instruction { op, ty, args, .. } = build.function[value].clone();
            if !involves_others(&op) {
                return None;
            }
            let members = match control.as_ref().filter(|control| control[build.block] & LANE == 0) {
                Some(_) => whole_warp(build, setting),
                None => nvvm(build, "activemask", Type::I32, &[]),
            };
            let lane = narrow_query(build, Query::SubGroupLocalId, 0);
            let mut warp = Warp { build, members, lane, has_redux: setting.capability >= 80 };
            Some(match op {
                Op::Ballot => nvvm(warp.build, "vote.ballot.sync", ty, &[members, args[0]]),
                Op::SubGroupBarrier => nvvm(warp.build, "bar.warp.sync", ty, &[members]),
                Op::Collective(kind, op) => warp.by_element(args[0], |warp, own| warp.collective(kind, op, own)),
                _ => warp.by_element(args[0], |warp, own| warp.shuffle("idx", own, args[1])),
            })
        });
    }
}

fn narrow_query(build: &mut Builder, query: Query, dimension: usize) -> Value {
    let whole = build.query(query, dimension);
    build.cast(CastOp::Trunc, whole, Type::I32)
}

/// A group's last warp may be short.
fn whole_warp(build: &mut Builder, setting: Setting) -> Value {
    let all = build.i32(u32::MAX);
    if setting.group_size().is_some_and(|size| size.is_multiple_of(WARP)) {
        return all;
    }
    let [x, y, z] = [0, 1, 2].map(|dimension| narrow_query(build, Query::LocalSize, dimension));
    let (plane, warp) = (build.binary(Mul, x, y), narrow_query(build, Query::SubGroupId, 0));
    let (items, start) = (build.binary(Mul, plane, z), build.binary_with(Mul, warp, WARP.into()));
    let end = build.binary_with(Add, start, WARP.into());
    let missing = build.binary(USubSat, end, items);
    build.binary(LShr, all, missing)
}

struct Warp<'a, 'f> {
    build: &'a mut Builder<'f>,
    members: Value,
    lane: Value,
    has_redux: bool,
}

impl Warp<'_, '_> {
    fn is_full(&self) -> bool {
        self.build.function.constant(self.members) == Some(ALL)
    }

    fn by_element(&mut self, value: Value, mut apply: impl FnMut(&mut Self, Value) -> Value) -> Value {
        let results: Vec<_> = self.build.elements(value).into_iter().map(|own| apply(self, own)).collect();
        self.build.build(&results)
    }

    /// `mode` is PTX's: the source is `operand` itself, so far below, or differs in those bits.
    fn shuffle(&mut self, mode: &str, value: Value, operand: Value) -> Value {
        let (build, members) = (&mut *self.build, self.members);
        let ty = build.ty(value);
        let operand = build.resize(CastOp::ZExt, operand, Type::I32);
        let (bits, bound) = (build.bit_cast(value, ty.as_int()), build.i32(if mode == "up" { 0 } else { WARP - 1 }));
        let mut result = build.constant(ty.as_int(), 0);
        for shift in (0..ty.bits().into()).step_by(32) {
            let word = build.binary_with(LShr, bits, shift);
            let word = build.resize(CastOp::ZExt, word, Type::I32);
            let moved = nvvm(build, &format!("shfl.sync.{mode}.i32"), Type::I32, &[members, word, operand, bound]);
            let moved = build.resize(CastOp::ZExt, moved, ty.as_int());
            let placed = build.binary_with(Shl, moved, shift);
            result = build.binary(Or, result, placed);
        }
        build.bit_cast(result, ty)
    }

    fn or_identity(&mut self, exists: Value, value: Value, op: BinaryOp) -> Value {
        let ty = self.build.ty(value);
        let identity = self.build.constant(ty, op.identity(ty));
        self.build.select(exists, value, identity)
    }

    fn collective(&mut self, kind: Collective, op: BinaryOp, value: Value) -> Value {
        match kind {
            Collective::InclusiveScan | Collective::ExclusiveScan => {
                self.scan(op, value, kind == Collective::ExclusiveScan)
            }
            Collective::Reduce if let Some(total) = self.redux(op, value) => total,
            _ => (0..kind.span(WARP).ilog2()).fold(value, |own, step| {
                let other = self.sibling(op, own, 1 << step);
                self.build.binary(op, own, other)
            }),
        }
    }

    fn redux(&mut self, op: BinaryOp, value: Value) -> Option<Value> {
        let ty = self.build.ty(value);
        let name = match op {
            _ if !self.has_redux || ty.bits() > 32 => return None,
            SMin => "min".into(),
            SMax => "max".into(),
            Add | UMin | UMax | And | Or | Xor => op.to_string(),
            _ => return None,
        };
        let word =
            self.build.cast(if matches!(op, SMin | SMax) { CastOp::SExt } else { CastOp::ZExt }, value, Type::I32);
        let total = nvvm(self.build, &format!("redux.sync.{name}"), Type::I32, &[word, self.members]);
        Some(self.build.cast(CastOp::Trunc, total, ty))
    }

    /// The total of the neighbouring run of `size` lanes, which each of its members holds.
    fn sibling(&mut self, op: BinaryOp, total: Value, size: u32) -> Value {
        if self.is_full() {
            let distance = self.build.i32(size);
            return self.shuffle("bfly", total, distance);
        }
        let build = &mut *self.build;
        let other = build.binary_with(Xor, self.lane, size.into());
        let (start, run) = (build.binary_with(And, other, !u64::from(size - 1)), build.i32((1 << size) - 1));
        let run = build.binary(Shl, run, start);
        let holders = build.binary(And, run, self.members);
        let (exists, first) = (build.compare_with(Predicate::Ne, holders, 0), build.unary(UnaryOp::Ctz, holders));
        let theirs = self.shuffle("idx", total, first);
        self.or_identity(exists, theirs, op)
    }

    fn scan(&mut self, op: BinaryOp, mut value: Value, is_exclusive: bool) -> Value {
        let (build, is_full) = (&mut *self.build, self.members);
        let is_full = build.function.constant(is_full) == Some(ALL);
        let one = build.i32(1);
        let own = build.binary(Shl, one, self.lane);
        let below = build.binary(Sub, own, one);
        let below = build.binary(And, below, self.members);
        let rank = if is_full { self.lane } else { build.unary(UnaryOp::PopCount, below) };
        let zeros = build.unary(UnaryOp::Clz, below);
        let previous = build.binary_with(Xor, zeros, (WARP - 1).into());

        // Where lanes are missing, `source` is the member that is `distance` members down.
        let earlier = |warp: &mut Self, value, source, distance: u32| {
            let (exists, steps) =
                (warp.build.compare_with(Predicate::UGe, rank, distance.into()), warp.build.i32(distance));
            let theirs = if is_full { warp.shuffle("up", value, steps) } else { warp.shuffle("idx", value, source) };
            warp.or_identity(exists, theirs, op)
        };
        let mut source = previous;
        for step in 0..WARP.ilog2() {
            if step > 0 && !is_full {
                source = self.shuffle("idx", source, source);
            }
            let theirs = earlier(self, value, source, 1 << step);
            value = self.build.binary(op, theirs, value);
        }
        if is_exclusive { earlier(self, value, previous, 1) } else { value }
    }
}

//! Atomics and printf, which each active lane does in turn.

use super::values::Part;
use super::{Copies, Emitter};
use cruller_ir::*;
use std::ops::Range;

impl Emitter<'_, '_, '_> {
    pub(super) fn atomic(&mut self, value: Value, op: AtomicOp) {
        let Instruction { ty, args, .. } = &self.source[value];
        let combine = op.binary().filter(|_| ty.is_int() && self.tile.width > 1 && self.shapes[args[0]].is_scalar());
        let is_local = self.source[args[0]].ty.space() == Some(Space::Local);
        let results = match combine {
            Some(combine) if self.rows(args[0]).len() == 1 => self.combined(value, combine, 0..self.tile.rows),
            Some(combine) => self.rows(args[0]).flat_map(|row| self.combined(value, combine, row..row + 1)).collect(),
            None if is_local => self.all_parts().map(|part| self.unrolled(value, part)).collect(),
            None => return self.lane_by_lane(value),
        };
        self.define(value, results);
    }

    pub(super) fn lane_by_lane(&mut self, value: Value) {
        let results = self.all_parts().map(|part| self.each_active_lane(value, part)).collect();
        self.define(value, results);
    }

    /// Lanes that share an address need one atomic. Each then finds what it would have, had they gone in turn.
    fn combined(&mut self, value: Value, op: BinaryOp, rows: Range<u32>) -> Copies {
        let (instruction, width) = (&self.source[value], self.tile.width);
        let gather = if op == BinaryOp::Sub { BinaryOp::Add } else { op };
        let mut total = self.build.constant(instruction.ty, gather.identity(instruction.ty));
        let mut earlier = Copies::new();
        for part in self.parts(rows.clone()) {
            let operands = self.vector(instruction.args[1], part);
            let (in_other_parts, in_this) =
                (self.build.splat(total, width), self.collective(Collective::ExclusiveScan, gather, operands, part));
            earlier.push(self.build.binary(gather, in_other_parts, in_this));
            let own = self.collective(Collective::Reduce, gather, operands, part);
            let own = self.build.extract(own, 0);
            total = self.build.binary(gather, total, own);
        }
        let (address, active) = (self.first(instruction.args[0], rows.start), self.rows_are_active(rows));
        let found = self.only_if(active, |this| {
            Copies::from_elem(this.build.push_like(instruction, instruction.ty, &[address, total]), 1)
        });
        let found = self.build.splat(found[0], width);
        earlier.into_iter().map(|earlier| self.build.binary(op, found, earlier)).collect()
    }

    /// A local atomic is so cheap that inactive lanes do one too, on the spare slot, to save the branches.
    fn unrolled(&mut self, value: Value, part: Part) -> Value {
        let instruction = &self.source[value];
        let operands: Args = instruction.args[1..].iter().map(|&arg| self.vector(arg, part)).collect();
        let all_lanes = |this: &mut Self, mask| {
            let results =
                this.lane_addresses(instruction.args[0], part, mask).into_iter().zip(0..).map(|(address, lane)| {
                    let args: Args = [address]
                        .into_iter()
                        .chain(operands.iter().map(|&operand| this.build.extract(operand, lane)))
                        .collect();
                    this.build.push_like(instruction, instruction.ty, &args)
                });
            let results: Vec<_> = results.collect();
            Copies::from_elem(
                if instruction.ty == Type::VOID { this.build.i32(0) } else { this.build.build(&results) },
                1,
            )
        };
        match self.part_mask(part) {
            Some(mask) if self.tile.width > 1 => {
                let all = self.all(mask);
                self.either_way(all, None, |this, all| all_lanes(this, Some(mask).filter(|_| !all)))[0]
            }
            mask => all_lanes(self, mask)[0],
        }
    }

    fn each_active_lane(&mut self, value: Value, part: Part) -> Value {
        let (instruction, width) = (&self.source[value], self.tile.width);
        let operands: Args = instruction.args.iter().map(|&arg| self.vector(arg, part)).collect();
        let result_type = if instruction.ty == Type::VOID { Type::I32 } else { instruction.ty };
        let mask = self.part_mask(part).unwrap_or_else(|| self.build.constant(Type::BOOL.with_lanes(width), 1));
        let (bits, nothing) = (self.mask_bits(mask), self.build.undef(result_type.with_lanes(width)));
        let bits = self.build.cast(CastOp::ZExt, bits, Type::I32);
        let (left, results) = (self.build.variable_with(bits), self.build.variable_with(nothing));

        let (header, done) = (self.build.new_block(), self.build.new_block());
        self.build.enter(header);
        let bits = self.build.get(left);
        let more = self.build.compare_with(Predicate::Ne, bits, 0);
        self.build.continue_if(more, done, None);
        let lane = self.build.unary(UnaryOp::Ctz, bits);
        let args: Args = (instruction.args.iter().zip(operands))
            .map(
                |(&arg, operand)| {
                    if self.shapes[arg].is_scalar() { self.first(arg, part.row) } else { self.lane_of(operand, lane) }
                },
            )
            .collect();
        let mut result = self.build.push_like(instruction, instruction.ty, &args);
        if instruction.ty != Type::VOID {
            if width > 1 {
                let others = self.build.get(results);
                result = self.build.push(Op::Insert, self.build.ty(others), &[others, result, lane]);
            }
            self.build.set(results, result);
        }
        let below = self.build.binary_with(BinaryOp::Sub, bits, 1);
        let rest = self.build.binary(BinaryOp::And, bits, below);
        self.build.set(left, rest);
        self.build.jump(if width > 1 { header } else { done }, &[]);
        self.build.block = done;
        self.build.get(results)
    }
}

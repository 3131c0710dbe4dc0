//! What the lanes of one thread do together.

use super::Selector;
use super::arithmetic::extremum;
use super::operands::immediate;
use crate::machine::{Kind, Lanes, REGISTER, Reg, Step};
use cruller_gen_isa::{Condition, Flag, Opcode, Operand, Type};
use cruller_ir::{BinaryOp, BinaryOp::*, Collective, Value};

impl Selector<'_> {
    /// A reduction, or an inclusive scan of integers, on 32 bits.
    pub(super) fn collective(&mut self, value: Value, kind: Collective, op: BinaryOp, operand: Value) {
        let (enabled, ty, own) = (self.enabled(), self.ty(value), self.raw(operand));
        let mut row = self.temporary(enabled, Type::D);
        self.code.variables[row.variable.expect("a temporary has a variable")].is_merged = true;
        self.mov(Lanes::all(enabled.count), row, Operand::d(op.identity(ty) as i32).into());
        self.mov(enabled, row, own);
        row = row.retyped(match op {
            _ if ty.is_float() => Type::F,
            UMin | UMax => Type::Ud,
            _ => Type::D,
        });
        let every = |row: Reg, stride: u8, first: u8| row.starting_at_lane(first).map(|it| it.strided(stride));
        if kind == Collective::Reduce {
            // Neighbours first, which is the order that the IR fixes.
            for count in (0..enabled.count.ilog2()).rev().map(|power| 1 << power) {
                let next =
                    if count == 1 { self.home(value) } else { self.code.variable(REGISTER) }.retyped(row.operand.ty);
                self.combine(op, count, next, every(row, 2, 0), every(row, 2, 1));
                row = next;
            }
            return;
        }
        // Sklansky's scan: in runs of 2, 4, 8 and 16, the upper half takes in the total of the lower.
        let count = enabled.count;
        self.combine(op, count / 2, every(row, 2, 1), every(row, 2, 0), every(row, 2, 1));
        for upper in [2, 3] {
            self.combine(op, count / 4, every(row, 4, upper), every(row, 4, 1), every(row, 4, upper));
        }
        for (half, upper) in [(4, 4), (4, 12), (8, 8)].into_iter().filter(|run| run.1 < count) {
            self.combine(op, half, every(row, 1, upper), every(row, 0, upper - 1), every(row, 1, upper));
        }
        let home = self.home(value);
        self.mov(enabled, home, row.retyped(Type::D));
    }

    fn combine(&mut self, op: BinaryOp, count: u8, result: Reg, a: Reg, b: Reg) {
        let opcode = match op {
            Mul => {
                // The result may be one of the operands, with no room between its elements for a partial product.
                let product = self.code.variable(REGISTER);
                self.multiply(Lanes::all(count), product, a, b, false);
                return self.mov(Lanes::all(count), result, product);
            }
            Add | FAdd => Opcode::Add,
            FMul => Opcode::Mul,
            And => Opcode::And,
            Or => Opcode::Or,
            Xor => Opcode::Xor,
            _ => Opcode::Sel,
        };
        let step = Step::new(opcode, Lanes::all(count), result, &[a, b]);
        self.push(extremum(op).map_or(step, |condition| step.setting(Flag(0), condition)));
    }

    pub(super) fn shuffle(&mut self, value: Value, operand: Value, index: Value) {
        let (lanes, width, home) = (self.lanes(value), self.enabled().count, self.home(value));
        let (source, index) = (self.dword(operand, Type::D), self.raw(index));
        if source.stride() == 0 {
            return self.mov(lanes, home, source);
        }
        // Lanes read each other's elements, so the result must lie elsewhere.
        let source =
            if source.stride() > 1 || source.variable == home.variable { self.copy(source, Type::D) } else { source };
        if let Some(index) = immediate(index) {
            return self.mov(lanes, home, source.starting_at_lane(index as u8 % width).scalar());
        }
        // Disabled lanes get an address too, which must lie in the source.
        let (all, bytes) = (Lanes::all(lanes.count), self.code.variable(REGISTER).retyped(Type::Uw));
        let index = if index.operand.ty.size() == 4 { index.field(0, Type::Uw) } else { index };
        self.emit(Opcode::And, all, bytes, &[index, Operand::uw(u16::from(width) - 1).into()]);
        self.emit(Opcode::Shl, all, bytes, &[bytes, Operand::uw(2).into()]);
        for lanes in lanes.runs(self.chip.address_words) {
            let step = Step::new(
                Opcode::Mov,
                lanes,
                home.starting_at_lane(lanes.first),
                &[source, bytes.starting_at_lane(lanes.first)],
            );
            self.code.steps.push(Step { kind: Kind::Shuffle(4 * width), line: self.line, ..step });
        }
    }

    pub(super) fn ballot(&mut self, value: Value, condition: Value) {
        let (kept, flag, home) = (self.raw(condition), self.flags.fresh(), self.home(value));
        // The test leaves the bits of disabled lanes as they are.
        self.mov(Lanes::SCALAR, flag.operand().into(), Operand::uw(0).into());
        let test = Step::new(Opcode::Mov, self.enabled(), Operand::null(Type::D).into(), &[kept]);
        self.push(test.setting(flag, Condition::NotEqual));
        self.mov(Lanes::SCALAR, home, flag.operand().into());
    }
}

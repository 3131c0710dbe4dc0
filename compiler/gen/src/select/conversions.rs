//! Conversions, each of which is a `mov`. One from a float to an integer truncates and saturates, as the IR's does.

use super::Selector;
use super::operands::{float_type, integer_type};
use crate::machine::{Lanes, Reg};
use cruller_gen_isa::{Opcode, Operand, Type};
use cruller_ir::{CastOp, Value};

impl Selector<'_> {
    pub(super) fn convert(&mut self, value: Value, op: CastOp, from: Value) {
        let (lanes, ty, home) = (self.lanes(value), self.ty(value), self.home(value));
        let (to, source) = match op {
            CastOp::ZExt => {
                let condition = self.raw(from);
                let sources = self.either_way(condition, Operand::d(1).into());
                return self.emit(Opcode::And, lanes, home, &sources);
            }
            CastOp::Bits => {
                let halves = self.elements(from);
                return self.interleave(lanes, home, halves[0], halves[1]);
            }
            CastOp::SToF | CastOp::UToF => (float_type(ty), self.integer(from, op == CastOp::SToF)),
            CastOp::FToS | CastOp::FToU => (integer_type(ty.bytes(), op == CastOp::FToS), self.float(from)),
            CastOp::FResize => (float_type(ty), self.float(from)),
            CastOp::Trunc | CastOp::SExt => unreachable!("{op} takes no instruction"),
        };
        match (to, source.operand.ty) {
            (Type::Hf, _) if !self.chip.half => {
                let source = self.in_register(source);
                self.emit(Opcode::F32to16, lanes, home.field(0, Type::W), &[source])
            }
            (_, Type::Hf) if !self.chip.half => {
                let source = self.in_register(source).retyped(Type::W);
                self.emit(Opcode::F16to32, lanes, home.retyped(to), &[source])
            }
            // The result keeps the double's spacing.
            (_, Type::Df) => {
                let spread = self.temporary(lanes, Type::Df);
                self.mov(lanes, spread.field(0, to), source);
                self.mov(lanes, home, spread.field(0, Type::D));
            }
            (Type::Df, Type::B | Type::Ub) => {
                let wide = self.copy(source, Type::D);
                self.mov(lanes, home, wide);
            }
            _ => self.mov(lanes, home.field(0, to), source),
        }
    }

    /// Makes qwords from their halves.
    pub(super) fn interleave(&mut self, lanes: Lanes, qwords: Reg, low: Reg, high: Reg) {
        for (start, half) in [(0, low), (4, high)] {
            self.mov(lanes, qwords.retyped(Type::Df).field(start, Type::D), half);
        }
    }
}

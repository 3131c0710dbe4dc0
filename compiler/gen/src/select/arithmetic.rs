//! Integer and floating-point arithmetic.

use super::Selector;
use super::operands::{immediate, integer_type, negated};
use crate::machine::{Lanes, REGISTER, Reg, Step};
use crate::views::View;
use cruller_gen_isa::{Arf, Condition, Flag, Math, Opcode, Operand, Type};
use cruller_ir::{BinaryOp, BinaryOp::*, UnaryOp, UnaryOp::*, Value};

/// What makes `sel` give the lesser or the greater.
pub fn extremum(op: BinaryOp) -> Option<Condition> {
    match op {
        SMin | UMin | FMin => Some(Condition::Less),
        SMax | UMax | FMax => Some(Condition::GreaterEqual),
        _ => None,
    }
}

/// As a word, if it fits in one.
fn as_word(reg: Reg) -> Option<Reg> {
    match immediate(reg) {
        Some(bits) => {
            let signed = || i16::try_from(bits as i32).ok().map(Operand::w);
            u16::try_from(bits).ok().map(Operand::uw).or_else(signed).map(Reg::from)
        }
        None => (reg.operand.ty.size() <= 2).then_some(reg),
    }
}

impl Selector<'_> {
    pub(super) fn unary(&mut self, value: Value, op: UnaryOp, a: Value) {
        let lanes = self.lanes(value);
        if self.ty(value).is_float() {
            let (source, home) = (self.float(a), self.float_home(value));
            let function = match op {
                Floor => return self.emit(Opcode::Rndd, lanes, home, &[source]),
                Ceil => return self.emit(Opcode::Rndu, lanes, home, &[source]),
                RoundToZero => return self.emit(Opcode::Rndz, lanes, home, &[source]),
                RoundEven => return self.emit(Opcode::Rnde, lanes, home, &[source]),
                Sqrt => Math::Sqt,
                Rsqrt | NativeRsqrt => Math::Rsqt,
                NativeRecip => Math::Inv,
                NativeExp2 => Math::Exp,
                NativeLog2 => Math::Log,
                NativeSin => Math::Sin,
                NativeCos => Math::Cos,
                _ => unreachable!("{op} takes no instruction"),
            };
            return self.math(function, lanes, home, &[source]);
        }
        let source = self.dword(a, Type::Ud);
        let (source, home) = (self.in_register(source), self.home(value).retyped(Type::Ud));
        match op {
            Abs => self.mov(lanes, home.retyped(Type::D), source.retyped(Type::D).map(Operand::abs)),
            PopCount => self.emit(Opcode::Cbit, lanes, home, &[source]),
            Clz => self.emit(Opcode::Lzd, lanes, home, &[source]),
            BitReverse => self.emit(Opcode::Bfrev, lanes, home, &[source]),
            Ctz => {
                let reversed = self.temporary(lanes, Type::Ud);
                self.emit(Opcode::Bfrev, lanes, reversed, &[source]);
                self.emit(Opcode::Lzd, lanes, home, &[reversed]);
            }
            _ => unreachable!("{op} has been lowered"),
        }
    }

    fn math(&mut self, function: Math, lanes: Lanes, destination: Reg, sources: &[Reg]) {
        let mut plain = |source: Reg| {
            let is_refused = source.has_modifier() && !self.chip.math_immediates;
            if is_refused { self.copy(source, source.operand.ty) } else { self.packed(source) }
        };
        let sources: Vec<_> = sources.iter().map(|&source| plain(source)).collect();
        self.push(Step::new(Opcode::Math, lanes, destination, &sources).with(|it| it.math = Some(function)));
    }

    pub(super) fn binary(&mut self, value: Value, op: BinaryOp, a: Value, b: Value) {
        let (lanes, ty) = (self.lanes(value), self.ty(value));
        let signed = matches!(op, SMin | SMax | SAddSat | SDiv | SRem | AShr);
        let dword = integer_type(4, signed);
        let (opcode, home, [a, b]) = match op {
            FAdd | FSub | FMul | FMin | FMax | FDiv => {
                let ([a, b], home) = ([a, b].map(|it| self.float(it)), self.float_home(value));
                match op {
                    FDiv if immediate(a) == Some(1f32.to_bits().into()) => {
                        return self.math(Math::Inv, lanes, home, &[b]);
                    }
                    FDiv => return self.math(Math::Fdiv, lanes, home, &[a, b]),
                    FSub => (Opcode::Add, home, [a, negated(b)]),
                    FAdd => (Opcode::Add, home, [a, b]),
                    _ => (if op == FMul { Opcode::Mul } else { Opcode::Sel }, home, [a, b]),
                }
            }
            SDiv | UDiv | SRem | URem => {
                let (sources, home) = ([a, b].map(|it| self.dword(it, dword)), self.home(value).retyped(dword));
                return self.math(
                    if matches!(op, SDiv | UDiv) { Math::Iqot } else { Math::Irem },
                    lanes,
                    home,
                    &sources,
                );
            }
            Shl | LShr | AShr => return self.shift(value, op, a, b),
            Mul => {
                let ([a, b], home) = ([a, b].map(|it| self.raw(it)), self.home(value));
                return self.multiply(lanes, home, a, b, ty.bits() <= 16);
            }
            UMulHigh => return self.multiply_high(value, a, b),
            SMin | SMax | UMin | UMax => {
                (Opcode::Sel, self.home(value).retyped(dword), [a, b].map(|it| self.integer(it, signed)))
            }
            SAddSat | UAddSat => (Opcode::Add, self.home(value).retyped(dword), [a, b].map(|it| self.dword(it, dword))),
            Sub => (Opcode::Add, self.home(value), [self.raw(a), negated(self.dword(b, Type::D))]),
            Add => (Opcode::Add, self.home(value), [a, b].map(|it| self.raw(it))),
            And => (Opcode::And, self.home(value), [a, b].map(|it| self.logic_source(it))),
            Or => (Opcode::Or, self.home(value), [a, b].map(|it| self.logic_source(it))),
            Xor => (Opcode::Xor, self.home(value), [a, b].map(|it| self.logic_source(it))),
            SSubSat | USubSat | CopySign | FScale => unreachable!("{op} has been lowered"),
        };
        let mut step = Step::new(opcode, lanes, home, &self.either_way(a, b));
        step.instruction.saturate = matches!(op, SAddSat | UAddSat);
        if let Some(condition) = extremum(op) {
            step = step.setting(Flag(0), condition);
        } else if ty.is_bool() {
            step = step.setting(self.flags.claim(value, lanes), Condition::NotEqual);
        }
        self.push(step);
    }

    fn logic_source(&mut self, value: Value) -> Reg {
        if self.views.of(value) != Some(View::Operands) {
            return self.raw(value);
        }
        let inverted = self.dword(self.function[value].args[0], Type::D);
        self.in_register(inverted).map(Operand::negated)
    }

    fn shift(&mut self, value: Value, op: BinaryOp, a: Value, count: Value) {
        let (opcode, mut shifted) = match op {
            Shl => (Opcode::Shl, self.raw(a)),
            LShr => (Opcode::Shr, self.integer(a, false)),
            _ => (Opcode::Asr, self.integer(a, true)),
        };
        if op == AShr && !shifted.operand.ty.is_signed_integer() {
            shifted = self.copy(shifted, Type::D);
        }
        // A dword among the sources makes the shift one of 32 bits.
        let count = if shifted.operand.ty.size() < 4 { self.dword(count, Type::D) } else { self.raw(count) };
        let home = self.home(value).retyped(if op == LShr { Type::Ud } else { Type::D });
        let shifted = self.in_register(shifted);
        self.emit(opcode, self.lanes(value), home, &[shifted, count]);
    }

    /// `narrow` says that only the low word of the product matters.
    pub(super) fn multiply(&mut self, lanes: Lanes, product: Reg, a: Reg, b: Reg, narrow: bool) {
        let [a, b] = self.either_way(a, b);
        let words = |reg: Reg| {
            [0, 2].map(|start| match immediate(reg) {
                Some(bits) => Operand::uw((bits >> (8 * start)) as u16).into(),
                None => reg.field(start, Type::Uw),
            })
        };
        let sources = match (as_word(a), as_word(b)) {
            (_, Some(b)) => [a, b],
            (Some(a), _) => [self.in_register(b), a],
            _ if narrow => [a, words(b)[0]],
            _ if self.chip.full_multiply => [a, b],
            _ => {
                let ([low, high], upper) = (words(b), self.temporary(lanes, Type::D));
                self.emit(Opcode::Mul, lanes, upper, &[a, high]);
                self.emit(Opcode::Mul, lanes, product, &[a, low]);
                return self.emit(Opcode::Add, lanes, words(product)[1], &[words(product)[1], words(upper)[0]]);
            }
        };
        self.emit(Opcode::Mul, lanes, product, &sources);
    }

    fn multiply_high(&mut self, value: Value, a: Value, b: Value) {
        let [a, b] = [a, b].map(|it| {
            let reg = self.dword(it, Type::Ud);
            self.packed(reg)
        });
        let home = self.home(value).retyped(Type::Ud);
        for lanes in self.lanes(value).runs(8) {
            let [home, a, b] = [home, a, b].map(|reg| reg.starting_at_lane(lanes.first));
            // The accumulator's element follows the destination's place in its register.
            let is_direct = lanes.count == 8 && (lanes.first == 0 || self.chip.upper_accumulator);
            let (run, result) = if is_direct {
                (lanes, home)
            } else {
                (Lanes::all(lanes.count), self.code.variable(REGISTER).retyped(Type::Ud))
            };
            let low = if self.chip.full_multiply { b.field(0, Type::Uw) } else { b };
            self.emit(Opcode::Mul, run, Operand::arf(Arf::Accumulator(0), Type::Ud).into(), &[a, low]);
            self.push(Step::new(Opcode::Mach, run, result, &[a, b]).with(|it| it.write_accumulator = true));
            if !is_direct {
                self.mov(lanes, home, result);
            }
        }
    }

    pub(super) fn multiply_add(&mut self, value: Value, args: &[Value]) {
        let (lanes, home) = (self.lanes(value), self.float_home(value));
        let sources = [args[2], args[0], args[1]].map(|arg| self.float(arg));
        match home.operand.ty {
            // Three sources must be packed, and so must their result.
            Type::Hf => {
                let lanes = if lanes.masked { lanes } else { Lanes::all(8) };
                let [result, packed @ ..] = [(); 4].map(|()| self.code.variable(REGISTER).retyped(Type::Hf));
                packed.into_iter().zip(sources).for_each(|(packed, source)| self.mov(lanes, packed, source));
                self.emit(Opcode::Mad, lanes, result, &packed);
                self.mov(self.lanes(value), home, result);
            }
            // They cannot repeat a double, so both halves read one row of copies.
            Type::Df if lanes.masked => {
                let sources = sources.map(|source| {
                    let row = (source.stride() == 0).then(|| self.temporary(Lanes::all(8), Type::Df));
                    row.inspect(|&row| self.mov(Lanes::all(8), row, source)).ok_or(source)
                });
                for lanes in lanes.runs(8) {
                    let sources = sources.map(|source| source.unwrap_or_else(|own| own.starting_at_lane(lanes.first)));
                    self.emit(Opcode::Mad, lanes, home.starting_at_lane(lanes.first), &sources);
                }
            }
            _ => {
                let sources = sources.map(|source| self.packed(source));
                self.emit(Opcode::Mad, lanes, home, &sources);
            }
        }
    }
}

//! Comparisons, flags and selects.
//!
//! A condition that only one select or branch tests goes straight to a flag, there. Any other is kept in a register,
//! and its flag is used for as long as that lasts.

use super::Selector;
use super::operands::{immediate, raw_type};
use crate::machine::{Lanes, Reg, Step};
use cruller_gen_isa::{Condition, Flag, Opcode, Operand, Type};
use cruller_ir::{self as ir, BinaryOp, Op, Predicate, Predicate::*, Value};

/// What each flag holds, and for how many lanes.
#[derive(Default)]
pub struct Flags {
    held: [Option<(Value, u8)>; 4],
    next: usize,
}

impl Flags {
    pub fn forget(&mut self) {
        self.held = Default::default();
    }

    /// They take turns, which leaves the scheduler the most freedom.
    pub fn fresh(&mut self) -> Flag {
        self.next = (self.next + 1) % self.held.len();
        self.held[self.next] = None;
        Flag(self.next as u8)
    }

    pub fn claim(&mut self, condition: Value, lanes: Lanes) -> Flag {
        let flag = self.fresh();
        self.held[self.next] = Some((condition, lanes.count));
        flag
    }

    fn find(&self, condition: Value, lanes: Lanes) -> Option<Flag> {
        let holds = |&flag: &usize| self.held[flag].is_some_and(|held| held.0 == condition && held.1 >= lanes.count);
        (0..self.held.len()).filter(holds).max_by_key(|&flag| self.held[flag]).map(|flag| Flag(flag as u8))
    }
}

fn condition_of(predicate: Predicate) -> Condition {
    match predicate {
        Eq | FEq => Condition::Equal,
        Ne | FUNe => Condition::NotEqual,
        SLt | ULt | FLt => Condition::Less,
        SLe | ULe | FLe => Condition::LessEqual,
        SGt | UGt | FGt => Condition::Greater,
        SGe | UGe | FGe => Condition::GreaterEqual,
        _ => unreachable!("{predicate} has been lowered"),
    }
}

impl Selector<'_> {
    /// A flag that holds the condition in the first `count` channels, where they are enabled.
    pub(super) fn test(&mut self, condition: Value, count: u8) -> Flag {
        let lanes = if self.is_uniform(condition) { Lanes::all(count) } else { self.enabled() };
        self.flags.find(condition, lanes).unwrap_or_else(|| {
            let flag = self.flags.claim(condition, lanes);
            self.evaluate(condition, lanes, flag);
            flag
        })
    }

    fn evaluate(&mut self, condition: Value, lanes: Lanes, flag: Flag) {
        let is_chain = |it: Value| self.views.of(it).is_some() && matches!(self.function[it].op, Op::Binary(_));
        if !is_chain(condition) {
            let test = self.single_test(condition, lanes, flag);
            return self.push_test(test);
        }
        // The second test runs only where the first has not settled the matter.
        let ir::Instruction { op, args, .. } = &self.function[condition];
        let (first, second) = if is_chain(args[1]) { (args[1], args[0]) } else { (args[0], args[1]) };
        self.evaluate(first, lanes, flag);
        let test = self.single_test(second, lanes, flag);
        self.push(test.when(flag, *op == Op::Binary(BinaryOp::And)));
    }

    fn single_test(&mut self, condition: Value, lanes: Lanes, flag: Flag) -> Step {
        if self.views.of(condition).is_some() {
            return self.compare(condition, lanes, None, flag);
        }
        let kept = self.raw(condition);
        let sources = [self.in_register(kept), Operand::d(0).into()];
        Step::new(Opcode::Cmp, lanes, Operand::null(Type::D).into(), &sources).setting(flag, Condition::NotEqual)
    }

    /// A test for zero of what a logic instruction has just made becomes a part of that instruction.
    fn push_test(&mut self, compare: Step) {
        let (tested, condition) = (compare.reg(1), compare.instruction.condition);
        if let Some(last) = self.code.steps.last_mut()
            && matches!(condition, Some(Condition::Equal | Condition::NotEqual))
            && immediate(compare.reg(2)) == Some(0)
            && last.instruction.opcode.is_logic()
            && last.instruction.condition.is_none()
            && last.lanes() == compare.lanes()
            && (last.variables[0], last.instruction.destination.place) == (tested.variable, tested.operand.place)
            && matches!(tested.operand.ty, Type::D | Type::Ud)
        {
            (last.instruction.condition, last.instruction.flag) = (condition, compare.instruction.flag);
        } else {
            self.push(compare);
        }
    }

    fn compare(&mut self, value: Value, lanes: Lanes, home: Option<Reg>, flag: Flag) -> Step {
        let (&Op::Compare(predicate), &[a, b]) = (&self.function[value].op, &self.function[value].args[..]) else {
            unreachable!("the value is a comparison")
        };
        // Equality does not care, but must read both alike.
        let signed = !matches!(predicate, ULt | ULe | UGt | UGe);
        let [a, b] = [a, b].map(|it| if self.ty(it).is_float() { self.float(it) } else { self.integer(it, signed) });
        let (a, ty) = (self.in_register(a), if a.operand.ty.is_float() { a.operand.ty } else { Type::D });
        let destination = home.unwrap_or(Operand::NULL.into()).retyped(ty);
        Step::new(Opcode::Cmp, lanes, destination, &[a, b]).setting(flag, condition_of(predicate))
    }

    pub(super) fn keep_condition(&mut self, value: Value) {
        let (lanes, home, compared) = (self.lanes(value), self.home(value), self.ty(self.function[value].args[0]));
        // A scalar's flag has one channel, so the lanes get one of their own, which goes if they do not need it.
        let flag = self.flags.claim(value, self.enabled());
        if !lanes.masked {
            let for_lanes = self.compare(value, Lanes::all(self.enabled().count), None, flag);
            self.push(for_lanes);
        }
        let (flag, writes_dwords) = (
            if lanes.masked { flag } else { self.flags.claim(value, lanes) },
            !compared.is_float() || compared.bits() == 32,
        );
        let compare = self.compare(value, lanes, writes_dwords.then_some(home), flag);
        self.push(compare);
        if !writes_dwords {
            let sources = self.either_way(Operand::d(0).into(), Operand::d(-1).into());
            self.push(Step::new(Opcode::Sel, lanes, home, &sources).when(flag, true));
        }
    }

    pub(super) fn choose(&mut self, value: Value) {
        let (lanes, ty, args) = (self.lanes(value), self.ty(value), &self.function[value].args);
        let flag = self.test(args[0], lanes.count);
        let is_float = ty.is_float() && ty.bits() >= 32;
        let mut arms = [args[1], args[2]].map(|arg| if is_float { self.float(arg) } else { self.raw(arg) });
        let mut home = self.home(value);
        if arms.iter().any(|arm| arm.has_modifier()) {
            home = home.retyped(arms[0].operand.ty);
        } else if is_float {
            // As integers, denormals and NaNs go through unchanged.
            arms = arms.map(|arm| arm.retyped(raw_type(ty)));
        }
        let sources = self.either_way(arms[0], arms[1]);
        self.push(Step::new(Opcode::Sel, lanes, home, &sources).when(flag, immediate(arms[0]).is_none()));
    }
}

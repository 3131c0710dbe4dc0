//! Tests of whether a row is as linear as its shape says.
//!
//! Clamps, divisions and comparisons of a linear value are linear or uniform but for the few tiles that cross a bound.
//! A guard that depends only on ids and arguments can be checked once, before the tile starts: the tile's code then
//! has no masks or gathers for it, and tiles that fail go to other code.

use super::Emitter;
use crate::analysis::Flow;
use cranelift_entity::SecondaryMap;
use cruller_ir::*;

/// The values whose guards could be checked ahead, and would be worth it.
///
/// `narrow_ids` are the parameters that have so few values that a bound on them is likely to cut every tile.
/// `readable` are those that point to the launch's own arguments, which may be read at any time.
pub fn assumable(
    function: &Function,
    flow: &Flow,
    narrow_ids: &[Value],
    readable: &[Value],
) -> SecondaryMap<Value, bool> {
    let order: Vec<_> = flow.cfg.order.iter().flat_map(|&block| function[block].body.iter().copied()).collect();
    let (mut is_early, mut is_narrow) = (SecondaryMap::<Value, bool>::new(), SecondaryMap::<Value, bool>::new());
    function.params().iter().for_each(|&param| is_early[param] = true);
    narrow_ids.iter().for_each(|&param| is_narrow[param] = true);
    for &value in &order {
        let Instruction { op, args, .. } = &function[value];
        let is_field = |address: Value| match (&function[address].op, &function[address].args[..]) {
            (Op::Offset, &[base, bytes]) => readable.contains(&base) && function.constant(bytes).is_some(),
            _ => readable.contains(&address),
        };
        let is_movable = op.is_pure() || (matches!(op, Op::Load(_)) && is_field(args[0]));
        is_early[value] = is_movable && args.iter().all(|&arg| is_early[arg] || function[arg].op.is_constant());
        is_narrow[value] = args.iter().any(|&arg| is_narrow[arg]);
    }

    // What addresses, and what branches, are made of.
    let mut needed: Vec<_> = flow
        .cfg
        .order
        .iter()
        .filter_map(|&block| function[block].exit.operand())
        .map(|picker| (picker, false))
        .collect();
    let accesses = order.iter().filter(|&&value| matches!(function[value].op, Op::Load(_) | Op::Store(_)));
    needed.extend(accesses.map(|&access| (function[access].args[0], true)));
    let mut incoming = SecondaryMap::<Value, Vec<Value>>::new();
    for edge in flow.cfg.order.iter().flat_map(|&block| function[block].exit.edges()) {
        function[edge.to].params.iter().zip(&edge.args).for_each(|(&param, &arg)| incoming[param].push(arg));
    }
    let mut in_address = SecondaryMap::<Value, Option<bool>>::new();
    while let Some((value, is_address)) = needed.pop() {
        if in_address[value] < Some(is_address) {
            in_address[value] = Some(is_address);
            let operands =
                function[value].args.iter().filter(|_| function[value].op.is_pure() && !function[value].ty.is_float());
            needed.extend(operands.chain(&incoming[value]).map(|&operand| (operand, is_address)));
        }
    }

    let mut assumable = SecondaryMap::new();
    for value in order.into_iter().filter(|&value| is_early[value]) {
        use BinaryOp::*;
        let Some(is_address) = in_address[value] else { continue };
        let has_constant = function[value].args.iter().any(|&arg| function.constant(arg).is_some());
        assumable[value] = match function[value].op {
            Op::Compare(_) | Op::Select | Op::Binary(SMin | SMax | UMin | UMax | USubSat) => !is_narrow[value],
            // Butterflies go through every bit in turn.
            Op::Binary(Or | Xor) => has_constant,
            Op::Binary(And) => has_constant || (is_address && !is_narrow[value]),
            _ => true,
        };
    }
    assumable
}

impl Emitter<'_, '_, '_> {
    pub(super) fn check_assumptions(&mut self, otherwise: Block) {
        let assumed: Vec<_> = self.source.instructions().filter(|&value| self.shapes.is_assumed(value)).collect();
        let mut all_hold = self.build.constant(Type::BOOL, 1);
        for value in assumed {
            self.hoist(value);
            let is_by_row = self.source[value].args.iter().any(|&arg| self.shapes[arg].by_row);
            for row in 0..if is_by_row { self.tile.rows } else { 1 } {
                let mut holds = self.guard(value, row);
                if row > 0 && !self.shapes[value].by_row {
                    let (here, shared) = (self.scalar(value, row), self.first(value, 0));
                    let agrees = self.build.compare(Predicate::Eq, here, shared);
                    holds = self.build.binary(BinaryOp::And, holds, agrees);
                }
                all_hold = self.build.binary(BinaryOp::And, all_hold, holds);
            }
        }
        self.build.continue_if(all_hold, otherwise, Some(1));
    }

    fn hoist(&mut self, value: Value) {
        if !self.is_hoisted[value] && !self.source[value].op.is_constant() && self.source[value].op != Op::Param {
            self.source[value].args.iter().for_each(|&arg| self.hoist(arg));
            self.is_hoisted[value] = true;
            self.instruction(value);
        }
    }

    pub(super) fn holds(&self, value: Value, row: u32) -> Value {
        self.holds[value][if self.shapes[value].by_row { row as usize } else { 0 }]
    }

    pub(super) fn likely_holds(&mut self, value: Value, row: u32) -> Value {
        let mut holds =
            if self.shapes.is_guarded(value) { self.guard(value, row) } else { self.build.constant(Type::BOOL, 1) };
        for &arg in self.source[value].args.iter().filter(|&&arg| self.shapes[arg].is_likely()) {
            holds = self.build.binary(BinaryOp::And, holds, self.holds(arg, row));
        }
        holds
    }

    /// Whether a guarded value is linear in this row, given that its operands are.
    ///
    /// Between its bounds each guarded operation is linear, and each bound that it crosses changes the difference
    /// between the ends in the same direction. So the ends tell, provided that no operand wraps on the way.
    fn guard(&mut self, value: Value, row: u32) -> Value {
        use {BinaryOp::*, Predicate::*};
        let (instruction, last_lane) = (&self.source[value], self.tile.lanes() - 1);
        let firsts: Args = instruction.args.iter().map(|&arg| self.first(arg, row)).collect();
        let lasts: Args = instruction.args.iter().map(|&arg| self.linear_lane(arg, row, last_lane)).collect();
        let strides: Vec<_> = instruction.args.iter().map(|&arg| self.shapes[arg].stride().unwrap_or(0)).collect();
        let in_order = |build: &mut Builder, signed: bool, stride: i64, first: Value, last: Value| {
            let predicate = [[UGe, ULe], [SGe, SLe]][usize::from(signed)][usize::from(stride > 0)];
            build.compare(predicate, first, last)
        };
        let signed = matches!(
            instruction.op,
            Op::Cast(CastOp::SExt)
                | Op::Binary(SMin | SMax | SDiv | SRem | AShr)
                | Op::Compare(Eq | Ne | SLt | SLe | SGt | SGe)
        );

        // A row's ids cross no multiple of 2^31.
        let is_id = |value: Value| match &self.source[value] {
            Instruction { op: Op::Cast(CastOp::Trunc), args, no_signed_wrap: true, .. } => {
                self.source.params().contains(&args[0])
            }
            _ => false,
        };
        let (build, stride) = (&mut *self.build, self.shapes[value].stride().unwrap_or(0));
        let mut tests = Vec::new();
        for index in (0..strides.len())
            .filter(|&index| strides[index] != 0 && instruction.op != Op::Select && !is_id(instruction.args[index]))
        {
            tests.push(in_order(build, signed, strides[index], firsts[index], lasts[index]));
        }
        match instruction.op {
            _ if strides.iter().all(|&stride| stride == 0) => {}
            Op::Cast(_) => {}
            Op::Compare(Eq | Ne) => {
                for predicate in [SLt, SGt] {
                    let [first, last] = [&firsts, &lasts].map(|ends| build.compare(predicate, ends[0], ends[1]));
                    tests.push(build.compare(Eq, first, last));
                }
            }
            // The bits that differ along the row must all pass unchanged, or all be cleared.
            Op::Binary(op @ (And | Or | Xor)) => {
                let linear = usize::from(strides[0] == 0);
                let (other, differing) = (firsts[1 - linear], build.binary(Xor, firsts[linear], lasts[linear]));
                let harmful = if op == And && stride != 0 { build.not(other) } else { other };
                let harmful = build.binary_with(And, harmful, u64::MAX << strides[linear].trailing_zeros());
                let below = build.binary_with(Sub, harmful, 1);
                let harmless = build.not(harmful);
                let below = build.binary(And, below, harmless);
                tests.push(build.compare(ULe, differing, below));
            }
            _ => {
                let [first, last] =
                    [&firsts, &lasts].map(|ends| build.push(instruction.op.clone(), instruction.ty, ends));
                let [first, last] = [first, last].map(|end| build.bit_cast(end, instruction.ty.as_int()));
                let expected = build.binary_with(Add, first, (stride * i64::from(last_lane)) as u64);
                tests.push(build.compare(Eq, last, expected));
            }
        }
        if stride != 0 && instruction.ty.is_int() && !matches!(instruction.op, Op::Cast(_)) {
            let (first, last) = (self.first(value, row), self.linear_lane(value, row, last_lane));
            tests.push(in_order(self.build, true, stride, first, last));
        }
        let always = self.build.constant(Type::BOOL, 1);
        tests.into_iter().fold(always, |all, test| self.build.binary(And, all, test))
    }
}

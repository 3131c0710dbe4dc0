//! Unrolls a loop of one block whose number of rounds is known when it starts.
//!
//! The unrolled loop comes first, and runs while the original would go round at least that often again.

use crate::analysis::counters;
use cranelift_entity::SecondaryMap;
use cruller_ir::*;

pub(crate) enum Step {
    Known(i64),
    /// It stays the same throughout the loop. Only a positive one is worth anything.
    Given(Value),
}

pub(crate) struct Counted {
    header: Block,
    /// What the exit compares: the counter or its next value, and the bound.
    counted: Value,
    pub bound: Value,
    pub step: Step,
    condition: Value,
    /// The edge that goes round.
    back: usize,
    counters: Vec<(Value, i64)>,
}

impl Counted {
    /// Of a loop that only computes, loads and stores.
    pub fn find(function: &Function, header: Block) -> Option<Self> {
        use Predicate::*;
        let BlockData { body, exit: Exit::Branch { condition, edges, .. }, .. } = &function[header] else {
            return None;
        };
        let back = edges.iter().position(|edge| edge.to == header).filter(|&back| edges[1 - back].to != header)?;
        let (&Op::Compare(predicate), &[counted, bound]) = (&function[*condition].op, &function[*condition].args[..])
        else {
            return None;
        };
        let counters = counters(function, &edges[back]);
        let mut this = Self { header, counted, bound, step: Step::Known(0), condition: *condition, back, counters };
        this.step = match this.growth(function, counted) {
            Some(step) => Step::Known(step),
            None => Step::Given(this.given_step(function)?),
        };
        let rises = !matches!(this.step, Step::Known(..0));
        let goes_on_while_short = match predicate {
            Ne => back == 0,
            Eq => back == 1,
            SLt | SLe | ULt | ULe => (back == 0) == rises,
            _ => (back == 0) != rises,
        };
        let is_plain = |&value: &Value| {
            function[value].op.is_pure() || matches!(function[value].op, Op::Load(_) | Op::Store(_) | Op::Count(_))
        };
        let ty = function[counted].ty;
        let is_counted = !matches!(this.step, Step::Known(0)) && ty.is_int() && ty.bits() >= 32;
        (is_counted && goes_on_while_short && !this.holds(function, bound) && body.iter().all(is_plain)).then_some(this)
    }

    /// For the two forms that LLVM gives a loop; for others it may be one out.
    pub fn known_rounds(&self, function: &Function, predecessors: &[Block]) -> Option<i64> {
        let &from = predecessors.iter().find(|&&from| from != self.header)?;
        let entry = function[from].exit.edges().iter().find(|edge| edge.to == self.header)?;
        let is_counter =
            |(param, _): &(&Value, _)| self.counted == **param || function[self.counted].args.contains(param);
        let (&param, &start) = function[self.header].params.iter().zip(&entry.args).find(is_counter)?;
        let Step::Known(step) = self.step else { return None };
        let span = function.signed_constant(self.bound)?.checked_sub(function.signed_constant(start)?)?;
        span.checked_div(step)?.checked_add((self.counted == param).into())
    }

    fn holds(&self, function: &Function, value: Value) -> bool {
        function[self.header].params.contains(&value) || function[self.header].body.contains(&value)
    }

    /// How much an address's term, or any other sum, grows each time round, if by a small constant.
    pub fn growth(&self, function: &Function, value: Value) -> Option<i64> {
        let growth = match (&function[value].op, &function[value].args[..]) {
            _ if !self.holds(function, value) => 0,
            (Op::Binary(BinaryOp::Add), &[a, b]) => self.growth(function, a)? + self.growth(function, b)?,
            _ => self.counters.iter().find(|counter| counter.0 == value)?.1,
        };
        (growth.unsigned_abs() < 1 << 16).then_some(growth)
    }

    fn given_step(&self, function: &Function) -> Option<Value> {
        let BlockData { params, exit, .. } = &function[self.header];
        let mut rounds = params.iter().zip(&exit.edges()[self.back].args);
        let (&param, &next) = rounds.find(|&(&param, &next)| self.counted == param || self.counted == next)?;
        match (&function[next].op, &function[next].args[..]) {
            (Op::Binary(BinaryOp::Add), &[a, b]) => {
                [(a, b), (b, a)].into_iter().find(|it| it.0 == param).map(|it| it.1)
            }
            _ => None,
        }
        .filter(|&step| !self.holds(function, step))
    }

    /// `copies` is a power of two. Returns the new loop's header.
    pub fn unroll(&self, function: &mut Function, predecessors: &[Block], copies: u32) -> Block {
        let (header, BlockData { params, body, exit }) = (self.header, function[self.header].clone());
        let (test, unrolled) = (function.add_block(), function.add_block());
        for &from in predecessors.iter().filter(|&&from| from != header) {
            function[from].exit.edges_mut().iter_mut().filter(|edge| edge.to == header).for_each(|edge| edge.to = test);
        }
        let start: Args = params.iter().map(|&param| function.add_param(test, function[param].ty)).collect();
        let copy = |build: &mut Builder, args: &[Value], only_pure: bool| {
            let mut copies = SecondaryMap::<Value, Option<Value>>::new();
            params.iter().zip(args).for_each(|(&param, &arg)| copies[param] = Some(arg));
            for &value in &body {
                let instruction = build.function[value].clone();
                let args: Args = instruction.args.iter().map(|&arg| copies[arg].unwrap_or(arg)).collect();
                build.line = instruction.line;
                copies[value] = Some(if only_pure && !instruction.op.is_pure() {
                    build.undef(instruction.ty)
                } else {
                    build.push_like(&instruction, instruction.ty, &args)
                });
            }
            move |value: Value| copies[value].unwrap_or(value)
        };

        let build = &mut Builder::new(function, test);
        let first = copy(build, &start, true);
        let goes_on = if self.back == 0 { first(self.condition) } else { build.not(first(self.condition)) };
        let is_far = self.is_far(build, first(self.counted), copies);
        let condition = build.binary(BinaryOp::And, goes_on, is_far);
        build.end(Exit::Branch {
            condition,
            edges: [unrolled.into(), Edge { to: header, args: start.clone() }],
            rare: None,
        });

        build.block = unrolled;
        let end = (0..copies).fold(start, |args, _| {
            exit.edges()[self.back].args.iter().copied().map(copy(build, &args, false)).collect()
        });
        build.jump(test, &end);
        test
    }

    /// Whether a counter that is short of the bound stays so for that many rounds.
    fn is_far(&self, build: &mut Builder, counted: Value, rounds: u32) -> Value {
        let [low, high] =
            if matches!(self.step, Step::Known(..0)) { [self.bound, counted] } else { [counted, self.bound] };
        let distance = build.binary(BinaryOp::Sub, high, low);
        match self.step {
            Step::Known(step) => {
                build.compare_with(Predicate::UGt, distance, step.unsigned_abs() * u64::from(rounds - 1))
            }
            Step::Given(step) => {
                // A multiple of the step could overflow.
                let share = build.binary_with(BinaryOp::LShr, distance, rounds.ilog2().into());
                build.compare(Predicate::UGe, share, step)
            }
        }
    }
}

//! How long chains of dependences hold code up.

use super::Model;
use cruller_ir::*;
use std::collections::{HashMap, VecDeque};

/// How many cycles of work the core looks ahead, to overlap one chain with the next.
const WINDOW: f32 = 28.0;

impl Model<'_> {
    /// The time from one round to the next through a loop's own blocks, or from one tile to the next through those
    /// that are in no loop, for a core that looks only so far ahead.
    pub(super) fn pace(&self, blocks: &[Block]) -> f32 {
        let function = self.function;
        let usual = || blocks.iter().filter(|&&block| self.shares[block] == self.shares[blocks[0]]);
        let length: usize = usual().map(|&block| function[block].body.len()).sum();
        let mut ready = HashMap::<Value, f32>::with_capacity(length);
        // The work issued up to each instruction in flight, and when all before it are done.
        let mut in_flight = VecDeque::<(f32, f32)>::new();
        let (mut work, mut now, mut done, mut stored) = (0.0, 0f32, 0f32, 0f32);
        let rounds = (4 * WINDOW as usize / length.max(1)).min(8) + 2;
        let ends = (0..rounds).map(|_| {
            for block in usual().map(|&block| &function[block]) {
                for &value in &block.body {
                    (work, now) = (work + self.issues[value], now + self.issues[value]);
                    while let Some((_, retired)) = in_flight.pop_front_if(|oldest| oldest.0 < work - WINDOW) {
                        now = now.max(retired);
                    }
                    let operands = function[value].args.iter().filter_map(|arg| ready.get(arg));
                    // A scalar's loads from its private array may well be of what it has just stored there.
                    let is_private = || {
                        self.plan.tile.width == 1
                            && function[function[value].args[0]].ty.space() == Some(Space::Private)
                    };
                    let earliest =
                        if matches!(function[value].op, Op::Load(_)) && is_private() { now.max(stored) } else { now };
                    let finished = operands.fold(earliest, |latest, &it| latest.max(it)) + self.latency(value);
                    ready.insert(value, finished);
                    if matches!(function[value].op, Op::Store(_)) && is_private() {
                        stored = finished;
                    }
                    done = done.max(finished);
                    in_flight.push_back((work, done));
                }
                let passed = block.exit.edges().iter().flat_map(|edge| function[edge.to].params.iter().zip(&edge.args));
                let passed: Vec<_> = passed.filter_map(|(&param, arg)| Some((param, *ready.get(arg)?))).collect();
                for (param, time) in passed {
                    ready.entry(param).and_modify(|known| *known = known.max(time)).or_insert(time);
                }
            }
            done
        });
        let ends: Vec<_> = ends.collect();
        (ends[rounds - 1] - ends[0]) / (rounds - 1) as f32
    }

    pub(super) fn is_gather(&self, value: Value) -> bool {
        let Instruction { op, args, .. } = &self.function[value];
        matches!(op, Op::Load(_)) && self.plan.tile.width > 1 && self.plan.shapes[args[0]].stride().is_none()
    }

    fn latency(&self, value: Value) -> f32 {
        use BinaryOp::*;
        let Instruction { op, ty, args, .. } = &self.function[value];
        let is_vector = self.is_vector(value) && self.plan.tile.width > 1;
        match op {
            Op::Build | Op::Extract | Op::Cast(CastOp::Bits) | Op::Offset => 0.0,
            Op::Load(_) if self.is_gather(value) => {
                if self.window(args[0], *ty).is_some() {
                    20.0
                } else {
                    50.0
                }
            }
            Op::Load(_) => 6.0,
            Op::Binary(FDiv | SDiv | UDiv | SRem | URem) | Op::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt) => 15.0,
            Op::Binary(Mul) | Op::Compare(_) => 3.5,
            _ if ty.is_float() => 3.5,
            _ if is_vector || ty.is_vector() => 2.0,
            _ => 1.0,
        }
    }
}

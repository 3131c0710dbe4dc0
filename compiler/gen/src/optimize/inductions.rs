//! Gives an address that moves by equal steps in a loop an induction variable of its own: one addition a round.

use cranelift_entity::SecondaryMap;
use cruller_ir::{BinaryOp::*, *};
use cruller_passes::analysis::{Flow, Loops};

/// In one loop. Each takes a register for as long as the loop runs.
const MOST: usize = 12;

struct Loop<'a> {
    loops: &'a Loops,
    homes: &'a SecondaryMap<Value, Option<Block>>,
    header: Block,
    before: Block,
    latch: Block,
}

/// Invariants must have been hoisted. Returns whether anything changed.
pub fn step_addresses(function: &mut Function, Flow { cfg, loops, .. }: &Flow) -> bool {
    let (homes, mut replacements) = (function.homes(), SecondaryMap::<_, Option<Value>>::new());
    let mut counts = SecondaryMap::<Block, usize>::new();
    for &block in &cfg.order {
        let Some(header) = loops.innermost(block) else { continue };
        let [a, b] = cfg.predecessors[header][..] else { continue };
        let (before, latch) = if cfg.is_retreating(a, header) { (b, a) } else { (a, b) };
        let within = Loop { loops, homes: &homes, header, before, latch };
        for address in function[block].body.clone() {
            let (Op::Offset, &[_, mut offset]) = (&function[address].op, &function[address].args[..]) else { continue };
            if function[offset].op == Op::Binary(Add) && function.constant(function[offset].args[1]).is_some() {
                offset = function[offset].args[0];
            }
            let saves = within.cost(function, offset).is_some_and(|cost| cost > 1) && cfg.dominates(block, latch);
            if saves && replacements[offset].is_none() && counts[header] < MOST {
                replacements[offset] = Some(within.add_induction(function, offset));
                counts[header] += 1;
            }
        }
    }
    // After the loop, the old value is the last round's, and so is the new one.
    function.replace_uses(&replacements);
    counts.values().any(|&count| count > 0)
}

impl Loop<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        self.homes[value].is_none_or(|home| !self.loops.contains(self.header, home))
    }

    fn edge_args<'f>(&self, function: &'f mut Function, from: Block) -> &'f mut Args {
        let edge = function[from].exit.edges_mut().iter_mut().find(|edge| edge.to == self.header);
        &mut edge.expect("the block leads to the header").args
    }

    /// The start and the step of a parameter of the header.
    fn basic(&self, function: &mut Function, param: Value) -> Option<[Value; 2]> {
        let index = function[self.header].params.iter().position(|&it| it == param)?;
        let [start, next] = [self.before, self.latch].map(|from| self.edge_args(function, from)[index]);
        match (&function[next].op, &function[next].args[..]) {
            (Op::Binary(Add), &[a, step] | &[step, a]) if a == param && self.is_invariant(step) => Some([start, step]),
            _ => None,
        }
    }

    /// The operation, and the operands of which only the first changes.
    fn derived(&self, function: &Function, value: Value) -> Option<(BinaryOp, Value, Value)> {
        match (&function[value].op, &function[value].args[..]) {
            (&Op::Binary(op @ (Add | Sub | Mul | Shl)), &[a, b]) if self.is_invariant(b) => Some((op, a, b)),
            (&Op::Binary(op @ (Add | Mul)), &[b, a]) if self.is_invariant(b) => Some((op, a, b)),
            _ => None,
        }
    }

    /// How many instructions make the value from a basic induction variable.
    fn cost(&self, function: &mut Function, value: Value) -> Option<u32> {
        match self.derived(function, value) {
            _ if self.is_invariant(value) => None,
            Some((_, changing, _)) => Some(self.cost(function, changing)? + 1),
            None => self.basic(function, value).map(|_| 0),
        }
    }

    fn start_and_step(&self, build: &mut Builder, value: Value) -> [Value; 2] {
        let Some((op, changing, steady)) = self.derived(build.function, value) else {
            return self.basic(build.function, value).expect("the value has a cost");
        };
        let [start, step] = self.start_and_step(build, changing);
        [build.binary(op, start, steady), if matches!(op, Add | Sub) { step } else { build.binary(op, step, steady) }]
    }

    fn add_induction(&self, function: &mut Function, value: Value) -> Value {
        let mut build = Builder { line: function[value].line, function, block: self.before };
        let ([start, step], param) =
            (self.start_and_step(&mut build, value), build.function.add_param(self.header, Type::I32));
        build.block = self.latch;
        let next = build.binary(Add, param, step);
        self.edge_args(function, self.before).push(start);
        self.edge_args(function, self.latch).push(next);
        param
    }
}

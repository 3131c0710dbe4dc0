//! Uniformity and stride: the [`Shape`] of every value, and with it the branches that diverge.
//!
//! A call with only uniform arguments is made once for all. So a callee in which each lane must act for itself, as
//! with atomics, must be given an argument that differs by lane.
//!
//! Values that leave a loop must do so as block parameters: see [`crate::close_loops`].

use super::shape::{Outcome, outcome};
use super::{Flow, Lanes, Node, Shape, Waiting};
use cranelift_entity::SecondaryMap;
use cruller_ir::{Block, Collective, Exit, Function, Op, Value};

/// The work-items that run together.
#[derive(Clone, Copy)]
pub struct Spread<'a> {
    /// In a row.
    pub lanes: u32,
    pub rows: u32,
    /// Of the function's parameters.
    pub params: &'a [Shape],
    /// Whether they run in step, a row being a sub-group. If not, they can see memory change between them.
    pub in_step: bool,
    /// The guarded values whose guards will be checked before the function starts.
    pub may_assume: Option<&'a SecondaryMap<Value, bool>>,
    /// Treats every branch as divergent, to test the rare path.
    pub all_divergent: bool,
}

pub struct Shapes {
    shapes: SecondaryMap<Value, Option<Shape>>,
    guarded: SecondaryMap<Value, bool>,
    divergent: SecondaryMap<Block, bool>,
    pub waiting: Waiting,
}

impl std::ops::Index<Value> for Shapes {
    type Output = Shape;

    fn index(&self, value: Value) -> &Shape {
        self.shapes[value].as_ref().unwrap_or(&Shape::UNIFORM)
    }
}

impl Shapes {
    pub fn new(function: &Function, flow: &Flow, spread: Spread) -> Self {
        let mut shapes = Self {
            shapes: SecondaryMap::new(),
            guarded: SecondaryMap::new(),
            divergent: SecondaryMap::new(),
            waiting: Waiting::new(function, &flow.schedule, |_| false),
        };
        if spread.lanes * spread.rows > 1 {
            for (&param, &shape) in function.params().iter().zip(spread.params) {
                shapes.shapes[param] = Some(shape);
            }
            while shapes.sweep(function, flow, spread) {}
        }
        shapes
    }

    /// Returns whether another sweep is needed. Parameters and branches only ever get worse, so this ends.
    fn sweep(&mut self, function: &Function, flow: &Flow, spread: Spread) -> bool {
        let (mut again, mut diverged) = (false, false);
        for (position, &node) in flow.schedule.nodes.iter().enumerate() {
            let Node::Block(block) = node else { continue };
            for &value in &function[block].body {
                let (shape, guarded) = self.of_instruction(function, value, spread);
                (self.shapes[value], self.guarded[value]) = (Some(shape), guarded);
            }
            let exit = &function[block].exit;
            if let Exit::Branch { condition: picker, .. } | Exit::Switch { selector: picker, .. } = *exit
                && (spread.all_divergent || !self[picker].is_uniform())
            {
                diverged |= !std::mem::replace(&mut self.divergent[block], true);
            }
            let targets = flow.schedule.targets(function, block);
            for (index, edge) in exit.edges().iter().enumerate() {
                let mixes = self.mixes(block, position, &targets, index);
                for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                    let shape = if mixes { Shape::VARYING } else { self[arg] };
                    let joined = Some(shape.join(self.shapes[param].unwrap_or(shape)));
                    again |= std::mem::replace(&mut self.shapes[param], joined) != joined
                        && flow.cfg.is_retreating(block, edge.to);
                }
            }
        }
        if diverged {
            self.waiting = Waiting::new(function, &flow.schedule, |block| self.divergent[block]);
        }
        again || diverged
    }

    /// Whether lanes that take a block's edge may find others already waiting at its target.
    pub fn mixes(&self, block: Block, position: usize, targets: &[usize], edge: usize) -> bool {
        self.waiting.may_wait_at(targets[edge], position)
            || (self.divergent[block] && targets[..edge].contains(&targets[edge]))
    }

    pub fn is_divergent(&self, block: Block) -> bool {
        self.divergent[block]
    }

    /// Whether the value has its shape only if its own guard holds.
    pub fn is_guarded(&self, value: Value) -> bool {
        self.guarded[value]
    }

    /// Whether the guard must be checked before the function starts.
    pub fn is_assumed(&self, value: Value) -> bool {
        self.guarded[value] && !self[value].is_likely()
    }

    fn of_instruction(&self, function: &Function, value: Value, spread: Spread) -> (Shape, bool) {
        let instruction = &function[value];
        let operands: smallvec::SmallVec<[Shape; 4]> = instruction.args.iter().map(|&arg| self[arg]).collect();
        let by_row = operands.iter().any(|operand| operand.by_row);
        let likely = operands.iter().any(|operand| operand.is_likely());
        let shape = |lanes| Shape { lanes, by_row };
        let may_assume = !likely && spread.may_assume.is_some_and(|may_assume| may_assume[value]);
        let is_sub_group = spread.in_step && spread.rows == 1;

        let unguarded = match instruction.op {
            Op::Collective(Collective::Reduce, _) | Op::Ballot if is_sub_group => Shape::UNIFORM,
            Op::Clock if is_sub_group && instruction.ty.is_vector() => Shape::UNIFORM,
            Op::SubGroupShuffle if is_sub_group && operands[1].is_uniform() => Shape::UNIFORM,
            Op::Call(_) if spread.in_step && operands.iter().all(|operand| operand.is_uniform()) => Shape::UNIFORM,
            Op::Load(access) if access.volatile && !spread.in_step => Shape::VARYING,
            ref op if !op.is_pure() && !matches!(op, Op::Load(_)) => Shape::VARYING,
            Op::Compare(_) if may_assume && by_row && operands.iter().all(|operand| operand.is_scalar()) => {
                return (Shape::UNIFORM, true);
            }
            _ if operands.iter().all(|operand| operand.is_scalar()) => shape(Shape::UNIFORM.lanes),
            ref op
                if !op.is_lanewise()
                    || instruction.ty.is_vector()
                    || operands.iter().any(|operand| operand.stride().is_none()) =>
            {
                shape(Lanes::Varying)
            }
            _ => match outcome(function, instruction, &operands, spread.lanes) {
                Outcome::Linear { stride, no_wrap } => shape(Lanes::Linear { stride, no_wrap, likely }),
                Outcome::Guarded { .. } if may_assume && matches!(instruction.op, Op::Compare(_)) => {
                    return (Shape::UNIFORM, true);
                }
                Outcome::Guarded { stride } => {
                    return (shape(Lanes::Linear { stride, no_wrap: true, likely: !may_assume }), true);
                }
                Outcome::Varying => shape(Lanes::Varying),
            },
        };
        (unguarded, false)
    }
}

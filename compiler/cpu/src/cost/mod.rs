//! Estimates a plan's cycles, to choose among plans. The figures are those of a recent core, rounded.
//!
//! Code takes as long as its instructions need to issue, or as its chain of dependences, whichever is longer.

mod issue;
mod pace;
mod spills;

use crate::Setting;
use cranelift_entity::SecondaryMap;
use cruller_ir::*;
use cruller_passes::analysis::liveness::live_in;
use cruller_passes::analysis::{Flow, Shape};
use cruller_passes::vectorize::{Plan, Tile};

/// What is known beyond the function at hand.
#[derive(Default)]
pub struct Estimates {
    /// The cycles of one call.
    pub callees: SecondaryMap<Func, f32>,
    /// Loops that make only a share of the usual number of rounds.
    pub shares: Vec<(Block, f32)>,
}

/// Register pressure is not worth working out for more instructions than this.
const PRESSURE_LIMIT: usize = 5_000;

/// How often code runs that stands in so many loops.
pub fn repeats(depth: u32) -> f32 {
    16f32.powi(depth.min(4) as i32)
}

/// A guess for all calls: numbers may well vary, and pointers mostly do not.
pub fn callee_params(function: &Function) -> Vec<Shape> {
    let shape = |&param: &Value| if function[param].ty.space().is_some() { Shape::UNIFORM } else { Shape::VARYING };
    let mut params: Vec<_> = function.params().iter().map(shape).collect();
    *params.last_mut().expect("the lane's private offset comes last") = Shape::linear(4);
    params
}

pub fn of_callees(module: &Module, setting: Setting, width: u32) -> Estimates {
    let mut estimates = Estimates::default();
    for (id, function) in module.functions.iter().skip(1).rev() {
        let flow = Flow::new(function);
        let plan = Plan::new(function, &flow, Tile::single(width), &callee_params(function), None, false);
        estimates.callees[id] = of_plan(&plan, setting, &estimates).cycles * width as f32;
    }
    estimates
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// For one work-item.
    pub cycles: f32,
    /// Of any plan that was considered.
    pub fewest_cycles: f32,
    /// The cycles that each instruction of the code would take to issue once. Compiling takes about as much longer.
    pub size: f32,
}

pub fn of_plan(plan: &Plan, setting: Setting, estimates: &Estimates) -> Cost {
    let (function, flow) = (plan.function, plan.flow);
    let (shares, issues) = (block_shares(function, flow), SecondaryMap::new());
    let mut model = Model { plan, function, setting, callees: &estimates.callees, shares, issues };
    let (mut size, mut own_blocks) = (0.0, SecondaryMap::<Block, Vec<Block>>::new());
    for &block in &flow.cfg.order {
        own_blocks[flow.loops.innermost(block).unwrap_or(Function::ENTRY)].push(block);
        for &value in &function[block].body {
            model.issues[value] = model.issue(value);
            size += model.size(value);
        }
    }
    let live = (function.values.len() < PRESSURE_LIMIT).then(|| live_in(function, &flow.cfg));
    // The issue cycles of each loop's own blocks; the entry stands for what is in no loop.
    let mut issue = SecondaryMap::<Block, f32>::new();
    // Each way out of a loop is one more comparison that its mask waits for.
    let mut mask_chain = SecondaryMap::<Block, f32>::new();
    let mut utilisation = SecondaryMap::<Block, f32>::with_default(1.0);
    for &block in &flow.cfg.order {
        let work: f32 = function[block].body.iter().map(|&value| model.issues[value]).sum();
        let spills = live.as_ref().map_or(0.0, |live| model.spills(block, live, work));
        let own = flow.loops.innermost(block);
        issue[own.unwrap_or(Function::ENTRY)] += model.shares[block] * (work + spills + model.exit(block));
        // Lanes that have left a loop idle until the last one does.
        let leaves = function[block].exit.edges().iter().any(|edge| !flow.loops.stays_inside(block, edge.to));
        if let Some(header) = own.filter(|_| leaves && plan.shapes.is_divergent(block)) {
            mask_chain[header] += 5.0;
            let unevenness = if ends_a_list(plan, block) { 0.25 } else { 0.08 };
            utilisation[header] = 1.0 / (1.0 + unevenness * (plan.tile.lanes() * plan.tile.rows).ilog2() as f32);
        }
    }
    let loops = flow.cfg.order.iter().filter(|&&block| flow.loops.is_header(block)).map(|&header| {
        let runs = repeats(flow.loops.around(header).count() as u32)
            / flow.loops.around(header).map(|it| utilisation[it]).product::<f32>();
        let part = estimates.shares.iter().find(|share| share.0 == header).map_or(1.0, |share| share.1);
        // A loop that lanes leave one by one ends in a surprise, and then waits for the gather that told.
        let waits = mask_chain[header] > 0.0
            && own_blocks[header].iter().flat_map(|&block| &function[block].body).any(|&value| model.is_gather(value));
        let round = issue[header].max(model.pace(&own_blocks[header])).max(mask_chain[header]);
        runs * part * (round + if waits { 15.0 } else { 0.0 })
    });
    let straight = issue[Function::ENTRY].max(model.pace(&own_blocks[Function::ENTRY])) + 1.0;
    let cycles = (straight + loops.sum::<f32>()) / (plan.tile.lanes() * plan.tile.rows) as f32;
    Cost { cycles, fewest_cycles: cycles, size }
}

/// Whether a loop's exit tests a bound from memory, such as a list's length. Those differ the most among lanes.
fn ends_a_list(Plan { function, shapes, .. }: &Plan, block: Block) -> bool {
    let is_loaded = |&value: &Value| matches!(function[value].op, Op::Load(_)) && !shapes[value].is_scalar();
    let is_from_memory = |bound: &Value| {
        let Instruction { op, ty, args, .. } = &function[*bound];
        ty.is_int()
            && ty.bits() >= 32
            && (is_loaded(bound) || (*op == Op::Binary(BinaryOp::Add) && args.iter().any(is_loaded)))
    };
    let test = &function[function[block].exit.operand().expect("a divergent exit has an operand")];
    !matches!(test.op, Op::Compare(Predicate::Eq | Predicate::Ne)) && test.args.iter().any(is_from_memory)
}

/// How often each block runs, next to one that always does, loops aside.
fn block_shares(function: &Function, flow: &Flow) -> SecondaryMap<Block, f32> {
    let mut shares = SecondaryMap::with_default(1.0);
    for &block in &flow.cfg.order {
        let is_rare = |&from: &Block| matches!(&function[from].exit, Exit::Branch { edges, rare: Some(rare), .. } if edges[usize::from(*rare)].to == block);
        if let Some(above) = flow.cfg.dominator[block] {
            shares[block] = shares[above] * if flow.cfg.predecessors[block].iter().all(is_rare) { 0.01 } else { 1.0 };
        }
    }
    shares
}

struct Model<'a> {
    issues: SecondaryMap<Value, f32>,
    shares: SecondaryMap<Block, f32>,
    plan: &'a Plan<'a>,
    function: &'a Function,
    setting: Setting<'a>,
    callees: &'a SecondaryMap<Func, f32>,
}

impl Model<'_> {
    fn rows(&self, value: Value) -> f32 {
        if self.plan.shapes[value].by_row { self.plan.tile.rows as f32 } else { 1.0 }
    }

    fn is_vector(&self, value: Value) -> bool {
        self.plan.shapes[value].exact_stride().is_none()
    }

    /// How many times the tile computes the value.
    fn copies(&self, value: Value) -> f32 {
        self.rows(value) * if self.is_vector(value) { self.plan.tile.parts as f32 } else { 1.0 }
    }

    /// The registers that so many lanes of a type take.
    fn registers(&self, ty: Type, lanes: u32) -> f32 {
        let elements = if self.plan.tile.width > 1 { ty.lanes() } else { 1 };
        (elements
            * (ty.bits() * lanes * ty.lanes() / elements.max(1)).div_ceil(8 * self.setting.level().vector_bytes()))
            as f32
    }
}

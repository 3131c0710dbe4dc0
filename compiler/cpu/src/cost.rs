//! Estimates a plan's cycles, to choose among plans. The figures are those of a recent core, rounded.
//!
//! Code takes as long as its instructions need to issue, or as its chain of dependences, whichever is longer.

use crate::Setting;
use cranelift_entity::SecondaryMap;
use cruller_format::target::X86Level;
use cruller_ir::*;
use cruller_passes::analysis::liveness::live_in;
use cruller_passes::analysis::{Flow, Shape};
use cruller_passes::vectorize::{Butterfly, Plan, Tile, Window, fits_a_word, is_transposed};
use std::collections::{HashMap, HashSet, VecDeque};

/// What is known beyond the function at hand.
#[derive(Default)]
pub struct Estimates {
    /// The cycles of one call.
    pub callees: SecondaryMap<Func, f32>,
    /// Loops that make only a share of the usual number of rounds.
    pub shares: Vec<(Block, f32)>,
}

/// How many cycles of work the core looks ahead, to overlap one chain with the next.
const WINDOW: f32 = 28.0;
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
            // A bound from memory is the length of a list, and those differ the most.
            let is_from_memory = |&bound: &Value| {
                let is_loaded =
                    |&value: &Value| matches!(function[value].op, Op::Load(_)) && !plan.shapes[value].is_scalar();
                let is_sum = function[bound].op == Op::Binary(BinaryOp::Add);
                function[bound].ty.bits() >= 32
                    && function[bound].ty.is_int()
                    && (is_loaded(&bound) || is_sum && function[bound].args.iter().any(is_loaded))
            };
            let picker = function[block].exit.operand().expect("a divergent exit has an operand");
            let is_bounded = !matches!(function[picker].op, Op::Compare(Predicate::Eq | Predicate::Ne));
            let unevenness = if is_bounded && function[picker].args.iter().any(is_from_memory) { 0.25 } else { 0.08 };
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

    /// Some instructions are slow and yet short.
    fn size(&self, value: Value) -> f32 {
        let Instruction { op, ty, args, .. } = &self.function[value];
        let is_short = match op {
            Op::Load(_) => {
                fits_a_word(*ty)
                    && (ty.bytes() >= 4 || self.setting.is_small())
                    && self.plan.shapes[args[0]].exact_stride().is_none()
            }
            Op::Store(_) => !self.function[args[1]].ty.is_vector() && self.function[args[1]].ty.bits() >= 32,
            _ => matches!(op, Op::Call(_) | Op::Binary(BinaryOp::FDiv) | Op::Unary(UnaryOp::Sqrt)),
        };
        if is_short { self.issues[value].min(4.0 * self.copies(value).max(1.0)) } else { self.issues[value] }
    }

    fn issue(&self, value: Value) -> f32 {
        use BinaryOp::*;
        let (Instruction { op, ty, args, .. }, tile) = (&self.function[value], self.plan.tile);
        let width = if self.is_vector(value) { tile.width } else { 1 };
        let widest = args.first().map_or(*ty, |&arg| std::cmp::max_by_key(*ty, self.function[arg].ty, |ty| ty.bits()));
        let (registers, lanes) = (self.registers(widest, width), (width * ty.lanes()) as f32);
        let lacks_avx512 = lanes > 1.0 && self.setting.level() < X86Level::Avx512;
        let by_constant = args.last().is_some_and(|&arg| self.function.constant(arg).is_some());
        self.copies(value)
            * match op {
                Op::Load(_) => return self.access(args[0], *ty, false),
                Op::Store(_) => return self.access(args[0], self.function[args[1]].ty, true),
                Op::Atomic(_) if self.function[args[0]].ty.space() == Some(Space::Local) => 2.0 * lanes,
                // Only one lane wins each round of a retry loop.
                Op::Atomic(AtomicOp::CompareExchange) if self.plan.shapes[args[0]].is_scalar() => {
                    10.0 * lanes * (lanes + 1.0)
                }
                Op::Atomic(op) if op.binary().is_some() && self.plan.shapes[args[0]].is_scalar() && lanes > 1.0 => {
                    // One for the tile, most likely on a line that another core has.
                    8.0 + if *op == AtomicOp::AddLater { 0.0 } else { 100.0 / tile.vectors() as f32 }
                }
                Op::Atomic(AtomicOp::AddLater) => 6.0 * lanes,
                Op::Atomic(_) | Op::Printf => 20.0 * lanes,
                Op::Count(_) => 0.0,
                Op::Call(callee) => self.callees[*callee] + 8.0,
                Op::Build | Op::Extract if tile.width > 1 => 0.0,
                Op::Binary(SDiv | UDiv | SRem | URem) if by_constant && (ty.bits() <= 32 || lanes == 1.0) => {
                    3.0 * registers
                }
                Op::Binary(SDiv | UDiv | SRem | URem) if ty.bits() <= 32 && lanes > 1.0 => {
                    registers * if self.is_vector(args[1]) { 20.0 } else { 7.0 }
                }
                Op::Binary(SDiv | UDiv | SRem | URem) => 7.0 * lanes,
                Op::Binary(FDiv) | Op::Unary(UnaryOp::Sqrt) => 4.0 * registers,
                Op::Binary(Mul) if ty.bits() == 64 && lacks_avx512 => 3.5 * registers,
                Op::Ternary(TernaryOp::FunnelLeft | TernaryOp::FunnelRight) if lacks_avx512 => 1.4 * registers,
                Op::Unary(UnaryOp::PopCount | UnaryOp::Clz | UnaryOp::Ctz) if lanes > 1.0 => 4.0 * registers,
                Op::Unary(UnaryOp::Rsqrt) | Op::Cast(CastOp::FToS | CastOp::FToU) => 2.5 * registers,
                Op::Offset | Op::Cast(CastOp::SExt | CastOp::Trunc | CastOp::Bits) if lanes == 1.0 => 0.05,
                _ if lanes == 1.0 && !widest.is_float() => 0.2,
                Op::Binary(Mul) => 0.5 * registers,
                _ if !widest.is_float() => 0.33 * registers,
                _ => 0.45 * registers,
            }
    }

    fn access(&self, address: Value, ty: Type, is_store: bool) -> f32 {
        let (shape, tile, abilities) = (self.plan.shapes[address], self.plan.tile, self.setting.abilities());
        let rows = if is_store && !shape.is_scalar() { tile.rows as f32 } else { self.rows(address) };
        let is_near = matches!(self.function[address].ty.space(), Some(Space::Local | Space::Private));
        // What moving a whole register costs; beyond the first cache it is more.
        let whole = if is_store { 1.0 } else { 0.5 } * if is_near { 1.0 } else { 3.0 };
        let (count, registers) = (ty.lanes() as f32, self.registers(ty.element(), tile.width));
        let elements = shape.stride().map(|stride| stride.unsigned_abs() as f32 / ty.element().bytes() as f32);
        let each_part = match elements {
            _ if shape.is_scalar() => {
                return rows * if tile.width > 1 { 0.5 * count } else { 0.5 * self.registers(ty, 1) };
            }
            Some(0.0) => 1.5 * count,
            _ if is_transposed(self.function, &self.plan.shapes, tile, abilities, address, ty) => {
                tile.width as f32 * if is_store { 2.2 } else { 1.4 } / rows + 0.7 * registers * rows.log2()
            }
            _ if Butterfly::find(self.function, &self.plan.shapes, address, ty, tile.width).is_some() => 4.0 * count,
            Some(elements) if tile.width == 1 && elements <= count => (whole * ty.bytes() as f32 / 64.0).max(0.5),
            _ if tile.width == 1 => 0.8 * self.registers(ty, 1) + if is_store { 0.7 } else { 0.0 },
            Some(elements) if elements <= count.max(abilities.max_interleave as f32) => {
                let shuffles = if elements > 1.0 { 0.7 * count * elements.log2().max(elements / count) } else { 0.0 };
                registers * (whole * elements + shuffles) + if shape.is_likely() { 2.0 } else { 0.0 }
            }
            _ if let Some(window) = self.window(address, ty).filter(|_| !is_store) => {
                2.0 + (0.5 + 0.5 * window.registers as f32) * count * registers
            }
            _ if !is_store && abilities.gather && ty.bytes() == 4 => 1.1 * tile.width as f32 + count,
            _ => tile.width as f32 * if is_store { 2.2 } else { 1.4 } + 0.7 * count * count.log2(),
        };
        rows * tile.parts as f32 * each_part
    }

    fn window(&self, address: Value, ty: Type) -> Option<Window> {
        Window::find(self.function, &self.plan.shapes, self.plan.tile.width, self.setting.abilities(), address, ty)
    }

    fn exit(&self, block: Block) -> f32 {
        let edges = self.function[block].exit.edges();
        if !self.plan.shapes.is_divergent(block) {
            return 0.4;
        }
        let blends = edges.iter().map(|edge| edge.args.len()).sum::<usize>() as f32 / 2.0;
        // A few lanes take their branch as unpredictably as one does.
        let surprise = if self.plan.tile.lanes() * self.plan.tile.rows <= 8 { 3.0 } else { 1.0 };
        surprise + 0.45 * self.plan.tile.vectors() as f32 * (1.5 * edges.len() as f32 + blends)
    }

    /// What it costs that the block's vectors do not all fit in registers.
    fn spills(&self, block: Block, live: &SecondaryMap<Block, Vec<Value>>, work: f32) -> f32 {
        let (function, tile) = (self.function, self.plan.tile);
        let is_avx512 = self.setting.level() == X86Level::Avx512;
        // In vector registers, and in general ones.
        let size = |value: Value| match function[value].ty {
            _ if function[value].op.is_constant() => [0.0; 2],
            ty if ty.is_bool() && is_avx512 => [0.0; 2],
            ty if ty.is_float() || ty.is_vector() || (self.is_vector(value) && tile.width > 1) => {
                [self.copies(value) * self.registers(ty, if self.is_vector(value) { tile.width } else { 1 }), 0.0]
            }
            // Addresses mostly fold into their accesses.
            _ if function[value].op.is_pure() && !self.is_vector(value) => [0.0; 2],
            _ => [0.0, self.copies(value)],
        };
        let exit = &function[block].exit;
        let is_used_here: HashSet<_> =
            function[block].body.iter().flat_map(|&value| function[value].args.iter().copied()).collect();
        let onward = exit
            .edges()
            .iter()
            .flat_map(|edge| live[edge.to].iter().copied())
            .filter(|value| is_used_here.contains(value) || !live[block].contains(value));
        let mut alive: HashSet<_> = exit.uses().chain(onward).collect();
        let mut pressure =
            alive.iter().map(|&value| size(value)).fold([0.0; 2], |sum, size| [sum[0] + size[0], sum[1] + size[1]]);
        let mut peak = pressure;
        for &value in function[block].body.iter().rev() {
            let mut change = |value, sign: f32| (0..2).for_each(|file| pressure[file] += sign * size(value)[file]);
            if alive.remove(&value) {
                change(value, -1.0);
            }
            function[value].args.iter().filter(|&&arg| alive.insert(arg)).for_each(|&arg| change(arg, 1.0));
            peak = [peak[0].max(pressure[0]), peak[1].max(pressure[1])];
        }
        let room = [if is_avx512 { 30.0 } else { 15.0 }, 24.0];
        let in_memory = [0, 1].map(|file| 1.0 - room[file] / peak[file].max(room[file]));
        // With most values in memory, most instructions both load and store.
        let slowdown: f32 = in_memory.into_iter().map(|share| 0.5 * share + 1.8 * share.powi(4)).sum();
        // What a loop carries round is changed in place, and then waits for its own store.
        let carried: f32 = function[block].params.iter().map(|&param| size(param)[0]).sum();
        work * (slowdown + if carried > room[0] && self.plan.flow.loops.is_header(block) { 0.3 } else { 0.0 })
    }

    /// The time from one round to the next through a loop's own blocks, or from one tile to the next through those
    /// that are in no loop, for a core that looks only so far ahead.
    fn pace(&self, blocks: &[Block]) -> f32 {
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

    fn is_gather(&self, value: Value) -> bool {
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

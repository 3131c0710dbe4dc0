//! Builds the code of a tile. In step, each instruction is repeated along the dimensions in which it differs. Where
//! the groups part, each runs the region alone.
//!
//! Every copy of a value goes through a variable, so the two ways need not know of each other.

use super::{Parting, Plan, Shape};
use crate::variance::{Mask, Region};
use cranelift_entity::EntityRef;
use cruller_format::code::Specialization;
use cruller_ir::{BinaryOp::*, *};
use std::collections::{BTreeSet, HashMap};

/// A group's place in the tile.
#[derive(Clone, Copy)]
struct Place {
    /// Two `i32`, which are constants in step.
    at: [Value; 2],
    is_alone: bool,
}

struct Jam<'a> {
    plan: &'a Plan,
    old: &'a Function,
    shape: Shape,
    known: &'a Specialization,
    build: Builder<'a>,
    /// By the value and the number of its copy, which is `None` for a group that runs alone.
    variables: HashMap<(Value, Option<u32>), Variable>,
    /// The blocks that run in step, and those of them that are yet to be built.
    blocks: HashMap<Block, Block>,
    waiting: Vec<Block>,
}

pub fn jam(plan: &Plan, shape: Shape, known: &Specialization) -> Function {
    let (old, mut function) = (&plan.kernel, Function::new(plan.kernel.name.clone(), Type::VOID));
    let (build, (variables, blocks, waiting)) = (Builder::new(&mut function, Function::ENTRY), Default::default());
    let mut jam = Jam { plan, old, shape, known, build, variables, blocks, waiting };
    for &param in old.params() {
        let given = jam.build.function.add_param(Function::ENTRY, old[param].ty);
        for place in jam.places(plan.variance.of[param]) {
            let own = jam.moved(param, given, place);
            jam.write(param, place, own);
        }
    }
    let first = jam.in_step(Function::ENTRY);
    jam.build.jump(first, &[]);
    while let Some(block) = jam.waiting.pop() {
        jam.block_in_step(block);
    }
    cruller_passes::promote_variables(&mut function, Variable::new(0));
    cruller_passes::opt_dead_code(&mut function);
    function
}

impl Jam<'_> {
    fn mask(&self, value: Value) -> Mask {
        self.plan.variance.of[value]
    }

    /// One place for each copy of something that differs like this.
    fn places(&mut self, mask: Mask) -> Vec<Place> {
        let [width, height] = self.shape.project(mask).0;
        let place = |n: u32| Place { at: [n % width, n / width].map(|at| self.build.i32(at)), is_alone: false };
        (0..width * height).map(place).collect()
    }

    /// The number of a place's copy.
    fn copy(&mut self, mask: Mask, place: Place) -> Value {
        let factors = [mask & 1, mask >> 1 & 1].map(u32::from);
        let x = self.build.binary_with(Mul, place.at[0], factors[0].into());
        let y = self.build.binary_with(Mul, place.at[1], (factors[1] * self.shape.project(mask).0[0]).into());
        self.build.binary(Add, x, y)
    }

    fn variable(&mut self, value: Value, copy: Option<u32>) -> Variable {
        *self.variables.entry((value, copy)).or_insert_with(|| self.build.variable(self.old[value].ty))
    }

    fn variable_at(&mut self, value: Value, place: Place) -> Variable {
        let copy = (!place.is_alone).then(|| self.copy(self.mask(value), place));
        self.variable(
            value,
            copy.map(|copy| self.build.function.constant(copy).expect("a place in step is known") as u32),
        )
    }

    fn read(&mut self, value: Value, place: Place) -> Value {
        if self.old[value].op.is_constant() {
            return self.build.push_like(&self.old[value], self.old[value].ty, &[]);
        }
        let variable = self.variable_at(value, place);
        self.build.get(variable)
    }

    fn write(&mut self, value: Value, place: Place, new: Value) {
        let variable = self.variable_at(value, place);
        self.build.set(variable, new);
    }

    fn instruction(&mut self, value: Value, place: Place) {
        let old = &self.old[value];
        let mut args: Vec<_> = old.args.iter().map(|&arg| self.read(arg, place)).collect();
        if matches!(old.op, Op::Load(_) | Op::Store(_) | Op::Atomic(_))
            && !place.is_alone
            && let Some(&Some(stride)) = self.plan.strides.get(&old.args[0])
        {
            let distance =
                |d: usize| stride[d].wrapping_mul(self.build.function.constant(place.at[d]).unwrap_or(0) as i32);
            let (distance, origin) = (distance(0).wrapping_add(distance(1)), self.places(0)[0]);
            let first = self.read(old.args[0], origin);
            args[0] = self.build.offset_by(first, distance.into());
        }
        self.build.line = old.line;
        let first = self.build.push_like(old, old.ty, &args);
        if old.ty != Type::VOID {
            let own = self.moved(value, first, place);
            self.write(value, place, own);
        }
    }

    /// Turns the tile's first group's id, or the start of its memory, into another's.
    fn moved(&mut self, value: Value, first: Value, place: Place) -> Value {
        match self.old[value].op {
            Op::Query(query @ (Query::GroupId | Query::GlobalId), dimension @ 0..2) => {
                let (build, d) = (&mut self.build, usize::from(dimension));
                let step = if query == Query::GroupId { 1 } else { self.known.local_size[d] };
                let (low, distance) =
                    (build.cast(CastOp::Trunc, first, Type::I32), build.binary_with(Mul, place.at[d], step.into()));
                let own = build.exact(Add, low, distance);
                build.cast(CastOp::SExt, own, Type::I64)
            }
            _ if self.plan.is_local_start(value) => {
                let copy = self.copy(self.mask(value), place);
                let offset = self.build.binary_with(Mul, copy, self.known.local_bytes.into());
                self.build.offset(first, offset)
            }
            _ => first,
        }
    }

    fn in_step(&mut self, old: Block) -> Block {
        *self.blocks.entry(old).or_insert_with(|| {
            self.waiting.push(old);
            self.build.new_block()
        })
    }

    /// A new block that gives an edge's arguments to its target, in step or at one place, and goes on to `to`.
    fn edge(&mut self, edge: &Edge, alone: Option<Place>, to: Block) -> Block {
        let (block, mut moves) = (self.build.new_block(), Vec::new());
        let from = std::mem::replace(&mut self.build.block, block);
        for (&arg, &param) in edge.args.iter().zip(&self.old[edge.to].params) {
            for place in alone.map_or_else(|| self.places(self.mask(param)), |place| vec![place]) {
                moves.push((param, place, self.read(arg, place)));
            }
        }
        moves.into_iter().for_each(|(param, place, new)| self.write(param, place, new));
        self.build.jump(to, &[]);
        self.build.block = from;
        block
    }

    fn edge_in_step(&mut self, edge: &Edge) -> Block {
        let to = self.in_step(edge.to);
        self.edge(edge, None, to)
    }

    /// Ends the block like an old one, with other targets.
    fn exit(&mut self, old: &Exit, place: Place, targets: Vec<Block>) {
        let mut exit = old.clone();
        exit.edges_mut().iter_mut().zip(targets).for_each(|(edge, to)| *edge = to.into());
        exit.map_uses(|condition| self.read(condition, place));
        self.build.end(exit);
    }

    fn block_in_step(&mut self, block: Block) {
        let (plan, old) = (self.plan, &self.old[block]);
        self.build.block = self.blocks[&block];
        for &value in &old.body {
            self.places(self.mask(value)).into_iter().for_each(|place| self.instruction(value, place));
        }
        let Some(&parting) = plan.partings.get(&block) else {
            let (place, targets) =
                (self.places(0)[0], old.exit.edges().iter().map(|it| self.edge_in_step(it)).collect());
            return self.exit(&old.exit, place, targets);
        };
        let region = &plan.variance.regions[&block];
        if let (Parting::Test, Exit::Branch { condition, edges, rare }) = (parting, &old.exit) {
            for side in (0..2).filter(|&side| *rare != Some(side)) {
                self.leave_if_all(*condition, side == 0, &edges[usize::from(side)]);
            }
            let [width, height] = self.shape.project(region.groups).0;
            let (zero, count) = (self.build.i32(0), self.build.i32(width * height));
            let groups = self.build.begin_loop(zero, count);
            let at = [URem, UDiv].map(|op| self.build.binary_with(op, groups.index, width.into()));
            self.run_alone(block, region, Place { at, is_alone: true });
            self.build.end_loop(groups, 1);
        } else {
            for place in self.places(region.groups) {
                self.run_alone(block, region, Place { is_alone: true, ..place });
            }
        }
        let exit = region.end.map_or(Exit::Return(None), |end| Exit::Jump(self.in_step(end).into()));
        self.build.end(exit);
    }

    /// Takes an edge in step if a condition is `wanted` in all groups, and otherwise goes on.
    fn leave_if_all(&mut self, condition: Value, wanted: bool, edge: &Edge) {
        let mut all = self.build.constant(Type::BOOL, 1);
        for place in self.places(self.mask(condition)) {
            let own = self.read(condition, place);
            let agrees = if wanted { own } else { self.build.not(own) };
            all = self.build.binary(And, all, agrees);
        }
        let (then, otherwise) = (self.edge_in_step(edge), self.build.new_block());
        self.build.branch(all, then, otherwise, None);
        self.build.block = otherwise;
    }

    /// Calls `visit` with each variable that may hold a value's copy for a place, and with whether it does.
    fn each_copy(&mut self, value: Value, place: Place, mut visit: impl FnMut(&mut Builder, Variable, Value)) {
        let own = self.copy(self.mask(value), place);
        let known = self.build.function.constant(own);
        for copy in (0..self.shape.copies(self.mask(value))).filter(|&copy| known.is_none_or(|it| it == copy.into())) {
            let is_own = match known {
                Some(_) => self.build.constant(Type::BOOL, 1),
                None => self.build.compare_with(Predicate::Eq, own, copy.into()),
            };
            let variable = self.variable(value, Some(copy));
            visit(&mut self.build, variable, is_own);
        }
    }

    /// Runs one group from the branch at the end of `from` to its region's end, and goes on there.
    fn run_alone(&mut self, from: Block, region: &Region, place: Place) {
        let (old, live_in) = (self.old, &self.plan.variance.live_in);
        let inside = region.blocks.iter().map(|&block| &old[block]);
        let used =
            inside.flat_map(|it| it.body.iter().flat_map(|&value| &old[value].args).copied().chain(it.exit.uses()));
        let used: BTreeSet<_> = used.chain(region.results.iter().copied()).collect();
        let live = old[from].exit.edges().iter().flat_map(|edge| &live_in[edge.to]).copied();
        let needed: BTreeSet<_> = live.filter(|value| used.contains(value)).chain(old[from].exit.uses()).collect();
        for value in needed.into_iter().filter(|&value| !old[value].op.is_constant()) {
            let mut chosen = None;
            self.each_copy(value, place, |build, variable, is_own| {
                let copy = build.get(variable);
                chosen = Some(chosen.map_or(copy, |other| build.select(is_own, copy, other)));
            });
            self.write(value, place, chosen.expect("a value has a copy"));
        }

        let blocks: HashMap<_, _> = region.blocks.iter().map(|&block| (block, self.build.new_block())).collect();
        let done = self.build.new_block();
        let leave = |jam: &mut Self, exit: &Exit| {
            let target = |edge: &Edge| jam.edge(edge, Some(place), *blocks.get(&edge.to).unwrap_or(&done));
            let targets = exit.edges().iter().map(target).collect();
            if matches!(exit, Exit::Return(_)) { jam.build.jump(done, &[]) } else { jam.exit(exit, place, targets) }
        };
        leave(self, &old[from].exit);
        for &block in &region.blocks {
            self.build.block = blocks[&block];
            old[block].body.iter().for_each(|&value| self.instruction(value, place));
            leave(self, &old[block].exit);
        }

        self.build.block = done;
        for &result in &region.results {
            let new = self.read(result, place);
            self.each_copy(result, place, |build, variable, is_own| {
                let before = build.get(variable);
                let after = build.select(is_own, new, before);
                build.set(variable, after);
            });
        }
    }
}

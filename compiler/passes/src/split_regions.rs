//! Cuts a kernel at its barriers into regions, for a device that runs a group's work-items one vector after another.
//!
//! A region is a function that takes one work-item from the start, or from a barrier, to the next barrier or the end.
//! Of the values that live across a barrier, indices are computed again, those that the whole group shares are kept
//! once, and the rest are kept in an array each.

use crate::analysis::liveness::live_in;
use crate::analysis::{Flow, Shapes};
use crate::excerpt::Excerpt;
use crate::promote_variables::demote_uses;
use cranelift_entity::SecondaryMap;
use cruller_ir::cfg::Cfg;
use cruller_ir::*;
use petgraph::unionfind::UnionFind;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The most instructions that computing one value again may take.
const RECOMPUTE_LIMIT: usize = 24;

/// The kernel's parameters that address the arrays.
#[derive(Clone, Copy)]
pub struct ItemState {
    pub base: Value,
    /// The length of each array, and the work-item's place in it: both `i64`.
    pub count: Value,
    pub index: Value,
}

pub struct Region {
    /// Takes the kernel's parameters, then the values that the `shared` variables had when the region started.
    /// Its first variables are those of `shared`, which it only sets.
    pub function: Function,
    /// The regions that can come next. Region 0, to which nothing leads, stands for the end.
    pub successors: Vec<usize>,
    /// How many loops stand round the region's start.
    pub depth: u32,
}

pub struct Regions {
    pub regions: Vec<Region>,
    /// The group's variables. The first is an `i32`, which work-items that come to a barrier set to the next region.
    pub shared: Vec<Type>,
    /// The bytes that the arrays take for each work-item.
    pub item_bytes: u64,
}

#[derive(Clone, Copy)]
enum Keeping {
    Recomputed,
    Shared(usize),
    PerItem,
}

struct Splitter<'a> {
    kernel: Function,
    state: ItemState,
    shapes: &'a Shapes,
    /// The block at which each region starts.
    starts: Vec<Block>,
    region_at: SecondaryMap<Block, Option<usize>>,
    /// What each region needs from before it, in an order in which it can be computed.
    needs: Vec<Vec<Value>>,
    keeping: BTreeMap<Value, Keeping>,
    shared: Vec<Type>,
    /// Each array starts this many times its length into the state.
    arrays: HashMap<Value, u64>,
    item_bytes: u64,
    /// The array that says which work-items have not returned.
    running: Option<u64>,
}

/// `shapes` tells what differs within a work-group.
pub fn split_regions(kernel: &Function, flow: &Flow, shapes: &Shapes, state: ItemState) -> Regions {
    let mut splitter = Splitter {
        kernel: kernel.clone(),
        state,
        shapes,
        starts: vec![Function::ENTRY],
        region_at: SecondaryMap::new(),
        needs: Vec::new(),
        keeping: BTreeMap::new(),
        shared: vec![Type::I32],
        arrays: HashMap::new(),
        item_bytes: 0,
        running: None,
    };
    let mut depths = vec![0];
    let turns = shared_turns(kernel, flow, shapes);
    for &block in &flow.cfg.order {
        let before = splitter.starts.len();
        if turns.contains(&block) {
            let barrier = splitter.kernel.add_value(Op::Barrier, Type::VOID, &[]);
            splitter.kernel[block].body.insert(0, barrier);
        }
        splitter.cut(block);
        depths.resize(splitter.starts.len(), flow.loops.around(block).count() as u32);
        // Returning while others go on to a barrier is undefined, but GPUs allow it and programs rely on that.
        if splitter.starts.len() > before && !is_reached_by_all(flow, shapes, block) && splitter.running.is_none() {
            splitter.running = Some(splitter.new_array(Type::I32));
        }
    }
    splitter.plan();
    splitter.assign_arrays();
    let regions = depths.into_iter().enumerate().map(|(index, depth)| splitter.region(index, depth)).collect();
    Regions { regions, shared: splitter.shared, item_bytes: splitter.item_bytes }
}

fn is_reached_by_all(flow: &Flow, shapes: &Shapes, block: Block) -> bool {
    shapes.waiting.first(flow.schedule.position(block)).is_none()
}

/// The targets of branches that the whole group takes right after a barrier, as at the end of a loop. Starting
/// regions there too lets the group take the branch once, and saves a copy of the code that follows it.
fn shared_turns(kernel: &Function, flow: &Flow, shapes: &Shapes) -> BTreeSet<Block> {
    let mut turns = BTreeSet::new();
    for &block in &flow.cfg.order {
        let BlockData { body, exit, .. } = &kernel[block];
        let Some(last) = body.iter().rposition(|&value| kernel[value].op == Op::Barrier) else { continue };
        let is_shared = |&value: &Value| kernel[value].op.is_pure() && shapes[value].is_uniform();
        let mut targets = exit.edges().iter().map(|edge| edge.to);
        if targets.len() > 1
            && body[last + 1..].iter().all(is_shared)
            && targets.all(|to| is_reached_by_all(flow, shapes, to))
        {
            turns.extend(exit.edges().iter().map(|edge| edge.to));
        }
    }
    turns
}

/// Memory holds no single bits, and no odd widths.
fn stored_type(ty: Type) -> Type {
    if ty.is_int() && !(ty.bits() >= 8 && ty.bits().is_power_of_two()) {
        Type::int(ty.bits().next_power_of_two().max(32)).with_lanes(ty.lanes())
    } else {
        ty
    }
}

impl Splitter<'_> {
    /// Turns each of a block's barriers into a jump to the start of a new region.
    fn cut(&mut self, mut block: Block) {
        let kernel = &mut self.kernel;
        while let Some(at) = kernel[block].body.iter().position(|&value| kernel[value].op == Op::Barrier) {
            let start = kernel.add_block();
            kernel[start].body = kernel[block].body.split_off(at + 1);
            kernel[block].body.pop();
            kernel[start].exit = std::mem::replace(&mut kernel[block].exit, Exit::Jump(start.into()));
            self.region_at[start] = Some(self.starts.len());
            self.starts.push(start);
            block = start;
        }
    }

    fn new_array(&mut self, ty: Type) -> u64 {
        self.item_bytes += u64::from(stored_type(ty).bytes());
        self.item_bytes - u64::from(stored_type(ty).bytes())
    }

    fn plan(&mut self) {
        let live = live_in(&self.kernel, &Cfg::new(&self.kernel));
        for start in self.starts.clone() {
            let mut needs = Vec::new();
            live[start].iter().for_each(|&value| self.need(value, &mut needs));
            self.needs.push(needs);
        }
    }

    /// Values that flow into one another share an array where they can, which saves copying between arrays.
    fn assign_arrays(&mut self) {
        let mut families = UnionFind::new(self.kernel.values.len());
        for edge in self.kernel.blocks.values().flat_map(|block| block.exit.edges()) {
            let pairs = self.kernel[edge.to].params.iter().zip(&edge.args);
            for (param, arg) in pairs.filter(|(_, arg)| !self.kernel[**arg].op.is_constant()) {
                families.union(param.as_u32(), arg.as_u32());
            }
        }
        // For each family, its arrays and the regions at whose start each is in use.
        let mut used = HashMap::<u32, Vec<(u64, BTreeSet<usize>)>>::new();
        let mut needed_by = BTreeMap::<Value, BTreeSet<usize>>::new();
        for (region, needs) in self.needs.iter().enumerate() {
            for value in needs.iter().filter(|value| matches!(self.keeping[value], Keeping::PerItem)) {
                needed_by.entry(*value).or_default().insert(region);
            }
        }
        for (value, regions) in needed_by {
            let arrays = used.entry(families.find_mut(value.as_u32())).or_default();
            let free = arrays.iter().position(|(_, taken)| taken.is_disjoint(&regions)).unwrap_or_else(|| {
                arrays.push((self.new_array(self.kernel[value].ty), BTreeSet::new()));
                arrays.len() - 1
            });
            arrays[free].1.extend(regions);
            self.arrays.insert(value, arrays[free].0);
        }
    }

    fn is_at_hand(&self, value: Value) -> bool {
        self.kernel[value].op.is_constant() || self.kernel.params().contains(&value)
    }

    fn need(&mut self, value: Value, needs: &mut Vec<Value>) {
        if self.is_at_hand(value) || needs.contains(&value) {
            return;
        }
        if !self.keeping.contains_key(&value) {
            let ty = self.kernel[value].ty;
            let keeping = if self.can_recompute(value, &mut BTreeSet::new()) {
                Keeping::Recomputed
            } else if self.shapes[value].is_uniform() {
                self.shared.push(ty);
                Keeping::Shared(self.shared.len() - 1)
            } else {
                Keeping::PerItem
            };
            self.keeping.insert(value, keeping);
        }
        if let Keeping::Recomputed = self.keeping[&value] {
            self.kernel[value].args.clone().into_iter().for_each(|arg| self.need(arg, needs));
        }
        needs.push(value);
    }

    /// Integer arithmetic on ids and shared values keeps its stride only if it is done again.
    fn can_recompute(&self, value: Value, steps: &mut BTreeSet<Value>) -> bool {
        let Instruction { op, ty, args, .. } = &self.kernel[value];
        let is_known = |arg: Value| self.is_at_hand(arg) || self.shapes[arg].is_uniform();
        !steps.insert(value)
            || (op.is_pure() && !ty.is_float() && !self.shapes[value].is_uniform() && steps.len() <= RECOMPUTE_LIMIT)
                && args.iter().all(|&arg| is_known(arg) || self.can_recompute(arg, steps))
            || matches!(op, Op::Table(_))
    }

    fn item_address(&self, build: &mut Builder, array: u64, ty: Type) -> Value {
        let in_region = |param| {
            build.function.params()[self.kernel.params().iter().position(|&it| it == param).expect("it is a parameter")]
        };
        let [base, count, index] = [self.state.base, self.state.count, self.state.index].map(in_region);
        let start = build.binary_with(BinaryOp::Mul, count, array);
        let size = build.i64(ty.bytes().into());
        let (start, within) = (build.offset(base, start), build.exact(BinaryOp::Mul, index, size));
        build.offset(start, within)
    }

    fn load_item(&self, build: &mut Builder, array: u64, ty: Type) -> Value {
        let address = self.item_address(build, array, stored_type(ty));
        let stored = build.load(stored_type(ty), address, Access::aligned(1));
        build.cast(CastOp::Trunc, stored, ty)
    }

    fn store_item(&self, build: &mut Builder, array: u64, value: Value) -> Value {
        let ty = stored_type(build.ty(value));
        let (address, stored) = (self.item_address(build, array, ty), build.cast(CastOp::ZExt, value, ty));
        build.store(address, stored, Access::aligned(1))
    }

    fn region(&self, index: usize, depth: u32) -> Region {
        let blocks = self.blocks_of(index);
        let (mut function, excerpt) = Excerpt::new(&self.kernel, &blocks, &self.needs[index]);
        function.variables = self.shared.iter().copied().collect();
        let first_own = function.variables.next_key();
        let shared: Vec<_> = self.shared.iter().map(|&ty| function.add_param(Function::ENTRY, ty)).collect();

        let (mut successors, mut stores) = (BTreeSet::new(), HashMap::new());
        for &block in &blocks {
            let mut build = Builder::new(&mut function, excerpt.block(block));
            let next = self.region_after(block);
            if let Some(next) = next {
                let number = build.i32(next as u32);
                build.set(Variable::from_u32(0), number);
                for (value, copy) in
                    self.needs[next].iter().filter_map(|value| Some((value, excerpt.made_here(*value)?)))
                {
                    match self.keeping[value] {
                        Keeping::Recomputed => {}
                        Keeping::Shared(variable) => build.set(Variable::from_u32(variable as u32), copy),
                        Keeping::PerItem => {
                            _ = stores.insert(self.store_item(&mut build, self.arrays[value], copy), self.arrays[value])
                        }
                    }
                }
            }
            if next.is_some() || self.kernel[block].exit.edges().is_empty() {
                successors.insert(next.unwrap_or(0));
                if let Some(array) = self.running.filter(|_| index == 0 || next.is_none()) {
                    let is_running = build.i32(next.is_some().into());
                    self.store_item(&mut build, array, is_running);
                }
                build.end(Exit::Return(None));
            }
        }
        let loads = if index > 0 { self.resume(&mut function, &excerpt, index, &shared) } else { HashMap::new() };
        crate::promote_variables(&mut function, first_own);
        // What only passes through the region is in its array already.
        let values = &function.values;
        let is_redundant =
            |store: &Value| stores.get(store).is_some_and(|array| loads.get(array) == Some(&values[*store].args[1]));
        function.blocks.values_mut().for_each(|block| block.body.retain(|value| !is_redundant(value)));
        crate::opt_dead_code(&mut function);
        crate::make_reducible(&mut function);
        Region { function, successors: successors.into_iter().collect(), depth }
    }

    fn region_after(&self, block: Block) -> Option<usize> {
        self.kernel[block].exit.edges().first().and_then(|edge| self.region_at[edge.to])
    }

    fn blocks_of(&self, index: usize) -> BTreeSet<Block> {
        let (mut blocks, mut stack) = (BTreeSet::new(), vec![self.starts[index]]);
        while let Some(block) = stack.pop() {
            if blocks.insert(block) && self.region_after(block).is_none() {
                stack.extend(self.kernel[block].exit.edges().iter().map(|edge| edge.to));
            }
        }
        blocks
    }

    /// Makes the entry block restore what the region needs, and jump to its start. Returns what each array gave.
    fn resume(
        &self,
        function: &mut Function,
        excerpt: &Excerpt,
        index: usize,
        shared: &[Value],
    ) -> HashMap<u64, Value> {
        // A value may come from before the barrier on one path, and be made anew on another.
        let start = excerpt.block(self.starts[index]);
        function[Function::ENTRY].exit = Exit::Jump(start.into());
        let demoted = demote_uses(function, &Cfg::new(function), |home, _| home != Function::ENTRY);
        let variables: HashMap<_, _> = demoted.iter().map(|(&variable, &(value, _))| (value, variable)).collect();

        let mut build = Builder::new(function, Function::ENTRY);
        if let Some(array) = self.running {
            let (is_running, returned) = (self.load_item(&mut build, array, Type::BOOL), build.new_block());
            build.function[returned].exit = Exit::Return(None);
            build.continue_if(is_running, returned, None);
        }
        let mut restored = HashMap::new();
        for &value in &self.needs[index] {
            let instruction = &self.kernel[value];
            let copy = match self.keeping[&value] {
                Keeping::Recomputed => {
                    let at_hand = |arg: &Value| restored.get(arg).copied().unwrap_or_else(|| excerpt.value(*arg));
                    let args: Args = instruction.args.iter().map(at_hand).collect();
                    build.push_like(instruction, instruction.ty, &args)
                }
                Keeping::Shared(variable) => shared[variable],
                Keeping::PerItem => self.load_item(&mut build, self.arrays[&value], instruction.ty),
            };
            restored.insert(value, copy);
            if let Some(&variable) = variables.get(&excerpt.value(value)) {
                build.set(variable, copy);
            }
        }
        build.jump(start, &[]);
        self.needs[index].iter().filter_map(|value| Some((*self.arrays.get(value)?, restored[value]))).collect()
    }
}

//! Has one block run a *tile* of neighbouring groups: each thread does the same work-item of each, in step.
//!
//! That puts several loads in flight, starts fewer blocks, and meets a barrier once for all. What is the same in the
//! groups is computed, loaded and kept in local memory once, so a matrix product becomes a register-blocked one.
//! Local ids, warps and the order of arithmetic stay as they were.

mod cost;
mod jam;
mod strides;

use crate::Setting;
use crate::edges::skip_groups_beyond;
use crate::variance::{DATA, GROUPS, LANE, Mask, Region, Variance, WARP};
use cruller_format::code::Specialization;
use cruller_ir::*;
use std::collections::{BTreeMap, HashMap};

/// The most instructions in a tile's code. The assembler's time grows with that.
const MOST_CODE: usize = 1400;
/// A larger tile must be so much cheaper.
const WORTHWHILE: f32 = 0.93;
const SIZES: [u32; 4] = [1, 2, 4, 8];
const MOST_GROUPS: u32 = 16;
/// Their conditions soon fill a thread's few predicate registers.
const MOST_GROUPS_WITH_BRANCHES: u32 = 8;
/// Where each group has its own copy of a region, more of them only take registers.
const MOST_COPIES: u32 = 4;
/// Beyond so many branches, or below so many instructions in one, testing whether the groups agree costs too much.
const MOST_TESTS: usize = 12;
const SLIGHT: usize = 24;

#[derive(Clone, Copy)]
pub struct Tile {
    pub groups: [u32; 3],
    pub local_bytes: u32,
}

impl Tile {
    pub const SINGLE: Self = Self { groups: [1; 3], local_bytes: 0 };
}

/// The groups of a tile along dimensions 0 and 1.
#[derive(Clone, Copy)]
struct Shape([u32; 2]);

impl Shape {
    fn dimensions(self) -> Mask {
        Mask::from(self.0[0] > 1) | Mask::from(self.0[1] > 1) << 1
    }

    /// What is left of the tile for something that differs like this.
    fn project(self, mask: Mask) -> Self {
        Self([0, 1].map(|d| if mask >> d & 1 == 1 { self.0[d] } else { 1 }))
    }

    fn copies(self, mask: Mask) -> u32 {
        self.project(mask).0.iter().product()
    }
}

/// How a thread takes a branch at which its groups may part.
#[derive(Clone, Copy, PartialEq)]
enum Parting {
    /// It runs a copy of the region for each group.
    Copies,
    /// It stays in step if they agree, and else runs the region in a loop over the groups.
    Test,
}

/// A kernel, analysed for tiles along some dimensions.
struct Plan {
    kernel: Function,
    variance: Variance,
    partings: BTreeMap<Block, Parting>,
    strides: HashMap<Value, Option<strides::Stride>>,
}

pub fn coarsen(module: &mut Module, setting: Setting) -> Tile {
    let Some((plan, shape)) = setting.known.filter(|known| known.small).and_then(|it| choose(module, it, setting))
    else {
        return Tile::SINGLE;
    };
    let known = setting.known.expect("only specialised code has tiles");
    *module.kernel_mut() = jam::jam(&plan, shape, known);
    Tile { groups: [shape.0[0], shape.0[1], 1], local_bytes: plan.local_copies(shape) * known.local_bytes }
}

fn choose(module: &Module, known: &Specialization, setting: Setting) -> Option<(Plan, Shape)> {
    let (kernel, size) = (module.kernel(), module.kernel().instructions().count());
    // Groups that wait for each other must not share a thread.
    let may_wait = |op: &Op| match op {
        Op::Load(access) | Op::Store(access) => access.volatile,
        Op::Atomic(op) => matches!(op, AtomicOp::Load | AtomicOp::Exchange | AtomicOp::CompareExchange),
        _ => matches!(op, Op::Fence | Op::Printf | Op::Clock),
    };
    let callees_use_local = module.functions.values().skip(1).any(|it| it.has(|op| *op == Op::Area(Area::Local)));
    // A wide access is several already, and the assembler would part them, so that stores miss whole sectors.
    let is_wide_store =
        |value: Value| matches!(kernel[value].op, Op::Store(_)) && kernel[kernel[value].args[1]].ty.bytes() > 16;
    if module.has(may_wait) || kernel.instructions().any(is_wide_store) || callees_use_local || !kernel.slots.is_empty()
    {
        return None;
    }
    let mut shapes: Vec<_> = SIZES.iter().flat_map(|&y| SIZES.map(|x| Shape([x, y]))).collect();
    shapes.retain(|shape| shape.copies(GROUPS) <= MOST_GROUPS);
    shapes.sort_by_key(|shape| shape.copies(GROUPS));
    let forced = setting.target.debug_value("tile").and_then(|text| text.split_once('x'));
    let forced = forced.and_then(|(x, y)| Some([x.parse().ok()?, y.parse().ok()?]));
    shapes.retain(|&shape| match forced {
        Some(forced) => shape.0 == forced && shape.dimensions() != 0,
        None => size < MOST_CODE && cost::fills_device(shape, known),
    });

    let (mut plans, mut best) = (HashMap::new(), None::<(f32, Shape, _)>);
    for shape in shapes {
        let overhangs = |d: usize| known.groups_multiple[d] < shape.0[d] && !known.padded[d];
        let overhang = (0..2).fold(0, |mask, d| mask | Mask::from(overhangs(d)) << d);
        let key = (shape.dimensions(), overhang);
        let Some(plan) = plans.entry(key).or_insert_with(|| Plan::new(kernel, key.0, overhang, known)) else {
            continue;
        };
        let cost = cost::per_item(plan, shape, known);
        let is_better = |(least, other, _): (f32, Shape, _)| {
            cost < least * if other.copies(GROUPS) < shape.copies(GROUPS) { WORTHWHILE } else { 1.0 }
        };
        let is_wise = || plan.is_compact(shape) && plan.loops_end_together() && cost::spares_cache(plan, shape, known);
        let fits = cost::fits(plan, shape, known, forced.is_some()) && (forced.is_some() || is_wise());
        if shape.dimensions() == 0 || fits && best.map_or(forced.is_some(), is_better) {
            best = Some((cost, shape, key));
        }
    }
    let (_, shape, key) = best.filter(|best| best.1.dimensions() != 0)?;
    Some((plans.remove(&key)??, shape))
}

impl Plan {
    /// Tiles may reach past the last group along `overhang`.
    fn new(kernel: &Function, dimensions: Mask, overhang: Mask, known: &Specialization) -> Option<Self> {
        let mut kernel = kernel.clone();
        (0..2).filter(|d| overhang >> d & 1 == 1).for_each(|d| skip_groups_beyond(&mut kernel, d, known.local_size[d]));
        let variance = Variance::new(&kernel, dimensions);
        let parted = || variance.regions.iter().filter(|(_, region)| region.groups != 0);
        let tests_are_few = parted().count() <= MOST_TESTS;
        let parting = |(&from, region)| Some((from, parting(&kernel, &variance, from, region, tests_are_few)?));
        let partings = parted().map(parting).collect::<Option<_>>()?;
        Some(Self { strides: strides::strides(&kernel, &variance, known.local_size), kernel, variance, partings })
    }

    fn is_compact(&self, shape: Shape) -> bool {
        let size: u32 = self.kernel.instructions().map(|value| shape.copies(self.variance.of[value])).sum();
        let has_copies = self.partings.values().any(|&parting| parting == Parting::Copies);
        let most = match self.partings.len() {
            _ if has_copies => MOST_COPIES,
            ..=2 => MOST_GROUPS,
            _ => MOST_GROUPS_WITH_BRANCHES,
        };
        size as usize <= MOST_CODE && shape.copies(GROUPS) <= most
    }

    /// Groups leave a loop at about the same round only if what it compares moves evenly from one to the next.
    fn loops_end_together(&self) -> bool {
        let is_even = |value: &Value| self.strides.get(value).is_none_or(Option::is_some);
        let mut exits = self.variance.regions.iter().filter(|(from, region)| region.blocks.contains(from));
        exits.all(|(&from, _)| {
            self.kernel[from].exit.operand().is_none_or(|condition| self.kernel[condition].args.iter().all(is_even))
        })
    }

    fn local_copies(&self, shape: Shape) -> u32 {
        let values = self.kernel.instructions().chain(self.kernel.params().iter().copied());
        let starts = values.filter(|&value| self.is_local_start(value));
        starts.map(|start| shape.copies(self.variance.of[start])).max().unwrap_or(1)
    }

    fn is_local_start(&self, value: Value) -> bool {
        let Instruction { op, ty, .. } = &self.kernel[value];
        ty.space() == Some(Space::Local) && (matches!(op, Op::Area(_)) || self.kernel.params().contains(&value))
    }
}

/// `None` if the groups had better not share a thread, or must not.
fn parting(kernel: &Function, variance: &Variance, from: Block, region: &Region, may_test: bool) -> Option<Parting> {
    let exit = &kernel[from].exit;
    let mask = variance.of[exit.operand()?];
    let instructions = || region.blocks.iter().flat_map(|&block| &kernel[block].body).map(|&value| &kernel[value]);
    let goes_back = |&block: &Block| {
        kernel[block]
            .exit
            .edges()
            .iter()
            .any(|edge| region.blocks.contains(&edge.to) && variance.cfg.is_retreating(block, edge.to))
    };
    let has_loop = region.blocks.iter().any(goes_back);
    let meets_others = instructions().any(|it| it.op == Op::Barrier || it.op.is_sub_group() && !it.op.is_pure());
    let reads = instructions().any(|it| cost::loads_buffer(kernel, it));
    let is_slight = instructions().count() <= SLIGHT && !reads && !has_loop;
    match exit {
        // All threads of a block must come to the same copy of a barrier, and all lanes to that of a shuffle.
        _ if meets_others && mask & (LANE | WARP) != 0 => None,
        Exit::Branch { rare: Some(_), .. } if !is_slight => Some(Parting::Test),
        Exit::Branch { .. } if mask & DATA == 0 && !is_slight && (may_test || has_loop) => Some(Parting::Test),
        _ => (!has_loop).then_some(Parting::Copies),
    }
}

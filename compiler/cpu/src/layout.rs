//! Chooses how a kernel's work-items go into vectors: the width, the dimension of the lanes, and each region's tile.

use crate::inputs::{Input, Inputs, private_base};
use crate::{Setting, cost};
use cranelift_entity::SecondaryMap;
use cruller_format::program::ArgKind;
use cruller_ir::*;
use cruller_passes::analysis::{Flow, Shape, Shapes, Spread};
use cruller_passes::vectorize::{Plan, Tile, assumable};
use cruller_passes::{ItemState, PrivateLayout, Region, Regions};

/// General code for a kernel of more instructions than this, a block counting as two, has no vectors:
/// they would take seconds to compile.
const HASTY_SIZE: usize = 15_000;
/// A tile has no more copies of a region than make this many instructions.
const TILE_SIZE: usize = 4_000;
/// In a tile's row.
const MAX_LANES: u32 = 64;
/// Private memory that a vector's 32-bit offsets still reach.
const MAX_PRIVATE: u64 = 1 << 28;

/// What is known of the work-items that one pass of the item loops covers, in one dimension.
#[derive(Clone, Copy)]
pub struct Extent {
    pub typical: u32,
    /// Divides the number, if the driver keeps to the granule.
    pub multiple: u32,
}

/// What all of a kernel's regions share.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub inputs: &'a Inputs,
    pub setting: Setting<'a>,
    pub width: u32,
    /// The dimensions of the lanes, of the rows, and the one that is left.
    pub order: [usize; 3],
    /// In that order.
    pub extents: [Extent; 3],
    pub private: PrivateLayout,
}

pub struct Layout<'a> {
    pub frame: Frame<'a>,
    /// For its callees and tables.
    pub module: Module,
    pub regions: Vec<PlannedRegion>,
    pub shared: Vec<Type>,
    pub item_bytes: u64,
    /// Cycles for a work-item, by estimate.
    cost: f32,
}

pub struct PlannedRegion {
    pub region: Region,
    pub flow: Flow,
    pub assumable: SecondaryMap<Value, bool>,
    pub tile: Tile,
    /// It does the same for every work-item, and only to the group's variables, so once is enough.
    pub is_shared: bool,
}

pub fn choose<'a>(
    mut module: Module,
    inputs: &'a Inputs,
    setting: Setting<'a>,
    observe: &mut dyn FnMut(&str, &Module),
) -> Layout<'a> {
    // The sums may wrap, which costs a guard at each access unless buffers are small.
    if setting.is_small() || inputs.has_barriers {
        let kernel = module.kernel_mut();
        cruller_passes::close_loops(kernel);
        let flow = Flow::new(kernel);
        cruller_passes::opt_inductions(kernel, &flow, &group_shapes(kernel, &flow, inputs));
    }

    let mut best: Option<Layout> = None;
    let mut prepared: Option<(u32, Module, PrivateLayout)> = None;
    for (width, order) in candidates(&module, inputs, setting) {
        let (_, ready, private) = prepared
            .insert(prepared.clone().filter(|ready| ready.0 == width).unwrap_or_else(|| prepare(&module, width)));
        observe("lower_private", ready);
        let extents = order.map(|dimension| extents(inputs, setting)[dimension]);
        let layout = plan(ready.clone(), Frame { inputs, setting, width, order, extents, private: *private });
        if setting.target.debug_flag("plans") {
            let tiles: Vec<_> = layout.regions.iter().map(|region| (region.tile.parts, region.tile.rows)).collect();
            eprintln!("{}: width {width}, order {order:?}, tiles {tiles:?}: {} cycles", setting.info.name, layout.cost);
        }
        // Earlier candidates are the more natural ones.
        if best.as_ref().is_none_or(|best| layout.cost < 0.95 * best.cost) {
            best = Some(layout);
        }
    }
    best.expect("there is a candidate")
}

fn forced<T: std::str::FromStr>(setting: Setting, name: &str) -> Option<T> {
    setting.target.debug_value(name)?.parse().ok()
}

fn candidates(module: &Module, inputs: &Inputs, setting: Setting) -> Vec<(u32, [usize; 3])> {
    if inputs.has_sub_groups {
        return vec![(module.sub_group_size, [0, 1, 2])];
    }
    let extents = extents(inputs, setting);
    let dimensions: Vec<_> = match forced::<usize>(setting, "lane-dim") {
        Some(dimension) => vec![dimension % 3],
        None if setting.known.is_none() || extents.iter().all(|extent| extent.typical == 1) => vec![0],
        None => (0..3).filter(|&dimension| extents[dimension].typical > 1).collect(),
    };
    let order = |lanes: usize| {
        let [a, b] = [[1, 2], [0, 2], [0, 1]][lanes];
        if extents[a].typical < extents[b].typical.min(4) { [lanes, b, a] } else { [lanes, a, b] }
    };
    let size: usize =
        module.functions.values().map(|function| function.instructions().count() + 2 * function.blocks.len()).sum();
    let private: u64 =
        module.functions.values().flat_map(|function| function.slots.values()).map(|slot| slot.size).sum();
    let must_be_scalar = module.functions.values().any(may_spin) || private * 16 > MAX_PRIVATE;
    let widest = match forced::<u32>(setting, "lanes") {
        _ if must_be_scalar => 1,
        Some(width) => {
            return dimensions
                .into_iter()
                .map(|lanes| (width.clamp(1, 32).next_power_of_two(), order(lanes)))
                .collect();
        }
        None if setting.known.is_none() && size > HASTY_SIZE => 1,
        None => setting.level().vector_bytes() / 4,
    };
    let vector = dimensions.iter().map(|&lanes| (widest.min(extents[lanes].typical.next_power_of_two()), order(lanes)));
    vector.filter(|candidate| candidate.0 > 1).chain(dimensions.iter().map(|&lanes| (1, order(lanes)))).collect()
}

/// Whether a loop may wait for another work-item, which would never end if that one waited in the same vector.
/// A retry loop, whose atomic takes the value that it last saw, always lets one lane through.
fn may_spin(function: &Function) -> bool {
    let polls = |value: Value| match (&function[value].op, &function[value].args[..]) {
        (Op::Load(access), &[address]) => access.volatile && function[address].ty.space() != Some(Space::Private),
        (Op::Atomic(AtomicOp::Load | AtomicOp::Exchange), _) => true,
        (Op::Atomic(AtomicOp::CompareExchange | AtomicOp::Or | AtomicOp::Add), &[_, operand, ..]) => {
            function.constant(operand).is_some()
        }
        _ => false,
    };
    if !function.instructions().any(polls) {
        return false;
    }
    let (flow, homes) = (Flow::new(function), function.homes());
    let is_retry = |value: Value| function[value].op == Op::Atomic(AtomicOp::CompareExchange) && !polls(value);
    let mut decides = SecondaryMap::<Value, bool>::new();
    let mut stack: Vec<_> = function.blocks.values().filter_map(|block| block.exit.operand()).collect();
    while let Some(value) = stack.pop() {
        if !std::mem::replace(&mut decides[value], true) && !is_retry(value) {
            if polls(value) && homes[value].is_some_and(|home| flow.loops.innermost(home).is_some()) {
                return true;
            }
            stack.extend(&function[value].args);
        }
    }
    false
}

fn extents(inputs: &Inputs, setting: Setting) -> [Extent; 3] {
    let known_size = setting.known.map(|known| known.local_size).or(setting.info.required_group_size);
    let is_uniform = setting.known.map_or(setting.info.uniform_groups_only, |known| known.uniform_groups);
    let of_group = |size: u32| Extent { typical: size, multiple: if is_uniform { size } else { 1 } };
    [0, 1, 2].map(|dimension| match (setting.known, known_size) {
        (_, Some(size)) if inputs.has_sub_groups => of_group(if dimension == 0 { size.iter().product() } else { 1 }),
        (Some(known), _) if inputs.merged[dimension] => {
            Extent { typical: known.global_at_least[dimension], multiple: known.global_multiple[dimension] }
        }
        (_, Some(size)) if !inputs.merged[dimension] => of_group(size[dimension]),
        _ => Extent { typical: 256, multiple: 1 },
    })
}

fn group_shapes(kernel: &Function, flow: &Flow, inputs: &Inputs) -> Shapes {
    let params: Vec<_> = inputs.list.iter().map(|input| input.in_group()).collect();
    Shapes::new(
        kernel,
        flow,
        Spread { lanes: 2, rows: 2, params: &params, in_step: false, may_assume: None, all_divergent: false },
    )
}

/// The passes that depend on the width alone.
fn prepare(module: &Module, width: u32) -> (u32, Module, PrivateLayout) {
    let mut module = module.clone();
    if width > 1 {
        module.functions.values_mut().for_each(cruller_passes::scalarize);
    }
    let private = cruller_passes::lower_private(&mut module, width, private_base);
    for function in module.functions.values_mut() {
        cruller_passes::opt_dead_code(function);
        cruller_passes::close_loops(function);
    }
    (width, module, private)
}

/// The passes that depend on how lanes lie in memory. Returns the loops that now run less often.
fn improve_accesses(function: &mut Function, params: &[Shape], frame: Frame, distinct: bool) -> Vec<(Block, f32)> {
    let analyse = |function: &Function| {
        let flow = Flow::new(function);
        (Plan::new(function, &flow, Tile::single(frame.width), params, None, false).shapes, flow)
    };
    let ((mut shapes, mut flow), mut shares) = (analyse(function), Vec::new());
    if cruller_passes::opt_if_convert(function, &flow, &shapes) {
        cruller_passes::close_loops(function);
        (shapes, flow) = analyse(function);
    }
    if frame.setting.is_small() {
        shares = cruller_passes::opt_unroll_walks(function, &flow, &shapes, frame.width);
        if !shares.is_empty() {
            cruller_passes::opt_dead_code(function);
            cruller_passes::close_loops(function);
            shapes = analyse(function).0;
        }
        if cruller_passes::opt_merge_accesses(function, &shapes, distinct) {
            cruller_passes::scalarize(function);
            cruller_passes::close_loops(function);
            shapes = analyse(function).0;
        }
    }
    cruller_passes::narrow_addresses(function, &shapes, frame.setting.is_small());
    shares
}

fn plan(mut module: Module, frame: Frame) -> Layout {
    let mut shares = Vec::new();
    if frame.width > 1 {
        for function in module.functions.values_mut().skip(1) {
            improve_accesses(function, &cost::callee_params(function), frame, false);
        }
        let params = frame.param_shapes(module.kernel());
        let distinct = frame.setting.known.filter(|known| known.distinct_buffers);
        shares = improve_accesses(module.kernel_mut(), &params, frame, distinct.is_some());
        if distinct.is_some_and(|known| known.exceeds_caches || frame.setting.target.debug_flag("stream")) {
            cruller_passes::opt_streaming(module.kernel_mut());
        }
    }
    let kernel = module.kernel();
    let state = [Input::StateBase, Input::StateCount, Input::StateIndex].map(|input| frame.inputs.param(kernel, input));
    let Regions { regions, shared, item_bytes } = match state {
        [Some(base), Some(count), Some(index)] => {
            let flow = Flow::new(kernel);
            cruller_passes::split_regions(
                kernel,
                &flow,
                &group_shapes(kernel, &flow, frame.inputs),
                ItemState { base, count, index },
            )
        }
        _ => Regions {
            regions: vec![Region { function: kernel.clone(), successors: vec![0], depth: 0 }],
            shared: Vec::new(),
            item_bytes: 0,
        },
    };
    let estimates = cost::Estimates { shares, ..cost::of_callees(&module, frame.setting, frame.width) };
    let mut total = 0.0;
    let regions = regions.into_iter().map(|mut region| {
        cruller_passes::close_loops(&mut region.function);
        let (planned, cost) = frame.plan_region(region, &estimates);
        total += cost * cost::repeats(planned.region.depth);
        planned
    });
    Layout { regions: regions.collect(), frame, module, shared, item_bytes, cost: total }
}

impl Frame<'_> {
    /// Of the kernel's or a region's parameters.
    pub fn param_shapes(&self, function: &Function) -> Vec<Shape> {
        let by_row = |shape| Shape { by_row: true, ..shape };
        let of_input = |&input: &Input| match input {
            Input::Query(Query::GlobalId | Query::LocalId, dimension) if dimension == self.order[0] => Shape::linear(1),
            Input::Query(Query::GlobalId | Query::LocalId, dimension) if dimension == self.order[1] => {
                by_row(Shape::UNIFORM)
            }
            Input::LinearId | Input::Query(Query::SubGroupLocalId, _) => Shape::linear(1),
            Input::StateIndex => by_row(Shape::linear(1)),
            Input::PrivateLane => Shape::linear(self.private.lane_stride as i64),
            _ => Shape::UNIFORM,
        };
        let mut shapes: Vec<_> = self.inputs.list.iter().map(of_input).collect();
        shapes.resize(function.params().len(), Shape::UNIFORM);
        shapes
    }

    /// `assumable` is for code that runs whole tiles.
    pub fn plan<'p>(&self, region: &'p PlannedRegion, tile: Tile, assumes: bool) -> Plan<'p> {
        let function = &region.region.function;
        Plan::new(
            function,
            &region.flow,
            tile,
            &self.param_shapes(function),
            assumes.then_some(&region.assumable),
            self.setting.all_divergent(),
        )
    }

    fn plan_region(&self, region: Region, estimates: &cost::Estimates) -> (PlannedRegion, f32) {
        let single = Tile::single(self.width);
        let function = &region.function;
        let own: Vec<_> = self
            .inputs
            .list
            .iter()
            .zip(function.params())
            .filter(|(input, _)| !input.in_group().is_uniform())
            .map(|(_, &param)| param)
            .collect();
        let is_shared = !function.has(|op| !op.is_pure() && !matches!(op, Op::Set(_)))
            && !function
                .blocks
                .values()
                .flat_map(|block| block.exit.uses())
                .chain(function.instructions().flat_map(|value| function[value].args.clone()))
                .any(|used| own.contains(&used));
        let mut planned = PlannedRegion {
            flow: Flow::new(function),
            region,
            assumable: SecondaryMap::new(),
            tile: single,
            is_shared,
        };
        if is_shared {
            return (planned, 0.0);
        }
        let estimate = |plan: &Plan| cost::of_plan(plan, self.setting, estimates);
        let [lanes, rows, _] = self.extents.map(|extent| extent.typical as f32);
        let leftover_cost = estimate(&self.plan(&planned, single, false));
        let mut best = (f32::INFINITY, single, SecondaryMap::new());
        for tile in self.tiles(&planned.region.function) {
            planned.assumable = self.assumable(&planned, tile);
            let whole_lanes = (self.extents[0].typical / tile.lanes() * tile.lanes()) as f32;
            let whole_rows = (self.extents[1].typical / tile.rows * tile.rows) as f32;
            let all_lanes = self.extents[0].typical.next_multiple_of(self.width) as f32;
            let (whole, leftover) = (whole_lanes * whole_rows, all_lanes * rows - whole_lanes * whole_rows);
            let cost = (whole * estimate(&self.plan(&planned, tile, true)) + leftover * leftover_cost) / (lanes * rows);
            // A larger tile takes longer to compile.
            let cost = cost * (1.0 + 0.04 * tile.vectors().ilog2() as f32) * self.idleness(tile);
            if cost < best.0 {
                best = (cost, tile, std::mem::take(&mut planned.assumable));
            }
        }
        (PlannedRegion { tile: best.1, assumable: best.2, ..planned }, best.0)
    }

    /// How much longer a launch takes because merged groups leave too few tiles to keep every thread busy.
    fn idleness(&self, tile: Tile) -> f32 {
        let Some(known) = self.setting.known.filter(|known| !known.global_at_least.contains(&1024)) else { return 1.0 };
        let spans = self.order.into_iter().zip([tile.lanes(), tile.rows, 1]);
        let tiles: f32 = spans
            .map(|(dimension, span)| {
                let together = known.local_size[dimension].max(if self.inputs.merged[dimension] { span } else { 1 });
                known.global_at_least[dimension].div_ceil(together) as f32
            })
            .product();
        (known.threads as f32 / tiles).max(1.0) + 0.25 * (known.threads as f32 / tiles).min(1.0)
    }

    fn tiles(&self, function: &Function) -> Vec<Tile> {
        let single = Tile::single(self.width);
        // Parts make their calls in turn, and so can share the callees' private memory.
        let has_no_private = self.private.size == 0 || (function.slots.is_empty() && !self.inputs.has_barriers);
        if self.setting.known.is_none() || !has_no_private || self.inputs.has_sub_groups || may_spin(function) {
            return vec![single];
        }
        let forced = self.setting.target.debug_value("parts").and_then(|text| text.split_once('x'));
        if let Some((Ok(parts @ 1..=8), Ok(rows @ 1..=8))) =
            forced.map(|(parts, rows)| (parts.parse::<u32>(), rows.parse::<u32>()))
        {
            return vec![Tile { parts: parts.next_power_of_two(), rows: rows.next_power_of_two(), ..single }];
        }
        let size = function.instructions().count();
        let all = [1, 2, 4, 8].into_iter().flat_map(|rows| [1, 2, 4, 8].map(|parts| Tile { parts, rows, ..single }));
        let fits = |tile: &Tile| {
            tile.lanes() <= self.extents[0].typical.min(MAX_LANES)
                && tile.rows <= self.extents[1].typical
                && tile.vectors() <= 16
                && size * tile.vectors() as usize <= TILE_SIZE
        };
        all.filter(|tile| *tile == single || fits(tile)).collect()
    }

    fn assumable(&self, region: &PlannedRegion, tile: Tile) -> SecondaryMap<Value, bool> {
        let Some(known) = self.setting.known.filter(|_| tile.lanes() * tile.rows > 1) else {
            return SecondaryMap::new();
        };
        let function = &region.region.function;
        let params = |test: &dyn Fn(Input) -> bool| -> Vec<_> {
            self.inputs
                .list
                .iter()
                .zip(function.params())
                .filter(|(input, _)| test(**input))
                .map(|(_, &param)| param)
                .collect()
        };
        let span =
            |dimension| [tile.lanes(), tile.rows, 1][self.order.iter().position(|&it| it == dimension).unwrap_or(2)];
        let narrow_ids = params(&|input| match input {
            Input::Query(Query::LocalId, dimension) => {
                span(dimension) > 1 && known.local_size[dimension] < 4 * span(dimension)
            }
            Input::Query(Query::GlobalId, dimension) => {
                span(dimension) > 1 && known.global_at_least[dimension] < 4 * span(dimension)
            }
            Input::LinearId => known.local_size.iter().product::<u32>() < 4 * tile.lanes(),
            Input::Query(Query::SubGroupLocalId, _) | Input::PrivateLane => true,
            _ => false,
        });
        let readable = params(
            &|input| matches!(input, Input::Arg(index) if matches!(self.setting.info.args[index].kind, ArgKind::Image { .. } | ArgKind::Value { .. })),
        );
        assumable(function, &region.flow, &narrow_ids, &readable)
    }
}

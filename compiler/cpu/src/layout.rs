//! Chooses the width of a kernel's vectors and the dimension of their lanes, by preparing and costing each candidate.

use crate::frame::{Frame, extents};
use crate::inputs::{Input, Inputs, private_base};
use crate::polling::may_spin;
use crate::tiles::PlannedRegion;
use crate::{Setting, cost};
use cruller_ir::*;
use cruller_passes::analysis::{Flow, Shape, Shapes, Spread};
use cruller_passes::vectorize::{Plan, Tile};
use cruller_passes::{ItemState, PrivateLayout, Region, Regions};
use std::collections::HashMap;

/// General code for a kernel of more instructions than this, a block counting as two, has no vectors:
/// they would take many seconds to compile.
const HASTY_SIZE: usize = 60_000;
/// Nor has any code with more [reach](cruller_passes::analysis::Schedule::reach), as a `switch` of 700 cases has.
const MAX_REACH: usize = 250_000;
/// Private memory that a vector's 32-bit offsets still reach.
const MAX_PRIVATE: u64 = 1 << 28;

pub struct Layout<'a> {
    pub frame: Frame<'a>,
    /// For its callees and tables.
    pub module: Module,
    pub regions: Vec<PlannedRegion>,
    pub shared: Vec<Type>,
    pub item_bytes: u64,
    pub cost: cost::Cost,
    /// Of vectors and scalars, the kind that lost may yet be the faster.
    pub is_close_call: bool,
}

pub fn choose<'a>(
    module: Module,
    inputs: &'a Inputs,
    setting: Setting<'a>,
    observe: &mut dyn FnMut(&str, &Module),
) -> Layout<'a> {
    // Of scalars, and of vectors.
    let (mut best, mut fewest_cycles) = (None::<Layout>, [f32::INFINITY; 2]);
    let mut prepared = HashMap::new();
    let mut candidates = candidates(&module, inputs, setting);
    let is_wanted = |&(width, _): &(u32, _)| setting.known.is_some_and(|known| known.in_vectors == Some(width > 1));
    if candidates.iter().any(is_wanted) {
        candidates.retain(is_wanted);
    }
    // Several vectors share a tile only if their private arrays are interleaved together.
    let may_share = setting.is_thorough() && !inputs.has_barriers && !module.kernel().slots.is_empty();
    let with_parts = |(width, order)| [1, 2, 4].map(|parts| (width, order, parts));
    for (width, order, parts) in candidates.into_iter().flat_map(with_parts) {
        if parts > 1 && (!may_share || width == 1) {
            continue;
        }
        let (ready, private) =
            prepared.entry((width, parts)).or_insert_with(|| prepare(&module, width, parts, inputs, setting));
        observe("lower_private", ready);
        let extents = order.map(|dimension| extents(inputs, setting)[dimension]);
        let layout = plan(ready.clone(), Frame { inputs, setting, width, order, extents, private: *private });
        if setting.target.debug_flag("plans") {
            let tiles: Vec<_> = layout.regions.iter().map(|region| (region.tile.parts, region.tile.rows)).collect();
            let (name, cost::Cost { cycles, size, .. }) = (&setting.info.name, layout.cost);
            eprintln!("{name}: width {width}, order {order:?}, tiles {tiles:?}: {cycles:.1} cycles, size {size:.0}");
        }
        let fewest = &mut fewest_cycles[usize::from(width > 1)];
        *fewest = fewest.min(layout.cost.fewest_cycles);
        // Earlier candidates are the more natural ones. But the estimate of a second vector's spills errs high, and
        // such code has to beat a single vector's in a trial.
        let is_pair = |best: &Layout| parts == 2 && (best.frame.width, best.frame.order) == (width, order);
        let margin = |best: &Layout| if is_pair(best) { 1.1 } else { 0.85 };
        if best.as_ref().is_none_or(|best| setting.price(layout.cost) < margin(best) * setting.price(best.cost)) {
            best = Some(layout);
        }
    }
    let best = best.expect("there is a candidate");
    // Loops make the estimates rough: how often lanes part, and how often branches surprise, depends on the data.
    let flow = Flow::new(module.kernel());
    let doubt = if flow.cfg.order.iter().any(|&block| flow.loops.is_header(block)) { 4.5 } else { 2.5 };
    let is_close_call =
        fewest_cycles[usize::from(best.frame.width == 1)] < doubt * best.cost.cycles && !setting.target.profile;
    let fewest_cycles = fewest_cycles[0].min(fewest_cycles[1]);
    Layout { cost: cost::Cost { fewest_cycles, ..best.cost }, is_close_call, ..best }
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
    let must_be_scalar =
        module.functions.values().any(|it| may_spin(it) || is_tangled(it)) || private * 16 > MAX_PRIVATE;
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
    // A vector of 64-bit lanes takes two registers, which a kernel with many live ones cannot spare.
    let kernel = module.kernel();
    let is_wide = |&value: &Value| kernel[value].ty.bits() == 64 && kernel[value].ty.space().is_none();
    let wide = kernel.instructions().filter(is_wide).count();
    let half = (wide >= 64 && 2 * wide > kernel.instructions().count()).then_some(widest / 2);
    let widths = [widest].into_iter().chain(half).flat_map(|width| {
        dimensions.iter().map(move |&lanes| (width.min(extents[lanes].typical.next_power_of_two()), order(lanes)))
    });
    widths.filter(|candidate| candidate.0 > 1).chain(dimensions.iter().map(|&lanes| (1, order(lanes)))).collect()
}

fn is_tangled(function: &Function) -> bool {
    // Reach grows by the square of the blocks at most, so most functions need no analysis.
    function.blocks.len().pow(2) > MAX_REACH && Flow::new(function).schedule.reach() > MAX_REACH
}

fn group_shapes(kernel: &Function, flow: &Flow, inputs: &Inputs) -> Shapes {
    let params: Vec<_> = inputs.list.iter().map(|input| input.in_group()).collect();
    Shapes::new(
        kernel,
        flow,
        Spread { lanes: 2, rows: 2, params: &params, in_step: false, may_assume: None, all_divergent: false },
    )
}

/// The passes that depend only on the width, and on how many vectors' private arrays are interleaved.
fn prepare(module: &Module, width: u32, parts: u32, inputs: &Inputs, setting: Setting) -> (Module, PrivateLayout) {
    let mut module = module.clone();
    // The sums may wrap, which costs a guard at each access unless buffers are small, and scalars a sign extension.
    if (setting.is_small() && width > 1) || inputs.has_barriers {
        let kernel = module.kernel_mut();
        cruller_passes::close_loops(kernel);
        let flow = Flow::new(kernel);
        cruller_passes::opt_inductions(kernel, &flow, &group_shapes(kernel, &flow, inputs));
    }
    if width > 1 {
        module.functions.values_mut().for_each(cruller_passes::scalarize);
    }
    let private = cruller_passes::lower_private(&mut module, width * parts, private_base);
    for function in module.functions.values_mut() {
        cruller_passes::opt_dead_code(function);
        cruller_passes::close_loops(function);
    }
    (module, private)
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
    let is_small = frame.setting.is_small();
    if is_small {
        cruller_passes::opt_prefetch(function, &flow, &shapes);
        shares = cruller_passes::opt_unroll_walks(function, &flow, &shapes, frame.width);
        if !shares.is_empty() {
            cruller_passes::opt_dead_code(function);
            cruller_passes::close_loops(function);
            shapes = analyse(function).0;
        }
    }
    if cruller_passes::opt_merge_accesses(function, &shapes, is_small, distinct) {
        cruller_passes::scalarize(function);
        cruller_passes::close_loops(function);
        shapes = analyse(function).0;
    }
    cruller_passes::narrow_addresses(function, &shapes, is_small);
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
    let mut total = cost::Cost::default();
    let regions = regions.into_iter().map(|mut region| {
        cruller_passes::close_loops(&mut region.function);
        let (planned, cost) = frame.plan_region(region, &estimates);
        total.cycles += cost.cycles * cost::repeats(planned.region.depth);
        total.fewest_cycles += cost.fewest_cycles * cost::repeats(planned.region.depth);
        total.size += cost.size;
        planned
    });
    Layout { regions: regions.collect(), frame, module, shared, item_bytes, cost: total, is_close_call: false }
}

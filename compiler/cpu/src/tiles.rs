//! Chooses the tile for one region of a kernel.

use crate::cost::{self, Cost};
use crate::frame::Frame;
use crate::inputs::Input;
use crate::polling::may_spin;
use cranelift_entity::SecondaryMap;
use cruller_format::program::ArgKind;
use cruller_ir::*;
use cruller_passes::Region;
use cruller_passes::analysis::Flow;
use cruller_passes::vectorize::{Plan, Tile, assumable};

/// A tile has no more copies of a region than make this many instructions: in a hurry, and with none.
const TILE_SIZES: [usize; 2] = [4_000, 12_000];
/// In a tile's row.
const MAX_LANES: u32 = 64;

pub struct PlannedRegion {
    pub region: Region,
    pub flow: Flow,
    pub assumable: SecondaryMap<Value, bool>,
    pub tile: Tile,
    /// It does the same for every work-item, and only to the group's variables, so once is enough.
    pub is_shared: bool,
}

impl Frame<'_> {
    /// Only code that runs whole tiles `assumes` anything.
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

    pub fn plan_region(&self, region: Region, estimates: &cost::Estimates) -> (PlannedRegion, Cost) {
        let single = Tile::single(self.width);
        let (function, is_shared) = (&region.function, self.is_shared(&region.function));
        let mut planned = PlannedRegion {
            flow: Flow::new(function),
            region,
            assumable: SecondaryMap::new(),
            tile: single,
            is_shared,
        };
        if is_shared {
            return (planned, Cost::default());
        }
        let estimate = |plan: &Plan| cost::of_plan(plan, self.setting, estimates);
        let [lanes, rows, _] = self.extents.map(|extent| extent.typical as f32);
        let plan = self.plan(&planned, single, false);
        let (leftover_cost, tiles) = (estimate(&plan), self.tiles(&plan));
        let mut fewest_cycles = f32::INFINITY;
        let mut best = (Cost { cycles: f32::INFINITY, ..Cost::default() }, single, SecondaryMap::new());
        for tile in tiles {
            planned.assumable = self.assumable(&planned, tile);
            let whole_lanes = (self.extents[0].typical / tile.lanes() * tile.lanes()) as f32;
            let whole_rows = (self.extents[1].typical / tile.rows * tile.rows) as f32;
            let all_lanes = self.extents[0].typical.next_multiple_of(self.width) as f32;
            let (whole, leftover) = (whole_lanes * whole_rows, all_lanes * rows - whole_lanes * whole_rows);
            let is_only_copy = self.setting.known.is_none() && tile == single;
            let tile_cost = if is_only_copy { leftover_cost } else { estimate(&self.plan(&planned, tile, true)) };
            let cycles = (whole * tile_cost.cycles + leftover * leftover_cost.cycles) / (lanes * rows);
            // Of two tiles that seem alike, the smaller is surer.
            let cycles = cycles * (1.0 + 0.02 * tile.vectors().ilog2() as f32) * self.idleness(tile);
            let size = tile_cost.size + if is_only_copy { 0.0 } else { leftover_cost.size };
            let cost = Cost { cycles, fewest_cycles: cycles, size };
            fewest_cycles = fewest_cycles.min(cycles);
            if self.setting.price(cost) < self.setting.price(best.0) {
                best = (cost, tile, std::mem::take(&mut planned.assumable));
            }
        }
        (PlannedRegion { tile: best.1, assumable: best.2, ..planned }, Cost { fewest_cycles, ..best.0 })
    }

    fn params_where(&self, function: &Function, test: impl Fn(Input) -> bool) -> Vec<Value> {
        self.inputs
            .list
            .iter()
            .zip(function.params())
            .filter(|(input, _)| test(**input))
            .map(|(_, &param)| param)
            .collect()
    }

    fn is_shared(&self, function: &Function) -> bool {
        let own = self.params_where(function, |input| !input.in_group().is_uniform());
        let operands = function.instructions().flat_map(|value| function[value].args.iter().copied());
        let mut uses = function.blocks.values().flat_map(|block| block.exit.uses()).chain(operands);
        !function.has(|op| !op.is_pure() && !matches!(op, Op::Set(_))) && !uses.any(|used| own.contains(&used))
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

    /// General code has tiles only for loops that wait for their own arithmetic, which is sure to pay.
    fn only_computes(&self, Plan { function, flow, shapes, .. }: &Plan) -> bool {
        let in_loops = flow.cfg.order.iter().filter(|&&block| flow.loops.innermost(block).is_some());
        let body: Vec<_> = in_loops.flat_map(|&block| &function[block].body).collect();
        let computes = |&&value: &&Value| function[value].op.is_pure() || shapes[value].is_uniform();
        !self.inputs.has_barriers && (1..=160).contains(&body.len()) && body.iter().all(computes)
    }

    /// `plan` is for a single vector.
    fn tiles(&self, plan: &Plan) -> Vec<Tile> {
        let (function, single) = (plan.function, plan.tile);
        // Parts make their calls in turn, and so can share the callees' private memory.
        let has_no_private = self.private.size == 0 || (function.slots.is_empty() && !self.inputs.has_barriers);
        // Otherwise it is laid out for one row: interleaved, or in a block for each work-item.
        let most_lanes = match self.private.interleaved {
            _ if has_no_private || self.width == 1 => MAX_LANES,
            _ if self.inputs.has_barriers || !self.setting.is_thorough() => self.width,
            interleaved => interleaved.unwrap_or(MAX_LANES),
        };
        if most_lanes == self.width || self.inputs.has_sub_groups || may_spin(function) {
            return vec![single];
        }
        let most_rows = if has_no_private { self.extents[1].typical } else { 1 };
        let forced = self.setting.target.debug_value("parts").and_then(|text| text.split_once('x'));
        if let Some((Ok(parts @ 1..=8), Ok(rows @ 1..=8))) =
            forced.map(|(parts, rows)| (parts.parse::<u32>(), rows.parse::<u32>()))
        {
            return vec![Tile {
                parts: parts.next_power_of_two().min(if has_no_private { 8 } else { most_lanes / self.width }),
                rows: if has_no_private { rows.next_power_of_two() } else { 1 },
                ..single
            }];
        }
        let (size, only_computes) = (function.instructions().count(), self.only_computes(plan));

        let all =
            [1, 2, 4, 8, 16].into_iter().flat_map(|rows| [1, 2, 4, 8].map(|parts| Tile { parts, rows, ..single }));
        // Sixteen rows overflow a cache set, and pay only if they save writing half lines.
        let most_rows = if self.inputs.has_barriers { most_rows.min(8) } else { most_rows };
        let fits = |tile: &Tile| {
            tile.lanes() <= self.extents[0].typical.min(most_lanes)
                && tile.rows <= most_rows
                && (self.setting.known.is_some() || (tile.rows == 1 && only_computes))
                && tile.vectors() <= 16
                && size * tile.vectors() as usize <= TILE_SIZES[usize::from(self.setting.is_thorough())]
        };
        let laid_out_for = self.private.interleaved.filter(|_| !has_no_private);
        match laid_out_for.map(|lanes| Tile { parts: lanes / self.width, ..single }).filter(fits) {
            Some(tile) => vec![tile],
            None => all.filter(|tile| *tile == single || fits(tile)).collect(),
        }
    }

    fn assumable(&self, region: &PlannedRegion, tile: Tile) -> SecondaryMap<Value, bool> {
        let Some(known) = self.setting.known.filter(|_| tile.lanes() * tile.rows > 1) else {
            return SecondaryMap::new();
        };
        let function = &region.region.function;
        let span =
            |dimension| [tile.lanes(), tile.rows, 1][self.order.iter().position(|&it| it == dimension).unwrap_or(2)];
        let narrow_ids = self.params_where(function, |input| match input {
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
        let is_in_arguments =
            |index: usize| matches!(self.setting.info.args[index].kind, ArgKind::Image { .. } | ArgKind::Value { .. });
        let readable =
            self.params_where(function, |input| matches!(input, Input::Arg(index) if is_in_arguments(index)));
        assumable(function, &region.flow, &narrow_ids, &readable)
    }
}

//! The loops that take a group's work-items through one region, tile by tile.
//!
//! Specialised code has a copy of the region for whole tiles, which may make assumptions. A copy for one vector,
//! which makes none, takes the edges and the tiles that fail; general code mostly has only that one.

use crate::frame::Frame;
use crate::inputs::Input;
use crate::tiles::PlannedRegion;
use cruller_ir::*;
use cruller_passes::vectorize::{Copies, Entry, Mask, Plan, Tile, Vectorizer};

/// A work-group, or as many as are merged. Triples are in the frame's order, lanes first.
pub struct Group {
    /// The inputs that all work-items share.
    values: Vec<Option<Value>>,
    origins: [Value; 3],
    extents: [Value; 3],
    /// How many idle lanes come before each row's first work-item.
    skew: Value,
    scratch: Value,
    /// A row's length in the per-item state, and the whole group's.
    state_row: Value,
    state_count: Value,
}

impl Group {
    pub fn new(
        build: &mut Builder,
        frame: &Frame,
        values: Vec<Option<Value>>,
        origins: [Value; 3],
        extents: [Value; 3],
        scratch: Value,
    ) -> Self {
        let [origins, mut extents] = [origins, extents].map(|list| frame.order.map(|dimension| list[dimension]));
        let (width, mut skew) = (u64::from(frame.width), build.i64(0));
        if frame.inputs.has_sub_groups {
            let plane = build.binary(BinaryOp::Mul, extents[0], extents[1]);
            extents = [build.binary(BinaryOp::Mul, plane, extents[2]), build.i64(1), build.i64(1)];
        } else if !frame.setting.is_small() {
            // Vectors that start at a multiple of their width never cross a multiple of 2^31.
            let end = build.binary(BinaryOp::Add, origins[0], extents[0]);
            let (is_far, misalignment) = (
                build.compare_with(Predicate::UGt, end, 1 << 31),
                build.binary_with(BinaryOp::And, origins[0], width - 1),
            );
            skew = build.select(is_far, misalignment, skew);
        }
        let row = build.binary(BinaryOp::Add, extents[0], skew);
        let row = build.binary_with(BinaryOp::Add, row, width - 1);
        let state_row = build.binary_with(BinaryOp::And, row, !(width - 1));
        let plane = build.binary(BinaryOp::Mul, state_row, extents[1]);
        Self {
            values,
            origins,
            extents,
            skew,
            scratch,
            state_row,
            state_count: build.binary(BinaryOp::Mul, plane, extents[2]),
        }
    }

    /// An input's first lane, for the vector that starts at these local ids.
    fn input(&self, build: &mut Builder, frame: &Frame, input: Input, at: [Value; 3]) -> Value {
        let place =
            |dimension| frame.order.iter().position(|&it| it == dimension).expect("the order has every dimension");
        let private_after = |build: &mut Builder, items| {
            let bytes = build.binary_with(BinaryOp::Mul, items, frame.private.size);
            build.offset(self.scratch, bytes)
        };
        match input {
            Input::Query(Query::LocalId, dimension) => at[place(dimension)],
            Input::Query(Query::GlobalId, dimension) => {
                build.binary(BinaryOp::Add, self.origins[place(dimension)], at[place(dimension)])
            }
            Input::Query(Query::SubGroupId, _) => build.binary_with(BinaryOp::LShr, at[0], frame.width.ilog2().into()),
            Input::Query(Query::SubGroupLocalId, _) => build.i64(0),
            Input::LinearId => at[0],
            Input::StateBase => private_after(build, self.state_count),
            Input::StateCount => self.state_count,
            Input::StateIndex => {
                let plane = build.binary(BinaryOp::Mul, at[2], self.extents[1]);
                let row = build.binary(BinaryOp::Add, plane, at[1]);
                let (row, lane) =
                    (build.binary(BinaryOp::Mul, row, self.state_row), build.binary(BinaryOp::Add, at[0], self.skew));
                build.binary(BinaryOp::Add, row, lane)
            }
            Input::PrivateBlock if frame.inputs.has_barriers => {
                let index = self.input(build, frame, Input::StateIndex, at);
                private_after(build, index)
            }
            Input::PrivateBlock => self.scratch,
            Input::PrivateLane => build.i32(0),
            _ => unreachable!("{input:?} is shared"),
        }
    }

    /// Whether so many lanes from `x` on hold no idle one of the skew, and their ids cross no multiple of 2^31.
    fn is_plain_run(&self, build: &mut Builder, x: Value, lanes: u32) -> Value {
        let id = build.binary(BinaryOp::Add, self.origins[0], x);
        let within = build.binary_with(BinaryOp::And, id, (1 << 31) - 1);
        let stays = build.compare_with(Predicate::ULe, within, (1 << 31) - u64::from(lanes));
        let is_past_skew = build.compare_with(Predicate::SGe, x, 0);
        build.binary(BinaryOp::And, stays, is_past_skew)
    }

    /// The lanes of the vector at `x` that are work-items.
    fn lanes_in_range(&self, build: &mut Builder, x: Value, width: u32) -> Value {
        let lanes = build.constant_vector(Type::I32, 0..width.into());
        let left = build.binary(BinaryOp::Sub, self.extents[0], x);
        let left = build.binary_with(BinaryOp::SMin, left, width.into());
        let left = build.cast(CastOp::Trunc, left, Type::I32);
        let left = build.splat(left, width);
        let before_end = build.compare(Predicate::SLt, lanes, left);
        if build.function.constant(self.skew).is_some() {
            return before_end;
        }
        let skipped = build.binary_with(BinaryOp::SMin, x, 0);
        let skipped = build.cast(CastOp::Trunc, skipped, Type::I32);
        let skipped = build.splat(skipped, width);
        let index = build.binary(BinaryOp::Add, lanes, skipped);
        let after_start = build.compare_with(Predicate::SGe, index, 0);
        build.binary(BinaryOp::And, before_end, after_start)
    }
}

pub fn run_region(
    build: &mut Builder,
    vectorizer: &mut Vectorizer,
    frame: &Frame,
    region: &PlannedRegion,
    group: &Group,
    shared: &[Variable],
) {
    let at_start: Vec<_> = shared.iter().map(|&variable| build.get(variable)).collect();
    let mut emit = |build: &mut Builder, plan: &Plan, at: [Value; 3], mask: Mask, otherwise: Option<Block>| {
        let shapes = frame.param_shapes(plan.function);
        let inputs = frame.inputs.list.iter().zip(&group.values).zip(shapes).map(|((&input, known), shape)| {
            let rows = (0..if shape.by_row { plan.tile.rows } else { 1 }).map(|row| {
                let at = [at[0], build.binary_with(BinaryOp::Add, at[1], row.into()), at[2]];
                known.unwrap_or_else(|| group.input(build, frame, input, at))
            });
            rows.collect()
        });
        let args: Vec<_> = inputs.chain(at_start.iter().map(|&value| Copies::from_elem(value, 1))).collect();
        vectorizer.emit(build, plan, Entry { args: &args, mask, variables: shared, otherwise });
    };
    let (tile, zero) = (region.tile, build.i64(0));
    if region.is_shared {
        return emit(build, &frame.plan(region, Tile::single(frame.width), false), [zero; 3], None, None);
    }
    let is_skewed = !frame.setting.is_small() && !frame.inputs.has_sub_groups;
    let divides =
        |place: usize, span: u32| frame.extents[place].multiple.is_multiple_of(span) && !(place == 0 && is_skewed);
    let has_partial_vectors = !divides(0, frame.width);

    let planes = build.begin_loop(zero, group.extents[2]);
    let rows = build.begin_loop(zero, group.extents[1]);
    let start = build.binary(BinaryOp::Sub, zero, group.skew);
    let lanes = build.begin_loop(start, group.extents[0]);
    let corner = [lanes.index, rows.index, planes.index];
    let [mut ends, mut limits] = [[zero; 2]; 2];
    for (place, span) in [tile.lanes(), tile.rows].into_iter().enumerate() {
        ends[place] = build.binary_with(BinaryOp::Add, corner[place], span.into());
        limits[place] = build.binary(BinaryOp::SMin, ends[place], group.extents[place]);
    }

    let (fallback, next) = (build.new_block(), build.new_block());
    let mut needs_fallback = true;
    if (frame.setting.known.is_some() || tile.vectors() > 1) && frame.extents[0].typical >= tile.lanes() {
        let plan = frame.plan(region, tile, true);
        needs_fallback = plan.assumes();
        for (place, _) in
            [tile.lanes(), tile.rows].into_iter().enumerate().filter(|&(place, span)| !divides(place, span))
        {
            let mut is_whole = build.compare(Predicate::SLe, ends[place], group.extents[place]);
            if is_skewed && place == 0 {
                let is_plain = group.is_plain_run(build, corner[0], tile.lanes());
                is_whole = build.binary(BinaryOp::And, is_whole, is_plain);
            }
            build.continue_if(is_whole, fallback, Some(1));
            needs_fallback = true;
        }
        emit(build, &plan, corner, None, plan.assumes().then_some(fallback));
        build.jump(next, &[]);
    } else {
        build.jump(fallback, &[]);
    }
    if needs_fallback {
        build.block = fallback;
        let row = (tile.rows > 1).then(|| build.begin_loop(corner[1], limits[1]));
        let part = (tile.parts > 1).then(|| build.begin_loop(corner[0], limits[0]));
        let at = [part.map_or(corner[0], |it| it.index), row.map_or(corner[1], |it| it.index), corner[2]];
        let mask =
            (has_partial_vectors && frame.width > 1).then(|| [group.lanes_in_range(build, at[0], frame.width)].into());
        emit(build, &frame.plan(region, Tile::single(frame.width), false), at, mask, None);
        part.into_iter().for_each(|part| build.end_loop(part, frame.width.into()));
        row.into_iter().for_each(|row| build.end_loop(row, 1));
        build.jump(next, &[]);
    }
    build.block = next;
    build.end_loop(lanes, tile.lanes().into());
    build.end_loop(rows, tile.rows.into());
    build.end_loop(planes, 1);
}

//! Builds the entry point: it reads the launch, and runs the kernel's regions for each group of its box.

use crate::Setting;
use crate::inputs::{Input, Inputs, field};
use crate::item_loops::{Group, run_region};
use crate::layout::Layout;
use cruller_format::code::{Details, KernelCode, cpu::CpuCode};
use cruller_format::launch::{Launch, Work};
use cruller_format::program::ArgKind;
use cruller_ir::*;
use cruller_passes::vectorize::Vectorizer;
use std::mem::offset_of;

/// The entry point's parameters, which point to memory that does not change while it runs.
#[derive(Clone, Copy)]
struct Call {
    launch: Value,
    args: Value,
    work: Value,
}

pub fn build(layout: &Layout, inputs: &Inputs, setting: Setting) -> (Module, KernelCode) {
    let mut function = Function::new(setting.info.name.clone(), Type::VOID);
    let [launch, args, work] = [(); 3].map(|()| function.add_param(Function::ENTRY, Type::pointer(Space::Constant)));
    let call = Call { launch, args, work };
    let mut vectorizer = Vectorizer::new(&layout.module, setting.abilities(), setting.all_divergent());
    let build = &mut Builder::new(&mut function, Function::ENTRY);

    let kernel = layout.module.kernel();
    let mut values: Vec<_> = inputs
        .list
        .iter()
        .zip(kernel.params())
        .map(|(&input, &param)| of_launch(build, call, input, kernel[param].ty, setting))
        .collect();
    let (mut loops, mut origins, mut extents) = (Vec::new(), [None; 3], [None; 3]);
    for dimension in (0..3).rev() {
        let [first, mut end] = [offset_of!(Work, first_group), offset_of!(Work, end_group)]
            .map(|offset| field(build, work, offset + 8 * dimension, Type::I64));
        let mut group = first;
        if !inputs.merged[dimension] {
            let groups = build.begin_loop(first, end);
            (group, end) = (groups.index, build.binary_with(BinaryOp::Add, groups.index, 1));
            loops.push(groups);
        }
        let [size, total, offset] = [Query::EnqueuedLocalSize, Query::GlobalSize, Query::GlobalOffset]
            .map(|query| launch_query(build, call, query, dimension, setting));
        let (start, end) = (build.binary(BinaryOp::Mul, group, size), build.binary(BinaryOp::Mul, end, size));
        let is_full = setting.known.map_or(setting.info.uniform_groups_only, |known| known.uniform_groups);
        let is_flat = setting.known.is_some_and(|known| known.global_at_least[dimension] == 1);
        let extent = match () {
            () if is_flat => build.i64(1),
            () if is_full && !inputs.merged[dimension] => size,
            () => {
                let end = build.binary(BinaryOp::UMin, end, total);
                build.binary(BinaryOp::Sub, end, start)
            }
        };
        let origin = build.binary(BinaryOp::Add, start, offset);
        (origins[dimension], extents[dimension]) = (Some(origin), Some(extent));
        for (input, value) in inputs.list.iter().zip(&mut values) {
            *value = match *input {
                Input::Query(Query::GroupId, it) if it == dimension => Some(group),
                Input::Query(Query::LocalSize, it) if it == dimension => Some(extent),
                Input::GroupOrigin(it) if it == dimension => Some(origin),
                _ => *value,
            };
        }
    }
    let [origins, extents] =
        [origins, extents].map(|list| list.map(|value| value.expect("every dimension was visited")));
    let scratch = field(build, work, offset_of!(Work, scratch), Type::pointer(Space::Private));
    let group = Group::new(build, &layout.frame, values, origins, extents, scratch);
    run_regions(build, &mut vectorizer, layout, &group);
    loops.into_iter().rev().for_each(|groups| build.end_loop(groups, 1));
    build.end(Exit::Return(None));
    (vectorizer.finish(function), describe(layout, inputs))
}

/// For the start of the entry point.
pub fn probes_address(build: &mut Builder) -> Value {
    let work = *build.function.params().last().expect("the entry point has parameters");
    field(build, work, offset_of!(Work, probes), Type::pointer(Space::Global))
}

fn run_regions(build: &mut Builder, vectorizer: &mut Vectorizer, layout: &Layout, group: &Group) {
    let shared: Vec<_> = layout.shared.iter().map(|&ty| build.variable(ty)).collect();
    for (&variable, &ty) in shared.iter().zip(&layout.shared) {
        let nothing = build.undef(ty);
        build.set(variable, nothing);
    }
    // Nothing leads back to the first region, so its number stands for the end.
    let blocks: Vec<_> = layout.regions.iter().map(|_| build.new_block()).collect();
    for (index, region) in layout.regions.iter().enumerate() {
        if index > 0 {
            build.block = blocks[index];
        }
        let (end, successors) = (build.i32(0), &region.region.successors);
        shared.first().into_iter().for_each(|&next| build.set(next, end));
        run_region(build, vectorizer, &layout.frame, region, group, &shared);
        let edges = successors.iter().rev().map(|&next| blocks[next].into()).collect::<Vec<Edge>>();
        let exit = match &edges[..] {
            [] => Exit::Jump(blocks[0].into()),
            [only] => Exit::Jump(only.clone()),
            _ => Exit::Switch {
                selector: build.get(shared[0]),
                cases: successors[1..].iter().rev().map(|&next| next as u64).collect(),
                edges,
            },
        };
        build.end(exit);
    }
    build.block = blocks[0];
}

/// An input that is the same for the whole call.
fn of_launch(build: &mut Builder, call: Call, input: Input, ty: Type, setting: Setting) -> Option<Value> {
    use Query::*;
    let local = |build: &mut Builder| field(build, call.work, offset_of!(Work, local), ty);
    Some(match input {
        Input::Arg(index) => {
            let (arg, offset) = (&setting.info.args[index], setting.info.args[index].offset as usize);
            match arg.kind {
                ArgKind::Local => {
                    let (start, offset) = (local(build), field(build, call.args, offset, Type::I64));
                    build.offset(start, offset)
                }
                ArgKind::Value { .. } | ArgKind::Image { .. } if ty.space().is_some() => {
                    build.offset_by(call.args, offset as i64)
                }
                _ => field(build, call.args, offset, ty),
            }
        }
        Input::Query(query @ (GlobalSize | EnqueuedLocalSize | NumGroups | GlobalOffset | WorkDim), dimension) => {
            launch_query(build, call, query, dimension, setting)
        }
        Input::Work => build.bit_cast(call.work, ty),
        Input::Area(Area::Local) => local(build),
        Input::Area(Area::ProgramData) => field(build, call.launch, offset_of!(Launch, program_data), ty),
        _ => return None,
    })
}

fn launch_query(build: &mut Builder, call: Call, query: Query, dimension: usize, setting: Setting) -> Value {
    let offset = match (query, setting.known.map(|known| known.local_size).or(setting.info.required_group_size)) {
        (Query::EnqueuedLocalSize, Some(size)) => return build.i64(size[dimension].into()),
        (Query::GlobalOffset, _) if setting.known.is_some_and(|known| known.zero_offset) => return build.i64(0),
        (Query::EnqueuedLocalSize, _) => offset_of!(Launch, local_size),
        (Query::GlobalOffset, _) => offset_of!(Launch, global_offset),
        (Query::GlobalSize, _) => offset_of!(Launch, global_size),
        (Query::NumGroups, _) => offset_of!(Launch, num_groups),
        _ => offset_of!(Launch, work_dim),
    };
    field(build, call.launch, offset + 8 * dimension, Type::I64)
}

fn describe(layout: &Layout, inputs: &Inputs) -> KernelCode {
    let frame = &layout.frame;
    let mut granule = [1; 3];
    for region in layout.regions.iter().filter(|_| frame.setting.known.is_some()) {
        for (dimension, span) in frame.order.into_iter().zip([region.tile.lanes(), region.tile.rows]) {
            granule[dimension] = if inputs.merged[dimension] { span } else { 1 };
        }
    }
    let details = CpuCode {
        scratch_fixed: if inputs.has_barriers {
            0
        } else {
            frame.private.size * u64::from(layout.regions[0].tile.lanes().max(frame.private.interleaved.unwrap_or(0)))
        },
        scratch_per_item: if inputs.has_barriers { frame.private.size + layout.item_bytes } else { 0 },
        lane_dimension: frame.order[0] as u32,

        granule,
        merged: inputs.merged,
        ..CpuCode::default()
    };
    KernelCode { lanes: frame.width, details: Details::Cpu(details), ..KernelCode::default() }
}

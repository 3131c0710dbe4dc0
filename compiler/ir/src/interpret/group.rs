//! Runs a work-group: barriers, and the operations of its sub-groups.
//!
//! The active work-items of a sub-group operation are those that wait at the earliest such instruction. That matches
//! reconvergence after branches, but not where work-items skip the operation in some turns of a loop.

use super::item::{Item, Place};
use super::machine::{Lanes, Machine};
use super::{Error, arithmetic, in_order, points};
use crate::{BinaryOp, Collective, Instruction, Op, Type};

pub fn run(machine: &mut Machine, group: [u64; 3]) -> Result<(), Error> {
    for &local in &machine.locals {
        machine.memory.contents(local).fill(machine.launch.unspecified);
    }
    let range = &machine.launch.range;
    let local_size = std::array::from_fn(|d| range.local[d].min(range.global[d] - group[d] * range.local[d]));
    let places =
        (0..).zip(points(local_size)).map(|(linear_id, local_id)| Place { group, local_size, local_id, linear_id });
    let mut items: Vec<_> = places.map(|place| Item::new(machine, place)).collect();
    let backwards = machine.launch.backwards;
    loop {
        let sub_groups = items.chunks_mut(machine.module.sub_group_size.max(1) as usize);
        // The work-group functions rely on sub-groups taking their turns in order.
        in_order(backwards && !machine.has_sub_groups, sub_groups)
            .try_for_each(|items| run_sub_group(machine, items))?;
        let Some(first) = items.iter().find(|item| item.waiting_at().is_some()) else { return Ok(()) };
        let barrier = first.progress();
        if items.iter().any(|item| item.progress() != barrier) {
            return Err(first.fault("not all of the group reaches this barrier"));
        }
        items.iter_mut().for_each(|item| item.resume(&[]));
    }
}

/// Runs until each work-item has ended or waits at a barrier.
fn run_sub_group<'m>(machine: &mut Machine<'m>, items: &mut [Item<'m>]) -> Result<(), Error> {
    loop {
        in_order(machine.launch.backwards, items.iter_mut()).try_for_each(|item| item.run(machine))?;
        let waiting = items.iter().filter_map(|item| Some((item.progress(), item.waiting_at()?)));
        let earliest = waiting.filter(|(_, at)| at.op != Op::Barrier).min_by(|a, b| a.0.cmp(&b.0));
        let Some((progress, instruction)) = earliest else { return Ok(()) };

        let mut active: Vec<_> = items.iter().map(|item| (item.progress() == progress).then_some(item)).collect();
        active.resize(machine.module.sub_group_size.max(1) as usize, None);
        let results =
            (0..items.len()).map(|id| active[id].map(|item| exchange(machine, instruction, &active, id, item)));
        for (result, item) in results.collect::<Vec<_>>().into_iter().zip(&mut *items) {
            result.inspect(|result| item.resume(result));
        }
    }
}

/// The result of a sub-group operation for the work-item at `id`.
fn exchange(machine: &Machine, instruction: &Instruction, active: &[Option<&Item>], id: usize, item: &Item) -> Lanes {
    let ty = instruction.ty;
    let lane = |lane: usize| match instruction.op {
        Op::Collective(collective, op) => {
            let identity = op.identity(ty).into();
            let values = active.iter().map(|other| other.map_or(identity, |other| other.operand(0)[lane]));
            combine(collective, op, ty, values.collect())[id]
        }
        Op::SubGroupShuffle => {
            let source = active[item.operand(1)[0] as usize % active.len()];
            source.map_or(machine.unspecified(ty), |source| source.operand(0)[lane])
        }
        _ => active.iter().rev().fold(0, |bits, other| bits << 1 | other.map_or(0, |other| other.operand(0)[0])),
    };
    (0..ty.lanes.into()).map(lane).collect()
}

fn combine(collective: Collective, op: BinaryOp, ty: Type, mut values: Vec<u128>) -> Vec<u128> {
    let identity = op.identity(ty).into();
    let is_scan = matches!(collective, Collective::InclusiveScan | Collective::ExclusiveScan);
    for distance in (0..collective.span(values.len() as u32).ilog2()).map(|step| 1 << step) {
        let partner = |id: usize| if is_scan { id.checked_sub(distance) } else { Some(id ^ distance) };
        let step = |id| partner(id).and_then(|other| arithmetic::binary(op, ty, values[id], values[other]));
        values = (0..values.len()).map(|id| step(id).unwrap_or(values[id])).collect();
    }
    if collective == Collective::ExclusiveScan {
        values.insert(0, identity);
    }
    values
}

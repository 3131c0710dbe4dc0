//! Reorders straight code so that a thread has other work while it waits for a result.
//!
//! This is list scheduling by the longest path to the end, before registers are allocated. When the new order would
//! take too many registers, it goes on in the old one.

use crate::allocate::AVAILABLE;
use crate::lives::{Lives, lives, pressure};
use crate::machine::{Code, Kind, REGISTER, Step, Variable};
use crate::tidy::flag_in;
use cruller_gen_isa::message::{Access, Space};
use cruller_gen_isa::{Chip, Message, Opcode, Place};
use std::collections::HashMap;

/// The most steps that are ordered together, which keeps the time linear.
const WINDOW: usize = 128;
/// The registers left for the allocator's holes.
const MARGIN: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Register(Variable, u32),
    Flag(u8),
    Accumulator,
    Memory {
        local: bool,
    },
    /// Every step reads it, so one that writes it keeps its place.
    Order,
}

#[derive(Clone, Default)]
struct Node {
    /// Each with the cycles that it must wait for this one.
    successors: Vec<(usize, u32)>,
    waiting_for: u32,
    /// The cycles from here to the end.
    height: u32,
    ready_at: u32,
}

pub fn schedule(chip: &Chip, code: &mut Code) {
    let lives = lives(code);
    let (pressure, mut start) = (pressure(code, &lives), 0);
    while start < code.steps.len() {
        let length = code.steps[start..].iter().take(WINDOW).take_while(|step| !step.is_boundary()).count();
        let most = pressure[start..=start + length].iter().copied().max().unwrap_or(0);
        let spare = ((AVAILABLE as u32 - MARGIN) * REGISTER).saturating_sub(most);
        if length > 2 && spare > 0 {
            let steps = code.steps[start..start + length].to_vec();
            let costs: Vec<_> =
                steps.iter().zip(start as u32..).map(|(step, at)| cost(code, &lives, step, at)).collect();
            let order = order(graph(chip, &steps), &steps, &costs, spare);
            order.into_iter().zip(&mut code.steps[start..]).for_each(|(old, new)| *new = steps[old]);
        }
        start += length.max(1);
    }
}

/// The bytes that are in use sooner if the step runs early.
fn cost(code: &Code, lives: &Lives, step: &Step, position: u32) -> u32 {
    let data = step.variables[0].map(|variable| (&code.variables[variable], lives[variable].start));
    data.filter(|&(data, start)| start == position || !data.is_merged).map_or(0, |(data, _)| data.bytes)
}

/// Rough cycles until the result can be used.
fn latency(chip: &Chip, step: &Step) -> u32 {
    match step.instruction.send.and_then(|send| Message::decode(chip, &send)) {
        Some(Message::Sampler { .. }) => 300,
        Some(Message::Untyped { space: Space::LOCAL, .. } | Message::Bytes { space: Space::LOCAL, .. }) => 60,
        Some(_) => 200,
        None if step.instruction.opcode == Opcode::Math => 24,
        None => 12,
    }
}

/// Visits what a step uses, and says whether it writes that.
fn resources(chip: &Chip, step: &Step, mut visit: impl FnMut(Resource, bool)) {
    let it = &step.instruction;
    for (slot, variable, registers) in step.accesses() {
        registers.for_each(|register| visit(Resource::Register(variable, register), slot == 0));
    }
    let flags = [
        it.predicate.map(|_| it.flag.0),
        flag_in(&it.source[0]),
        it.writes_flag().then_some(it.flag.0),
        flag_in(&it.destination),
    ];
    flags
        .into_iter()
        .enumerate()
        .for_each(|(at, flag)| flag.into_iter().for_each(|flag| visit(Resource::Flag(flag), at > 1)));
    if it.uses_accumulator_implicitly() || it.destination.is_accumulator() {
        visit(Resource::Accumulator, true);
    }
    let is_special = |slot: usize| {
        let operand = step.reg(slot).operand;
        let is_ordinary = operand.is_null() || operand.is_accumulator() || flag_in(&operand).is_some();
        step.variables[slot].is_none() && !is_ordinary && !matches!(operand.place, Place::Immediate(_))
    };
    let mut keeps_place = step.kind == Kind::Await || is_special(0) || is_special(1);
    match it.send.and_then(|send| Message::decode(chip, &send)) {
        Some(
            Message::Untyped { access, space, .. }
            | Message::Bytes { access, space, .. }
            | Message::Block { access, space, .. },
        ) => visit(
            Resource::Memory { local: space == Space::LOCAL },
            access == Access::Write || step.kind == Kind::Volatile,
        ),
        Some(Message::Atomic { space, .. }) => visit(Resource::Memory { local: space == Space::LOCAL }, true),
        Some(Message::Typed { .. }) => visit(Resource::Memory { local: false }, true),
        Some(Message::Sampler { .. }) | None => {}
        Some(_) => keeps_place = true,
    }
    visit(Resource::Order, keeps_place);
}

fn graph(chip: &Chip, steps: &[Step]) -> Vec<Node> {
    let mut nodes = vec![Node::default(); steps.len()];
    let latencies: Vec<_> = steps.iter().map(|step| latency(chip, step)).collect();
    // The last writer, and the readers since.
    let mut users = HashMap::<Resource, (Option<usize>, Vec<usize>)>::new();
    for (index, step) in steps.iter().enumerate() {
        resources(chip, step, |resource, writes| {
            let (writer, readers) = users.entry(resource).or_default();
            let carries_result = !writes && matches!(resource, Resource::Register(..) | Resource::Flag(_));
            let after_writer = writer.map(|writer| (writer, if carries_result { latencies[writer] } else { 0 }));
            let after_readers = readers.iter().filter(|_| writes).map(|&reader| (reader, 0));
            for (earlier, cycles) in after_writer.into_iter().chain(after_readers).filter(|it| it.0 != index) {
                nodes[earlier].successors.push((index, cycles));
                nodes[index].waiting_for += 1;
            }
            if writes {
                *writer = Some(index);
                readers.clear();
            } else {
                readers.push(index);
            }
        });
    }
    for index in (0..nodes.len()).rev() {
        let onward = nodes[index].successors.iter().map(|&(next, cycles)| cycles + nodes[next].height).max();
        nodes[index].height =
            onward.unwrap_or(0).max(if steps[index].variables[0].is_some() { latencies[index] } else { 0 });
    }
    nodes
}

/// A step that runs before its turn in the old order takes its cost from `spare` until that turn comes.
fn order(mut nodes: Vec<Node>, steps: &[Step], costs: &[u32], mut spare: u32) -> Vec<usize> {
    let mut ready: Vec<_> = (0..nodes.len()).filter(|&index| nodes[index].waiting_for == 0).collect();
    let (mut order, mut borrowed, mut oldest, mut now) = (Vec::new(), vec![None; nodes.len()], 0, 0);
    while !ready.is_empty() {
        let affordable = (0..ready.len()).filter(|&at| ready[at] == oldest || costs[ready[at]] <= spare);
        let rank =
            |&at: &usize| (nodes[ready[at]].ready_at.max(now), std::cmp::Reverse(nodes[ready[at]].height), ready[at]);
        let index = ready.swap_remove(affordable.min_by_key(rank).expect("the oldest step is ready"));
        let cost = if index == oldest { 0 } else { costs[index] };
        (borrowed[index], spare) = (Some(cost), spare - cost);
        while let Some(&Some(cost)) = borrowed.get(oldest) {
            (spare, oldest) = (spare + cost, oldest + 1);
        }
        now = now.max(nodes[index].ready_at);
        for (next, cycles) in std::mem::take(&mut nodes[index].successors) {
            nodes[next].ready_at = nodes[next].ready_at.max(now + cycles);
            nodes[next].waiting_for -= 1;
            ready.extend((nodes[next].waiting_for == 0).then_some(next));
        }
        now += u32::from(steps[index].instruction.channels / 4).max(2);
        order.push(index);
    }
    order
}

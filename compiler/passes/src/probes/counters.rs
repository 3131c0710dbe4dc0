//! Turns counts into additions to memory. All that a block counts by constant amounts follows from one counter.

use super::{Costs, Points, Word, before_returns, prepend};
use cruller_format::probes::{Cost, Probes, Sum};
use cruller_ir::*;
use std::collections::{BTreeMap, HashMap};

/// The kernel's counters are cleared and added up so many at a time.
const BATCH: u32 = 8;

/// The kernel counts in private memory, which the back end can keep in registers or work out from a loop's bounds,
/// and adds that to the block when it returns.
pub fn lower(
    function: &mut Function,
    block: Value,
    points: &Points,
    costs: &Costs,
    probes: &mut Probes,
    is_kernel: bool,
) {
    let (first, start) = (probes.counters, Probes::site_start(probes.sites.len()) + probes.counters as usize);
    let slot = is_kernel.then(|| function.slots.push(SlotData { size: 0, alignment: 8 }));
    let memory = |build: &mut Builder| match slot {
        Some(slot) => build.push(Op::Slot(slot), Type::pointer(Space::Private), &[]),
        None => Word::at(build, block, start).0,
    };
    for at in cfg::reverse_postorder(function) {
        let mut by_line = BTreeMap::new();
        costs.by_line(function, at).for_each(|(line, cycles)| *by_line.entry(line - 1).or_insert(0.0) += cycles);
        let body = std::mem::take(&mut function[at].body);
        let build = &mut Builder::new(function, at);
        let (one, mut counters) = (build.i64(1), HashMap::new());
        let mut counter_of = |build: &mut Builder, probes: &mut Probes, amount: Value| {
            *counters.entry(amount).or_insert_with(|| {
                let memory = memory(build);
                Word::at(build, memory, (probes.counters - first) as usize).add(build, amount);
                probes.counters += 1;
                probes.counters - 1
            })
        };
        for value in body {
            let Instruction { op: Op::Count(counter), ref args, line, .. } = build.function[value] else {
                build.function[at].body.push(value);
                continue;
            };
            let (amount, factor) = build.function.constant(args[0]).map_or((args[0], 1), |number| (one, number as i32));
            if factor != 0 {
                let term = (counter_of(build, probes, amount), factor);
                sum_of(probes, counter, line).push(term);
            }
        }
        for (line, cycles) in by_line {
            let counter = counter_of(build, probes, one);
            probes.points[points[at] as usize].costs.push(Cost { line, counter, cycles });
        }
    }

    let Some(slot) = slot else { return };
    probes.counters = first + (probes.counters - first).next_multiple_of(BATCH);
    let (bytes, batch) = (8 * u64::from(probes.counters - first), Type::I64.with_lanes(BATCH));
    function.slots[slot].size = bytes;
    let own = prepend(function, Function::ENTRY, |build| {
        let (own, zeros) = (memory(build), build.constant(batch, 0));
        for index in (0..probes.counters - first).step_by(BATCH as usize) {
            Word::at(build, own, index as usize).set(build, zeros);
        }
        own
    });
    before_returns(function, |build| {
        let (zero, end, shared) = (build.i64(0), build.i64(bytes), Word::at(build, block, start));
        let batches = build.begin_loop(zero, end);
        let [from, to] = [own, shared.0].map(|start| build.offset(start, batches.index));
        let counts = build.load(batch, from, Word::ACCESS);
        Word(to).add(build, counts);
        build.end_loop(batches, batch.bytes().into());
    });
}

fn sum_of(probes: &mut Probes, counter: Counter, line: u32) -> &mut Sum {
    let (counter, line) = match counter {
        Counter::Flow(flow) => return &mut probes.flows[flow as usize].counted,
        Counter::Line(counter) => (counter, &mut probes.lines[line as usize - 1]),
    };
    match counter {
        LineCounter::Lanes => &mut line.lanes,
        LineCounter::ActiveLanes => &mut line.active_lanes,
        LineCounter::Gathers => &mut line.gathers,
        LineCounter::Scatters => &mut line.scatters,
    }
}

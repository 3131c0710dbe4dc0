//! Turns counts into additions to memory. All that a block counts by constant amounts follows from one counter.

use super::{Costs, Points, Word, before_returns, prepend};
use cruller_format::probes::{Cost, Probes, Sum};
use cruller_ir::*;
use std::collections::{BTreeMap, HashMap};

/// The kernel's counters are cleared and added up so many at a time.
const BATCH: u32 = 8;

/// What one count of a counter stands for. The copies of an unrolled block mean the same, and share their counters.
#[derive(Default, PartialEq, Eq, Hash)]
struct Meaning {
    /// Each with its line, and a factor.
    counts: Vec<(Counter, u32, i32)>,
    /// Each line's cycles, as the bits of an `f32`.
    costs: Vec<(u32, u32)>,
    point: u32,
}

impl Meaning {
    fn add_counter(&self, probes: &mut Probes) -> u32 {
        let counter = probes.counters;
        probes.counters += 1;
        self.counts.iter().for_each(|&(of, line, factor)| sum_of(probes, of, line).push((counter, factor)));
        let cost = |&(line, cycles): &(u32, u32)| Cost { line: line - 1, counter, cycles: f32::from_bits(cycles) };
        probes.points[self.point as usize].costs.extend(self.costs.iter().map(cost));
        counter
    }
}

/// Removes a block's counts, and sorts them by their amounts. `None` stands for each run of the block.
fn take_counts(function: &mut Function, block: Block, point: u32, costs: &Costs) -> BTreeMap<Option<Value>, Meaning> {
    let (mut meanings, mut by_line) = (BTreeMap::<_, Meaning>::new(), BTreeMap::new());
    costs.by_line(function, block).for_each(|(line, cycles)| *by_line.entry(line).or_insert(0f32) += cycles);
    if !by_line.is_empty() {
        let costs = by_line.into_iter().map(|(line, cycles)| (line, cycles.to_bits())).collect();
        meanings.insert(None, Meaning { costs, point, ..Meaning::default() });
    }
    for value in std::mem::take(&mut function[block].body) {
        let Instruction { op: Op::Count(counter), ref args, line, .. } = function[value] else {
            function[block].body.push(value);
            continue;
        };
        let (amount, factor) = function.constant(args[0]).map_or((Some(args[0]), 1), |number| (None, number as i32));
        meanings.entry(amount).or_default().counts.push((counter, line, factor));
    }
    meanings
}

/// Where a function counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Block,
    /// The back end can keep that in registers, or work it out from a loop's bounds. A return adds it to the block.
    Private,
}

pub fn lower(function: &mut Function, block: Value, points: &Points, costs: &Costs, probes: &mut Probes, home: Home) {
    let (first, start) = (probes.counters, Probes::site_start(probes.sites.len()) + probes.counters as usize);
    let slot = (home == Home::Private).then(|| function.slots.push(SlotData { size: 0, alignment: 8 }));
    let memory = |build: &mut Builder| match slot {
        Some(slot) => build.push(Op::Slot(slot), Type::pointer(Space::Private), &[]),
        None => Word::at(build, block, start).0,
    };
    let mut counters = HashMap::new();
    for at in cfg::reverse_postorder(function) {
        for (amount, meaning) in take_counts(function, at, points[at], costs) {
            let counter = *counters.entry(meaning).or_insert_with_key(|meaning| meaning.add_counter(probes));
            let build = &mut Builder::new(function, at);
            let (memory, amount) = (memory(build), amount.unwrap_or_else(|| build.i64(1)));
            Word::at(build, memory, (counter - first) as usize).add(build, amount);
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

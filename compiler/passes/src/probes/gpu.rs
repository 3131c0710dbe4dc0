//! Probes for a GPU, where each thread runs one work-item.
//!
//! A thread has a block of its own, in private memory. When it returns, its sub-group adds theirs to one of
//! [`Probes::SHARED_BLOCKS`] blocks. So times are summed over work-items, and so weigh a line by its active lanes.

use super::{Word, before_returns, insert_probes, prepend};
use cruller_format::probes::{Header, Probes, Site, Tile};
use cruller_ir::{BinaryOp::*, *};
use std::collections::BTreeSet;

/// `shared` makes the address of the shared blocks, as a global pointer.
pub fn insert_gpu_probes(module: &mut Module, probes: &mut Probes, shared: impl FnOnce(&mut Builder) -> Value) {
    let width = module.sub_group_size;
    probes.tiles = vec![Tile { width, parts: 1, rows: 1 }];
    module.functions.values_mut().for_each(|function| count_lanes(function, width));
    let slot = module.kernel_mut().slots.push(SlotData { size: 0, alignment: 8 });
    let address = |build: &mut Builder| build.push(Op::Slot(slot), Type::pointer(Space::Private), &[]);
    insert_probes(module, probes, 4, address);

    let (kernel, bytes) = (module.kernel_mut(), 8 * probes.words() as u64);
    kernel.slots[slot].size = bytes;
    let body = kernel.vacate_entry();
    let build = &mut Builder::new(kernel, Function::ENTRY);
    let (start, own, shared) = (build.push(Op::Clock, Type::I64, &[]), address(build), shared(build));
    let (zero, end) = (build.i64(0), build.i64(bytes));
    let words = build.begin_loop(zero, end);
    Word(build.offset(own, words.index)).set(build, zero);
    build.end_loop(words, 8);
    build.enter(body);

    before_returns(kernel, |build| {
        let group = build.query(Query::GroupId, 0);
        let number = build.binary_with(URem, group, Probes::SHARED_BLOCKS as u64);
        let offset = build.binary_with(Mul, number, bytes);
        let block = build.offset(shared, offset);
        let measured = Word::at(build, own, Header::Ticks as usize).get(build);
        // First arrivals are not sums: a shared block keeps those of the first thread to bring any.
        for site in 0..probes.sites.len() {
            let [from, to] =
                [own, block].map(|it| Word::at(build, it, Probes::site_start(site) + Site::First as usize));
            let arrival = from.get(build);
            from.set(build, zero);
            as_leader(build, arrival, AtomicOp::CompareExchange, &[to.0, zero, arrival]);
        }
        let words = build.begin_loop(zero, end);
        let [from, to] = [own, block].map(|start| Word(build.offset(start, words.index)));
        let amount = from.get(build);
        add_all(build, to, amount);
        build.end_loop(words, 8);

        // Clearing the block and adding it up are the probes' own time.
        let now = build.push(Op::Clock, Type::I64, &[]);
        let whole = build.binary(Sub, now, start);
        let extra = build.binary(Sub, whole, measured);
        for word in [Header::Ticks, Header::OwnTicks] {
            let word = Word::at(build, block, word as usize);
            add_all(build, word, extra);
        }
    });
}

/// Whether this is the first of the active lanes.
fn leads(build: &mut Builder) -> Value {
    let always = build.constant(Type::BOOL, 1);
    let active = build.push(Op::Ballot, Type::I32, &[always]);
    let (first, lane) = (build.unary(UnaryOp::Ctz, active), build.query(Query::SubGroupLocalId, 0));
    let lane = build.cast(CastOp::Trunc, lane, Type::I32);
    build.compare(Predicate::Eq, first, lane)
}

fn add_all(build: &mut Builder, word: Word, amount: Value) {
    let total = build.push(Op::Collective(Collective::Reduce, Add), Type::I64, &[amount]);
    as_leader(build, total, AtomicOp::Add, &[word.0, total]);
}

/// Has one lane do an atomic operation, unless its `amount` is zero.
fn as_leader(build: &mut Builder, amount: Value, op: AtomicOp, args: &[Value]) {
    let (is_leader, matters, done) = (leads(build), build.compare_with(Predicate::Ne, amount, 0), build.new_block());
    let acts = build.binary(And, is_leader, matters);
    build.continue_if(acts, done, None);
    build.push(Op::Atomic(op), Type::I64, args);
    build.enter(done);
}

/// Counts an access whose lanes lie further apart than twice what consecutive ones would.
fn count_scattered(build: &mut Builder, address: Value, bytes: u64, counter: LineCounter) {
    let line = std::mem::take(&mut build.line);
    let whole = build.bit_cast(address, Type::I64);
    let least = build.push(Op::Collective(Collective::Reduce, UMin), Type::I64, &[whole]);
    let distance = build.binary(Sub, whole, least);
    let is_far = build.compare_with(Predicate::UGe, distance, 2 * bytes);
    let far = build.push(Op::Ballot, Type::I32, &[is_far]);
    let (is_leader, any) = (leads(build), build.compare_with(Predicate::Ne, far, 0));
    let counts = build.binary(And, is_leader, any);
    let amount = build.cast(CastOp::ZExt, counts, Type::I64);
    build.line = line;
    build.push(Op::Count(Counter::Line(counter)), Type::VOID, &[amount]);
}

/// Widens a work-item's counts, and counts the lanes of each line that has code in a block.
fn count_lanes(function: &mut Function, width: u32) {
    for block in cfg::reverse_postorder(function) {
        let code = function[block].body.iter().map(|&value| &function[value]);
        let lines: BTreeSet<_> =
            code.filter(|it| it.line != 0 && !matches!(it.op, Op::Count(_))).map(|it| it.line).collect();
        if lines.is_empty() {
            continue;
        }
        prepend(function, block, |build| {
            let (is_leader, [none, one, all]) = (leads(build), [0, 1, width.into()].map(|number| build.i64(number)));
            let lanes = build.select(is_leader, all, none);
            for line in lines {
                build.line = line;
                for (counter, amount) in [(LineCounter::Lanes, lanes), (LineCounter::ActiveLanes, one)] {
                    build.push(Op::Count(Counter::Line(counter)), Type::VOID, &[amount]);
                }
            }
        });
    }
    Builder::rewrite(function, |build, value| {
        let Instruction { op, ty, args, line, .. } = build.function[value].clone();
        match op {
            Op::Count(Counter::Flow(_)) => {
                build.line = 0;
                build.function[value].args[0] = build.cast(CastOp::ZExt, args[0], Type::I64);
            }
            Op::Load(_) | Op::Store(_) if line != 0 && build.ty(args[0]).space() == Some(Space::Global) => {
                let (counter, ty) =
                    args.get(1).map_or((LineCounter::Gathers, ty), |&it| (LineCounter::Scatters, build.ty(it)));
                count_scattered(build, args[0], (width * ty.bytes().max(4)).into(), counter);
            }
            _ => {}
        }
        None
    });
}

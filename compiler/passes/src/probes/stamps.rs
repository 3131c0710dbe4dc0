//! The code that reads the clock.
//!
//! Reading it takes longer than many a point does. So a site counts its arrivals down, and only now and then opens a
//! sample, which the next site closes. The briefer the sample, the more arrivals the site then skips.

use super::{Word, before_returns};
use cruller_format::probes::{Header, Probes, Site};
use cruller_ir::BinaryOp::*;
use cruller_ir::*;

/// The ticks that a point should run for between two samples.
const INTERVAL: u64 = 1 << 16;
/// The most ticks that a sample stands for beyond its own, so that one interrupt is not taken for many.
const MOST_IMPLIED: u64 = 32 * INTERVAL;

fn header(build: &mut Builder, block: Value, word: Header) -> Word {
    Word::at(build, block, word as usize)
}

fn clock(build: &mut Builder) -> Value {
    build.push(Op::Clock, Type::I64, &[])
}

/// Sets a word that is still zero.
fn set_once(build: &mut Builder, word: Word, value: Value) {
    let old = word.get(build);
    let is_unset = build.compare_with(Predicate::Eq, old, 0);
    let new = build.select(is_unset, value, old);
    word.set(build, new);
}

pub fn site(build: &mut Builder, block: Value, site: usize) {
    let start = Probes::site_start(site);
    let [left, first] = [Site::Left, Site::First].map(|word| Word::at(build, block, start + word as usize));
    let (done, open, minus_one) = (build.new_block(), header(build, block, Header::Open), build.i64(u64::MAX));
    let (still_left, other) = (left.add(build, minus_one), open.get(build));
    let either = build.binary(Or, still_left, other);
    let is_needed = build.compare_with(Predicate::SLt, either, 0);
    build.continue_if(is_needed, done, Some(0));

    let now = clock(build);
    close(build, block, now);
    let (still_left, origin) = (left.get(build), header(build, block, Header::Origin).get(build));
    let (is_due, since) = (build.binary_with(AShr, still_left, 63), build.binary(Sub, now, origin));
    let opened = build.binary_with(And, is_due, (8 * start as u64).wrapping_neg());
    open.set(build, opened);
    set_once(build, first, since);
    let one = build.i64(1);
    header(build, block, Header::Stamps).add(build, one);
    let then = clock(build);
    let own = build.binary(Sub, then, now);
    header(build, block, Header::Opened).set(build, then);
    header(build, block, Header::OwnTicks).add(build, own);
    build.enter(done);
}

/// Ends the sample that is open, if any is.
fn close(build: &mut Builder, block: Value, now: Value) {
    let (open, done, zero) = (header(build, block, Header::Open).get(build), build.new_block(), build.i64(0));
    let is_open = build.compare_with(Predicate::Ne, open, 0);
    build.continue_if(is_open, done, None);
    let offset = build.binary(Sub, zero, open);
    let site = build.offset(block, offset);
    let [skip, left, sum, weights] =
        [Site::Skip, Site::Left, Site::Ticks, Site::Weight].map(|word| Word::at(build, site, word as usize));

    let (opened, skipped) = (header(build, block, Header::Opened).get(build), skip.get(build));
    let (ticks, weight) = (build.binary(Sub, now, opened), build.binary_with(Add, skipped, 1));
    // A thread that moves to another core may see the clock go back.
    let ticks = build.binary_with(SMax, ticks, 1);
    let implied = build.binary(Mul, ticks, skipped);
    let implied = build.binary_with(UMin, implied, MOST_IMPLIED);
    let weighted = build.binary(Add, ticks, implied);
    sum.add(build, weighted);
    weights.add(build, weight);

    // The first samples find cold caches, so the gaps grow step by step.
    let (interval, bounded) = (build.i32(INTERVAL as u32), build.binary_with(UMin, ticks, 2 * INTERVAL));
    let narrow = build.cast(CastOp::Trunc, bounded, Type::I32);
    let wanted = build.binary(UDiv, interval, narrow);
    let (wanted, most) = (build.cast(CastOp::ZExt, wanted, Type::I64), build.binary_with(Mul, weight, 4));
    let next = build.binary(UMin, wanted, most);
    skip.set(build, next);
    let next_weight = build.binary_with(Add, next, 1);
    left.add(build, next_weight);
    build.enter(done);
}

/// Times each call of the kernel, and measures what reading the clock costs.
pub fn prologue_and_epilogue(function: &mut Function, block: Value) {
    let build = &mut Builder::new(function, Function::ENTRY);
    let (start, again, one) = (clock(build), clock(build), build.i64(1));
    let empty = build.binary(Sub, again, start);
    for (word, amount) in [(Header::EmptyTicks, empty), (Header::OwnTicks, empty), (Header::Calls, one)] {
        header(build, block, word).add(build, amount);
    }
    let origin = header(build, block, Header::Origin);
    set_once(build, origin, start);
    before_returns(function, |build| {
        let (now, none) = (clock(build), build.i64(0));
        close(build, block, now);
        header(build, block, Header::Open).set(build, none);
        let ticks = build.binary(Sub, now, start);
        header(build, block, Header::Ticks).add(build, ticks);
    });
}

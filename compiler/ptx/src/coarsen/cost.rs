//! Estimates what a tile costs. The unit is a warp's turn to issue, of which a multiprocessor has four in a cycle.

use super::{Parting, Plan, Shape};
use crate::variance::{DATA, GROUPS, LANE};
use cranelift_entity::SecondaryMap;
use cruller_format::code::Specialization;
use cruller_format::code::ptx::WARP;
use cruller_ir::*;
use cruller_passes::analysis::Loops;

/// Starting a block, which its warps share.
const BLOCK_START: f32 = 576.0;
/// The wait for a thread's first loads that other warps do not hide.
const LATENCY: f32 = 64.0;
/// Moving a byte for each lane to or from the device's memory.
const BYTE: f32 = 6.0;
const LOOP_ROUNDS: f32 = 16.0;

const REGISTERS: u32 = 1 << 16;
/// What a thread takes beyond its live values, and the most that leaves enough warps to hide latency.
const SPARE_REGISTERS: u32 = 16;
const MOST_REGISTERS: u32 = 128;
/// The local memory for each thread that does so, and the most for a block on any GPU.
const LOCAL_PER_THREAD: u32 = 96;
const MOST_LOCAL: u32 = 48 << 10;
/// The bytes that one load of a thread can count on in the first cache.
const CACHE_PER_THREAD: u32 = 32;

fn group_size(known: &Specialization) -> u32 {
    known.local_size.iter().product()
}

pub fn loads_buffer(kernel: &Function, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Load(_) => is_in_buffer(kernel, instruction),
        ref op => matches!(op, Op::Image(..)),
    }
}

fn is_in_buffer(kernel: &Function, access: &Instruction) -> bool {
    !matches!(kernel[access.args[0]].ty.space(), Some(Space::Local | Space::Private))
}

/// Whether there are still enough blocks and threads to keep every multiprocessor busy.
pub fn fills_device(shape: Shape, known: &Specialization) -> bool {
    let blocks = known.groups_at_least.iter().map(|&n| u64::from(n)).product::<u64>() / u64::from(shape.copies(GROUPS));
    let resident = u64::from(known.threads);
    (0..2).all(|d| shape.0[d] <= known.groups_at_least[d])
        && blocks * u64::from(group_size(known)) >= resident * 3 / 4
        && blocks >= resident / 512
}

/// Whether the tile's local memory and registers leave a multiprocessor enough threads, or if `barely`, any.
pub fn fits(plan: &Plan, shape: Shape, known: &Specialization, barely: bool) -> bool {
    let Plan { kernel, variance, .. } = plan;
    let (threads, local) = (group_size(known), plan.local_copies(shape) * known.local_bytes);
    let words = |&value: &Value| kernel[value].ty.bytes().div_ceil(4) * shape.copies(variance.of[value]);
    // Addresses are mostly one register and a constant, and indices one register and a step.
    let is_state = |value: Value| kernel[value].op == Op::Param && plan.strides.get(&value) == Some(&None);
    let held = |&&value: &&Value| kernel[value].ty.is_float() || variance.of[value] & DATA != 0 || is_state(value);
    let pressure = variance.cfg.order.iter().map(|&block| {
        let live = variance.live_in[block].iter().chain(&kernel[block].params);
        let loaded = kernel[block].body.iter().filter(|&&value| loads_buffer(kernel, &kernel[value]));
        live.clone().filter(held).map(words).sum::<u32>() + live.count() as u32 + loaded.map(words).sum::<u32>()
    });
    let registers = SPARE_REGISTERS + pressure.max().unwrap_or(0);
    local <= MOST_LOCAL
        && (barely
            || local <= LOCAL_PER_THREAD * threads.max(2 * WARP)
                && registers <= MOST_REGISTERS.min(REGISTERS / threads))
}

/// Whether the cache still holds what work-items read piece by piece, each from a stretch of memory of its own.
pub fn spares_cache(plan: &Plan, shape: Shape, known: &Specialization) -> bool {
    let Plan { kernel, variance, strides, .. } = plan;
    let stretch = |load: Value| {
        let [across_groups, _] = (*strides.get(kernel[load].args.first()?)?)?;
        let own = across_groups.unsigned_abs() / known.local_size[0];
        (loads_buffer(kernel, &kernel[load]) && own > kernel[load].ty.bytes()).then_some(own)
    };
    let cached = |load| stretch(load).map_or(0, |bytes| bytes.saturating_mul(shape.copies(variance.of[load])));
    shape.0[0] == 1 || kernel.instructions().all(|load| cached(load) <= CACHE_PER_THREAD)
}

pub fn per_item(plan: &Plan, shape: Shape, known: &Specialization) -> f32 {
    let Plan { kernel, variance, partings, .. } = plan;
    let (cfg, mut copied, mut is_rare) = (&variance.cfg, SecondaryMap::<Block, u8>::new(), SecondaryMap::new());
    for (from, _) in partings.iter().filter(|(_, parting)| **parting == Parting::Copies) {
        let region = &variance.regions[from];
        region.blocks.iter().for_each(|&block| copied[block] |= region.groups);
    }
    let loops = Loops::new(cfg);
    let mut total = LATENCY + BLOCK_START / group_size(known).div_ceil(WARP) as f32;
    for &block in &cfg.order {
        is_rare[block] = cfg.dominator[block].is_some_and(|above| match &kernel[above].exit {
            Exit::Branch { edges, rare: Some(rare), .. } if cfg.predecessors[block].len() == 1 => {
                is_rare[above] || edges[usize::from(*rare)].to == block
            }
            _ => is_rare[above],
        });
        let depth = loops.around(block).count();
        let cost = |&value: &Value| {
            let streams = depth == 0 && variance.of[value] & LANE != 0;
            turns(kernel, &kernel[value], streams) * shape.copies(variance.of[value] | copied[block]) as f32
        };
        let rounds = if is_rare[block] { 0.0 } else { LOOP_ROUNDS.powi(depth as i32) };
        total += rounds * kernel[block].body.iter().map(cost).sum::<f32>();
    }
    total / shape.copies(GROUPS) as f32
}

/// An access that `streams` is taken to miss the caches.
fn turns(kernel: &Function, instruction: &Instruction, streams: bool) -> f32 {
    let Instruction { op, ty, args, .. } = instruction;
    match op {
        Op::Load(_) | Op::Store(_) => {
            let bytes = args.get(1).map_or(*ty, |&value| kernel[value].ty).bytes() as f32;
            if streams && is_in_buffer(kernel, instruction) { BYTE * bytes } else { bytes.max(4.0) }
        }
        Op::Image(..) => 32.0,
        Op::Barrier | Op::Atomic(_) | Op::Collective(..) | Op::Call(_) => 16.0,
        Op::Binary(BinaryOp::FDiv | BinaryOp::SDiv | BinaryOp::UDiv | BinaryOp::SRem | BinaryOp::URem) => 10.0,
        Op::Unary(UnaryOp::Sqrt | UnaryOp::NativeSqrt) => 8.0,
        Op::Query(..) | Op::Area(_) | Op::Table(_) | Op::Extract | Op::Build | Op::Offset => 0.0,
        Op::Cast(CastOp::Bits | CastOp::Trunc | CastOp::SExt | CastOp::ZExt) => 0.0,
        _ => 1.0,
    }
}

//! Divides a function into points, and makes an empty block, a site, wherever control passes from one to another.
//!
//! A loop without the loops in it is a point, so a tight loop holds no site. So is each large piece of straight code.

use super::{Costs, Points};
use crate::analysis::Loops;
use cranelift_entity::SecondaryMap;
use cruller_format::probes::{Point, Probes};
use cruller_ir::cfg::Cfg;
use cruller_ir::*;

/// Straight code of so many cycles is worth timing alone.
const LARGE: f32 = 150.0;
/// Code of fewer cycles than this, round a loop, takes less time than sites would.
const SLIGHT: f32 = 3.0;

pub struct Plan {
    pub points: Points,
    /// Each site's block and number.
    pub sites: Vec<(Block, usize)>,
}

pub fn divide(function: &mut Function, costs: &Costs, probes: &mut Probes, is_kernel: bool) -> Plan {
    // What comes before the first site, or after a call of a function with sites, is timed as some other point.
    let mut resumes = SecondaryMap::<Block, bool>::new();
    let first = cut(function, Function::ENTRY, 0);
    for block in cfg::reverse_postorder(function) {
        cut_block(function, block, costs, &mut resumes);
    }
    let cfg = Cfg::new(function);
    let mut work = SecondaryMap::<Block, f32>::new();
    cfg.order.iter().for_each(|&block| work[block] = costs.by_line(function, block).map(|cost| cost.1).sum());
    resumes[first] = !is_kernel || work[first] > 0.0;
    let points = assign(function, &cfg, &work, probes);

    let mut sites = Vec::new();
    for &block in &cfg.order[1..] {
        let crosses = |from: &&Block| resumes[block] || points[**from] != points[block];
        let outsiders: Vec<_> = cfg.predecessors[block].iter().filter(crosses).collect();
        if outsiders.is_empty() {
            continue;
        }
        let (site, params) = (function.add_block(), function[block].params.clone());
        let args = params.into_iter().map(|param| function.add_param(site, function[param].ty)).collect();
        function[site].exit = Exit::Jump(Edge { to: block, args });
        for &from in outsiders {
            function[from].exit.edges_mut().iter_mut().filter(|edge| edge.to == block).for_each(|edge| edge.to = site);
        }
        sites.push((site, probes.sites.len()));
        probes.sites.push(points[block]);
    }
    Plan { points, sites }
}

/// Moves the end of a block, from this position, into a new one.
fn cut(function: &mut Function, block: Block, at: usize) -> Block {
    let rest = function.add_block();
    function[rest].body = function[block].body.split_off(at);
    function[rest].exit = std::mem::replace(&mut function[block].exit, Exit::Jump(rest.into()));
    rest
}

/// Cuts after each call of a function with sites, and between lines where there is large code on both sides.
fn cut_block(function: &mut Function, block: Block, costs: &Costs, resumes: &mut SecondaryMap<Block, bool>) {
    let body = function[block].body.clone();
    let mut before: f32 = body.iter().map(|&value| costs.of(function, value)).sum();
    let (mut after, mut next_line) = (0.0, 0);
    for (at, value) in body.into_iter().enumerate().rev() {
        let (line, cost) = (function[value].line, costs.of(function, value));
        let is_call = matches!(function[value].op, Op::Call(callee) if costs.is_probed(callee));
        if is_call || (line != 0 && line != next_line && before.min(after) >= LARGE) {
            resumes[cut(function, block, at + 1)] = is_call;
            after = 0.0;
        }
        (before, after, next_line) = (before - cost, after + cost, if line == 0 { next_line } else { line });
    }
}

/// `work` is the cost of each block's lines.
fn assign(function: &Function, cfg: &Cfg, work: &SecondaryMap<Block, f32>, probes: &mut Probes) -> Points {
    let mut new_point = || {
        probes.points.push(Point::default());
        probes.points.len() as u32 - 1
    };
    let loops = Loops::new(cfg);
    let owner = |block| loops.innermost(block).unwrap_or(Function::ENTRY);
    // An access to a buffer may take any time.
    let may_miss = |&value: &Value| match &function[value] {
        Instruction { op: Op::Load(_) | Op::Store(_), args, line: 1.., .. } => {
            function[args[0]].ty.space() == Some(Space::Global)
        }
        _ => false,
    };
    let mut own_work = SecondaryMap::<Block, f32>::new();
    for &block in &cfg.order {
        own_work[owner(block)] += if function[block].body.iter().any(may_miss) { SLIGHT } else { work[block] };
    }

    // Inner loops first. One that does little but wrap another, as the loops over work-items do, shares its point.
    let (mut of_loop, mut inner) = (SecondaryMap::<Block, Option<u32>>::new(), SecondaryMap::<Block, Vec<u32>>::new());
    for &header in cfg.order.iter().rev().filter(|&&block| loops.is_header(block)) {
        of_loop[header] = match inner[header][..] {
            [] if own_work[header] == 0.0 => None,
            [only] if own_work[header] < SLIGHT => Some(only),
            _ => Some(new_point()),
        };
        inner[loops.around(header).nth(1).unwrap_or(Function::ENTRY)].extend(of_loop[header]);
    }

    let (outermost, mut points) = (new_point(), Points::new());
    for &block in &cfg.order {
        let (from, is_forward) = (&cfg.predecessors[block], |&from: &Block| !cfg.is_retreating(from, block));
        let inherited = from.first().map(|&first| points[first]);
        points[block] = match inherited.filter(|&point| from.iter().all(|it| is_forward(it) && points[*it] == point)) {
            _ if work[block] >= LARGE => new_point(),
            Some(point) if work[block] == 0.0 => point,
            _ => loops.around(block).find_map(|header| of_loop[header]).unwrap_or(outermost),
        };
    }
    points
}

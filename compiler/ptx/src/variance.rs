//! Finds what each value of a kernel may differ between: neighbouring groups, the warps of a group, or their lanes.
//!
//! A local variable differs between groups only if something that differs is stored in it.

use crate::pointers::local_objects;
use cranelift_entity::{EntityRef, SecondaryMap};
use cruller_ir::cfg::Cfg;
use cruller_ir::*;
use cruller_passes::analysis::liveness::live_in;
use petgraph::algo::dominators::simple_fast;
use petgraph::graphmap::DiGraphMap;
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub type Mask = u8;

/// Between groups along dimension 0 and dimension 1.
pub const GROUPS: Mask = 0b11;
pub const LANE: Mask = 4;
pub const WARP: Mask = 8;
/// Between groups by their data, and so not only at the edge of a range.
pub const DATA: Mask = 16;

/// What lies between a branch and the first block at which all its paths meet again.
pub struct Region {
    /// It has the branch's own block only if that is in a loop which the region holds.
    pub blocks: BTreeSet<Block>,
    /// `None` if the paths only meet by returning.
    pub end: Option<Block>,
    /// What the region hands to its end: that block's parameters, and values of its own that live on.
    pub results: Vec<Value>,
    /// The dimensions along which anything in it differs, if the branch differs between groups at all.
    pub groups: Mask,
}

pub struct Variance {
    pub cfg: Cfg,
    pub live_in: SecondaryMap<Block, Vec<Value>>,
    pub of: SecondaryMap<Value, Mask>,
    /// Of whether each block runs.
    pub control: SecondaryMap<Block, Mask>,
    /// For each branch that differs at all.
    pub regions: BTreeMap<Block, Region>,
}

impl Variance {
    /// Groups count as different only along `dimensions`.
    pub fn new(kernel: &Function, dimensions: Mask) -> Self {
        let cfg = Cfg::new(kernel);
        let (ends, objects) = (post_dominators(kernel, &cfg), local_objects(kernel));
        let (live_in, order) = (live_in(kernel, &cfg), cfg.order.clone());
        let mut this =
            Self { cfg, live_in, of: SecondaryMap::new(), control: SecondaryMap::new(), regions: BTreeMap::new() };
        let (mut stored, homes) = (HashMap::<u32, Mask>::new(), kernel.homes());
        let object = |pointer: Value| objects.as_ref().and_then(|objects| objects[pointer]);

        let mut last_total = None;
        loop {
            let start =
                |root, stored: &HashMap<_, _>| object(root).map_or(dimensions, |it| *stored.get(&it).unwrap_or(&0));
            for &param in kernel.params().iter().filter(|&&param| kernel[param].ty.space() == Some(Space::Local)) {
                this.of[param] |= start(param, &stored);
            }
            for &block in &order {
                for &value in &kernel[block].body {
                    let Instruction { op, args, .. } = &kernel[value];
                    let given = args.iter().fold(0, |mask, &arg| mask | this.of[arg]);
                    this.of[value] |= match op {
                        Op::Area(Area::Local) => start(value, &stored),
                        _ => of_result(op, given, dimensions),
                    };
                    if let (Op::Store(_) | Op::Atomic(_), Some(object)) = (op, args.first().copied().and_then(object)) {
                        *stored.entry(object).or_default() |= (this.of[value] | this.control[block]) & GROUPS;
                    }
                }
                let exit = &kernel[block].exit;
                for edge in exit.edges() {
                    edge.args.iter().zip(&kernel[edge.to].params).for_each(|(&arg, &to)| this.of[to] |= this.of[arg]);
                }
                if exit.edges().len() > 1 && exit.operand().is_some_and(|condition| this.of[condition] != 0) {
                    let region = this.regions.remove(&block);
                    let region = region.unwrap_or_else(|| this.region(kernel, block, ends[block], &homes));
                    this.diverge(kernel, block, region);
                }
            }
            // Masks only grow.
            let masks = this.of.values().chain(this.control.values()).chain(stored.values());
            let total = Some(masks.map(|&mask| u64::from(mask)).sum::<u64>());
            if std::mem::replace(&mut last_total, total) == total {
                return this;
            }
        }
    }

    fn region(
        &self,
        kernel: &Function,
        from: Block,
        end: Option<Block>,
        homes: &SecondaryMap<Value, Option<Block>>,
    ) -> Region {
        let (mut blocks, mut stack) = (BTreeSet::new(), vec![from]);
        while let Some(block) = stack.pop() {
            let next = kernel[block].exit.edges().iter().map(|edge| edge.to);
            stack.extend(next.filter(|&to| Some(to) != end && blocks.insert(to)));
        }
        let is_own = |value: &&Value| homes[**value].is_some_and(|home| blocks.contains(&home));
        let handed = |&end: &Block| kernel[end].params.iter().chain(self.live_in[end].iter().filter(is_own));
        Region { results: end.iter().flat_map(handed).copied().collect(), blocks, end, groups: 0 }
    }

    fn diverge(&mut self, kernel: &Function, from: Block, mut region: Region) {
        let mask = kernel[from].exit.operand().map_or(0, |condition| self.of[condition]);
        if mask & GROUPS != 0 {
            let inside = region.blocks.iter().map(|&block| &kernel[block]);
            let values = inside.flat_map(|it| it.params.iter().chain(&it.body).copied().chain(it.exit.operand()));
            region.groups = values.chain(region.results.clone()).fold(mask, |all, value| all | self.of[value]) & GROUPS;
        }
        for &block in &region.blocks {
            self.control[block] |= mask | region.groups;
            kernel[block].params.iter().for_each(|&param| self.of[param] |= mask & (LANE | WARP));
        }
        region.results.iter().for_each(|&result| self.of[result] |= mask | region.groups);
        self.regions.insert(from, region);
    }
}

/// `given` is the mask of the operands.
fn of_result(op: &Op, given: Mask, dimensions: Mask) -> Mask {
    let data = if given & GROUPS != 0 { DATA } else { 0 };
    match *op {
        Op::Query(Query::GroupId, dimension) => 1 << dimension & dimensions,
        Op::Query(Query::GlobalId, dimension) => 1 << dimension & dimensions | LANE | WARP,
        Op::Query(Query::LocalId | Query::SubGroupLocalId, _) => LANE | WARP,
        Op::Query(Query::SubGroupId, _) => WARP,
        Op::Slot(_) => dimensions | LANE | WARP,
        Op::Atomic(_) | Op::Call(_) | Op::Printf | Op::Clock | Op::Load(Access { volatile: true, .. }) => {
            given | dimensions | LANE | WARP | DATA
        }
        Op::Ballot | Op::Collective(Collective::Reduce, _) => given & !LANE | WARP,
        Op::Collective(..) | Op::SubGroupShuffle => given | LANE | WARP,
        Op::Load(_) | Op::Image(..) | Op::Cast(CastOp::SToF | CastOp::UToF) => given | data,
        _ => given,
    }
}

fn post_dominators(kernel: &Function, cfg: &Cfg) -> SecondaryMap<Block, Option<Block>> {
    let (mut reversed, exit) = (DiGraphMap::<Block, ()>::new(), Block::new(kernel.blocks.len()));
    reversed.add_node(exit);
    for &block in &cfg.order {
        let edges = kernel[block].exit.edges();
        for to in edges.iter().map(|edge| edge.to).chain(edges.is_empty().then_some(exit)) {
            reversed.add_edge(to, block, ());
        }
    }
    let dominators = simple_fast(&reversed, exit);
    cfg.order.iter().map(|&block| (block, dominators.immediate_dominator(block).filter(|&end| end != exit))).collect()
}

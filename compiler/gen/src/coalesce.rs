//! Lets a block's parameter share its register with the values that edges give it, so that most edges need no move.
//!
//! A varying value is written under the mask, so it need only be kept along its own lane's path. A uniform one is
//! written for the whole thread, and must also be kept while its lanes wait and others run.

use crate::structure::{Piece, Structure};
use crate::views::Views;
use cranelift_entity::SecondaryMap;
use cruller_ir::{Block, Function, Op, Value};
use cruller_passes::analysis::{Flow, Shapes};
use std::collections::HashSet;
use std::ops::Range;

/// Sorted and disjoint. Each instruction reads at one position, and writes at the next.
type Life = Vec<Range<u32>>;

/// For each value that shares a register, the one that stands for all its sharers.
pub type Leaders = SecondaryMap<Value, Option<Value>>;

struct Positions<'a> {
    function: &'a Function,
    flow: &'a Flow,
    direct: &'a HashSet<(Block, usize)>,
    /// A block ends after its exit has read its operands.
    blocks: SecondaryMap<Block, Range<u32>>,
    loop_ends: SecondaryMap<Block, u32>,
    definitions: SecondaryMap<Value, Option<(Block, u32)>>,
    uses: SecondaryMap<Value, Vec<(Block, u32)>>,
    /// The last value that was found to be live at the start of each block.
    live_in: SecondaryMap<Block, Option<Value>>,
}

pub fn coalesce(function: &Function, flow: &Flow, shapes: &Shapes, views: &Views, structure: &Structure) -> Leaders {
    let has_own_register = |value: Value| match function[value].op {
        Op::Param => !function.params().contains(&value),
        // A message writes a whole register.
        Op::Load(_) => !shapes[value].is_uniform(),
        ref op => !op.is_constant() && views.of(value).is_none(),
    };
    let (mut pairs, mut leaders) = (Vec::new(), Leaders::new());
    for &block in &flow.cfg.order {
        let edges = function[block].exit.edges().iter();
        for (&param, &arg) in edges.flat_map(|edge| function[edge.to].params.iter().zip(&edge.args)) {
            leaders[param] = Some(param);
            if has_own_register(arg) && shapes[param].is_uniform() == shapes[arg].is_uniform() {
                leaders[arg] = Some(arg);
                pairs.push((std::cmp::Reverse(flow.loops.around(block).count()), param, arg));
            }
        }
    }
    pairs.sort_by_key(|pair| pair.0);

    let mut positions = Positions::new(function, flow, views, structure, &leaders);
    let mut lives = SecondaryMap::<Value, Life>::new();
    for value in leaders.values().flatten().copied() {
        lives[value] = positions.life(value, shapes[value].is_uniform());
    }
    let find = |leaders: &Leaders, value| {
        std::iter::successors(Some(value), |&it| leaders[it].filter(|&above| above != it)).last().unwrap_or(value)
    };
    for (_, param, arg) in pairs {
        let [a, b] = [param, arg].map(|value| find(&leaders, value));
        let (large, small) = if lives[a].len() < lives[b].len() { (b, a) } else { (a, b) };
        if a != b && !lives[small].iter().any(|range| overlaps(&lives[large], range)) {
            let joining = std::mem::take(&mut lives[small]);
            lives[large].extend(joining);
            lives[large].sort_by_key(|range| range.start);
            leaders[small] = Some(large);
        }
    }
    for value in function.values.keys() {
        leaders[value] = leaders[value].map(|leader| find(&leaders, leader));
    }
    leaders
}

fn overlaps(life: &Life, range: &Range<u32>) -> bool {
    life.get(life.partition_point(|other| other.end <= range.start)).is_some_and(|other| other.start < range.end)
}

fn tidy(mut life: Life) -> Life {
    life.sort_by_key(|range| range.start);
    life.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    life
}

impl<'a> Positions<'a> {
    fn new(function: &'a Function, flow: &'a Flow, views: &Views, structure: &'a Structure, wanted: &Leaders) -> Self {
        let (blocks, loop_ends, definitions, uses, live_in) = Default::default();
        let mut positions =
            Self { function, flow, direct: &structure.direct, blocks, loop_ends, definitions, uses, live_in };
        let (mut now, mut open) = (0, Vec::new());
        for piece in &structure.pieces {
            match *piece {
                Piece::Loop(header) => open.push(header),
                Piece::Repeat(_) => positions.loop_ends[open.pop().expect("a loop is open")] = now,
                Piece::Block(block) => {
                    let (data, start) = (&function[block], now);
                    let mut read = |used: Value, now: u32| {
                        views.read(function, used, &mut |it| {
                            positions.uses[it].extend(wanted[it].map(|_| (block, now)));
                        })
                    };
                    data.params.iter().for_each(|&param| positions.definitions[param] = Some((block, start)));
                    for &value in data.body.iter().filter(|&&value| views.of(value).is_none()) {
                        now += 2;
                        function[value].args.iter().for_each(|&arg| read(arg, now));
                        positions.definitions[value] = Some((block, now + 1));
                    }
                    data.exit.uses().for_each(|used| read(used, now + 2));
                    positions.blocks[block] = start..now + 4;
                    now += 4;
                }
                _ => {}
            }
        }
        positions
    }

    fn definition(&self, value: Value) -> (Block, u32) {
        self.definitions[value].expect("the value has a register")
    }

    /// A uniform value is also kept while lanes that need it wait.
    fn life(&mut self, value: Value, is_uniform: bool) -> Life {
        let ((home, defined), cfg) = (self.definition(value), &self.flow.cfg);
        let start = |block: Block| if block == home { defined } else { self.blocks[block].start };
        let mut life: Life = self.uses[value].iter().map(|&(block, at)| start(block)..at + 1).collect();
        life.push(defined..defined + 1);
        let mut needed_at = Vec::from_iter((self.function[value].op == Op::Param).then_some(home));
        let mut blocks: Vec<_> = self.uses[value].iter().map(|used| used.0).filter(|&block| block != home).collect();
        while let Some(block) = blocks.pop() {
            if self.live_in[block].replace(value) != Some(value) {
                life.extend(cfg.predecessors[block].iter().map(|&from| start(from)..self.blocks[from].end));
                blocks.extend(cfg.predecessors[block].iter().filter(|&&from| from != home));
                needed_at.push(block);
            }
        }
        for &block in needed_at.iter().filter(|_| is_uniform) {
            life.extend(cfg.predecessors[block].iter().filter_map(|&from| self.wait(from, block)));
        }
        tidy(life)
    }

    /// What may run while lanes are on their way along an edge.
    fn wait(&self, from: Block, to: Block) -> Option<Range<u32>> {
        let Flow { loops, schedule, .. } = self.flow;
        let (left, goes_back) = (self.blocks[from].end - 1, self.blocks[to].start <= self.blocks[from].start);
        let end = if goes_back { self.loop_ends[to] } else { self.blocks[to].start };
        let edge = self.function[from].exit.edges().iter().position(|edge| edge.to == to)?;
        let is_direct = self.direct.contains(&(from, schedule.targets(self.function, from)[edge]));
        let start = match loops.around(from).take_while(|&header| !loops.contains(header, to)).last() {
            Some(header) if is_direct && loops.innermost(from) == Some(header) => self.loop_ends[header],
            Some(header) => self.blocks[header].start,
            None if is_direct => return None,
            None => left,
        };
        Some(start..end).filter(|range| !range.is_empty())
    }
}

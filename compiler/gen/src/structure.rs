//! Lays any reducible control flow out as nested `if`s and loops, which is all that Gen7 can mask.
//!
//! Blocks go by their place in the [`Schedule`], each after its owner. Lanes that cannot jump to their target fall out
//! of the constructs that they are in. Where lanes with several targets come to one of them, each has been *marked*
//! with its own, and an `if` lets the right ones in. A whole thread jumps where no construct lies between.
//! No block runs without a lane, so scalar code needs no mask.

use cruller_ir::{Block, Function};
use cruller_passes::analysis::{Flow, Node, Schedule, Shapes};
use std::collections::{BTreeSet, HashSet};

/// Of the last block's condition: the value that it must have, or `None` for all lanes.
pub type When = Option<bool>;

/// A target is a node of the schedule, and is also a label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece {
    /// Its instructions, and the moves on its edges.
    Block(Block),
    Mark {
        target: usize,
        when: When,
    },
    If(bool),
    IfMarked(usize),
    Else,
    EndIf,
    Loop(Block),
    Break(When),
    /// Lanes go round again: all, or those with this mark.
    Repeat(Option<usize>),
    Jump {
        label: usize,
        when: When,
    },
    Label(usize),
}

pub struct Structure {
    pub pieces: Vec<Piece>,
    /// The edges, from a block to a node, that all enabled lanes take together and at once.
    pub direct: HashSet<(Block, usize)>,
}

type Targets = BTreeSet<usize>;

struct Structurer<'a> {
    function: &'a Function,
    flow: &'a Flow,
    shapes: &'a Shapes,
    /// For each node, those that it owns and that are not simply an arm of its exit.
    joins: Vec<Vec<usize>>,
    is_arm: Vec<bool>,
    /// How many constructs hold each join, and the current place.
    depths: Vec<u32>,
    depth: u32,
    /// Each open loop's nodes, and the targets of the lanes that break out of it.
    loops: Vec<(std::ops::RangeInclusive<usize>, Targets)>,
    marked: Targets,
    labels: usize,
    pieces: Vec<Piece>,
    direct: HashSet<(Block, usize)>,
}

pub fn structure(function: &Function, flow: &Flow, shapes: &Shapes) -> Structure {
    let Schedule { nodes, owner, .. } = &flow.schedule;
    let mut sources = vec![Vec::new(); nodes.len()];
    for &block in &flow.cfg.order {
        let position = flow.schedule.position(block);
        flow.schedule.targets(function, block).into_iter().for_each(|target| sources[target].push(position));
    }
    let is_arm = |node: usize| matches!(nodes[node], Node::Block(_)) && sources[node] == [owner[node]];
    let is_arm: Vec<_> = (0..nodes.len()).map(is_arm).collect();
    let mut joins = vec![Vec::new(); nodes.len()];
    (1..nodes.len()).filter(|&node| !is_arm[node]).for_each(|node| joins[owner[node]].push(node));

    let (depths, labels) = (vec![0; nodes.len()], nodes.len());
    let (depth, loops, marked, pieces, direct) = Default::default();
    let mut structurer =
        Structurer { function, flow, shapes, joins, is_arm, depths, depth, loops, marked, labels, pieces, direct };
    structurer.node(0);
    let Structurer { mut pieces, marked, direct, .. } = structurer;
    pieces.retain(|piece| !matches!(piece, Piece::Mark { target, .. } if !marked.contains(target)));
    Structure { pieces, direct }
}

impl Structurer<'_> {
    /// Lays out a node and all that it owns. Gives the targets of the lanes that fall out at the end.
    fn node(&mut self, node: usize) -> Targets {
        let Node::Block(block) = self.flow.schedule.nodes[node] else { return Targets::new() };
        let mut joins = std::mem::take(&mut self.joins[node]);
        let latch = joins.pop_if(|_| self.flow.loops.is_header(block));
        if let Some(latch) = latch {
            self.pieces.push(Piece::Loop(block));
            self.loops.push((node..=latch, Targets::new()));
            self.depth += 1;
        }
        joins.iter().chain(&latch).for_each(|&join| self.depths[join] = self.depth);
        self.pieces.push(Piece::Block(block));
        let mut falling = self.exit(block);
        for join in joins {
            self.join(join, &mut falling);
        }
        if let Some(latch) = latch {
            falling.remove(&latch);
            let mark = (!falling.is_empty()).then_some(latch);
            self.marked.extend(falling.iter().chain(&mark));
            self.pieces.extend([Piece::Label(latch), Piece::Repeat(mark)]);
            self.depth -= 1;
            falling.extend(self.loops.pop().expect("the loop is open").1);
        }
        falling
    }

    fn join(&mut self, join: usize, falling: &mut Targets) {
        let (is_fallen_to, past) = (falling.remove(&join), self.new_label());
        let is_shared = !falling.is_empty();
        if is_shared && !is_fallen_to {
            self.pieces.push(Piece::Jump { label: past, when: None });
        }
        self.pieces.push(Piece::Label(join));
        if is_shared && is_fallen_to {
            self.marked.extend(falling.iter().chain([&join]));
            self.pieces.push(Piece::IfMarked(join));
            falling.extend(self.nested(join));
            self.pieces.push(Piece::EndIf);
        } else {
            falling.extend(self.node(join));
            self.pieces.push(Piece::Label(past));
        }
    }

    fn nested(&mut self, node: usize) -> Targets {
        self.depth += 1;
        let falling = self.node(node);
        self.depth -= 1;
        falling
    }

    fn new_label(&mut self) -> usize {
        self.labels += 1;
        self.labels - 1
    }

    fn leaves_loop(&self, target: usize) -> bool {
        self.loops.last().is_some_and(|(nodes, _)| !nodes.contains(&target))
    }

    /// Sends lanes on their way to a join. Returns whether they are gone; if not, they must fall out.
    fn send(&mut self, target: usize, when: When, divergent: bool) -> bool {
        self.pieces.push(Piece::Mark { target, when });
        if self.leaves_loop(target) {
            self.loops.last_mut().expect("a loop is open").1.insert(target);
            self.pieces.push(Piece::Break(when));
        } else if self.depths[target] == self.depth && !divergent {
            self.pieces.push(Piece::Jump { label: target, when });
        } else {
            return false;
        }
        true
    }

    /// All lanes go one way.
    fn go(&mut self, target: usize) -> Targets {
        match self.is_arm[target] {
            true => self.node(target),
            false => (!self.send(target, None, false)).then_some(target).into_iter().collect(),
        }
    }

    fn exit(&mut self, block: Block) -> Targets {
        for target in self.flow.schedule.targets(self.function, block) {
            let latch = self.loops.last().filter(|_| self.leaves_loop(target)).map(|(nodes, _)| *nodes.end());
            if !self.shapes.is_divergent(block)
                && (self.is_arm[target] || self.depths[latch.unwrap_or(target)] == self.depth)
            {
                self.direct.insert((block, target));
            }
        }
        let mut edges = match self.flow.schedule.targets(self.function, block)[..] {
            [then, otherwise] if then != otherwise => [(then, true), (otherwise, false)],
            ref targets => return self.go(targets[0]),
        };
        edges.sort_by_key(|&(target, _)| (self.is_arm[target], !self.leaves_loop(target), std::cmp::Reverse(target)));
        let ([(first, holds), (second, _)], divergent) = (edges, self.shapes.is_divergent(block));
        let mut falling = Targets::new();
        if !self.is_arm[first] {
            if self.send(first, Some(holds), divergent) {
                return self.go(second);
            }
            falling.insert(first);
        }
        if !self.is_arm[second] && divergent {
            self.pieces.push(Piece::Mark { target: second, when: Some(!holds) });
            falling.insert(second);
        } else if divergent {
            self.pieces.push(Piece::If(!holds));
            falling.extend(self.nested(second));
            if self.is_arm[first] {
                self.pieces.push(Piece::Else);
                falling.extend(self.nested(first));
            }
            self.pieces.push(Piece::EndIf);
        } else {
            let [other, end] = [(); 2].map(|()| self.new_label());
            self.pieces.push(Piece::Jump { label: other, when: Some(holds) });
            falling.extend(self.go(second));
            self.pieces.extend([Piece::Jump { label: end, when: None }, Piece::Label(other)]);
            if self.is_arm[first] {
                falling.extend(self.node(first));
            }
            self.pieces.push(Piece::Label(end));
        }
        falling
    }
}

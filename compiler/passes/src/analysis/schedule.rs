//! The order in which lanes that part at a branch are served, and where they wait meanwhile.
//!
//! This is partial linearisation (Moll and Hack, 2018). Control always goes on at the earliest node that has lanes
//! waiting, so lanes meet again as soon as they can. Each block comes before all that it dominates within its loops,
//! with nothing else between; so dominance survives, but for values that leave a loop.

use super::Loops;
use cranelift_entity::SecondaryMap;
use cruller_ir::cfg::Cfg;
use cruller_ir::{Block, Function};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    Block(Block),
    /// Where lanes wait, after the body of the loop with this header, to go round again.
    Latch(Block),
    /// Where lanes wait that have returned.
    End,
}

/// Nodes go by their position in it.
pub struct Schedule {
    pub nodes: Vec<Node>,
    /// The node that runs once before each time that lanes can come to this one.
    pub owner: Vec<usize>,
    position: SecondaryMap<Block, usize>,
    latch: SecondaryMap<Block, usize>,
}

impl Schedule {
    pub fn new(cfg: &Cfg, loops: &Loops) -> Self {
        let mut children = SecondaryMap::<Block, Vec<Block>>::new();
        for &block in &cfg.order[1..] {
            let mut dominators = std::iter::successors(cfg.dominator[block], |&above| cfg.dominator[above]);
            children[dominators.find(|&above| loops.stays_inside(above, block)).expect("the entry is in no loop")]
                .push(block);
        }
        let mut schedule =
            Self { nodes: Vec::new(), owner: Vec::new(), position: SecondaryMap::new(), latch: SecondaryMap::new() };
        let mut stack = vec![(Node::End, 0), (Node::Block(Function::ENTRY), 0)];
        while let Some((node, owner)) = stack.pop() {
            let position = schedule.nodes.len();
            schedule.nodes.push(node);
            schedule.owner.push(owner);
            match node {
                Node::Block(block) => {
                    schedule.position[block] = position;
                    stack.extend(loops.is_header(block).then_some((Node::Latch(block), position)));
                    stack.extend(children[block].iter().rev().map(|&child| (Node::Block(child), position)));
                }
                Node::Latch(header) => schedule.latch[header] = position,
                Node::End => {}
            }
        }
        schedule
    }

    pub fn position(&self, block: Block) -> usize {
        self.position[block]
    }

    /// How far all nodes together are from their owners. Masks live so long, so vector code takes as long to compile.
    pub fn reach(&self) -> usize {
        self.owner.iter().enumerate().map(|(node, owner)| node - owner).sum()
    }

    pub fn end(&self) -> usize {
        self.nodes.len() - 1
    }

    /// The node to which each of a block's edges leads. A block with no edges leads to the end.
    pub fn targets(&self, function: &Function, from: Block) -> SmallVec<[usize; 2]> {
        let target = |to| if self.position[to] <= self.position[from] { self.latch[to] } else { self.position[to] };
        match function[from].exit.edges() {
            [] => smallvec![self.end()],
            edges => edges.iter().map(|edge| target(edge.to)).collect(),
        }
    }
}

/// A node at which lanes may be waiting, and the latest node that may have sent them there.
type Parked = (usize, usize);

/// For each node, the later nodes at which lanes may be waiting while it runs.
pub struct Waiting {
    parked: Vec<Vec<Parked>>,
}

impl Waiting {
    pub fn new(function: &Function, schedule: &Schedule, is_divergent: impl Fn(Block) -> bool) -> Self {
        let mut waiting = Self { parked: vec![Vec::new(); schedule.nodes.len()] };
        let mut again = true;
        while std::mem::take(&mut again) {
            for (position, &node) in schedule.nodes.iter().enumerate() {
                let parked = waiting.parked[position].clone();
                if !waiting.has_owners_lanes(schedule, position) {
                    waiting.go_on(&parked, []);
                }
                match node {
                    Node::Block(block) => {
                        let sent = schedule.targets(function, block).into_iter().map(|target| (target, position));
                        if is_divergent(block) {
                            waiting.go_on(&parked, sent);
                        } else {
                            sent.for_each(|sent| waiting.go_on(&parked, [sent]));
                        }
                    }
                    Node::Latch(header) => again |= merge(&mut waiting.parked[schedule.position(header)], parked),
                    Node::End => {}
                }
            }
        }
        waiting
    }

    /// Control goes to the earliest of these nodes, and the others wait.
    fn go_on(&mut self, parked: &[Parked], sent: impl IntoIterator<Item = Parked>) {
        let mut all = parked.to_vec();
        merge(&mut all, sent);
        if let Some((&(next, _), rest)) = all.split_first() {
            merge(&mut self.parked[next], rest.iter().copied());
        }
    }

    /// The earliest node at which lanes may be waiting.
    pub fn first(&self, during: usize) -> Option<usize> {
        self.parked[during].first().map(|parked| parked.0)
    }

    pub fn may_wait_at(&self, node: usize, during: usize) -> bool {
        self.parked[during].binary_search_by_key(&node, |parked| parked.0).is_ok()
    }

    /// Whether all the lanes that ran the node's owner are at the node when control comes to it.
    pub fn has_owners_lanes(&self, schedule: &Schedule, node: usize) -> bool {
        self.parked[node].iter().all(|&(_, sender)| sender < schedule.owner[node])
    }
}

/// Returns whether anything changed.
fn merge(into: &mut Vec<Parked>, more: impl IntoIterator<Item = Parked>) -> bool {
    let mut changed = false;
    for (node, sender) in more {
        match into.binary_search_by_key(&node, |parked| parked.0) {
            Ok(at) if into[at].1 >= sender => continue,
            Ok(at) => into[at].1 = sender,
            Err(at) => into.insert(at, (node, sender)),
        }
        changed = true;
    }
    changed
}

//! The control-flow graph: order, predecessors and dominators of the reachable blocks.

use crate::{Block, Function};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub struct Cfg {
    /// Reverse postorder.
    pub order: Vec<Block>,
    position: SecondaryMap<Block, Option<u32>>,
    /// Once for each edge.
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// The immediate dominator; the entry has none.
    pub dominator: SecondaryMap<Block, Option<Block>>,
    /// The dominator tree's children, in reverse postorder.
    pub children: SecondaryMap<Block, Vec<Block>>,
    /// Where each subtree of the dominator tree starts and ends, in preorder.
    subtree: SecondaryMap<Block, (u32, u32)>,
}

pub fn reverse_postorder(function: &Function) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), SecondaryMap::<Block, bool>::new());
    // Taking the last edge first leaves a branch's targets in their own order.
    let successors = |block: Block| function[block].exit.edges().iter().rev();
    let mut stack = vec![(Function::ENTRY, successors(Function::ENTRY))];
    while let Some((block, edges)) = stack.last_mut() {
        match edges.find(|edge| !seen[edge.to]) {
            Some(edge) => {
                seen[edge.to] = true;
                stack.push((edge.to, successors(edge.to)));
            }
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let mut cfg = Self {
            order: reverse_postorder(function),
            position: SecondaryMap::new(),
            predecessors: SecondaryMap::new(),
            dominator: SecondaryMap::new(),
            children: SecondaryMap::new(),
            subtree: SecondaryMap::new(),
        };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.position[block] = Some(position as u32);
            for edge in function[block].exit.edges() {
                cfg.predecessors[edge.to].push(block);
            }
        }
        cfg.find_dominators();
        cfg.number_subtrees();
        cfg
    }

    /// Cooper, Harvey and Kennedy's iteration.
    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                // From the last, so that a long chain of branches to one block is climbed once.
                let known = self.predecessors[block].iter().rev().copied();
                let known = known.filter(|&from| from == Function::ENTRY || self.dominator[from].is_some());
                let dominator = known.reduce(|a, b| self.common_dominator(a, b));
                changed |= std::mem::replace(&mut self.dominator[block], dominator) != dominator;
            }
        }
    }

    fn number_subtrees(&mut self) {
        let mut sizes = SecondaryMap::<Block, u32>::with_default(1);
        for &block in self.order.iter().rev() {
            if let Some(parent) = self.dominator[block] {
                sizes[parent] += sizes[block];
            }
        }
        let mut next = SecondaryMap::<Block, u32>::new();
        for &block in &self.order {
            let mut start = 0;
            if let Some(parent) = self.dominator[block] {
                self.children[parent].push(block);
                start = next[parent];
                next[parent] += sizes[block];
            }
            next[block] = start + 1;
            self.subtree[block] = (start, start + sizes[block]);
        }
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.position[a] > self.position[b] { &mut a } else { &mut b };
            *later = self.dominator[*later].expect("only the entry has no dominator, and it comes first");
        }
        a
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block].is_some()
    }

    /// Whether an edge goes against the order. In a reducible graph these are the loops' back edges.
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.position[to] <= self.position[from]
    }

    /// A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (start, end) = self.subtree[dominator];
        (start..end).contains(&self.subtree[block].0)
    }
}

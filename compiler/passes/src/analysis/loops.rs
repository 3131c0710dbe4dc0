//! The loops of a reducible function. A loop goes by its header.

use cranelift_entity::SecondaryMap;
use cruller_ir::Block;
use cruller_ir::cfg::Cfg;
use std::iter::successors;

pub struct Loops {
    innermost: SecondaryMap<Block, Option<Block>>,
    parent: SecondaryMap<Block, Option<Block>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Self { innermost: SecondaryMap::new(), parent: SecondaryMap::new() };
        // Inner loops come first, so a block that already has a loop stands for all of that loop.
        for &header in cfg.order.iter().rev() {
            let mut stack: Vec<_> =
                cfg.predecessors[header].iter().copied().filter(|&from| cfg.dominates(header, from)).collect();
            if !stack.is_empty() {
                loops.innermost[header] = Some(header);
            }
            while let Some(block) = stack.pop() {
                match loops.around(block).last() {
                    Some(outermost) if outermost == header => {}
                    Some(outermost) => {
                        loops.parent[outermost] = Some(header);
                        stack.extend(&cfg.predecessors[outermost]);
                    }
                    None => {
                        loops.innermost[block] = Some(header);
                        stack.extend(&cfg.predecessors[block]);
                    }
                }
            }
        }
        loops
    }

    pub fn innermost(&self, block: Block) -> Option<Block> {
        self.innermost[block]
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }

    /// The loops that hold a block, from the innermost.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        successors(self.innermost[block], |&header| self.parent[header])
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.around(block).any(|around| around == header)
    }

    /// Whether every loop that holds `from` also holds `to`.
    pub fn stays_inside(&self, from: Block, to: Block) -> bool {
        self.innermost[from].is_none_or(|header| self.contains(header, to))
    }
}

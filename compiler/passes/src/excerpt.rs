//! Copies some of a function's blocks into a function of their own, in time that does not depend on the rest.

use cruller_ir::*;
use std::collections::{BTreeSet, HashMap, HashSet};

/// Where each original went.
pub(crate) struct Excerpt {
    blocks: HashMap<Block, Block>,
    values: HashMap<Value, Value>,
    made_here: HashSet<Value>,
}

impl Excerpt {
    /// `outside` are the values from other blocks that the copies may use. They become the parameters of a block that
    /// nothing reaches, to which edges that leave the excerpt lead.
    pub fn new(source: &Function, blocks: &BTreeSet<Block>, outside: &[Value]) -> (Function, Self) {
        let mut function =
            Function { slots: source.slots.clone(), ..Function::new(source.name.clone(), source.result) };
        let elsewhere = function.add_block();
        let place = |&block: &Block| (block, if block == Function::ENTRY { block } else { function.add_block() });
        let own = |&block: &Block| source[block].params.iter().chain(&source[block].body).copied();
        let mut excerpt = Self {
            blocks: blocks.iter().map(place).collect(),
            values: HashMap::new(),
            made_here: blocks.iter().flat_map(own).collect(),
        };

        let made: Vec<_> = blocks.iter().flat_map(own).chain(outside.iter().copied()).collect();
        let operands = made.iter().flat_map(|&value| source[value].args.iter().copied());
        let constants = operands.chain(blocks.iter().flat_map(|&block| source[block].exit.uses()));
        let constants = constants.filter(|&value| source[value].op.is_constant());
        for value in source.params().iter().chain(&made).copied().chain(constants) {
            excerpt.values.entry(value).or_insert_with(|| function.values.push(source[value].clone()));
        }
        let copies = |values: &[Value]| values.iter().map(|&value| excerpt.value(value)).collect::<Vec<_>>();
        function[Function::ENTRY].params = copies(source.params());
        for &block in blocks {
            let BlockData { params, body, exit } = &source[block];
            body.iter().for_each(|&value| function[excerpt.value(value)].args = copies(&source[value].args).into());
            let mut exit = exit.clone();
            exit.map_uses(|value| excerpt.value(value));
            exit.edges_mut()
                .iter_mut()
                .for_each(|edge| edge.to = excerpt.blocks.get(&edge.to).copied().unwrap_or(elsewhere));
            function[excerpt.block(block)] = BlockData { params: copies(params), body: copies(body), exit };
        }
        for copy in outside.iter().filter(|value| !excerpt.made_here.contains(value)).map(|&value| excerpt.value(value))
        {
            (function[copy].op, function[copy].args) = (Op::Param, Args::new());
            function[elsewhere].params.push(copy);
        }
        (function, excerpt)
    }

    pub fn block(&self, original: Block) -> Block {
        self.blocks[&original]
    }

    pub fn value(&self, original: Value) -> Value {
        self.values[&original]
    }

    /// The copy of a value that one of the excerpt's blocks defines.
    pub fn made_here(&self, original: Value) -> Option<Value> {
        self.made_here.contains(&original).then(|| self.value(original))
    }
}

//! Modules, functions and blocks.

use crate::{Args, Instruction, Op, Type};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use std::ops::{Index, IndexMut};

macro_rules! entities {
    ($($name:ident = $prefix:literal),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities!(Value = "v", Block = "b", Func = "f", Slot = "slot", Table = "table", Variable = "var");

/// One kernel, with all that it calls and reads. There is no recursion.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The first is the kernel.
    pub functions: PrimaryMap<Func, Function>,
    pub tables: PrimaryMap<Table, TableData>,
    pub sub_group_size: u32,
}

impl Module {
    pub const KERNEL: Func = Func(0);

    pub fn kernel(&self) -> &Function {
        &self.functions[Self::KERNEL]
    }

    pub fn kernel_mut(&mut self) -> &mut Function {
        &mut self.functions[Self::KERNEL]
    }

    /// Whether any function has such an instruction.
    pub fn has(&self, test: impl Fn(&Op) -> bool) -> bool {
        self.functions.values().any(|function| function.has(&test))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableData {
    pub bytes: Vec<u8>,
    pub alignment: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlotData {
    pub size: u64,
    pub alignment: u32,
}

/// Blocks that the entry does not reach, and values that no block holds, are garbage that passes may leave.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub result: Type,
    /// It is hardly ever called.
    pub is_rare: bool,
    /// The first is the entry, to which nothing branches.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub values: PrimaryMap<Value, Instruction>,
    pub slots: PrimaryMap<Slot, SlotData>,
    pub variables: PrimaryMap<Variable, Type>,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub body: Vec<Value>,
    pub exit: Exit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub to: Block,
    /// For the target's parameters.
    pub args: Args,
}

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Self { to, args: Args::new() }
    }
}

/// How a block ends.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    #[default]
    Unreachable,
    Return(Option<Value>),
    Jump(Edge),
    /// Takes the first edge if the condition holds. `rare` names an edge that is hardly ever taken.
    Branch {
        condition: Value,
        edges: [Edge; 2],
        rare: Option<u8>,
    },
    /// Takes the edge at the matching case's position, or else the last.
    Switch {
        selector: Value,
        cases: Vec<u64>,
        edges: Vec<Edge>,
    },
}

impl Exit {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Unreachable | Self::Return(_) => &[],
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch { edges, .. } => edges,
            Self::Switch { edges, .. } => edges,
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Unreachable | Self::Return(_) => &mut [],
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch { edges, .. } => edges,
            Self::Switch { edges, .. } => edges,
        }
    }

    /// The value that is returned, or that picks the edge.
    pub fn operand(&self) -> Option<Value> {
        match *self {
            Self::Unreachable | Self::Jump(_) => None,
            Self::Return(value) => value,
            Self::Branch { condition: value, .. } | Self::Switch { selector: value, .. } => Some(value),
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operand().into_iter().chain(self.edges().iter().flat_map(|edge| edge.args.iter().copied()))
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Self::Return(Some(value))
        | Self::Branch { condition: value, .. }
        | Self::Switch { selector: value, .. } = self
        {
            *value = map(*value);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = map(*arg);
        }
    }
}

impl Function {
    pub const ENTRY: Block = Block(0);

    pub fn new(name: impl Into<String>, result: Type) -> Self {
        Self {
            name: name.into(),
            result,
            is_rare: false,
            blocks: [BlockData::default()].into_iter().collect(),
            values: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            variables: PrimaryMap::new(),
        }
    }

    pub fn params(&self) -> &[Value] {
        &self[Self::ENTRY].params
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Moves the entry's instructions and exit to a new block, so that other control flow can come before them.
    pub fn vacate_entry(&mut self) -> Block {
        let rest = self.add_block();
        self[rest].body = std::mem::take(&mut self[Self::ENTRY].body);
        self[rest].exit = std::mem::take(&mut self[Self::ENTRY].exit);
        rest
    }

    /// Makes a value that stands in no block yet.
    pub fn add_value(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.values.push(Instruction { op, ty, args: args.into(), no_signed_wrap: false, line: 0 })
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_value(Op::Param, ty, &[]);
        self[block].params.push(param);
        param
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn signed_constant(&self, value: Value) -> Option<i64> {
        self.constant(value).map(|bits| self[value].ty.signed(bits))
    }

    /// The instructions of all blocks.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.body.iter().copied())
    }

    pub fn has(&self, test: impl Fn(&Op) -> bool) -> bool {
        self.instructions().any(|value| test(&self[value].op))
    }

    /// The block of each instruction and parameter.
    pub fn homes(&self) -> SecondaryMap<Value, Option<Block>> {
        let mut homes = SecondaryMap::with_capacity(self.values.len());
        for (block, data) in &self.blocks {
            for &value in data.params.iter().chain(&data.body) {
                homes[value] = Some(block);
            }
        }
        homes
    }

    /// Replaces each use of a key with its value, following chains.
    pub fn replace_uses(&mut self, replacements: &SecondaryMap<Value, Option<Value>>) {
        let resolve = |mut value| {
            while let Some(next) = replacements[value] {
                value = next;
            }
            value
        };
        for block in self.blocks.values_mut() {
            for &value in &block.body {
                self.values[value].args.iter_mut().for_each(|arg| *arg = resolve(*arg));
            }
            block.exit.map_uses(resolve);
        }
    }
}

impl Index<Value> for Function {
    type Output = Instruction;

    fn index(&self, value: Value) -> &Instruction {
        &self.values[value]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Instruction {
        &mut self.values[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}

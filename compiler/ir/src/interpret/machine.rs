//! What all work-items of a launch share: the code's layout, memory, arguments and output.

use super::arithmetic::mask;
use super::memory::{Memory, little_endian};
use super::{Argument, Error, Launch, Outcome};
use crate::*;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::{SmallVec, smallvec};

/// A value: the bits of each element.
pub type Lanes = SmallVec<[u128; 4]>;

pub fn unspecified(byte: u8, ty: Type) -> u128 {
    u128::from_ne_bytes([byte; 16]) & mask(ty)
}

/// Where a function's values lie in a frame's registers, one register to a lane.
#[derive(Default)]
pub struct Layout {
    pub registers: SecondaryMap<Value, std::ops::Range<usize>>,
    /// A fresh frame, with the constants in it.
    pub initial: Vec<u128>,
    /// Each block's place in reverse postorder.
    pub rank: SecondaryMap<Block, usize>,
}

impl Layout {
    pub fn of(module: &Module, filler: u8) -> Result<PrimaryMap<Func, Self>, Error> {
        module.functions.values().map(|function| Self::new(function, filler)).collect()
    }

    fn new(function: &Function, filler: u8) -> Result<Self, Error> {
        let mut layout = Self::default();
        for (rank, block) in cfg::reverse_postorder(function).into_iter().enumerate() {
            layout.rank[block] = rank;
            let BlockData { params, body, exit } = &function[block];
            let operands = body.iter().flat_map(|&value| &function[value].args);
            for value in params.iter().chain(body).chain(operands).copied().chain(exit.uses()) {
                let ty = function[value].ty;
                if ty.bits() > 128 {
                    return Err(Error::Fault(format!("{ty} is too wide for the interpreter")));
                }
                if ty != Type::VOID && layout.registers[value].is_empty() {
                    let bits = function.constant(value).map_or(unspecified(filler, ty), u128::from);
                    let start = layout.initial.len();
                    layout.initial.resize(start + usize::from(ty.lanes), bits);
                    layout.registers[value] = start..layout.initial.len();
                }
            }
        }
        Ok(layout)
    }
}

pub struct Machine<'m> {
    pub module: &'m Module,
    pub layouts: &'m PrimaryMap<Func, Layout>,
    pub launch: &'m Launch,
    pub has_sub_groups: bool,
    pub memory: Memory,
    pub arguments: Vec<Lanes>,
    pub tables: PrimaryMap<Table, u64>,
    pub program_data: u64,
    /// The addresses of [`Area::Local`] and then of the local arguments.
    pub locals: Vec<u64>,
    pub printed: Vec<Vec<u64>>,
    pub steps_left: u64,
    buffers: Vec<u64>,
}

impl<'m> Machine<'m> {
    pub fn new(module: &'m Module, layouts: &'m PrimaryMap<Func, Layout>, launch: &'m Launch) -> Result<Self, Error> {
        let mut memory = Memory::default();
        let mut machine = Self {
            module,
            layouts,
            launch,
            has_sub_groups: module.has(Op::is_sub_group),
            arguments: Vec::new(),
            tables: module.tables.values().map(|table| memory.allocate(Space::Constant, table.bytes.clone())).collect(),
            program_data: memory.allocate(Space::Global, launch.program_data.clone()),
            locals: vec![memory.allocate(Space::Local, vec![0; launch.local_bytes])],
            printed: Vec::new(),
            steps_left: launch.step_limit,
            buffers: launch.buffers.iter().map(|bytes| memory.allocate(Space::Global, bytes.clone())).collect(),
            memory,
        };
        let (kernel, given) = (module.kernel(), launch.arguments.len());
        if kernel.params().len() != given {
            return Err(Error::Fault(format!("the kernel takes {} arguments, not {given}", kernel.params().len())));
        }
        for (index, (&param, argument)) in kernel.params().iter().zip(&launch.arguments).enumerate() {
            let ty = kernel[param].ty;
            let lanes = machine.bind(ty, argument);
            machine.arguments.push(lanes.ok_or_else(|| Error::Fault(format!("argument {index} does not suit {ty}")))?);
        }
        Ok(machine)
    }

    fn bind(&mut self, ty: Type, argument: &Argument) -> Option<Lanes> {
        let address = match (argument, ty.space()) {
            (Argument::Value(bytes), None) => {
                let elements = bytes.get(..ty.bytes() as usize)?.chunks(ty.element().bytes() as usize);
                return Some(elements.map(|element| little_endian(element) & mask(ty)).collect());
            }
            (Argument::Value(bytes), Some(_)) => self.memory.allocate(Space::Constant, bytes.clone()),
            (Argument::Buffer(index), Some(Space::Global | Space::Constant)) => *self.buffers.get(*index)?,
            (Argument::Local(size), Some(Space::Local)) => {
                self.locals.push(self.memory.allocate(Space::Local, vec![0; *size]));
                *self.locals.last()?
            }
            (Argument::Null, Some(_)) => 0,
            _ => return None,
        };
        Some(smallvec![address.into()])
    }

    pub fn unspecified(&self, ty: Type) -> u128 {
        unspecified(self.launch.unspecified, ty)
    }

    pub fn finish(mut self) -> Outcome {
        Outcome {
            buffers: self.buffers.iter().map(|&buffer| self.memory.release(buffer)).collect(),
            program_data: self.memory.release(self.program_data),
            printed: self.printed,
        }
    }
}

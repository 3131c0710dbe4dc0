//! Machine code before registers are allocated: the hardware's instructions, on variables.
//!
//! An operand in a variable has a [`Place::Grf`] that counts from the variable's start. Flags are already real ones,
//! and hold nothing from one block to the next. Control flow is nested as the hardware has it.

use cranelift_entity::{PrimaryMap, entity_impl};
use cruller_gen_isa::{Chip, Condition, Flag, Form, Instruction, Message, Opcode, Operand, Place, REGISTER_SIZE, Type};
use std::ops::Range;

pub const REGISTER: u32 = REGISTER_SIZE as u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "x");

#[derive(Clone, Copy, Debug, Default)]
pub struct VariableData {
    /// 4, 8, or whole registers.
    pub bytes: u32,
    /// The register in which the thread is given it.
    pub given: Option<u8>,
    /// Whether what one write leaves in its disabled lanes may still be needed.
    pub is_merged: bool,
    pub never_spills: bool,
}

impl VariableData {
    pub fn registers(&self) -> u32 {
        self.bytes.div_ceil(REGISTER)
    }
}

#[derive(Clone, Default)]
pub struct Code {
    pub steps: Vec<Step>,
    pub variables: PrimaryMap<Variable, VariableData>,
}

impl Code {
    /// Consecutive dwords of a new variable.
    pub fn variable(&mut self, bytes: u32) -> Reg {
        Reg::start_of(self.variables.push(VariableData { bytes, ..VariableData::default() }))
    }
}

/// An operand, which may lie in a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reg {
    pub variable: Option<Variable>,
    pub operand: Operand,
}

impl From<Operand> for Reg {
    fn from(operand: Operand) -> Self {
        Self { variable: None, operand }
    }
}

impl Reg {
    pub const NULL: Self = Self { variable: None, operand: Operand::NULL };

    pub fn start_of(variable: Variable) -> Self {
        Self { variable: Some(variable), operand: Operand::grf(0, Type::D) }
    }

    pub fn map(self, change: impl FnOnce(Operand) -> Operand) -> Self {
        Self { operand: change(self.operand), ..self }
    }

    pub fn retyped(self, ty: Type) -> Self {
        self.map(|operand| operand.retyped(ty))
    }

    pub fn scalar(self) -> Self {
        self.map(Operand::scalar)
    }

    /// Starts so many bytes further on.
    pub fn plus(self, bytes: u32) -> Self {
        self.map(|operand| operand.retyped(Type::Ub).at(bytes as usize).retyped(operand.ty))
    }

    /// In elements.
    pub fn stride(self) -> u8 {
        self.operand.region.stride(2).unwrap_or(1)
    }

    pub fn starting_at_lane(self, lane: u8) -> Self {
        if self.operand.is_null() { self } else { self.map(|operand| operand.at(usize::from(lane * self.stride()))) }
    }

    /// The narrower element that starts so many bytes into each of these.
    pub fn field(self, start: u8, ty: Type) -> Self {
        let stride = self.stride() * (self.operand.ty.size() / ty.size()) as u8;
        self.plus(start.into()).map(|operand| operand.retyped(ty).strided(stride))
    }

    pub fn has_modifier(self) -> bool {
        self.operand.negate || self.operand.absolute
    }

    /// In bytes from the start of the variable.
    pub fn start(self) -> u32 {
        if let Place::Grf(start) = self.operand.place { start.into() } else { 0 }
    }
}

/// The channels that an instruction runs on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lanes {
    pub count: u8,
    pub first: u8,
    pub masked: bool,
}

impl Lanes {
    pub const SCALAR: Self = Self::all(1);

    /// Whether enabled or not.
    pub const fn all(count: u8) -> Self {
        Self { count, first: 0, masked: false }
    }

    /// Runs of at most `count` of these.
    pub fn runs(self, count: u8) -> impl Iterator<Item = Self> {
        let count = count.min(self.count);
        (0..self.count).step_by(count.into()).map(move |start| Self { count, first: self.first + start, ..self })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Hardware,
    /// The first source, at the byte that the second, a word, gives for each lane. The first has so many bytes.
    Shuffle(u8),
    /// A read that keeps its place among other accesses, as a write does.
    Volatile,
    /// Reads a reply, so that nothing after it starts before that has come.
    Await,
    /// A `jmpi` to a label.
    Jump(usize),
    /// These three take no instruction.
    Label(usize),
    LoopStart,
    /// Gives the destination an unspecified value.
    Define,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub kind: Kind,
    pub instruction: Instruction,
    /// Of the destination, and then of each source.
    pub variables: [Option<Variable>; 4],
    pub line: u32,
}

impl Step {
    pub fn new(opcode: Opcode, lanes: Lanes, destination: Reg, sources: &[Reg]) -> Self {
        let operands: smallvec::SmallVec<[_; 3]> = sources.iter().map(|source| source.operand).collect();
        let instruction =
            Instruction::new(opcode, lanes.count, destination.operand, &operands).starting_at(lanes.first);
        let variables =
            std::array::from_fn(|slot| if slot == 0 { destination.variable } else { sources.get(slot - 1)?.variable });
        Self {
            kind: Kind::Hardware,
            instruction: Instruction { no_mask: !lanes.masked, ..instruction },
            variables,
            line: 0,
        }
    }

    pub fn marker(kind: Kind) -> Self {
        Self { kind, ..Self::new(Opcode::Nop, Lanes::SCALAR, Reg::NULL, &[]) }
    }

    /// With `data`, a split send whose second payload has so many registers.
    pub fn send(
        chip: &Chip,
        lanes: Lanes,
        message: Message,
        destination: Reg,
        payload: Reg,
        data: Option<(Reg, u8)>,
    ) -> Self {
        let [destination, payload] = [destination, payload].map(|reg| reg.retyped(Type::Ud));
        let destination =
            if destination.variable.is_some() { destination.map(|it| it.strided(1)) } else { destination };
        let mut instruction = Instruction::send(chip, lanes.count, message, destination.operand, payload.operand);
        if let Some((data, length)) = data {
            instruction = instruction.split(data.operand.retyped(Type::Ud), length);
        }
        let variables = [destination.variable, payload.variable, data.and_then(|data| data.0.variable), None];
        let instruction = Instruction { no_mask: !lanes.masked, first_channel: lanes.first, ..instruction };
        Self { kind: Kind::Hardware, instruction, variables, line: 0 }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Instruction)) -> Self {
        change(&mut self.instruction);
        self
    }

    /// For the lanes in which the flag has this value.
    pub fn when(self, flag: Flag, holds: bool) -> Self {
        Self { instruction: self.instruction.predicated(flag, !holds), ..self }
    }

    pub fn setting(self, flag: Flag, condition: Condition) -> Self {
        Self { instruction: self.instruction.with_condition(condition, flag), ..self }
    }

    pub fn lanes(&self) -> Lanes {
        Lanes {
            count: self.instruction.channels,
            first: self.instruction.first_channel,
            masked: !self.instruction.no_mask,
        }
    }

    /// Slot 0 is the destination.
    pub fn reg(&self, slot: usize) -> Reg {
        let operand = if slot == 0 { self.instruction.destination } else { self.instruction.source[slot - 1] };
        Reg { variable: self.variables[slot], operand }
    }

    /// Moves an operand by so many bytes, and into another variable or none.
    pub fn relocate(&mut self, slot: usize, variable: Option<Variable>, bytes: i32) {
        let operand =
            if slot == 0 { &mut self.instruction.destination } else { &mut self.instruction.source[slot - 1] };
        if let Place::Grf(start) = &mut operand.place {
            *start = (i32::from(*start) + bytes) as u16;
        }
        self.variables[slot] = variable;
    }

    /// Each slot that has a variable, and the registers of it that the operand touches.
    pub fn accesses(&self) -> impl Iterator<Item = (usize, Variable, Range<u32>)> {
        (0..4).filter_map(|slot| {
            let (variable, reg) = (self.variables[slot]?, self.reg(slot));
            let bytes = match (self.instruction.send, self.kind) {
                (Some(send), _) => REGISTER * u32::from([send.response_length, send.length, send.second_length][slot]),
                (_, Kind::Shuffle(bytes)) if slot == 1 => bytes.into(),
                _ => {
                    ((reg.operand.region.element(usize::from(self.instruction.channels) - 1) + 1)
                        * reg.operand.ty.size()) as u32
                }
            };
            Some((slot, variable, reg.start() / REGISTER..(reg.start() + bytes).div_ceil(REGISTER)))
        })
    }

    /// Whether control may come or go here.
    pub fn is_boundary(&self) -> bool {
        matches!(self.kind, Kind::Label(_) | Kind::LoopStart) || self.instruction.opcode.jumps()
    }

    /// Whether it does no more than compute its destination and its flag.
    pub fn only_computes(&self) -> bool {
        let Instruction { opcode, destination, write_accumulator, .. } = self.instruction;
        matches!(opcode.form(), Form::Unary | Form::Binary | Form::Ternary)
            && !write_accumulator
            && self.kind != Kind::Await
            && (self.variables[0].is_some() || destination.is_null())
    }
}

//! Places a thread's inputs in the CURBE, as they are first needed.

use super::Selector;
use crate::inputs::Source;
use crate::machine::{Code, REGISTER, Reg, Variable, VariableData};
use cruller_format::code::intel::{Curbe, GenCode, Input, ThreadInput};
use cruller_gen_isa::Type;
use std::collections::HashMap;

/// Constants come this way only until the shared part has so many registers.
const ROOM_FOR_CONSTANTS: usize = 16;

pub struct Allocator {
    header: Variable,
    /// A variable for each register, so that each is free after its own last use.
    shared: Vec<Variable>,
    per_thread: Vec<(ThreadInput, Variable)>,
    inputs: Vec<(u32, Input)>,
    /// The offset of each input, and of each constant's bits and size.
    offsets: HashMap<Result<Input, (u64, u32)>, u32>,
    end: u32,
}

fn register(code: &mut Code) -> Variable {
    code.variables.push(VariableData { bytes: REGISTER, given: Some(0), is_merged: false, never_spills: true })
}

impl Allocator {
    pub fn new(code: &mut Code) -> Self {
        let (shared, per_thread, inputs, offsets, end) = Default::default();
        Self { header: register(code), shared, per_thread, inputs, offsets, end }
    }

    /// `r0`.
    pub fn header(&self) -> Reg {
        Reg::start_of(self.header).retyped(Type::Ud)
    }

    fn place(&mut self, code: &mut Code, key: Result<Input, (u64, u32)>, bytes: u32) -> Reg {
        let offset = *self.offsets.entry(key).or_insert_with(|| {
            let offset = self.end.next_multiple_of(bytes);
            self.end = offset + bytes;
            self.shared.resize_with(self.end.div_ceil(REGISTER) as usize, || register(code));
            match key {
                Ok(input) => self.inputs.push((offset, input)),
                Err((bits, _)) => {
                    let dwords =
                        (0..bytes).step_by(4).map(|at| (offset + at, Input::Constant((bits >> (8 * at)) as u32)));
                    self.inputs.extend(dwords);
                }
            }
            offset
        });
        Reg::start_of(self.shared[(offset / REGISTER) as usize]).plus(offset % REGISTER).scalar()
    }

    pub fn constant(&mut self, code: &mut Code, bits: u64, bytes: u32) -> Option<Reg> {
        let key = Err((bits, bytes));
        (self.shared.len() < ROOM_FOR_CONSTANTS || self.offsets.contains_key(&key))
            .then(|| self.place(code, key, bytes))
    }

    fn of_thread(&mut self, code: &mut Code, input: ThreadInput) -> Reg {
        let found = self.per_thread.iter().find(|it| it.0 == input).map(|it| it.1);
        Reg::start_of(found.unwrap_or_else(|| {
            self.per_thread.push((input, register(code)));
            self.per_thread[self.per_thread.len() - 1].1
        }))
    }

    pub fn finish(self, code: &mut Code, state: &mut GenCode) {
        let variables = self.shared.iter().chain(self.per_thread.iter().map(|it| &it.1));
        variables.zip(1..).for_each(|(&variable, number)| code.variables[variable].given = Some(number));
        state.shared = Curbe { registers: self.shared.len() as u32, inputs: self.inputs };
        let inputs = self.per_thread.iter().zip(0..).map(|(it, number)| (number * REGISTER, it.0)).collect();
        state.per_thread = Curbe { registers: self.per_thread.len() as u32, inputs };
    }
}

impl Selector<'_> {
    pub(super) fn input(&mut self, source: Source) -> Reg {
        let (curbe, code) = (&mut self.curbe, &mut self.code);
        match source {
            Source::Curbe(input) => curbe.place(code, Ok(input), 4),
            Source::Address { of, high } => {
                let bytes = self.lowering.setting.address_type().bytes();
                curbe.place(code, Ok(Input::Address(of)), bytes).plus(4 * u32::from(high))
            }
            Source::Header(dword) => curbe.header().plus(4 * u32::from(dword)).scalar(),
            Source::LocalId(dimension) => curbe.of_thread(code, ThreadInput::LocalId(dimension)).retyped(Type::Uw),
            Source::ThreadIndex => curbe.of_thread(code, ThreadInput::Index).scalar(),
            Source::Lane => self.lane,
            Source::Start(_) => unreachable!("a root is only ever part of an address"),
        }
    }
}

//! Keeps variables in the thread's scratch space, with a short-lived copy round each instruction that needs one.
//!
//! Whole registers move, whatever the mask. So a write that must leave some of a register as it is reads it first.

use crate::lives::Lives;
use crate::machine::{Code, Kind, Lanes, REGISTER, Reg, Step, Variable};
use cranelift_entity::SecondaryMap;
use cruller_gen_isa::message::Access;
use cruller_gen_isa::{Chip, Message, Opcode, Type};
use std::ops::Range;

/// A copy serves the instructions within so many of the one that it was made for.
const REUSE: usize = 5;
/// The registers that one message moves on every generation.
const BLOCK: u32 = 4;

struct Copy {
    of: Variable,
    registers: Range<u32>,
    reg: Reg,
    made: usize,
}

struct Spiller<'a> {
    chip: &'a Chip,
    code: &'a mut Code,
    header: Reg,
    /// In registers.
    slots: SecondaryMap<Variable, Option<u32>>,
    copies: Vec<Copy>,
}

/// Uses the scratch space from register `first` on, and gives where its use ends.
pub fn spill(chip: &Chip, code: &mut Code, mut spilled: Vec<Variable>, lives: &Lives, first: u32) -> u32 {
    let (mut slots, mut free_from) = (SecondaryMap::new(), Vec::new());
    spilled.sort_by_key(|&variable| lives[variable].start);
    for variable in spilled {
        let (life, count) = (&lives[variable], code.variables[variable].registers() as usize);
        let free = free_from.windows(count).position(|run: &[u32]| run.iter().all(|&from| from <= life.start));
        let slot = free.unwrap_or(free_from.len());
        free_from.resize(free_from.len().max(slot + count), 0);
        free_from[slot..slot + count].fill(life.end() + 1);
        slots[variable] = Some(first + slot as u32);
    }
    let header = code.variables.iter().find(|it| it.1.given == Some(0)).expect("r0 is a variable").0;
    let steps = std::mem::take(&mut code.steps);
    let mut spiller =
        Spiller { chip, code, header: Reg::start_of(header).retyped(Type::Ud), slots, copies: Vec::new() };
    steps.into_iter().enumerate().for_each(|(position, step)| spiller.step(step, position));
    first + free_from.len() as u32
}

impl Spiller<'_> {
    fn step(&mut self, mut step: Step, position: usize) {
        self.copies.retain(|copy| copy.made + REUSE > position && !step.is_boundary());
        let mut accesses: Vec<_> = step.accesses().filter(|access| self.slots[access.1].is_some()).collect();
        if step.kind == Kind::Define && !accesses.is_empty() {
            return;
        }
        let written = accesses.first().filter(|access| access.0 == 0).cloned();
        for (slot, variable, registers) in accesses.drain(usize::from(written.is_some())..) {
            let holds = |it: &&Copy| {
                it.of == variable && it.registers.start <= registers.start && registers.end <= it.registers.end
            };
            let (reg, start) =
                self.copies.iter().find(holds).map(|it| (it.reg, it.registers.start)).unwrap_or_else(|| {
                    let reg = self.room(registers.len() as u32);
                    self.transfer(Access::Read, variable, registers.clone(), reg, step.line);
                    self.copies.push(Copy { of: variable, registers: registers.clone(), reg, made: position });
                    (reg, registers.start)
                });
            step.relocate(slot, reg.variable, reg.start() as i32 - (start * REGISTER) as i32);
        }
        let Some((_, variable, registers)) = written else { return self.code.steps.push(step) };

        // Without split sends, the header lies before the data.
        let before = u32::from(!self.chip.split_send);
        let reg = self.room(before + registers.len() as u32).plus(before * REGISTER);
        if !self.overwrites(&step, variable) {
            self.transfer(Access::Read, variable, registers.clone(), reg, step.line);
        }
        step.relocate(0, reg.variable, reg.start() as i32 - (registers.start * REGISTER) as i32);
        self.code.steps.push(step);
        self.transfer(Access::Write, variable, registers.clone(), reg, step.line);
        self.copies.retain(|copy| copy.of != variable);
        if before == 0 || registers.len() as u32 <= BLOCK / 2 {
            self.copies.push(Copy { of: variable, registers, reg, made: position });
        }
    }

    /// Whether nothing that was in the registers that a step writes is needed afterwards.
    fn overwrites(&self, step: &Step, variable: Variable) -> bool {
        let (data, it) = (self.code.variables[variable], &step.instruction);
        let bytes = u32::from(it.channels) * it.destination.ty.size() as u32;
        let fills =
            it.send.is_some() || bytes == data.bytes || bytes.is_multiple_of(REGISTER) && step.reg(0).stride() == 1;
        fills && (it.no_mask || !data.is_merged) && (it.predicate.is_none() || it.opcode == Opcode::Sel)
    }

    fn room(&mut self, registers: u32) -> Reg {
        let reg = self.code.variable(registers * REGISTER);
        self.code.variables[reg.variable.expect("the variable is new")].never_spills = true;
        reg
    }

    fn transfer(&mut self, access: Access, variable: Variable, registers: Range<u32>, reg: Reg, line: u32) {
        let (slot, mut done) = (self.slots[variable].expect("the variable is spilled") + registers.start, 0);
        while done < registers.len() as u32 {
            let count = 1 << (registers.len() as u32 - done).min(BLOCK).ilog2();
            let message = Message::Scratch { access, registers: count as u8, offset: (slot + done) as u16 };
            let (lanes, data) = (Lanes::all(if count == 1 { 8 } else { 16 }), reg.plus(done * REGISTER));
            let send = if access == Access::Read {
                Step::send(self.chip, lanes, message, data, self.header, None)
            } else if self.chip.split_send {
                Step::send(self.chip, lanes, message, Reg::NULL, self.header, Some((data, count as u8)))
            } else {
                // After the first block, this takes the place of data that has been sent.
                let payload =
                    Reg::start_of(reg.variable.expect("a copy has a variable")).plus(done * REGISTER).retyped(Type::Ud);
                self.code.steps.push(Step { line, ..Step::new(Opcode::Mov, Lanes::all(8), payload, &[self.header]) });
                Step::send(self.chip, lanes, message, Reg::NULL, payload, None)
            };
            self.code.steps.push(Step { line, ..send });
            done += count;
        }
    }
}

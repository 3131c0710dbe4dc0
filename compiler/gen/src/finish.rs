//! From steps with their registers to the hardware's instructions, with the targets of their jumps.

use crate::allocate::Places;
use crate::machine::{Code, Kind, Step};
use cruller_gen_isa::{Arf, Chip, Instruction, Opcode, Operand, Place, Region, Type, must_stand_apart, unread_flags};
use std::collections::HashMap;

/// Also gives each instruction's source line.
pub fn finish(chip: &Chip, code: &Code, places: &Places) -> (Vec<Instruction>, Vec<u32>) {
    let (mut program, mut lines, mut labels, mut jumps) = (Vec::new(), Vec::new(), HashMap::new(), Vec::new());
    let (mut loop_starts, nop) = (Vec::new(), Instruction::new(Opcode::Nop, 1, Operand::NULL, &[]));
    for &step in &code.steps {
        let mut step = step;
        for slot in 0..4 {
            step.relocate(slot, None, step.variables[slot].map_or(0, |variable| places[variable] as i32));
        }
        let here = program.len() as u32;
        match step.kind {
            Kind::Define => {}
            Kind::Label(label) => _ = labels.insert(label, here),
            Kind::LoopStart => loop_starts.push(here),
            Kind::Shuffle(_) => program.extend(shuffle(&step)),
            Kind::Jump(label) => {
                jumps.push((program.len(), label));
                program.push(step.instruction);
            }
            _ if step.instruction.opcode == Opcode::While => {
                let jip = loop_starts.pop().expect("a loop is open");
                // It may not jump to itself.
                program.extend((jip == here).then_some(nop));
                program.push(Instruction { jip, ..step.instruction });
            }
            _ => {
                if step.instruction.send.is_some_and(|send| send.end_of_thread) {
                    let read = |flag| Instruction::new(Opcode::Mov, 1, Operand::NULL, &[flag]).unmasked();
                    program.extend(unread_flags(chip, &program).map(read));
                }
                program.extend(
                    program.last().is_some_and(|last| must_stand_apart(chip, last, &step.instruction)).then_some(nop),
                );
                program.push(step.instruction);
            }
        }
        lines.resize(program.len(), step.line);
    }
    jumps.into_iter().for_each(|(at, label)| program[at].jip = labels[&label]);
    link_constructs(&mut program);
    (program, lines)
}

fn shuffle(step: &Step) -> [Instruction; 2] {
    let (it, address) = (step.instruction, Operand::arf(Arf::Address, Type::Uw));
    let sources = [it.source[1], Operand::uw(step.reg(1).start() as u16)];
    let region = if it.channels == 1 { Region::SCALAR } else { Region::new(Region::ADDRESS_PER_ROW, 1, 0) };
    let source = Operand { region, ..Operand::new(Place::Indirect { address: 0, offset: 0 }, Type::D) };
    [
        Instruction::new(Opcode::Add, it.channels, address, &sources).unmasked(),
        Instruction { source: [source, Operand::NULL, Operand::NULL], ..it },
    ]
}

/// An `if`, or a loop.
struct Construct {
    /// Its `endif` or `while`.
    end: u32,
    /// The next place in it where lanes may be waiting: an `else`, or its end.
    next: u32,
    /// Where a loop starts.
    start: Option<u32>,
}

/// Where no lane goes on, the hardware skips to the next place at which some may be waiting.
fn link_constructs(program: &mut [Instruction]) {
    let mut open = Vec::<Construct>::new();
    for (at, instruction) in program.iter_mut().enumerate().rev() {
        let at = at as u32;
        while open.pop_if(|construct| construct.start.is_some_and(|start| start > at)).is_some() {}
        let next = open.last().map_or(at + 1, |construct| construct.next);
        match instruction.opcode {
            Opcode::While => open.push(Construct { end: at, next: at, start: Some(instruction.jip) }),
            Opcode::Endif => {
                instruction.jip = next;
                open.push(Construct { end: at, next: at, start: None });
            }
            Opcode::Else => {
                (instruction.jip, instruction.uip) = (next, next);
                open.last_mut().expect("an if is open").next = at;
            }
            Opcode::If => {
                let end = open.pop().expect("an if is open").end;
                (instruction.jip, instruction.uip) = (if next == end { end } else { next + 1 }, end);
            }
            Opcode::Break => {
                let repeat = open.iter().rfind(|construct| construct.start.is_some()).expect("a loop is open");
                (instruction.jip, instruction.uip) = (next, repeat.end);
            }
            _ => {}
        }
    }
}

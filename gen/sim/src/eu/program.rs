//! A kernel's code, decoded and checked once.

use cruller_gen_isa::{Arf, Chip, Decoded, Form, Instruction, Opcode, Operand, Place, decode_kernel, validate_in};

use super::alu::Alu;
use super::flow::Jump;
use super::messages::Sent;
use crate::Fault;

pub enum Action {
    Alu(Alu),
    /// With an operand whose value or place the thread must see to first. Of 32 channels, each half.
    Special(Box<[Alu]>),
    Jump(Jump),
    Send(Sent),
    Wait,
    Nothing,
    /// After the last instruction.
    End,
}

pub struct Step {
    /// Channels may be waiting here.
    pub joins: bool,
    pub action: Action,
}

pub struct Program {
    pub(super) chip: &'static Chip,
    pub(super) steps: Vec<Step>,
    pub(super) offsets: Vec<u32>,
    code: Vec<u8>,
}

fn is_special(operand: &Operand) -> bool {
    matches!(
        operand.place,
        Place::Indirect { .. } | Place::Arf(Arf::ChannelEnable | Arf::Control | Arf::Ip | Arf::Timestamp, _)
    )
}

fn half(it: &Instruction, first: u8) -> Instruction {
    let advance = |operand: Operand| operand.at(operand.region.element(first.into()));
    Instruction {
        channels: 16,
        first_channel: first,
        destination: advance(it.destination),
        source: it.source.map(advance),
        ..*it
    }
}

fn action(chip: &Chip, program: &[Instruction], place: usize) -> Result<Action, &'static str> {
    validate_in(chip, program, place)?;
    let it = &program[place];
    Ok(match it.opcode.form() {
        Form::Bare => Action::Nothing,
        Form::Consume if it.opcode == Opcode::Wait => Action::Wait,
        Form::Jump | Form::Branch | Form::Call | Form::Consume => Action::Jump(Jump::new(it)),
        Form::Send => Action::Send(Sent::new(chip, it).ok_or("it sends no known message")?),
        _ if it.channels == 32 => Action::Special([0, 16].map(|first| Alu::new(chip, &half(it, first))).into()),
        _ if it.source.iter().chain([&it.destination]).any(is_special) => Action::Special([Alu::new(chip, it)].into()),
        _ => Action::Alu(Alu::new(chip, it)),
    })
}

impl Program {
    /// The kernel that starts at the first of `bytes`, which may go on beyond it.
    pub fn new(chip: &'static Chip, bytes: &[u8]) -> Result<Self, Fault> {
        let Decoded { instructions, offsets } =
            decode_kernel(chip, bytes).map_err(|error| format!("the kernel does not decode: {error}"))?;
        let code = bytes[..offsets[instructions.len()] as usize].to_vec();
        let mut program = Self { chip, steps: Vec::with_capacity(offsets.len()), offsets, code };
        let mut joins = vec![false; instructions.len() + 1];
        for place in 0..instructions.len() as u32 {
            let action =
                action(chip, &instructions, place as usize).map_err(|reason| program.fault(place, reason.into()))?;
            if let Action::Jump(jump) = &action
                && let Some(waiting) = jump.waiting_place(place)
            {
                joins[waiting as usize] = true;
            }
            program.steps.push(Step { joins: false, action });
        }
        program.steps.push(Step { joins: false, action: Action::End });
        for (step, joins) in program.steps.iter_mut().zip(joins) {
            step.joins = joins;
        }
        Ok(program)
    }

    pub fn code(&self) -> &[u8] {
        &self.code
    }

    #[cold]
    pub(super) fn fault(&self, place: u32, reason: String) -> Fault {
        let decoded = decode_kernel(self.chip, &self.code).unwrap_or_default();
        let instruction = decoded.instructions.get(place as usize).map(|instruction| instruction.text(self.chip));
        Fault { offset: self.offsets.get(place as usize).copied(), instruction, reason }
    }
}

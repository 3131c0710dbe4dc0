//! One instruction, whatever its encoding.
//!
//! Everything is in Align1 terms. The hardware has three-source instructions only in Align16, so their sources are
//! general registers, either scalar or consecutive from a multiple of 16 bytes, and their destination is consecutive
//! from such a place. With one channel, they may write any other dword too, with `no_mask` and no use of flags.

use strum::{EnumIter, FromRepr};

use crate::message::{Message, Unit};
use crate::{Arf, Chip, Form, Math, Opcode, Operand, Place, Region, Type};

/// 0 to 3 for `f0.0`, `f0.1`, `f1.0` and `f1.1`. Channel `n` has bit `n`, so channels 16 to 31 need 0 or 2.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
pub struct Flag(pub u8);

impl Flag {
    /// The flag's sixteen bits, as a scalar.
    pub const fn operand(self) -> Operand {
        Operand::new(Place::Arf(Arf::Flag(self.0 / 2), self.0 % 2 * 2), Type::Uw).scalar()
    }
}

/// How a channel's predicate comes from the flag's bits.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Combine {
    Own,
    /// Over the channel's aligned group of 2 to 32 bits. Bits of disabled channels count too.
    Any(u8),
    All(u8),
    /// Over the channel's bits in `f0` and `f1`.
    AnyVertical,
    AllVertical,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Predicate {
    pub combine: Combine,
    /// Applies after combining.
    pub inverted: bool,
}

/// What an instruction writes to its flag: `cmp` compares its sources, and others their result with zero.
#[derive(Clone, Copy, Debug, EnumIter, FromRepr, Hash, PartialEq, Eq)]
#[repr(u8)]
pub enum Condition {
    Equal = 1,
    NotEqual = 2,
    Greater = 3,
    GreaterEqual = 4,
    Less = 5,
    LessEqual = 6,
    /// Also the "early out" of `math`'s macro steps.
    Overflow = 8,
    Unordered = 9,
}

#[derive(Clone, Copy, Debug, Default, FromRepr, Hash, PartialEq, Eq)]
#[repr(u8)]
pub enum ThreadControl {
    #[default]
    Normal = 0,
    Atomic = 1,
    Switch = 2,
}

/// The descriptors of a `send`.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Send {
    pub unit: Unit,
    /// The low 19 bits of the descriptor, which [`Message::decode`] reads.
    pub control: u32,
    pub header: bool,
    /// The registers sent from the first source.
    pub length: u8,
    /// The registers sent from the second source of a `sends`.
    pub second_length: u8,
    pub response_length: u8,
    pub end_of_thread: bool,
}

impl Send {
    pub const fn descriptor(&self) -> u32 {
        self.control | (self.header as u32) << 19 | (self.response_length as u32) << 20 | (self.length as u32) << 25
    }
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    /// The execution size: a power of two, up to 32.
    pub channels: u8,
    /// Where the channels start in the execution mask and the flag: a multiple of 4, and of `channels`.
    pub first_channel: u8,
    /// Runs all its channels, enabled or not.
    pub no_mask: bool,
    pub predicate: Option<Predicate>,
    pub condition: Option<Condition>,
    /// Of both the predicate and the condition.
    pub flag: Flag,
    pub saturate: bool,
    /// Also writes the accumulator.
    pub write_accumulator: bool,
    /// Of `if`, `else` and `goto` in unstructured code. A backward `goto` has it.
    pub branch_control: bool,
    pub no_dependency_clear: bool,
    pub no_dependency_check: bool,
    pub thread_control: ThreadControl,
    pub destination: Operand,
    /// Those beyond [`Self::sources`] are null.
    pub source: [Operand; 3],
    pub math: Option<Math>,
    pub send: Option<Send>,
    /// The place in the program of the instruction that runs next if no channel goes on here; for `while`, `jmpi` and
    /// `call`, of the target.
    pub jip: u32,
    /// The place of the instruction where channels that leave here come back: the `endif` of `if` and `else`, and the
    /// `while` of `break` and `cont`.
    pub uip: u32,
}

impl Instruction {
    /// A strided destination becomes `<stride>`. A strided source becomes rows as wide as the hardware's rules allow,
    /// since those forms are the ones that can be compacted.
    pub fn new(opcode: Opcode, channels: u8, destination: Operand, sources: &[Operand]) -> Self {
        let mut source = [Operand::NULL; 3];
        for (slot, operand) in source.iter_mut().zip(sources) {
            *slot = Operand { region: source_region(operand, channels, opcode.form()), ..*operand };
        }
        let stride = destination.region.stride(2).unwrap_or(1).max(1);
        Self {
            opcode,
            channels,
            first_channel: 0,
            no_mask: false,
            predicate: None,
            condition: None,
            flag: Flag(0),
            saturate: false,
            write_accumulator: false,
            branch_control: false,
            no_dependency_clear: false,
            no_dependency_check: false,
            thread_control: ThreadControl::Normal,
            destination: Operand { region: Region::new(stride, 1, stride), ..destination },
            source,
            math: None,
            send: None,
            jip: 0,
            uip: 0,
        }
    }

    pub fn math(function: Math, channels: u8, destination: Operand, sources: &[Operand]) -> Self {
        Self { math: Some(function), ..Self::new(Opcode::Math, channels, destination, sources) }
    }

    /// An instruction of the form `Jump` or `Branch`. The first has no `uip`.
    pub fn jump(opcode: Opcode, channels: u8, jip: u32, uip: u32) -> Self {
        let uip = if opcode.form() == Form::Branch { uip } else { 0 };
        Self { jip, uip, no_mask: opcode == Opcode::Jmpi, ..Self::new(opcode, channels, Operand::NULL, &[]) }
    }

    /// Sends `message` from the registers that start at `payload`, with a header only if it needs one.
    pub fn send(chip: &Chip, channels: u8, message: Message, destination: Operand, payload: Operand) -> Self {
        let send = message.encode(chip);
        Self { send: Some(send), ..Self::new(Opcode::Send, channels, destination, &[payload.scalar()]) }
    }

    /// Makes a `send` into a `sends`, whose last `length` registers start at `data`.
    pub fn split(mut self, data: Operand, length: u8) -> Self {
        self.opcode = Opcode::Sends;
        self.source[1] = data.scalar();
        self.send = self.send.map(|send| Send { length: send.length - length, second_length: length, ..send });
        self
    }

    /// Waits for a barrier's reply.
    pub fn wait() -> Self {
        Self::new(Opcode::Wait, 1, Operand::NULL, &[Operand::arf(Arf::Notification, Type::Ud)]).unmasked()
    }

    pub fn unmasked(self) -> Self {
        Self { no_mask: true, ..self }
    }

    pub fn starting_at(self, first_channel: u8) -> Self {
        Self { first_channel, ..self }
    }

    pub fn predicated(self, flag: Flag, inverted: bool) -> Self {
        Self { flag, predicate: Some(Predicate { combine: Combine::Own, inverted }), ..self }
    }

    pub fn with_condition(self, condition: Condition, flag: Flag) -> Self {
        Self { flag, condition: Some(condition), ..self }
    }

    /// The sources that the operation reads.
    pub fn sources(&self) -> &[Operand] {
        let count = match self.opcode.form() {
            Form::Bare | Form::Jump | Form::Branch | Form::Call => 0,
            Form::Unary | Form::Consume => 1,
            Form::Binary => self.math.map_or(2, Math::sources),
            Form::Ternary => 3,
            Form::Send => 1 + usize::from(self.opcode == Opcode::Sends),
        };
        &self.source[..count]
    }

    /// With the thread switch that the hardware needs after it, if any. [`encode`](crate::encode) adds this itself.
    pub fn with_required_switch(self, chip: &Chip) -> Self {
        let controls = |operand: &Operand| matches!(operand.place, Place::Arf(Arf::Control, _));
        let compares = matches!(self.opcode, Opcode::Cmp | Opcode::Cmpn) && self.destination.is_null();
        let sets_state = matches!(self.destination.place, Place::Arf(Arf::State, _));
        if controls(&self.destination) || controls(&self.source[0]) || sets_state || compares && !chip.wide_encoding {
            Self { thread_control: ThreadControl::Switch, ..self }
        } else {
            self
        }
    }

    /// Whether the accumulator is read or written without being named.
    pub fn uses_accumulator_implicitly(&self) -> bool {
        self.write_accumulator || matches!(self.opcode, Opcode::Mac | Opcode::Mach | Opcode::Addc | Opcode::Subb)
    }

    /// The bytes of the type that the operation is done in: the widest source's, and at least a word.
    pub fn execution_size(&self) -> usize {
        self.sources().iter().map(|source| source.ty.size()).fold(2, usize::max)
    }

    /// Whether `condition` changes the flag.
    pub fn writes_flag(&self) -> bool {
        self.condition.is_some() && !matches!(self.opcode, Opcode::Sel | Opcode::Csel)
    }
}

fn source_region(operand: &Operand, channels: u8, form: Form) -> Region {
    let Region { vertical: stride, width: 1, .. } = operand.region else { return operand.region };
    let start = match operand.place {
        _ if stride == Region::ADDRESS_PER_ROW => return operand.region,
        _ if stride == 0 || channels == 1 => return Region::SCALAR,
        _ if stride > 4 || form == Form::Ternary => return operand.region,
        Place::Grf(start) => usize::from(start),
        Place::Arf(_, start) => usize::from(start),
        Place::Indirect { .. } | Place::Immediate(_) => return operand.region,
    };
    // No row may cross from one register to the next.
    let step = usize::from(stride) * operand.ty.size();
    let fits = |width: u8| {
        let row = usize::from(width) * step;
        let offset = start % crate::REGISTER_SIZE;
        row <= crate::REGISTER_SIZE
            && (offset % row < step || offset + (usize::from(channels) - 1) * step < crate::REGISTER_SIZE)
    };
    match [16, 8, 4, 2].into_iter().find(|&width| width <= channels && fits(width)) {
        Some(width) => Region::new(width * stride, width, stride),
        None => operand.region,
    }
}

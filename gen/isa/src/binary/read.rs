//! 128 bits to an instruction, with jumps left at zero.

use super::fields::{self, Field, OperandFields, send, ternary};
use crate::message::Unit;
use crate::{
    Chip, Condition, Flag, Form, Instruction, Math, Opcode, Operand, Place, Predicate, REGISTER_SIZE, Region, Send,
    ThreadControl, Type,
};

type Result<T = ()> = std::result::Result<T, &'static str>;

struct Reader<'a> {
    chip: &'a Chip,
    word: u128,
}

fn extension(code: u64) -> Option<u8> {
    Some(code as u8 & 15).filter(|&code| code < fields::NO_EXTENSION)
}

pub fn instruction(chip: &Chip, word: u128) -> Result<Instruction> {
    let reader = Reader { chip, word };
    let opcode = Opcode::from_repr(reader.byte(fields::OPCODE)).ok_or("its opcode is unknown")?;
    let mut it = Instruction::new(opcode, 1, Operand::NULL, &[]);
    if opcode.form() == Form::Bare {
        return Ok(it);
    }
    reader.control(&mut it)?;
    let is_macro = it.math.is_some_and(Math::is_macro);
    if reader.flag(fields::ALIGN16) != (is_macro || opcode.form() == Form::Ternary) {
        return Err("Align16 is for three-source instructions and macro steps, and they need it");
    }
    match opcode.form() {
        Form::Ternary => reader.ternary(&mut it)?,
        Form::Send => reader.send(&mut it)?,
        Form::Jump | Form::Branch | Form::Call => {
            if opcode.form() == Form::Call {
                it.destination = reader.operand(&fields::DESTINATION)?;
            }
            if matches!(opcode, Opcode::Jmpi | Opcode::Call)
                && reader.get(fields::SOURCES[1].file) != fields::IMMEDIATE_FILE
            {
                return Err("jumps by a register are not supported");
            }
        }
        form => {
            let read = |at| if is_macro { reader.macro_operand(at) } else { reader.operand(at) };
            if form != Form::Consume {
                it.destination = read(&fields::DESTINATION)?;
            }
            for index in 0..it.sources().len() {
                it.source[index] = read(&fields::SOURCES[index])?;
            }
        }
    }
    Ok(it)
}

impl Reader<'_> {
    fn get(&self, field: Field) -> u64 {
        field.on(self.chip).get(self.word)
    }

    fn byte(&self, field: Field) -> u8 {
        self.get(field) as u8
    }

    fn flag(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    fn entry<T: Copy>(&self, field: Field, table: &[T]) -> Result<T> {
        table.get(self.get(field) as usize).copied().ok_or("a type or a stride has a reserved code")
    }

    fn control(&self, it: &mut Instruction) -> Result {
        it.channels = 1 << self.get(fields::CHANNELS);
        it.first_channel = self.byte(fields::QUARTER) * 8 + self.byte(fields::NIBBLE) * 4;
        it.no_mask = self.flag(fields::NO_MASK);
        it.no_dependency_clear = self.flag(fields::NO_DEPENDENCY_CLEAR);
        it.no_dependency_check = self.flag(fields::NO_DEPENDENCY_CHECK);
        it.thread_control =
            ThreadControl::from_repr(self.byte(fields::THREAD_CONTROL)).ok_or("its thread control is reserved")?;
        it.saturate = self.flag(fields::SATURATE);
        it.branch_control =
            self.flag(fields::WRITE_ACCUMULATOR) && matches!(it.opcode, Opcode::If | Opcode::Else | Opcode::Goto);
        it.write_accumulator = self.flag(fields::WRITE_ACCUMULATOR) && !it.opcode.jumps();
        let code = self.byte(fields::CONDITION);
        if it.opcode == Opcode::Math {
            let function = Math::from_repr(code).ok_or("its function is reserved")?;
            it.math = Some(function);
            it.condition = function.is_macro().then_some(Condition::Overflow);
        } else if code != 0 && it.opcode.form() != Form::Send {
            it.condition = Some(Condition::from_repr(code).ok_or("its condition is reserved")?);
        }
        if let Some(code) = self.get(fields::PREDICATE).checked_sub(1) {
            let combine = *fields::COMBINES.get(code as usize).ok_or("its predicate is reserved")?;
            it.predicate = Some(Predicate { combine, inverted: self.flag(fields::PREDICATE_INVERTED) });
        }
        if it.predicate.is_some() || it.condition.is_some() {
            it.flag = Flag(self.byte(if it.opcode.form() == Form::Ternary { ternary::FLAG } else { fields::FLAG }));
        }
        Ok(())
    }

    fn operand(&self, at: &OperandFields) -> Result<Operand> {
        let number = self.get(at.place);
        let place = match self.get(at.file) {
            fields::IMMEDIATE_FILE => {
                let ty = self.entry(at.ty, fields::IMMEDIATE_TYPES)?;
                let field = if ty.size() == 8 { fields::WIDE_IMMEDIATE } else { fields::IMMEDIATE };
                return Ok(Operand::immediate(self.get(field), ty));
            }
            fields::GRF_FILE if self.flag(at.indirect) => Place::Indirect {
                address: self.byte(at.address),
                offset: self.get(at.offset) as i16 - 512 * self.get(at.offset_sign) as i16,
            },
            fields::GRF_FILE => Place::Grf(number as u16),
            fields::ARF_FILE => {
                let row = fields::ARFS.iter().find(|row| u64::from(row.1) == number / REGISTER_SIZE as u64);
                Place::Arf(
                    row.ok_or("it names an unknown architecture register")?.0,
                    (number % REGISTER_SIZE as u64) as u8,
                )
            }
            _ => return Err("it names a reserved register file"),
        };
        let mut operand = Operand::new(place, self.entry(at.ty, fields::REGISTER_TYPES)?);
        let horizontal = self.entry(at.horizontal, fields::STRIDES)?;
        operand.region = Region::new(horizontal, 1, horizontal);
        if let Some(source) = &at.source {
            operand.region.vertical = match self.get(source.vertical) {
                fields::ADDRESS_PER_ROW => Region::ADDRESS_PER_ROW,
                _ => self.entry(source.vertical, fields::STRIDES)?,
            };
            operand.region.width = 1 << self.get(source.width);
            operand.negate = self.flag(source.negate);
            operand.absolute = self.flag(source.absolute);
        }
        Ok(operand)
    }

    fn macro_operand(&self, at: &OperandFields) -> Result<Operand> {
        let operand = self.operand(at)?;
        let Place::Grf(start) = operand.place else { return Err("a macro step works on general registers") };
        let region = Region::new(1, 1, at.source.is_none().into());
        Ok(Operand {
            place: Place::Grf(start / 16 * 16),
            region,
            extension: extension(self.get(at.extension)),
            ..operand
        })
    }

    fn ternary(&self, it: &mut Instruction) -> Result {
        let swizzled = "swizzles and write masks are not supported, except to pick one element";
        let (ty, mask) = (self.entry(ternary::DESTINATION_TYPE, ternary::TYPES)?, self.get(ternary::WRITE_MASK));
        let mut start = self.get(ternary::DESTINATION) * 4;
        if it.opcode != Opcode::Madm && mask != 15 {
            let dword = mask.trailing_zeros();
            if usize::from(it.channels) * ty.size() != 16 || mask == 0 || mask >> dword != ty.size() as u64 / 2 - 1 {
                return Err(swizzled);
            }
            (it.channels, start) = (1, start + 4 * u64::from(dword));
        }
        it.destination = Operand::new(Place::Grf(start as u16), ty).with_region(1, 1, 1);
        it.destination.extension = extension(mask).filter(|_| it.opcode == Opcode::Madm);
        let first_type = self.entry(ternary::SOURCE_TYPE, ternary::TYPES)?;
        for (index, at) in ternary::SOURCES.iter().enumerate() {
            let mixes = self.chip.mixed_float && index > 0 && matches!(first_type, Type::F | Type::Hf);
            let ty = if !mixes {
                first_type
            } else if self.flag(ternary::HALF[index - 1]) {
                Type::Hf
            } else {
                Type::F
            };
            let (operand, swizzle) =
                (Operand::new(Place::Grf(self.get(at.place) as u16 * 4), ty), self.get(at.swizzle));
            let double =
                ternary::DOUBLE.iter().position(|&repeats| repeats == swizzle && ty == Type::Df && it.channels == 1);
            let operand = match double {
                _ if it.opcode == Opcode::Madm => Operand { extension: extension(swizzle), ..operand },
                Some(element) => operand.at(element).scalar(),
                None if self.flag(at.replicate) => operand.scalar(),
                None if swizzle != ternary::IN_ORDER => return Err(swizzled),
                None if it.channels == 1 => operand.at(start as usize % 16 / ty.size()).scalar(),
                None => operand,
            };
            it.source[index] = Operand { negate: self.flag(at.negate), absolute: self.flag(at.absolute), ..operand };
        }
        Ok(())
    }

    fn send(&self, it: &mut Instruction) -> Result {
        let split = it.opcode == Opcode::Sends;
        let registers = |present: bool, number: Field, ty: Type| {
            if present { Operand::grf(self.byte(number), ty) } else { Operand::null(ty) }.scalar()
        };
        let indirect = "descriptors and payloads that come from a0 are not supported";
        if split {
            if send::SPLIT_INDIRECT.into_iter().any(|field| self.flag(field)) {
                return Err(indirect);
            }
            let ty = self.entry(fields::DESTINATION.ty, fields::REGISTER_TYPES)?;
            it.destination =
                registers(self.flag(send::SPLIT_DESTINATION_FILE), send::DESTINATION_REGISTER, ty).with_region(1, 1, 1);
            it.source[0] = registers(true, send::PAYLOAD_REGISTER, Type::Ud);
            it.source[1] = registers(self.flag(send::SECOND_FILE), send::SECOND_REGISTER, Type::Ud);
        } else {
            if self.get(fields::SOURCES[1].file) != fields::IMMEDIATE_FILE || self.flag(fields::SOURCES[0].indirect) {
                return Err(indirect);
            }
            it.destination = self.operand(&fields::DESTINATION)?;
            it.source[0] =
                registers(self.get(fields::SOURCES[0].file) == fields::GRF_FILE, send::PAYLOAD_REGISTER, Type::Ud);
        }
        it.send = Some(Send {
            unit: Unit::from_repr(self.byte(fields::CONDITION)).ok_or("it goes to an unknown unit")?,
            control: self.get(send::CONTROL) as u32,
            header: self.flag(send::HEADER),
            length: self.byte(send::LENGTH),
            second_length: if split { self.byte(send::SECOND_LENGTH) } else { 0 },
            response_length: self.byte(send::RESPONSE_LENGTH),
            end_of_thread: self.flag(send::END_OF_THREAD),
        });
        Ok(())
    }
}

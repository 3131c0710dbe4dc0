//! A valid instruction to its 128 bits, with jumps left at zero.

use super::fields::{self, Field, OperandFields, send, ternary};
use crate::{Arf, Chip, Form, Instruction, Math, Opcode, Operand, Place, REGISTER_SIZE, Region, Send, Type};

type Result<T = ()> = std::result::Result<T, &'static str>;

struct Writer<'a> {
    chip: &'a Chip,
    word: u128,
}

fn code<T: PartialEq>(table: &[T], value: T, absent: &'static str) -> Result<u64> {
    table.iter().position(|entry| *entry == value).map(|place| place as u64).ok_or(absent)
}

fn register(operand: &Operand) -> u64 {
    if let Place::Grf(start) = operand.place { u64::from(start) / REGISTER_SIZE as u64 } else { 0 }
}

pub fn instruction(chip: &Chip, instruction: &Instruction) -> Result<u128> {
    let mut writer = Writer { chip, word: 0 };
    let (opcode, destination) = (instruction.opcode, &instruction.destination);
    writer.set(fields::OPCODE, opcode as u8);
    if opcode.form() == Form::Bare {
        return Ok(writer.word);
    }
    writer.control(instruction)?;
    match opcode.form() {
        Form::Ternary => writer.ternary(instruction)?,
        Form::Send => writer.send(instruction, &instruction.send.ok_or("it has no descriptor")?)?,
        Form::Jump | Form::Branch | Form::Call => writer.jump(instruction)?,
        _ if instruction.math.is_some_and(Math::is_macro) => writer.math_macro(instruction)?,
        _ => {
            let waited = Operand { region: destination.region, ..instruction.source[0] };
            writer.operand(&fields::DESTINATION, if opcode == Opcode::Wait { &waited } else { destination })?;
            for (fields, source) in fields::SOURCES.iter().zip(instruction.sources()) {
                writer.operand(fields, source)?;
            }
            if instruction.math.is_some_and(|function| function.sources() == 1) {
                writer.operand(&fields::SOURCES[1], &Operand::null(instruction.source[0].ty))?;
            }
        }
    }
    Ok(writer.word)
}

impl Writer<'_> {
    fn set(&mut self, field: Field, value: impl Into<u64>) {
        field.on(self.chip).set(&mut self.word, value.into());
    }

    fn control(&mut self, it: &Instruction) -> Result {
        self.set(fields::CHANNELS, it.channels.ilog2());
        self.set(fields::QUARTER, it.first_channel / 8);
        self.set(fields::NIBBLE, it.first_channel / 4);
        self.set(fields::NO_MASK, it.no_mask);
        self.set(fields::NO_DEPENDENCY_CLEAR, it.no_dependency_clear);
        self.set(fields::NO_DEPENDENCY_CHECK, it.no_dependency_check);
        self.set(fields::THREAD_CONTROL, it.thread_control as u8);
        self.set(fields::SATURATE, it.saturate);
        self.set(fields::WRITE_ACCUMULATOR, it.write_accumulator || it.branch_control);
        self.set(
            fields::CONDITION,
            it.math.map(|function| function as u8).or(it.condition.map(|c| c as u8)).unwrap_or(0),
        );
        if let Some(predicate) = it.predicate {
            self.set(fields::PREDICATE, 1 + code(fields::COMBINES, predicate.combine, "no predicate has that group")?);
            self.set(fields::PREDICATE_INVERTED, predicate.inverted);
        }
        if it.predicate.is_some() || it.condition.is_some() {
            self.set(if it.opcode.form() == Form::Ternary { ternary::FLAG } else { fields::FLAG }, it.flag.0);
        }
        Ok(())
    }

    fn operand(&mut self, at: &OperandFields, operand: &Operand) -> Result {
        let types = if operand.is_immediate() { fields::IMMEDIATE_TYPES } else { fields::REGISTER_TYPES };
        self.set(at.ty, code(types, operand.ty, "that kind of operand cannot have that type")?);
        match operand.place {
            Place::Immediate(bits) => {
                self.set(at.file, fields::IMMEDIATE_FILE);
                match operand.ty.size() {
                    8 => self.set(fields::WIDE_IMMEDIATE, bits),
                    2 if !operand.ty.is_packed() => self.set(fields::IMMEDIATE, bits & 0xffff | bits << 16),
                    _ => self.set(fields::IMMEDIATE, bits),
                }
                return Ok(());
            }
            Place::Grf(start) => {
                self.set(at.file, fields::GRF_FILE);
                self.set(at.place, start);
            }
            Place::Arf(register, start) => {
                let (_, number) =
                    fields::ARFS.iter().find(|row| row.0 == register).ok_or("there is no such register")?;
                self.set(at.place, u64::from(*number) * REGISTER_SIZE as u64 + u64::from(start));
            }
            Place::Indirect { address, offset } => {
                self.set(at.file, fields::GRF_FILE);
                self.set(at.indirect, true);
                self.set(at.address, address);
                self.set(at.offset, offset as u16);
                self.set(at.offset_sign, offset < 0);
            }
        }
        let Region { vertical, width, horizontal } = operand.region;
        self.set(at.horizontal, code(&fields::STRIDES[..4], horizontal, "a horizontal stride is 0, 1, 2 or 4")?);
        if let Some(source) = &at.source {
            let vertical = match vertical {
                Region::ADDRESS_PER_ROW => fields::ADDRESS_PER_ROW,
                _ => code(fields::STRIDES, vertical, "a vertical stride is 0 or a power of two up to 32")?,
            };
            self.set(source.vertical, vertical);
            self.set(source.width, width.ilog2());
            self.set(source.negate, operand.negate);
            self.set(source.absolute, operand.absolute);
        }
        Ok(())
    }

    fn math_macro(&mut self, it: &Instruction) -> Result {
        self.set(fields::ALIGN16, true);
        self.operand(&fields::DESTINATION, &it.destination)?;
        self.set(fields::DESTINATION.extension, it.destination.extension.unwrap_or(fields::NO_EXTENSION));
        for (at, source) in fields::SOURCES.iter().zip(it.sources()) {
            self.operand(at, &source.strided((16 / source.ty.size()) as u8))?;
            self.set(at.extension, source.extension.unwrap_or(fields::NO_EXTENSION));
        }
        Ok(())
    }

    fn ternary(&mut self, it: &Instruction) -> Result {
        let start = |operand: &Operand| register(operand) * REGISTER_SIZE as u64 + operand.offset() as u64;
        let extension = |operand: &Operand| u64::from(operand.extension.unwrap_or(fields::NO_EXTENSION));
        let absent = "three-source instructions lack that type";
        let (destination, size) = (start(&it.destination), it.destination.ty.size() as u64);
        self.set(fields::ALIGN16, true);
        self.set(ternary::DESTINATION_TYPE, code(ternary::TYPES, it.destination.ty, absent)?);
        self.set(ternary::SOURCE_TYPE, code(ternary::TYPES, it.source[0].ty, absent)?);
        self.set(ternary::DESTINATION, destination / 16 * 4);
        if it.opcode == Opcode::Madm {
            self.set(ternary::WRITE_MASK, extension(&it.destination));
        } else if it.channels == 1 {
            // One channel is sixteen bytes' worth, of which one element is written.
            self.set(fields::CHANNELS, (16 / size).ilog2());
            self.set(ternary::WRITE_MASK, (size / 2 - 1) << (destination % 16 / 4));
        } else {
            self.set(ternary::WRITE_MASK, 15u8);
        }
        if self.chip.mixed_float {
            for (field, source) in ternary::HALF.into_iter().zip(&it.source[1..]) {
                self.set(field, source.ty == Type::Hf);
            }
        }
        for (at, source) in ternary::SOURCES.iter().zip(&it.source) {
            let (start, scalar) = (start(source), source.region.stride(it.channels) == Some(0));
            let (place, swizzle) = match source.ty {
                _ if it.opcode == Opcode::Madm => (start, extension(source)),
                Type::Df if scalar => (start / 16 * 16, ternary::DOUBLE[start as usize / 8 % 2]),
                _ => (start, ternary::IN_ORDER),
            };
            self.set(at.place, place / 4);
            self.set(at.swizzle, swizzle);
            self.set(at.replicate, scalar && source.ty != Type::Df);
            self.set(at.negate, source.negate);
            self.set(at.absolute, source.absolute);
        }
        Ok(())
    }

    fn send(&mut self, it: &Instruction, descriptors: &Send) -> Result {
        let destination = &it.destination;
        if it.opcode == Opcode::Sends {
            self.set(
                fields::DESTINATION.ty,
                code(fields::REGISTER_TYPES, destination.ty, "a register cannot have that type")?,
            );
            self.set(send::SPLIT_DESTINATION_FILE, !destination.is_null());
            self.set(send::DESTINATION_REGISTER, register(destination));
            self.set(send::PAYLOAD_REGISTER, register(&it.source[0]));
            self.set(send::SECOND_FILE, !it.source[1].is_null());
            self.set(send::SECOND_REGISTER, register(&it.source[1]));
            self.set(send::SECOND_LENGTH, descriptors.second_length);
        } else {
            self.operand(&fields::DESTINATION, destination)?;
            // On Gen9, the bits of a region would be read as an extended descriptor.
            self.operand(&fields::SOURCES[0], &it.source[0].scalar().retyped(Type::Ud))?;
            self.operand(&fields::SOURCES[1], &Operand::ud(0))?;
        }
        self.set(fields::CONDITION, descriptors.unit as u8);
        self.set(fields::IMMEDIATE, descriptors.descriptor());
        self.set(send::END_OF_THREAD, descriptors.end_of_thread);
        Ok(())
    }

    /// The operands that stand where the distances go.
    fn jump(&mut self, it: &Instruction) -> Result {
        let (null, ip) = (Operand::null(Type::D), Operand::arf(Arf::Ip, Type::Ud).scalar());
        let (destination, first, second) = match it.opcode {
            Opcode::Jmpi => (ip, ip, Some(Operand::d(0))),
            Opcode::Call => (it.destination.retyped(Type::D), null.with_region(2, 2, 1), Some(Operand::d(0))),
            _ if !self.chip.wide_encoding => (null, null, Some(Operand::w(0))),
            _ if it.opcode.form() == Form::Branch => (null, Operand::d(0), None),
            _ => (null, null, Some(Operand::d(0))),
        };
        self.operand(&fields::DESTINATION, &destination.with_region(1, 1, 1))?;
        self.operand(&fields::SOURCES[0], &first)?;
        second.map_or(Ok(()), |second| self.operand(&fields::SOURCES[1], &second))
    }
}

//! Which bytes of the registers an instruction may read and write together.

use std::ops::Range;

use super::{Result, overlap};
use crate::{Arf, Chip, Form, Instruction, Math, Opcode, Operand, Place, REGISTER_SIZE, REGISTERS, Region, Type};

/// Where a channel's element starts, from the start of the operand's first register.
fn start(operand: &Operand, channel: usize) -> usize {
    operand.offset() + operand.region.element(channel) * operand.ty.size()
}

/// Where the operand's furthest element ends.
fn end(operand: &Operand, channels: u8) -> usize {
    start(operand, usize::from(channels) - 1) + operand.ty.size()
}

pub fn check(chip: &Chip, it: &Instruction) -> Result {
    let (destination, channels) = (&it.destination, it.channels);
    let Region { vertical, width, horizontal } = destination.region;
    require!(
        matches!(horizontal, 1 | 2 | 4) && (vertical, width) == (horizontal, 1),
        "a destination has one stride: 1, 2 or 4"
    );
    if destination.is_null() {
        require!(
            usize::from(channels) * it.execution_size() <= 2 * REGISTER_SIZE,
            "it has too many channels for its type"
        );
    } else {
        extent(chip, destination, channels)?;
    }
    for source in it.sources().iter().filter(|source| !source.is_immediate()) {
        source_region(source, channels)?;
        extent(chip, source, channels)?;
    }
    require!(!chip.paired_registers || !clobbers_itself(it), "its first half overwrites what its second half reads");
    if it.opcode.form() == Form::Ternary || it.math.is_some_and(Math::is_macro) {
        return align16(chip, it);
    }
    let per_row = |operand: &Operand| operand.region.vertical == Region::ADDRESS_PER_ROW;
    require!(!per_row(&it.source[1]), "only the first source may have an address for each row");
    if let Some(vector) = it.sources().iter().find(|source| source.ty.is_packed()) {
        let step = usize::from(horizontal) * destination.ty.size();
        let fits = step == vector.ty.size() || vector.ty.size() == 2 && step == 4 && channels <= 4;
        require!(destination.offset() % 16 == 0 && fits, "a vector immediate fills aligned words, or dwords for vf");
    }
    if it.math.is_some() {
        let in_step = |source: &Operand| match source.region.stride(channels) {
            Some(0) => true,
            stride => {
                stride == Some(horizontal) && source.offset() == destination.offset() || source.ty != destination.ty
            }
        };
        require!(it.sources().iter().all(in_step), "a source of math is scalar, or lies as the destination does");
    }
    if channels > 1 && !destination.is_null() {
        destination_stride(chip, it)?;
        splits(chip, it)?;
    }
    Ok(())
}

/// An instruction that writes two registers runs as two halves, one after the other.
fn clobbers_itself(it: &Instruction) -> bool {
    let (destination, channels) = (&it.destination, usize::from(it.channels));
    let bytes = |operand: &Operand, channel: usize| match operand.place {
        Place::Grf(first) => {
            let first = usize::from(first) - operand.offset() + start(operand, channel);
            first..first + operand.ty.size()
        }
        _ => 0..0,
    };
    let first_register = bytes(destination, 0).start..bytes(destination, (channels - 1) / 2).end;
    let clobbered = |read: Range<usize>| {
        overlap(&read, &first_register) && (0..channels / 2).any(|channel| overlap(&read, &bytes(destination, channel)))
    };
    end(destination, it.channels) > REGISTER_SIZE
        && it.sources().iter().any(|source| (channels / 2..channels).any(|channel| clobbered(bytes(source, channel))))
}

fn source_region(source: &Operand, channels: u8) -> Result {
    let Region { vertical, width, horizontal } = source.region;
    require!(
        width.is_power_of_two() && width <= channels.min(16),
        "a width is a power of two, up to 16 and the execution size"
    );
    require!(matches!(horizontal, 0 | 1 | 2 | 4), "a horizontal stride is 0, 1, 2 or 4");
    require!(width > 1 || horizontal == 0, "with a width of 1, the horizontal stride is 0");
    if vertical == Region::ADDRESS_PER_ROW {
        require!(matches!(source.place, Place::Indirect { .. }), "only an indirect source has an address for each row");
        return Ok(());
    }
    require!(vertical <= 32 && vertical.count_ones() <= 1, "a vertical stride is 0, or a power of two up to 32");
    require!(channels > 1 || vertical == 0, "with one channel, both strides are 0");
    require!(vertical != 0 || horizontal != 0 || width == 1, "with both strides 0, the width is 1");
    let one_row = width == channels && horizontal != 0;
    require!(
        !one_row || u32::from(vertical) == u32::from(width) * u32::from(horizontal),
        "a single row's vertical stride is its length"
    );
    if width > 1 && !matches!(source.place, Place::Indirect { .. }) {
        for first in (0..usize::from(channels)).step_by(width.into()) {
            let last = first + usize::from(width) - 1;
            require!(
                start(source, first) / REGISTER_SIZE == start(source, last) / REGISTER_SIZE,
                "a row crosses into another register"
            );
        }
    }
    Ok(())
}

fn extent(chip: &Chip, operand: &Operand, channels: u8) -> Result {
    require!(operand.offset().is_multiple_of(operand.ty.size()), "an operand is not aligned to its type");
    let room = match operand.place {
        Place::Immediate(_) => return Ok(()),
        Place::Indirect { address, offset } => {
            let per_row = operand.region.vertical == Region::ADDRESS_PER_ROW;
            let words = if per_row { channels / operand.region.width } else { 1 };
            require!(address < chip.address_words && address + words <= chip.address_words, "a0 has too few words");
            require!(address % words == 0, "the addresses of rows start at a multiple of their number");
            require!((-512..512).contains(&offset), "an indirect offset has ten bits");
            if per_row {
                require!(
                    !chip.paired_registers || usize::from(channels) * operand.ty.size() <= REGISTER_SIZE,
                    "addresses for each row fill one register"
                );
                return Ok(());
            }
            2 * REGISTER_SIZE
        }
        Place::Grf(first) => REGISTERS.saturating_sub(usize::from(first) / REGISTER_SIZE).min(2) * REGISTER_SIZE,
        Place::Arf(register, first) => {
            require!(usize::from(first) < REGISTER_SIZE, "an operand starts beyond its register");
            match register {
                Arf::Null | Arf::Accumulator(0) => 2 * REGISTER_SIZE,
                Arf::Accumulator(_) => REGISTER_SIZE,
                Arf::Address => 2 * usize::from(chip.address_words),
                Arf::Flag(_) | Arf::ChannelEnable | Arf::Ip => 4,
                Arf::Control | Arf::Notification => 12,
                Arf::State | Arf::Timestamp => 16,
            }
        }
    };
    require!(end(operand, channels) <= room, "an operand spans more than two registers, or more than there is");
    Ok(())
}

fn align16(chip: &Chip, it: &Instruction) -> Result {
    let (destination, channels) = (&it.destination, it.channels);
    let is_macro = it.opcode == Opcode::Madm || it.math.is_some();
    require!(channels <= chip.three_source_lanes, "it has too many channels for a three-source instruction");
    require!(destination.region.horizontal == 1, "in Align16, the destination is packed");
    if channels == 1 {
        require!(destination.ty.size() >= 4 && !is_macro, "Align16 cannot write one word, or one macro step");
        let independent = it.no_mask && it.predicate.is_none() && !it.writes_flag();
        require!(destination.offset() % 16 == 0 || independent, "one channel of Align16 here would use another's mask");
    } else {
        require!(destination.offset() % 16 == 0, "in Align16, the destination starts at a multiple of 16 bytes");
        require!(usize::from(channels) * destination.ty.size() >= 16, "Align16 writes at least 16 bytes");
    }
    for source in it.sources() {
        match source.region.stride(channels) {
            Some(0) => {
                require!(
                    !is_macro && (source.ty != Type::Df || channels == 1),
                    "Align16 cannot repeat a df, or a macro's source"
                );
                require!(source.offset() % 4 == 0, "in Align16, a scalar starts at a dword");
            }
            stride => require!(
                stride == Some(1) && source.offset() % 16 == 0,
                "in Align16, a source is scalar, or packed from a multiple of 16 bytes"
            ),
        }
    }
    Ok(())
}

fn destination_stride(chip: &Chip, it: &Instruction) -> Result {
    let (destination, source) = (&it.destination, &it.source[0]);
    let (size, offset, execution) = (destination.ty.size(), destination.offset(), it.execution_size());
    let step = usize::from(destination.region.horizontal) * size;
    if it.opcode == Opcode::Mov
        && size == 1
        && source.ty.size() == 1
        && !it.saturate
        && !source.negate
        && !source.absolute
    {
        return Ok(());
    }
    let halves = [destination.ty, source.ty];
    if it.opcode == Opcode::Mov && halves.contains(&Type::Hf) && halves.iter().any(|ty| !ty.is_float()) {
        require!(step == 4 && offset % 4 == 0, "between hf and an integer, the destination takes aligned dwords");
    }
    if chip.mixed_float && destination.ty == Type::Hf && source.ty.is_float() && execution == 4 && step == 2 {
        require!(
            offset % 16 == 0 && it.channels <= 8,
            "packed hf from f is eight channels, from a multiple of 16 bytes"
        );
    } else if execution > size {
        require!(
            step == execution || step > execution && source.is_immediate(),
            "a narrower destination's elements lie as far apart as the sources' type is wide"
        );
        require!(
            offset % execution <= usize::from(size == 1),
            "a narrower destination is aligned to the sources' type"
        );
    }
    Ok(())
}

/// The rules for instructions that touch two registers of some operand.
fn splits(chip: &Chip, it: &Instruction) -> Result {
    let (destination, channels, half) = (&it.destination, it.channels, usize::from(it.channels / 2));
    if !(chip.even_splits || it.math.is_some()) || !matches!(destination.place, Place::Grf(_)) {
        return Ok(());
    }
    let is_long = |operand: &Operand| end(operand, channels) > REGISTER_SIZE;
    let splits_at = |operand: &Operand, byte: usize| start(operand, half - 1) < byte && start(operand, half) >= byte;
    let mut sources = it.sources().iter().filter(|source| matches!(source.place, Place::Grf(_)));
    if !is_long(destination) {
        let whole = destination.offset() >= 16 || end(destination, channels) <= 16;
        require!(
            whole || splits_at(destination, 16) || !sources.any(is_long),
            "from two registers, it writes one half of a register or both evenly"
        );
        return Ok(());
    }
    require!(splits_at(destination, REGISTER_SIZE), "it writes its two registers unevenly");
    if !chip.paired_registers {
        return Ok(());
    }
    let packed_dwords = destination.ty.size() == 4 && destination.region.horizontal == 1;
    require!(
        it.no_mask || half == 8 || half == 4 && destination.ty.size() == 8,
        "the second register is written under the mask of channels 8 to 15"
    );
    for source in sources {
        if is_long(source) {
            require!(splits_at(source, REGISTER_SIZE), "each register written must come from one register of a source");
            let same_offset = start(source, half) == REGISTER_SIZE + source.offset();
            require!(
                same_offset || it.sources().len() == 1,
                "a source starts at different places in its two registers"
            );
        } else {
            let stride = source.region.stride(channels);
            let widens = packed_dwords && stride == Some(1) && matches!(source.ty, Type::W | Type::Uw);
            require!(
                stride == Some(0) || widens,
                "to write two registers, a source spans two, is scalar, or is packed words"
            );
        }
    }
    Ok(())
}

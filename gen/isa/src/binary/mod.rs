//! Programs to bytes and back.

mod compact;
mod fields;
mod read;
mod write;

use crate::{Chip, Instruction, Opcode, validate_in};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("instruction {index}{}: {reason}", text.as_ref().map(|text| format!(", `{text}`")).unwrap_or_default())]
pub struct Error {
    /// The instruction's place in the program.
    pub index: usize,
    pub text: Option<String>,
    pub reason: &'static str,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    /// Where each instruction starts.
    pub offsets: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decoded {
    pub instructions: Vec<Instruction>,
    /// Where each instruction starts, and then where the last one ends.
    pub offsets: Vec<u32>,
}

/// Validates and encodes a program, compacting what can be.
pub fn encode(chip: &Chip, program: &[Instruction]) -> Result<Encoded, Error> {
    assemble(chip, program, true)
}

pub fn encode_uncompacted(chip: &Chip, program: &[Instruction]) -> Result<Encoded, Error> {
    assemble(chip, program, false)
}

fn assemble(chip: &Chip, program: &[Instruction], compacting: bool) -> Result<Encoded, Error> {
    let error = |index: usize, reason| Error { index, text: Some(program[index].text(chip)), reason };
    let (mut bytes, mut offsets) = (Vec::with_capacity(16 * program.len()), Vec::with_capacity(program.len()));
    let program: Vec<_> = program.iter().map(|instruction| instruction.with_required_switch(chip)).collect();
    for (index, instruction) in program.iter().enumerate() {
        validate_in(chip, &program, index).map_err(|reason| error(index, reason))?;
        let word = write::instruction(chip, instruction).map_err(|reason| error(index, reason))?;
        offsets.push(bytes.len() as u32);
        // Jumps keep their size, so that no offset depends on another.
        let may_compact = compacting && !instruction.opcode.jumps() && instruction.send.is_none();
        match may_compact.then(|| compact::compact(chip, word)).flatten() {
            Some(short) => bytes.extend(short.to_le_bytes()),
            None => bytes.extend(word.to_le_bytes()),
        }
    }
    for (index, instruction) in program.iter().enumerate().filter(|(_, instruction)| instruction.opcode.jumps()) {
        let jumps = fields::jumps(chip, instruction.opcode);
        let origin = i64::from(offsets[index]) + if jumps.from_next { 16 } else { 0 };
        let slot: &mut [u8; 16] = bytes[offsets[index] as usize..].first_chunk_mut().expect("jumps are not compacted");
        let mut word = u128::from_le_bytes(*slot);
        for (bits, target) in [(Some(jumps.jip), instruction.jip), (jumps.uip, instruction.uip)] {
            let Some(bits) = bits else { continue };
            let target = offsets.get(target as usize).ok_or_else(|| error(index, "it jumps out of the program"))?;
            let distance = (i64::from(*target) - origin) / jumps.unit;
            if fields::sign_extend(distance as u64, jumps.reach) != distance {
                return Err(error(index, "it jumps further than this generation can"));
            }
            bits.set(&mut word, distance as u64);
        }
        *slot = word.to_le_bytes();
    }
    Ok(Encoded { bytes, offsets })
}

/// Decodes all of `bytes`, without validating.
pub fn decode(chip: &Chip, bytes: &[u8]) -> Result<Decoded, Error> {
    disassemble(chip, bytes, false)
}

/// Decodes the kernel at the start of `bytes`, as far as control can reach.
pub fn decode_kernel(chip: &Chip, bytes: &[u8]) -> Result<Decoded, Error> {
    disassemble(chip, bytes, true)
}

fn disassemble(chip: &Chip, bytes: &[u8], find_end: bool) -> Result<Decoded, Error> {
    let (mut instructions, mut offsets) = (Vec::new(), vec![0]);
    let (mut offset, mut furthest) = (0, 0);
    while offset < bytes.len() {
        let error = |reason| Error { index: instructions.len(), text: None, reason };
        let cut_short = || error("the code ends inside it");
        let short = u64::from_le_bytes(*bytes[offset..].first_chunk().ok_or_else(cut_short)?);
        let (word, size) = if fields::COMPACT.0.get(short.into()) == 1 {
            (compact::expand(chip, short).ok_or_else(|| error("it has no compact form"))?, 8)
        } else {
            (u128::from_le_bytes(*bytes[offset..].first_chunk().ok_or_else(cut_short)?), 16)
        };
        let mut instruction = read::instruction(chip, word).map_err(error)?;
        if instruction.opcode.jumps() {
            // Targets are bytes until all the offsets are known.
            let jumps = fields::jumps(chip, instruction.opcode);
            let origin = (offset + if jumps.from_next { size } else { 0 }) as i64;
            let target =
                |bits: fields::Bits| (origin + fields::sign_extend(bits.get(word), jumps.reach) * jumps.unit) as u32;
            instruction.jip = target(jumps.jip);
            instruction.uip = match jumps.uip {
                Some(bits) => target(bits),
                None if instruction.opcode == Opcode::Else => instruction.jip,
                None => 0,
            };
            furthest = furthest.max(instruction.jip).max(instruction.uip);
        }
        offset += size;
        offsets.push(offset as u32);
        instructions.push(instruction);
        if find_end && offset > furthest as usize && never_falls_through(&instruction) {
            break;
        }
    }
    for (index, instruction) in instructions.iter_mut().enumerate().filter(|(_, it)| it.opcode.jumps()) {
        for target in [&mut instruction.jip, &mut instruction.uip] {
            let found = offsets.binary_search(target).ok().filter(|&place| place + 1 < offsets.len());
            *target =
                found.ok_or(Error { index, text: None, reason: "it jumps to where no instruction starts" })? as u32;
        }
    }
    Ok(Decoded { instructions, offsets })
}

fn never_falls_through(instruction: &Instruction) -> bool {
    let leaves = matches!(instruction.opcode, Opcode::Jmpi | Opcode::Ret) && instruction.predicate.is_none();
    leaves || instruction.opcode == Opcode::Illegal || instruction.send.is_some_and(|send| send.end_of_thread)
}

//! `intel-gen4disasm`, the only disassembler for Gen7. It has a syntax of its own, and lacks the compact forms and
//! a dozen opcodes, so `iga64` reads the code too.

use std::fmt::Write;
use std::process::Command;

use cruller_gen_isa::{
    Arf, Chip, Form, GEN75, Instruction, Opcode, Operand, Place, REGISTER_SIZE, Region, Type, decode,
    encode_uncompacted,
};

use crate::{Result, iga, output};

/// Each instruction of `program` as the tool reads it, on one line.
pub fn listing(chip: &Chip, program: &[Instruction]) -> Result<Vec<String>> {
    let mut text = String::new();
    for instruction in encode_uncompacted(chip, program)?.bytes.as_chunks::<16>().0 {
        let dwords = instruction.as_chunks().0.iter().map(|&dword| format!("{:#010x}", u32::from_le_bytes(dword)));
        writeln!(text, "{{ {} }},", dwords.collect::<Vec<_>>().join(", "))?;
    }
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    let listing = output(Command::new("intel-gen4disasm").args(["-g", "7"]).arg(file.path()))?;
    Ok(listing.split_terminator(";\n").map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect())
}

pub fn check(chip: &Chip, code: &[u8]) -> Result {
    let decoded = decode(chip, code)?;
    let theirs = listing(chip, &decoded.instructions)?;
    if theirs.len() != decoded.instructions.len() {
        return Err(
            format!("intel-gen4disasm finds {} of {} instructions", theirs.len(), decoded.instructions.len()).into()
        );
    }
    for (place, (ours, theirs)) in
        decoded.instructions.iter().zip(theirs).enumerate().filter(|(_, (it, _))| is_known(it.opcode))
    {
        let mut rest = theirs.as_str();
        for piece in pieces(ours, place) {
            let wrong = || format!("intel-gen4disasm reads `{}` as `{theirs}`, which lacks `{piece}`", ours.text(chip));
            rest = rest.split_once(&piece).ok_or_else(wrong)?.1;
        }
    }
    // Gen7.5 has the same encodings, except that it counts the distance of `jmpi` in bytes.
    let mut as_gen75 = code.to_vec();
    for (_, &offset) in decoded.instructions.iter().zip(&decoded.offsets).filter(|(it, _)| it.opcode == Opcode::Jmpi) {
        let distance = as_gen75[offset as usize + 12..].first_chunk_mut().ok_or("a jump is compact")?;
        *distance = (8 * i32::from_le_bytes(*distance)).to_le_bytes();
    }
    iga::check(&GEN75, &as_gen75)
}

fn is_known(opcode: Opcode) -> bool {
    use Opcode::*;
    !matches!(opcode, F32to16 | F16to32 | Bfrev | Bfe | Bfi1 | Bfi2 | Fbh | Fbl | Cbit | Addc | Subb | Lrp)
}

/// What the tool's line for an instruction must hold, in order.
fn pieces(it: &Instruction, place: usize) -> Vec<String> {
    let flag = format!("f{}{}", it.flag.0 / 2, if it.flag.0 % 2 == 1 { ".1" } else { "" });
    let form = it.opcode.form();
    let mut pieces = Vec::new();
    if let Some(predicate) = it.predicate {
        // It looks for the flag of a three-source instruction in the wrong bits.
        pieces.push(format!(
            "({}{}",
            if predicate.inverted { '-' } else { '+' },
            if form == Form::Ternary { "f" } else { &flag }
        ));
    }
    pieces.push(it.opcode.to_string());
    pieces.extend(it.saturate.then(|| ".sat".into()));
    pieces.extend(
        it.condition
            .map(|condition| format!(".{}", ["", "e", "ne", "g", "ge", "l", "le", "", "o", "u"][condition as usize])),
    );
    pieces.extend((it.writes_flag() && form != Form::Ternary).then(|| format!(".{flag}")));
    let functions =
        ["", "inv", "log", "exp", "sqrt", "rsq", "sin", "cos", "", "tan", "pow", "intdivmod", "intdiv", "intmod"];
    pieces.extend(it.math.map(|function| format!(" {}", functions[function as usize])));
    if form == Form::Bare {
        return pieces;
    }
    pieces.push(format!("({}) ", if form == Form::Ternary { it.channels.max(4) } else { it.channels }));
    let distance =
        |target: u32| format!("{} ", 2 * (i64::from(target) - place as i64 - i64::from(it.opcode == Opcode::Jmpi)));
    match (form, it.send) {
        (Form::Branch, _) if it.opcode != Opcode::Else => pieces.extend([distance(it.uip), distance(it.jip)]),
        (Form::Jump | Form::Branch, _) => pieces.push(distance(it.jip)),
        (_, Some(send)) => {
            pieces.extend([register(&it.destination), register(&it.source[0])]);
            pieces.push(format!("mlen {} rlen {}", send.length, send.response_length));
        }
        (Form::Ternary, _) => {
            let start = it.destination.offset() / 16 * 4;
            pieces.push(
                register(&it.destination).split('.').next().unwrap_or_default().to_string()
                    + if start == 0 { "<" } else { ".4<" },
            );
            pieces.extend(it.sources().iter().map(|source| format!("{}{}<", modifiers(source), register(source))));
        }
        (Form::Unary | Form::Binary, _) => {
            pieces.push(operand(&it.destination, format!("{}", it.destination.region.horizontal)));
            pieces.extend(it.sources().iter().map(|source| {
                let Region { vertical, width, horizontal } = source.region;
                let vertical = if vertical == Region::ADDRESS_PER_ROW { "VxH".into() } else { vertical.to_string() };
                modifiers(source) + &operand(source, format!("{vertical},{width},{horizontal}"))
            }));
        }
        _ => {}
    }
    pieces.push(if it.no_mask { "WE_all" } else { "WE_normal" }.into());
    match it.channels {
        8 => pieces.push(format!("{}Q", it.first_channel / 8 + 1)),
        16 => pieces.push(format!("{}H", it.first_channel / 16 + 1)),
        _ => {}
    }
    pieces.extend(it.write_accumulator.then(|| "AccWrEnable".into()));
    pieces.extend(it.send.filter(|send| send.end_of_thread).map(|_| "EOT".into()));
    pieces
}

fn modifiers(source: &Operand) -> String {
    format!("{}{}", if source.negate { "-" } else { "" }, if source.absolute { "(abs)" } else { "" })
}

fn register(operand: &Operand) -> String {
    let name = match operand.place {
        Place::Grf(start) => format!("g{}", usize::from(start) / REGISTER_SIZE),
        Place::Arf(Arf::Null, _) => return "null".into(),
        Place::Arf(Arf::Address, _) => "a0".into(),
        Place::Arf(Arf::Accumulator(number), _) => format!("acc{number}"),
        Place::Arf(Arf::Flag(number), _) => format!("f{number}"),
        Place::Arf(Arf::State, _) => "sr0".into(),
        Place::Arf(Arf::Control, _) => "cr0".into(),
        Place::Arf(Arf::Notification, _) => "n0".into(),
        Place::Arf(Arf::Timestamp, _) => "ARF192".into(),
        _ => "g[a0".into(),
    };
    match operand.offset() / operand.ty.size() {
        0 => name,
        element => format!("{name}.{element}"),
    }
}

fn operand(operand: &Operand, region: String) -> String {
    let ty = operand.ty.to_string().to_uppercase();
    match (operand.place, operand.ty) {
        (Place::Immediate(bits), Type::Ud | Type::V) => format!("{bits:#010x}{ty}"),
        (Place::Immediate(bits), Type::Uw) => format!("{bits:#06x}UW"),
        (Place::Immediate(bits), Type::D) => format!("{}D", bits as i32),
        (Place::Immediate(bits), Type::W) => format!("{}W", bits as i16),
        // It prints floats to six digits, and the other vectors not at all.
        (Place::Immediate(_), Type::F) => "F".into(),
        (Place::Immediate(_), _) => String::new(),
        (Place::Indirect { address, offset }, _) => {
            // It divides a destination's word of `a0` by the size of the type.
            let shown = usize::from(address) / if region.contains(',') { 1 } else { operand.ty.size() };
            let address = if address == 0 { String::new() } else { format!(".{shown}") };
            let offset = if offset == 0 { String::new() } else { format!(" {offset}") };
            format!("g[a0{address}{offset}]<{region}>{ty}")
        }
        _ if operand.is_null() => "null".into(),
        _ => format!("{}<{region}>{ty}", register(operand)),
    }
}

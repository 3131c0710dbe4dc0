//! Programs as text, in the syntax of Intel's assembler.

use std::fmt::Write;

use crate::{
    Arf, Chip, Combine, Condition, Decoded, Error, Form, Instruction, Math, Message, Opcode, Operand, Place,
    REGISTER_SIZE, Region, ThreadControl, Type, decode,
};

/// A program, with labels named by their place in it.
pub fn listing(chip: &Chip, program: &[Instruction]) -> String {
    list(chip, program, &|index| index, &|_| false)
}

/// Encoded code, with labels named by their offset.
pub fn disassemble(chip: &Chip, bytes: &[u8]) -> Result<String, Error> {
    let Decoded { instructions, offsets } = decode(chip, bytes)?;
    Ok(list(chip, &instructions, &|index| offsets[index as usize], &|index| offsets[index + 1] - offsets[index] == 8))
}

fn list(chip: &Chip, program: &[Instruction], label: &dyn Fn(u32) -> u32, compacted: &dyn Fn(usize) -> bool) -> String {
    let mut labelled = vec![false; program.len()];
    for target in program.iter().flat_map(|instruction| targets(chip, instruction)) {
        if let Some(mark) = labelled.get_mut(target as usize) {
            *mark = true;
        }
    }
    let mut text = String::new();
    for (index, instruction) in program.iter().enumerate() {
        if labelled[index] {
            _ = writeln!(text, "L{}:", label(index as u32));
        }
        _ = writeln!(text, "{}", line(chip, instruction, label, compacted(index)).trim_end());
    }
    text
}

impl Instruction {
    /// The instruction on one line, for messages.
    pub fn text(&self, chip: &Chip) -> String {
        let line = line(chip, self, &|index| index, false);
        line.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

fn targets(chip: &Chip, it: &Instruction) -> impl Iterator<Item = u32> {
    let count = match it.opcode.form() {
        Form::Branch if it.opcode != Opcode::Else || chip.wide_encoding => 2,
        _ => it.opcode.jumps().into(),
    };
    [it.jip, it.uip].into_iter().take(count)
}

fn line(chip: &Chip, it: &Instruction, label: &dyn Fn(u32) -> u32, compacted: bool) -> String {
    let flag = format!("f{}.{}", it.flag.0 / 2, it.flag.0 % 2);
    let predicate = it.predicate.map(|predicate| {
        let combine = match predicate.combine {
            Combine::Own => String::new(),
            Combine::Any(group) => format!(".any{group}h"),
            Combine::All(group) => format!(".all{group}h"),
            Combine::AnyVertical => ".anyv".into(),
            Combine::AllVertical => ".allv".into(),
        };
        format!("{}{flag}{combine}", if predicate.inverted { "~" } else { "" })
    });
    let guard = match (it.no_mask, predicate) {
        (false, None) => String::new(),
        (true, None) => "(W)".into(),
        (false, Some(predicate)) => format!("({predicate})"),
        (true, Some(predicate)) => format!("(W&{predicate})"),
    };
    let mut name = it.opcode.to_string();
    if let Some(function) = it.math {
        _ = write!(name, ".{function}");
    } else if it.branch_control {
        name += ".b";
    }
    if !matches!(it.opcode, Opcode::Jmpi | Opcode::Wait) && it.opcode.form() != Form::Bare {
        _ = write!(name, " ({}|M{})", it.channels, it.first_channel);
    }
    if let Some(condition) = it.condition {
        _ = write!(name, " ({}){flag}", if it.math.is_some() { "eo" } else { condition_name(condition) });
    }
    let mut text = format!("{guard:9} {name:23}");
    for word in operands(it).into_iter().chain(targets(chip, it).map(|target| format!("L{}", label(target)))) {
        _ = write!(text, " {word:18}");
    }
    let options = [
        (it.write_accumulator, "AccWrEn"),
        (it.thread_control == ThreadControl::Atomic, "Atomic"),
        (compacted, "Compacted"),
        (it.send.is_some_and(|send| send.end_of_thread), "EOT"),
        (it.no_dependency_check, "NoDDChk"),
        (it.no_dependency_clear, "NoDDClr"),
        (it.thread_control == ThreadControl::Switch, "Switch"),
    ];
    let options: Vec<_> = options.into_iter().filter_map(|(on, name)| on.then_some(name)).collect();
    if !options.is_empty() {
        _ = write!(text, " {{{}}}", options.join(","));
    }
    if let Some(message) = it.send.and_then(|send| Message::decode(chip, &send)) {
        _ = write!(text, " // {message:?}");
    }
    text
}

fn condition_name(condition: Condition) -> &'static str {
    match condition {
        Condition::Equal => "eq",
        Condition::NotEqual => "ne",
        Condition::Greater => "gt",
        Condition::GreaterEqual => "ge",
        Condition::Less => "lt",
        Condition::LessEqual => "le",
        Condition::Overflow => "ov",
        Condition::Unordered => "un",
    }
}

fn operands(it: &Instruction) -> Vec<String> {
    let (form, destination) = (it.opcode.form(), &it.destination);
    if let Some(send) = it.send {
        let extended = send.unit as u32 | u32::from(send.end_of_thread) << 5 | u32::from(send.second_length) << 6;
        let mut words = vec![format!("{}:{}", register(destination), destination.ty)];
        words.extend(it.sources().iter().map(register));
        words.push(format!("0x{extended:X} 0x{:08X}", send.descriptor()));
        return words;
    }
    let is_macro = it.opcode == Opcode::Madm || it.math.is_some_and(Math::is_macro);
    let located = |operand: &Operand, region: String| match operand.extension {
        Some(extension) => format!("{}.mme{extension}:{}", register(operand), operand.ty),
        None if is_macro => format!("{}.nomme:{}", register(operand), operand.ty),
        None => format!("{}<{region}>:{}", element(operand), operand.ty),
    };
    let mut words = match form {
        _ if it.opcode == Opcode::Ret => return vec![element(&it.source[0])],
        Form::Call => vec![element(destination)],
        Form::Unary | Form::Binary | Form::Ternary => {
            let saturate = if it.saturate { "(sat)" } else { "" };
            vec![format!("{saturate}{}", located(destination, destination.region.horizontal.to_string()))]
        }
        _ => Vec::new(),
    };
    words.extend(it.sources().iter().enumerate().map(|(index, source)| {
        let Region { vertical, width, horizontal } = source.region;
        let region = match (form, source.region.stride(it.channels), index) {
            (Form::Ternary, Some(stride), 2) => stride.to_string(),
            (Form::Ternary, Some(stride), _) => format!("{};{stride}", 2 * stride),
            _ if vertical == Region::ADDRESS_PER_ROW => format!("{width},{horizontal}"),
            _ => format!("{vertical};{width},{horizontal}"),
        };
        let sign = if !source.negate {
            ""
        } else if it.opcode.is_logic() {
            "~"
        } else {
            "-"
        };
        let body = if let Place::Immediate(bits) = source.place {
            immediate(bits, source.ty)
        } else {
            located(source, region)
        };
        format!("{sign}{}{body}", if source.absolute { "(abs)" } else { "" })
    }));
    words
}

fn immediate(bits: u64, ty: Type) -> String {
    match ty {
        Type::W => format!("{}:w", bits as i16),
        Type::D => format!("{}:d", bits as i32),
        Type::Q => format!("{}:q", bits as i64),
        Type::F if f32::from_bits(bits as u32).is_finite() => format!("{:?}:f", f32::from_bits(bits as u32)),
        Type::Df if f64::from_bits(bits).is_finite() => format!("{:?}:df", f64::from_bits(bits)),
        _ => format!("0x{bits:X}:{ty}"),
    }
}

fn register(operand: &Operand) -> String {
    match operand.place {
        Place::Grf(start) => format!("r{}", usize::from(start) / REGISTER_SIZE),
        Place::Indirect { address, offset: 0 } => format!("r[a0.{address}]"),
        Place::Indirect { address, offset } => format!("r[a0.{address},{offset}]"),
        Place::Immediate(bits) => immediate(bits, operand.ty),
        Place::Arf(Arf::Accumulator(number), _) => format!("acc{number}"),
        Place::Arf(Arf::Flag(number), _) => format!("f{number}"),
        Place::Arf(Arf::Null, _) => "null".into(),
        Place::Arf(Arf::Address, _) => "a0".into(),
        Place::Arf(Arf::ChannelEnable, _) => "ce".into(),
        Place::Arf(Arf::State, _) => "sr0".into(),
        Place::Arf(Arf::Control, _) => "cr0".into(),
        Place::Arf(Arf::Notification, _) => "n0".into(),
        Place::Arf(Arf::Ip, _) => "ip".into(),
        Place::Arf(Arf::Timestamp, _) => "tm0".into(),
    }
}

fn element(operand: &Operand) -> String {
    match operand.place {
        Place::Arf(Arf::Null | Arf::ChannelEnable | Arf::Ip, _) | Place::Indirect { .. } | Place::Immediate(_) => {
            register(operand)
        }
        _ => format!("{}.{}", register(operand), operand.offset() / operand.ty.size()),
    }
}

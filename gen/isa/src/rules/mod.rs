//! What the hardware forbids. Where its manuals leave a result in doubt, that is forbidden too.

/// Returns `$reason` unless `$holds`.
macro_rules! require {
    ($holds:expr, $reason:literal) => {
        if !$holds {
            return Err($reason);
        }
    };
}

mod messages;
mod regions;
mod sequences;
mod types;

pub use sequences::{must_stand_apart, unread_flags};

use std::ops::Range;

use crate::{Arf, Chip, Combine, Condition, Form, Instruction, Math, Opcode, Operand, Place};

type Result = std::result::Result<(), &'static str>;

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The first rule that the instruction at `place` breaks, alone or after the one before it.
pub fn validate_in(chip: &Chip, program: &[Instruction], place: usize) -> Result {
    let instruction = &program[place];
    validate(chip, instruction)?;
    let follows_too_soon = program[..place].last().is_some_and(|last| must_stand_apart(chip, last, instruction));
    require!(!follows_too_soon, "straight after fdiv or pow, an instruction writes at most one register");
    Ok(())
}

/// The first rule that `instruction` breaks.
pub fn validate(chip: &Chip, instruction: &Instruction) -> Result {
    control(chip, instruction)?;
    match instruction.opcode.form() {
        Form::Bare | Form::Jump | Form::Branch => {}
        Form::Call | Form::Consume => {
            let operand =
                if instruction.opcode == Opcode::Call { &instruction.destination } else { &instruction.source[0] };
            if instruction.opcode == Opcode::Wait {
                require!(operand.place == Place::Arf(Arf::Notification, 0), "wait takes n0.0");
            } else {
                let aligned = matches!(operand.place, Place::Grf(start) if start % 8 == 0 && start < 4096);
                require!(aligned, "a return address is an aligned qword of a general register");
            }
        }
        Form::Send => messages::check(chip, instruction)?,
        Form::Unary | Form::Binary | Form::Ternary => {
            places(chip, instruction)?;
            types::check(chip, instruction)?;
            regions::check(chip, instruction)?;
        }
    }
    Ok(())
}

fn control(chip: &Chip, it: &Instruction) -> Result {
    let (channels, first, form) = (it.channels, it.first_channel, it.opcode.form());
    require!(it.opcode != Opcode::Illegal && it.opcode.exists_on(chip), "this generation has no such instruction");
    require!(it.math.is_some() == (it.opcode == Opcode::Math), "math, and only math, has a function");
    require!(it.send.is_some() == (form == Form::Send), "sends, and only sends, have descriptors");
    require!(channels.is_power_of_two() && channels <= 32, "an execution size is a power of two up to 32");
    require!(first < 32 && first % channels.max(4) == 0, "the first channel must be a multiple of 4 and of the size");
    require!(
        channels < 32 || chip.wide_encoding || it.no_mask && it.condition.is_none(),
        "masks and flags cover 16 channels"
    );
    require!(it.flag.0 < 4, "there are four flags");
    if it.predicate.is_some() || it.writes_flag() {
        require!(it.flag.0 % 2 * 16 + first + channels <= 32, "its channels run past the end of the flag register");
    }
    require!(it.with_required_switch(chip).thread_control == it.thread_control, "it must switch threads");
    require!(
        !it.branch_control || chip.gen8_opcodes && matches!(it.opcode, Opcode::If | Opcode::Else | Opcode::Goto),
        "it has no branch control"
    );
    let is_macro = it.math.is_some_and(Math::is_macro);
    if form == Form::Ternary || is_macro {
        require!(
            it.predicate.is_none_or(|predicate| predicate.combine == Combine::Own),
            "Align16 has no such predicate"
        );
    }
    match it.opcode {
        Opcode::Cmp | Opcode::Cmpn => require!(it.condition.is_some(), "it needs a condition"),
        Opcode::Csel => {
            require!(it.condition.is_some() && it.predicate.is_none(), "csel takes a condition, and no predicate")
        }
        Opcode::Frc => require!(!it.saturate, "frc does not saturate"),
        Opcode::Sel => {
            require!(it.predicate.is_some() != it.condition.is_some(), "sel takes a predicate or a condition")
        }
        Opcode::Math => require!(
            it.condition == is_macro.then_some(Condition::Overflow),
            "only macro steps of math set a flag, and they must"
        ),
        Opcode::Else | Opcode::Endif => require!(it.predicate.is_none(), "else and endif take no predicate"),
        Opcode::Jmpi => require!(channels == 1 && it.no_mask, "jmpi has one channel, and no mask"),
        Opcode::Bfe | Opcode::Bfi1 | Opcode::Bfi2 | Opcode::Bfrev | Opcode::Cbit | Opcode::Fbh | Opcode::Fbl => {
            require!(it.condition.is_none(), "bit-field instructions take no condition");
        }
        _ => {}
    }
    if !matches!(form, Form::Unary | Form::Binary | Form::Ternary) {
        require!(it.condition.is_none() && !it.saturate && !it.write_accumulator, "it has no result to test or keep");
    }
    Ok(())
}

/// Which kind of operand may stand where.
fn places(chip: &Chip, it: &Instruction) -> Result {
    let (destination, sources) = (&it.destination, it.sources());
    let is_direct = |operand: &Operand| matches!(operand.place, Place::Grf(_));
    require!(
        !destination.is_immediate() && !destination.negate && !destination.absolute,
        "a destination is a plain register"
    );
    let read_only = matches!(destination.place, Place::Arf(Arf::ChannelEnable | Arf::Ip | Arf::Timestamp, _));
    require!(!read_only, "writing that register is not supported");
    for (index, source) in sources.iter().enumerate() {
        require!(!source.is_null(), "a source is null");
        require!(
            index == 0 || !matches!(source.place, Place::Arf(..)),
            "only the first source may be an architecture register"
        );
        require!(
            chip.wide_encoding || !matches!(source.place, Place::Arf(Arf::ChannelEnable, _)),
            "ce0 cannot be read"
        );
        if source.is_immediate() {
            require!(index + 1 == sources.len(), "only the last source may be an immediate");
            require!(!source.negate && !source.absolute, "an immediate takes no modifier");
            require!(source.ty.size() < 8 || index == 0, "a 64-bit immediate must be the only source");
        }
    }
    if it.opcode.form() == Form::Ternary {
        require!(
            is_direct(destination) && sources.iter().all(is_direct),
            "three-source instructions take only general registers"
        );
    }
    if let Some(function) = it.math {
        require!(!function.is_macro() || chip.gen8_opcodes, "this generation has no macro steps");
        let second =
            sources.get(1).is_none_or(|second| is_direct(second) || second.is_immediate() && chip.math_immediates);
        require!(is_direct(destination) && is_direct(&sources[0]) && second, "math takes general registers");
        require!(!function.is_macro() || sources.iter().all(is_direct), "a macro step takes no immediate");
        let plain = sources.iter().all(|source| !source.negate && !source.absolute);
        require!(plain || chip.math_immediates, "math takes no modifiers on this generation");
        require!(!it.write_accumulator, "math cannot write the accumulator");
    }
    if matches!(it.opcode, Opcode::Cmp | Opcode::Cmpn) {
        require!(!destination.is_accumulator() && !it.saturate, "cmp neither writes the accumulator nor saturates");
        require!(
            destination.is_null() || it.channels <= chip.compare_lanes,
            "a cmp this wide must have a null destination"
        );
    }
    let dwords = |operand: &Operand| !operand.ty.is_float() && operand.ty.size() >= 4;
    let named = [destination, &sources[0]].into_iter().find(|operand| operand.is_accumulator());
    if let Some(accumulator) = named.filter(|operand| dwords(operand)) {
        let first = matches!(accumulator.place, Place::Arf(Arf::Accumulator(0), _));
        require!(
            first && it.channels <= 8 && accumulator.ty.size() == 4,
            "the integer accumulator is eight dwords, in acc0"
        );
    }
    if it.uses_accumulator_implicitly() {
        require!(
            destination.region.horizontal == 1 || it.channels == 1,
            "with an implicit accumulator the destination is packed"
        );
        if dwords(destination) {
            require!(
                destination.offset() / 4 + usize::from(it.channels) <= 8,
                "the integer accumulator is eight dwords"
            );
            require!(
                it.first_channel % 16 < 8 || chip.upper_accumulator,
                "channels 8 to 15 have no integer accumulator"
            );
        }
    }
    Ok(())
}

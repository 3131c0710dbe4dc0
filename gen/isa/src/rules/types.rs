//! The types that each operation takes.

use super::Result;
use crate::{Chip, Form, Instruction, Opcode, Operand, Type};

pub fn check(chip: &Chip, it: &Instruction) -> Result {
    let (destination, sources) = (it.destination.ty, it.sources());
    let every_source = |holds: &dyn Fn(Type) -> bool| sources.iter().all(|source| holds(source.ty));
    let every = |holds: &dyn Fn(Type) -> bool| holds(destination) && every_source(holds);
    let some = |wanted: Type| !every(&|ty| ty != wanted);
    let (integer, dword) = (|ty: Type| !ty.is_float(), |ty| matches!(ty, Type::D | Type::Ud));
    let plain = !it.saturate && sources.iter().all(|source| !source.negate && !source.absolute);

    require!(chip.wide_types || every(&|ty| ty.size() < 8), "this generation has no 64-bit types");
    require!(chip.half || !some(Type::Hf), "this generation has no hf");
    require!(!destination.is_packed(), "only immediates are vectors");
    let misplaced =
        |source: &Operand| if source.is_immediate() { source.ty.size() == 1 } else { source.ty.is_packed() };
    require!(!sources.iter().any(misplaced), "immediates are never bytes, and only they are vectors");
    require!(every_source(&integer) || every_source(&Type::is_float), "its sources mix integers and floats");
    if !it.destination.is_null() {
        let far = |narrow: Type, wide: Type| wide.size() == 8 && (narrow.size() == 1 || narrow == Type::Hf);
        require!(
            every_source(&|ty| !far(ty, destination) && !far(destination, ty)),
            "bytes and hf do not convert to or from 64 bits"
        );
    }
    if it.opcode != Opcode::Mov {
        let result = if it.destination.is_null() || matches!(it.opcode, Opcode::Cmp | Opcode::Cmpn) {
            sources[0].ty
        } else {
            destination
        };
        let has = |wanted: Type| result == wanted || !every_source(&|ty| ty != wanted);
        require!(
            !has(Type::Df) || result == Type::Df && every_source(&|ty| ty == Type::Df),
            "df mixes with other types only in mov"
        );
        if has(Type::Hf) && has(Type::F) {
            require!(chip.mixed_float && it.channels <= 8, "hf mixes with f only on Gen9, in up to eight channels");
        }
    }

    match it.opcode {
        Opcode::Not | Opcode::And | Opcode::Or | Opcode::Xor => {
            require!(every(&integer), "logic takes integers");
            require!(chip.logic_not_modifier || plain, "logic takes no modifiers on this generation");
            require!(
                !it.saturate && sources.iter().all(|source| !source.absolute),
                "logic takes neither (sat) nor (abs)"
            );
        }
        Opcode::Shl | Opcode::Shr | Opcode::Asr => {
            let shifted = sources[0].ty;
            require!(every(&integer), "shifts take integers");
            require!(it.opcode != Opcode::Asr || shifted.is_signed_integer(), "asr shifts a signed type");
            require!(
                it.opcode != Opcode::Shr || !shifted.is_signed_integer() || shifted.size() >= 4,
                "shr shifts an unsigned type"
            );
        }
        Opcode::Mul | Opcode::Mac if every_source(&integer) => {
            require!(every_source(&|ty| ty.size() < 8), "there is no product of 64-bit integers");
            require!(integer(destination), "a product of integers is an integer");
            require!(!dword(sources[1].ty) || dword(sources[0].ty), "the dword of a mixed product must come first");
            require!(
                !dword(sources[0].ty) || !it.saturate && it.condition.is_none(),
                "a product of dwords has no (sat) or condition"
            );
        }
        Opcode::Mach => require!(
            every(&dword) && !it.saturate && it.condition.is_none(),
            "mach takes dwords, and no (sat) or condition"
        ),
        Opcode::Addc | Opcode::Subb => {
            require!(every(&|ty| ty == Type::Ud) && plain, "addc and subb take ud, with no modifiers");
            require!(it.write_accumulator, "addc and subb must write the accumulator");
        }
        Opcode::Avg | Opcode::Lzd => {
            require!(every(&|ty| integer(ty) && ty.size() < 8), "it takes integers of up to 32 bits")
        }
        Opcode::Cbit | Opcode::Fbl => require!(
            dword(destination) && every(&|ty| integer(ty) && ty.size() < 8) && plain,
            "it gives a dword, and takes no modifiers"
        ),
        Opcode::Bfrev | Opcode::Fbh => require!(every(&dword) && plain, "it takes dwords, with no modifiers"),
        Opcode::Bfe | Opcode::Bfi1 | Opcode::Bfi2 => {
            require!(every(&dword) && plain, "it takes dwords, with no modifiers");
            require!(
                it.opcode == Opcode::Bfe || it.channels <= 8 || chip.wide_encoding,
                "bfi runs on up to eight channels"
            );
        }
        Opcode::Frc | Opcode::Rndd | Opcode::Rnde | Opcode::Rndu | Opcode::Rndz | Opcode::Lrp => {
            require!(every_source(&|ty| matches!(ty, Type::F | Type::Vf)), "it takes f");
        }
        Opcode::Csel => require!(every(&|ty| ty == Type::F || ty == Type::Hf && chip.mixed_float), "csel takes f"),
        Opcode::Mad | Opcode::Madm => require!(every(&Type::is_float), "mad takes floats"),
        Opcode::F32to16 => require!(sources[0].ty == Type::F && destination.size() == 2, "f32to16 turns f into a word"),
        Opcode::F16to32 => require!(sources[0].ty.size() == 2 && destination == Type::F, "f16to32 turns a word into f"),
        _ => {}
    }
    match it.math {
        Some(function) if function.is_integer() => {
            require!(every(&dword) && sources[0].ty == sources[1].ty, "integer division takes dwords of one sign");
            require!(plain && it.channels <= 8, "integer division has no modifiers, and up to eight channels");
        }
        Some(function) if function.is_macro() => {
            require!(
                every(&|ty| ty == destination) && matches!(destination, Type::F | Type::Df),
                "a macro step takes f or df"
            );
        }
        Some(_) => {
            require!(every(&|ty| ty == Type::F || ty == Type::Hf && chip.mixed_float), "math takes f, or hf on Gen9");
            require!(!some(Type::Hf) || it.channels <= 8, "math on hf has up to eight channels");
        }
        None => {}
    }
    if it.opcode.form() == Form::Ternary {
        let mixed = every(&|ty| matches!(ty, Type::F | Type::Hf));
        require!(mixed || every(&|ty| ty == destination), "three sources share their destination's type");
    }
    Ok(())
}

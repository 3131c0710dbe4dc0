//! The errata of Gen8 and 9 that concern more than one instruction.

use crate::{Arf, Chip, Form, Instruction, Math, Operand, Place, REGISTER_SIZE, Type};

/// Whether another instruction, such as a `nop`, must stand between these two.
pub fn must_stand_apart(chip: &Chip, first: &Instruction, second: &Instruction) -> bool {
    let Instruction { destination, channels, opcode, .. } = second;
    let end =
        destination.offset() + (destination.region.element(usize::from(*channels) - 1) + 1) * destination.ty.size();
    let computes = matches!(opcode.form(), Form::Unary | Form::Binary | Form::Ternary) && !destination.is_null();
    chip.sequence_errata && matches!(first.math, Some(Math::Fdiv | Math::Pow)) && computes && end > REGISTER_SIZE
}

/// The flag registers that a thread must read before it ends. A write that is still in flight then, because nothing
/// in its stretch of straight code has waited for it, can hang the next thread.
pub fn unread_flags(chip: &Chip, program: &[Instruction]) -> impl Iterator<Item = Operand> + use<> {
    let named =
        |operand: &Operand| if let Place::Arf(Arf::Flag(register), _) = operand.place { 1 << register } else { 0 };
    let (mut unread, mut pending) = (0u8, 0u8);
    for it in program.iter().filter(|_| chip.sequence_errata) {
        let own = 1 << (it.flag.0 / 2);
        pending &= !(named(&it.source[0]) | it.predicate.map_or(0, |_| own));
        pending |= named(&it.destination) | if it.writes_flag() { own } else { 0 };
        if it.opcode.jumps() {
            unread |= std::mem::take(&mut pending);
        }
    }
    (0..2)
        .filter(move |register| (unread | pending) >> register & 1 == 1)
        .map(|register| Operand::arf(Arf::Flag(register), Type::Ud))
}

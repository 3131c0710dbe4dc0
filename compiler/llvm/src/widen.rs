//! Does the arithmetic of 8-bit and 16-bit integers in 32 bits, and clears the high bits only where they matter.
//!
//! A GPU's registers have 32 bits. NVIDIA's assembler keeps PTX's 16-bit ones clean, which takes an instruction for
//! every other operation. This must follow InstCombine, which would undo it.

use cruller_bindings::{Builder, IntPredicate::*, Module, Opcode::*, Type, TypeKind, Value};

/// What the high bits of an operand must hold.
#[derive(Clone, Copy)]
enum High {
    Anything,
    Zeros,
    Signs,
}

struct Widener<'m> {
    build: Builder<'m>,
    word: Type,
}

fn is_narrow(value: Value) -> bool {
    value.ty().kind() == TypeKind::LLVMIntegerTypeKind && matches!(value.ty().int_bits(), 8 | 16)
}

pub fn widen_narrow_integers(module: &Module) {
    let widener = Widener { build: Builder::new(module), word: module.context.int(32) };
    let (build, instructions) = (&widener.build, module.functions().flat_map(Value::instructions));
    let (phis, others): (Vec<_>, Vec<_>) = instructions.partition(|it| it.opcode() == Some(LLVMPHI));
    let mut pairs = Vec::new();
    for phi in phis.into_iter().filter(|&phi| is_narrow(phi)) {
        build.before(phi);
        let wide = build.phi(widener.word);
        build.before(phi.block().instructions().find(|it| it.opcode() != Some(LLVMPHI)).expect("a block has an end"));
        phi.replace_uses(build.cast(LLVMTrunc, wide, phi.ty()));
        pairs.push((phi, wide));
    }
    for instruction in others {
        build.before(instruction);
        widener.replacement(instruction).inspect(|&new| instruction.replace(new));
    }
    for (phi, wide) in pairs {
        for index in 0..phi.incoming_count() {
            // Several edges from one block must bring the very same value.
            let from = phi.incoming_block(index);
            let earlier = (0..index).find(|&other| phi.incoming_block(other) == from);
            build.before(from.terminator());
            let make = || widener.widen(phi.incoming_value(index), High::Anything);
            wide.add_incoming(earlier.map_or_else(make, |other| wide.incoming_value(other)), from);
        }
        phi.erase();
    }
}

impl Widener<'_> {
    fn widen(&self, narrow: Value, high: High) -> Value {
        let Self { build, word } = self;
        if narrow.opcode() != Some(LLVMTrunc) || narrow.operand(0).ty().int_bits() < 32 {
            return build.cast(if matches!(high, High::Signs) { LLVMSExt } else { LLVMZExt }, narrow, *word);
        }
        let (wide, spare) = (build.cast(LLVMTrunc, narrow.operand(0), *word), 32 - narrow.ty().int_bits());
        let shift = |op, value| build.binary(op, value, word.constant(spare.into()));
        match high {
            High::Anything => wide,
            High::Zeros => build.binary(LLVMAnd, wide, word.constant((u32::MAX >> spare).into())),
            High::Signs => shift(LLVMAShr, shift(LLVMShl, wide)),
        }
    }

    fn replacement(&self, instruction: Value) -> Option<Value> {
        let (build, opcode, ty) = (&self.build, instruction.opcode()?, instruction.ty());
        if !instruction.operands().last().is_some_and(is_narrow) {
            return None;
        }
        let operand = |index, high| self.widen(instruction.operand(index), high);
        let binary = |left, right| build.binary(opcode, operand(0, left), operand(1, right));
        let wide = match opcode {
            LLVMAdd | LLVMSub | LLVMMul | LLVMAnd | LLVMOr | LLVMXor => binary(High::Anything, High::Anything),
            LLVMShl => binary(High::Anything, High::Zeros),
            LLVMLShr => binary(High::Zeros, High::Zeros),
            LLVMAShr => binary(High::Signs, High::Zeros),
            LLVMSelect => build.select(instruction.operand(0), operand(1, High::Anything), operand(2, High::Anything)),
            LLVMICmp => {
                let predicate = instruction.int_predicate();
                let is_signed = matches!(predicate, LLVMIntSGT | LLVMIntSGE | LLVMIntSLT | LLVMIntSLE);
                let high = if is_signed { High::Signs } else { High::Zeros };
                return Some(build.compare(predicate, operand(0, high), operand(1, high)));
            }
            LLVMZExt => operand(0, High::Zeros),
            LLVMSExt => operand(0, High::Signs),
            _ => return None,
        };
        Some(build.cast(if ty.int_bits() > 32 { opcode } else { LLVMTrunc }, wide, ty))
    }
}

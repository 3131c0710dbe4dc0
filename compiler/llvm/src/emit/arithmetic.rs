//! Operations that work lane by lane.

use super::Emitter;
use cruller_bindings::{self as llvm, Opcode::*, names};
use cruller_format::target::X86Level;
use cruller_ir::{BinaryOp::*, UnaryOp::*, *};

impl Emitter<'_> {
    pub(super) fn arithmetic(&self, instruction: &Instruction, held: &[llvm::Value]) -> llvm::Value {
        let (build, Instruction { op, ty, args, .. }) = (&self.build, instruction);
        let opcode = names::to_llvm(names::OPCODES, op);
        match (op, opcode) {
            (Op::Binary(And | Or | Xor), Some(opcode)) => return build.binary(opcode, held[0], held[1]),
            (Op::Select, _) => return build.select(self.plain(args[0]), held[1], held[2]),
            _ => {}
        }
        let mut operands: Vec<_> = args.iter().map(|&arg| self.plain(arg)).collect();
        let (from, to) = (self.source[args[0]].ty, self.plain_type(*ty));
        let result = match (op, opcode) {
            (Op::Binary(op), Some(opcode)) => {
                let result = build.binary(opcode, operands[0], operands[1]);
                if instruction.no_signed_wrap && matches!(op, Add | Sub | Mul | Shl) && !result.is_constant() {
                    result.set_no_signed_wrap(true);
                }
                result
            }
            // Out of range, as in a division by zero, LLVM would give poison.
            (Op::Cast(CastOp::FToS | CastOp::FToU), Some(opcode)) => build.freeze(build.cast(opcode, operands[0], to)),
            (Op::Cast(_), Some(opcode)) => build.cast(opcode, operands[0], to),
            (Op::Cast(CastOp::FResize), _) => {
                build.cast(if ty.bits() < from.bits() { LLVMFPTrunc } else { LLVMFPExt }, operands[0], to)
            }
            (Op::Cast(_), _) => match (from.space(), ty.space()) {
                (None, Some(_)) => build.cast(LLVMIntToPtr, operands[0], to),
                (Some(_), None) => build.cast(LLVMPtrToInt, operands[0], to),
                _ => build.cast(LLVMBitCast, operands[0], to),
            },
            (Op::Compare(predicate), _) => match names::to_llvm(names::INT_PREDICATES, predicate) {
                Some(predicate) => build.compare(predicate, operands[0], operands[1]),
                None => build.compare_reals(
                    names::to_llvm(names::REAL_PREDICATES, predicate).expect("every predicate is listed"),
                    operands[0],
                    operands[1],
                ),
            },
            (Op::Binary(FScale), _) => self.scale([operands[0], operands[1]], *ty),
            (Op::Unary(FNeg), _) => build.negate(operands[0]),
            (Op::Unary(op @ (NativeRsqrt | NativeRecip)), _) => {
                self.estimate(if *op == NativeRsqrt { "rsqrt" } else { "rcp" }, operands[0], ty.lanes())
            }
            _ => {
                operands.extend(matches!(op, Op::Unary(Abs | Clz | Ctz)).then(|| self.context.int(1).zero()));
                build.intrinsic(
                    names::to_llvm(names::INTRINSICS, op).expect("the operation has been lowered, or is listed"),
                    &[to],
                    &operands,
                )
            }
        };
        self.to_held(result, *ty)
    }

    fn scale(&self, operands: [llvm::Value; 2], ty: Type) -> llvm::Value {
        const CURRENT_ROUNDING: u64 = 4;
        let bits = (ty.bits() * ty.lanes()).next_power_of_two().clamp(128, 512);
        let (native, kind) = (bits / ty.bits(), if ty.bits() == 32 { "ps" } else { "pd" });
        self.in_native_pieces(operands, ty.lanes(), native, |[x, power]| {
            let mut args = vec![x, power, x, self.context.int(native.max(8)).constant((1 << native.max(8)) - 1)];
            args.extend((bits == 512).then(|| self.context.int(32).constant(CURRENT_ROUNDING)));
            self.build.intrinsic(&format!("llvm.x86.avx512.mask.scalef.{kind}.{bits}"), &[], &args)
        })
    }

    /// One of x86's estimates for floats. All widths of one level give the same bits.
    fn estimate(&self, name: &str, operand: llvm::Value, lanes: u32) -> llvm::Value {
        let native = lanes.next_power_of_two().clamp(4, self.level().vector_bytes() / 4);
        self.in_native_pieces([operand], lanes, native, |[piece]| match self.level() {
            X86Level::Avx512 => {
                let all = self.context.int(native.max(8)).constant((1 << native.max(8)) - 1);
                self.build.intrinsic(
                    &format!("llvm.x86.avx512.{name}14.ps.{}", 32 * native),
                    &[],
                    &[piece, piece.ty().zero(), all],
                )
            }
            _ if native == 8 => self.build.intrinsic(&format!("llvm.x86.avx.{name}.ps.256"), &[], &[piece]),
            _ => self.build.intrinsic(&format!("llvm.x86.sse.{name}.ps"), &[], &[piece]),
        })
    }
}

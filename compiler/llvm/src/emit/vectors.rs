//! Operations that move lanes.

use super::Emitter;
use cruller_bindings::{self as llvm, Opcode};
use cruller_format::target::X86Level;
use cruller_ir::{Instruction, Op, Type};

impl Emitter<'_> {
    fn lane(&self, index: u32) -> llvm::Value {
        self.context.int(32).constant(index.into())
    }

    fn shuffle(&self, low: llvm::Value, high: llvm::Value, lanes: impl IntoIterator<Item = u32>) -> llvm::Value {
        let lanes: Vec<_> = lanes.into_iter().map(|lane| self.lane(lane)).collect();
        self.build.shuffle(low, high, llvm::Value::constant_vector(&lanes))
    }

    fn gather(&self, ty: llvm::Type, elements: impl IntoIterator<Item = llvm::Value>) -> llvm::Value {
        elements
            .into_iter()
            .zip(0..)
            .fold(ty.undef(), |vector, (element, lane)| self.build.insert(vector, element, self.lane(lane)))
    }

    pub(super) fn rearrange(&self, instruction: &Instruction, args: &[llvm::Value]) -> llvm::Value {
        let (build, ty) = (&self.build, instruction.ty);
        let as_lane = |element| {
            if self.is_wide_mask(ty) { build.cast(Opcode::LLVMSExt, element, self.context.int(32)) } else { element }
        };
        let in_range = |index| {
            let lanes = self.source[instruction.args[0]].ty.lanes();
            build.binary(Opcode::LLVMURem, index, self.lane(lanes))
        };
        match &instruction.op {
            Op::Build => self.gather(self.ty(ty), args.iter().copied().map(as_lane)),
            Op::Splat => {
                let first = self.gather(self.ty(ty), [as_lane(args[0])]);
                self.shuffle(first, first.ty().undef(), (0..ty.lanes()).map(|_| 0))
            }
            Op::Extract => build.extract(self.plain(instruction.args[0]), in_range(args[1])),
            Op::Insert => build.insert(args[0], as_lane(args[1]), in_range(args[2])),
            Op::Shuffle(lanes) => self.shuffle(args[0], args[1], lanes.iter().map(|&lane| lane.into())),
            _ => self.permute(ty, args[0], args[1], in_range),
        }
    }

    fn permute(
        &self,
        ty: Type,
        vector: llvm::Value,
        indices: llvm::Value,
        in_range: impl Fn(llvm::Value) -> llvm::Value,
    ) -> llvm::Value {
        let build = &self.build;
        let name = match (ty.bits(), ty.lanes(), self.level) {
            (32, 16, X86Level::Avx512) => "llvm.x86.avx512.permvar.si.512",
            (32, 8, X86Level::Avx512 | X86Level::Avx2) => "llvm.x86.avx2.permd",
            _ => {
                let picks = (0..ty.lanes())
                    .map(|lane| build.extract(vector, in_range(build.extract(indices, self.lane(lane)))));
                return self.gather(vector.ty(), picks);
            }
        };
        let permuted = build.intrinsic(name, &[], &[build.cast(Opcode::LLVMBitCast, vector, indices.ty()), indices]);
        build.cast(Opcode::LLVMBitCast, permuted, vector.ty())
    }

    /// Applies an operation that takes exactly `native` lanes to a scalar, or to a vector of any length.
    pub(super) fn in_native_pieces(
        &self,
        operand: llvm::Value,
        lanes: u32,
        native: u32,
        apply: impl Fn(llvm::Value) -> llvm::Value,
    ) -> llvm::Value {
        if lanes == native {
            return apply(operand);
        }
        if lanes == 1 {
            let padded = self.gather(operand.ty().vector(native), vec![operand; native as usize]);
            return self.build.extract(apply(padded), self.lane(0));
        }
        let mut whole = operand;
        for start in (0..lanes).step_by(native as usize) {
            let result = apply(self.shuffle(operand, operand, (start..start + native).map(|lane| lane.min(lanes - 1))));
            let spread = self.shuffle(result, result, (0..lanes).map(|lane| lane % native));
            whole = self.shuffle(
                whole,
                spread,
                (0..lanes).map(|lane| if lane / native == start / native { lanes + lane } else { lane }),
            );
        }
        whole
    }
}

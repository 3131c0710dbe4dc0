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

    pub(super) fn gather(&self, ty: llvm::Type, elements: impl IntoIterator<Item = llvm::Value>) -> llvm::Value {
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
            _ => self.permute(ty, self.source[instruction.args[0]].ty.lanes(), args[0], args[1], in_range),
        }
    }

    /// `choices` is the number of the vector's lanes.
    fn permute(
        &self,
        ty: Type,
        choices: u32,
        vector: llvm::Value,
        indices: llvm::Value,
        in_range: impl Fn(llvm::Value) -> llvm::Value,
    ) -> llvm::Value {
        let (build, lanes) = (&self.build, ty.lanes());
        let (name, registers) = match (ty.bits(), lanes, self.level()) {
            (32, 16, X86Level::Avx512) if choices > lanes => ("llvm.x86.avx512.vpermi2var.d.512", 2),
            (32, 16, X86Level::Avx512) => ("llvm.x86.avx512.permvar.si.512", 1),
            (32, 8, X86Level::Avx512 | X86Level::Avx2) => ("llvm.x86.avx2.permd", 1),
            _ => {
                let picks =
                    (0..lanes).map(|lane| build.extract(vector, in_range(build.extract(indices, self.lane(lane)))));
                return self.gather(self.ty(ty), picks);
            }
        };
        let words = build.cast(Opcode::LLVMBitCast, vector, self.ty(Type::I32.with_lanes(choices)));
        let register = |first: u32| self.shuffle(words, words, first..first + lanes);
        let pick = |first: u32| {
            let operands =
                [register(first), indices].into_iter().chain((registers == 2).then(|| register(first + lanes)));
            build.intrinsic(name, &[], &operands.collect::<Vec<_>>())
        };
        let mut bit = registers * lanes;
        let mut picks: Vec<_> = (0..choices).step_by(bit as usize).map(pick).collect();
        while picks.len() > 1 {
            let as_sign = build.binary(Opcode::LLVMShl, indices, self.constant(ty.as_int(), (31 - bit.ilog2()).into()));
            let is_upper = build.compare(llvm::IntPredicate::LLVMIntSLT, as_sign, indices.ty().zero());
            picks = picks.chunks(2).map(|pair| build.select(is_upper, pair[1], pair[0])).collect();
            bit *= 2;
        }
        build.cast(Opcode::LLVMBitCast, picks[0], self.ty(ty))
    }

    /// Applies an operation that takes exactly `native` lanes to scalars, or to vectors of any length.
    pub(super) fn in_native_pieces<const N: usize>(
        &self,
        operands: [llvm::Value; N],
        lanes: u32,
        native: u32,
        apply: impl Fn([llvm::Value; N]) -> llvm::Value,
    ) -> llvm::Value {
        if lanes == native {
            return apply(operands);
        }
        if lanes == 1 {
            let padded =
                operands.map(|operand| self.gather(operand.ty().vector(native), vec![operand; native as usize]));
            return self.build.extract(apply(padded), self.lane(0));
        }
        let mut whole = operands[0];
        for start in (0..lanes).step_by(native as usize) {
            let piece = (start..start + native).map(|lane| lane.min(lanes - 1));
            let result = apply(operands.map(|operand| self.shuffle(operand, operand, piece.clone())));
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

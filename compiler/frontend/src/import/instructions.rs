//! LLVM's instructions and constant expressions.

use super::{Importer, Leaves, import_type, unsupported};
use crate::data::members;
use cruller_bindings::{self as llvm, Opcode::*, RealPredicate::LLVMRealPredicateTrue, names};
use cruller_ir::{BinaryOp, CastOp, Op, Type, UnaryOp, Value};
use smallvec::smallvec;

impl Importer<'_, '_> {
    /// What may make or take an aggregate.
    pub(super) fn operation(&mut self, source: llvm::Value) -> Result<Leaves, String> {
        match source.opcode().expect("this is an instruction or an expression") {
            LLVMCall => self.call(source),
            LLVMLoad => self.load(source),
            LLVMStore => self.store(source).map(|()| Leaves::new()),
            LLVMAtomicCmpXchg => self.compare_exchange(source),
            // The IR has no poison, only unspecified values.
            LLVMFreeze => {
                let leaves =
                    self.leaves(source.operand(0))?.into_iter().map(|leaf| match self.build.function[leaf].op {
                        Op::Undef => self.build.constant(self.build.ty(leaf), 0),
                        _ => leaf,
                    });
                Ok(leaves.collect())
            }
            LLVMSelect => {
                let condition = self.operand(source, 0)?;
                let pairs = self.leaves(source.operand(1))?.into_iter().zip(self.leaves(source.operand(2))?);
                Ok(pairs.map(|(then, otherwise)| self.build.select(condition, then, otherwise)).collect())
            }
            LLVMExtractValue => Ok(self.leaves(source.operand(0))?[self.field_leaves(source)?].into()),
            LLVMInsertValue => {
                let mut leaves = self.leaves(source.operand(0))?;
                leaves[self.field_leaves(source)?].copy_from_slice(&self.leaves(source.operand(1))?);
                Ok(leaves)
            }
            opcode => Ok(smallvec![self.simple(source, opcode, import_type(source.ty())?)?]),
        }
    }

    /// Which of an aggregate's leaves an `extractvalue` or `insertvalue` names.
    fn field_leaves(&self, source: llvm::Value) -> Result<std::ops::Range<usize>, String> {
        let (mut ty, mut start) = (source.operand(0).ty(), 0);
        for index in source.indices() {
            let members = members(self.symbols.source, ty).expect("the index is into an aggregate");
            for &(_, earlier) in &members[..index as usize] {
                start += self.leaf_types(earlier)?.len();
            }
            ty = members[index as usize].1;
        }
        Ok(start..start + self.leaf_types(ty)?.len())
    }

    fn simple(&mut self, source: llvm::Value, opcode: llvm::Opcode, ty: Type) -> Result<Value, String> {
        let is_instruction = !source.is_constant();
        let mut no_signed_wrap =
            matches!(opcode, LLVMAdd | LLVMSub | LLVMMul | LLVMShl) && is_instruction && source.has_no_signed_wrap();
        let op = match opcode {
            LLVMAlloca => return self.slot(source),
            LLVMGetElementPtr => return self.element_address(source),
            LLVMAtomicRMW => return self.atomic(source, ty),
            LLVMShuffleVector => {
                let (low, high) = (self.operand(source, 0)?, self.operand(source, 1)?);
                return Ok(self.build.shuffle(
                    low,
                    high,
                    (0..ty.lanes()).map(|lane| source.shuffle_lane(lane).max(0) as u32),
                ));
            }
            LLVMExtractElement if let Some(lane) = source.operand(1).int() => {
                let vector = self.operand(source, 0)?;
                return Ok(self.build.extract(vector, lane.min(u32::MAX.into()) as u32));
            }
            LLVMInsertElement if !ty.is_vector() => return self.operand(source, 1),
            LLVMExtractElement if !import_type(source.operand(0).ty())?.is_vector() => return self.operand(source, 0),
            LLVMBitCast => {
                let value = self.operand(source, 0)?;
                return Ok(self.build.bit_cast(value, ty));
            }
            LLVMPtrToInt | LLVMPtrToAddr => {
                let pointer = self.operand(source, 0)?;
                let number = self.build.cast(CastOp::Bits, pointer, Type::I64);
                return Ok(self.build.resize(CastOp::ZExt, number, ty));
            }
            LLVMIntToPtr => {
                let number = self.operand(source, 0)?;
                let number = self.build.resize(CastOp::ZExt, number, Type::I64);
                return Ok(self.build.cast(CastOp::Bits, number, ty));
            }
            // Sums and sign extensions are what the stride analysis follows, and x86 converts from signed faster.
            LLVMOr if source.is_disjoint() => {
                no_signed_wrap = true;
                Op::Binary(BinaryOp::Add)
            }
            LLVMZExt if source.is_non_negative() => Op::Cast(CastOp::SExt),
            LLVMUIToFP if source.is_non_negative() => Op::Cast(CastOp::SToF),
            LLVMICmp => Op::Compare(
                names::to_ir(names::INT_PREDICATES, source.int_predicate()).ok_or_else(|| unsupported(source))?,
            ),
            LLVMFCmp => match names::to_ir(names::REAL_PREDICATES, source.real_predicate()) {
                Some(predicate) => Op::Compare(predicate),
                None => return Ok(self.build.constant(ty, (source.real_predicate() == LLVMRealPredicateTrue).into())),
            },
            LLVMFPTrunc | LLVMFPExt => Op::Cast(CastOp::FResize),
            LLVMAddrSpaceCast => Op::Cast(CastOp::Bits),
            LLVMFNeg => Op::Unary(UnaryOp::FNeg),
            LLVMExtractElement => Op::Extract,
            LLVMInsertElement => Op::Insert,
            LLVMFence => Op::Fence,
            _ => names::to_ir(names::OPCODES, opcode).ok_or_else(|| unsupported(source))?,
        };
        let mut args = source.operands().map(|operand| self.value(operand)).collect::<Result<Vec<_>, _>>()?;
        if let (Op::Extract | Op::Insert, Some(index)) = (&op, args.last_mut()) {
            *index = self.build.resize(CastOp::ZExt, *index, Type::I32);
        }
        let value = self.build.push(op, ty, &args);
        self.build.function[value].no_signed_wrap = no_signed_wrap;
        Ok(value)
    }
}

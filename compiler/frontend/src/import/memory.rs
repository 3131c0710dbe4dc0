//! Addresses, loads, stores, atomics and block copies.

use super::{Importer, Leaves, import_type, unsupported};
use crate::data::address_terms;
use cruller_bindings::{self as llvm, Ordering, names};
use cruller_ir::*;
use smallvec::smallvec;

/// A block up to this size is moved with no loop.
const UNROLLED_BYTES: u64 = 256;
/// `getelementptr nusw`, which LLVM drops when it splits an index into terms that may overflow.
const NO_SIGNED_WRAP: u32 = 2;

fn access(source: llvm::Value) -> Access {
    Access { volatile: source.is_volatile(), ..Access::aligned(source.alignment()) }
}

fn is_atomic(source: llvm::Value) -> bool {
    source.ordering() != Ordering::LLVMAtomicOrderingNotAtomic
}

/// The type in which memory holds a value: an integer of an odd width goes as a vector of bytes or words.
fn stored_type(ty: Type) -> Type {
    if matches!(ty.bits(), 8 | 16 | 32 | 64) {
        return ty;
    }
    let bytes = (ty.bits() * ty.lanes()).div_ceil(8);
    let word = 1 << bytes.trailing_zeros().min(2);
    Type::int(8 * word).with_lanes(bytes / word)
}

/// Where the bytes of a block come from.
#[derive(Clone, Copy)]
pub(super) enum Filling {
    Byte(Value),
    /// An address, and whether the two blocks may overlap.
    Copy(Value, bool),
}

impl Importer<'_, '_> {
    pub(super) fn slot(&mut self, source: llvm::Value) -> Result<Value, String> {
        let count = source.operand(0).int().ok_or_else(|| unsupported(source))?;
        Ok(self.new_slot(count * self.symbols.source.size_of(source.allocated_type()), source.alignment()))
    }

    pub(super) fn new_slot(&mut self, size: u64, alignment: u32) -> Value {
        let slot = self.build.function.slots.push(SlotData { size, alignment });
        self.build.push(Op::Slot(slot), Type::pointer(Space::Private), &[])
    }

    pub(super) fn element_address(&mut self, source: llvm::Value) -> Result<Value, String> {
        let (constant, terms) = address_terms(self.symbols.source, source);
        let mut address = self.operand(source, 0)?;
        for (index, scale) in terms {
            let index = self.value(index)?;
            let (index, scale) = (self.build.resize(CastOp::SExt, index, Type::I64), self.build.i64(scale));
            let bytes = match source.address_promises() & NO_SIGNED_WRAP {
                0 => self.build.binary(BinaryOp::Mul, index, scale),
                _ => self.build.exact(BinaryOp::Mul, index, scale),
            };
            address = self.build.offset(address, bytes);
        }
        Ok(self.build.offset_by(address, constant))
    }

    pub(super) fn load(&mut self, source: llvm::Value) -> Result<Leaves, String> {
        let address = self.operand(source, 0)?;
        if is_atomic(source) {
            return Ok(smallvec![self.build.push(Op::Atomic(AtomicOp::Load), import_type(source.ty())?, &[address])]);
        }
        let leaves = self.leaf_types(source.ty())?.into_iter().map(|(offset, ty)| {
            let address = self.build.offset_by(address, offset as i64);
            let loaded = self.build.load(stored_type(ty), address, access(source).at(offset));
            self.reinterpret(loaded, ty)
        });
        Ok(leaves.collect())
    }

    pub(super) fn store(&mut self, source: llvm::Value) -> Result<(), String> {
        let (leaves, address) = (self.leaves(source.operand(0))?, self.operand(source, 1)?);
        if is_atomic(source) {
            self.build.push(Op::Atomic(AtomicOp::Store), Type::VOID, &[address, leaves[0]]);
            return Ok(());
        }
        for (leaf, (offset, ty)) in leaves.into_iter().zip(self.leaf_types(source.operand(0).ty())?) {
            let (address, stored) =
                (self.build.offset_by(address, offset as i64), self.reinterpret(leaf, stored_type(ty)));
            self.build.store(address, stored, access(source).at(offset));
        }
        Ok(())
    }

    /// The low bits of a value as another type, padded with zeros.
    fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        let whole = |ty: Type| Type::int(ty.bits() * ty.lanes());
        let from = self.build.ty(value);
        if whole(from) == whole(to) {
            return self.build.bit_cast(value, to);
        }
        let number = self.build.bit_cast(value, whole(from));
        let number = self.build.resize(CastOp::ZExt, number, whole(to));
        self.build.bit_cast(number, to)
    }

    pub(super) fn atomic(&mut self, source: llvm::Value, ty: Type) -> Result<Value, String> {
        let op = names::to_ir(names::ATOMICS, source.atomic_op()).ok_or_else(|| unsupported(source))?;
        let args = [self.operand(source, 0)?, self.operand(source, 1)?];
        Ok(self.build.push(Op::Atomic(op), ty, &args))
    }

    pub(super) fn compare_exchange(&mut self, source: llvm::Value) -> Result<Leaves, String> {
        let args @ [_, expected, _] = [self.operand(source, 0)?, self.operand(source, 1)?, self.operand(source, 2)?];
        let found = self.build.push(Op::Atomic(AtomicOp::CompareExchange), self.build.ty(expected), &args);
        Ok(smallvec![found, self.build.compare(Predicate::Eq, found, expected)])
    }

    /// `memset`, `memcpy` and `memmove`. Both blocks have the alignment.
    pub(super) fn fill(&mut self, to: Value, filling: Filling, size: Value, alignment: u32) {
        let known_size = self.build.function.constant(size);
        let word = 1 << (known_size.unwrap_or(1) | u64::from(alignment) | 4).trailing_zeros();
        let (element, access) = (Type::int(8 * word), Access::aligned(word));
        let filling = match filling {
            Filling::Byte(byte) => {
                let byte = self.build.cast(CastOp::ZExt, byte, element);
                Filling::Byte(self.build.binary_with(BinaryOp::Mul, byte, 0x0101_0101))
            }
            copy => copy,
        };
        let read = |build: &mut Builder, offset, lanes| match filling {
            Filling::Byte(word) => build.splat(word, lanes),
            Filling::Copy(from, _) => {
                let address = build.offset(from, offset);
                build.load(element.with_lanes(lanes), address, access)
            }
        };
        let write = |build: &mut Builder, offset, value| {
            let address = build.offset(to, offset);
            build.store(address, value, access);
        };

        let build = &mut self.build;
        if let Some(size) = known_size.filter(|&size| size <= UNROLLED_BYTES) {
            let pieces = (0..size).step_by(16 * word as usize).map(|start| {
                let offset = build.i64(start);
                (offset, read(build, offset, ((size - start) as u32 / word).min(16)))
            });
            return pieces.collect::<Vec<_>>().into_iter().for_each(|(offset, value)| write(build, offset, value));
        }
        let (zero, size) = (build.i64(0), build.resize(CastOp::ZExt, size, Type::I64));
        let (has_bytes, done) = (build.compare(Predicate::Ne, size, zero), build.new_block());
        build.continue_if(has_bytes, done, None);
        let words = build.begin_loop(zero, size);
        let mut offset = words.index;
        if let Filling::Copy(from, true) = filling {
            let [from, to] = [from, to].map(|address| build.bit_cast(address, Type::I64));
            let (backwards, last) =
                (build.compare(Predicate::ULt, from, to), build.binary_with(BinaryOp::Sub, size, word.into()));
            let mirrored = build.binary(BinaryOp::Sub, last, offset);
            offset = build.select(backwards, mirrored, offset);
        }
        let value = read(build, offset, 1);
        write(build, offset, value);
        build.end_loop(words, word.into());
        build.enter(done);
    }
}

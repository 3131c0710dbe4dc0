//! Variables in functions, addresses, loads, stores and copies.

use crate::types::{self, GENERIC, PRIVATE, Ty, Type};
use crate::{Id, Operands, Origin, Result, Translator, Value, listed};
use spirv::{MemoryAccess, Op};

#[derive(Clone, Copy)]
struct Access {
    volatile: &'static str,
    alignment: u64,
}

impl Access {
    fn read(operands: &mut Operands, pointer: &Value, contents: &Type) -> Result<Self> {
        let mask = MemoryAccess::from_bits_retain(operands.optional().unwrap_or(0));
        let alignment = match pointer.origin {
            _ if mask.contains(MemoryAccess::ALIGNED) => operands.word()?.into(),
            Origin::Packed => 1,
            _ => contents.alignment(),
        };
        Ok(Self { volatile: if mask.contains(MemoryAccess::VOLATILE) { "volatile" } else { "" }, alignment })
    }
}

impl Translator {
    pub(crate) fn local_variable(&mut self, ty: &Ty, id: Id, mut operands: Operands) -> Result<Value> {
        if ty.space() != Some(PRIVATE) {
            return Err("a variable in a function must have the storage class Function".into());
        }
        let contents = self.pointee(ty)?;
        let alignment = self.alignment(id, &contents);
        let variable = self.in_prologue(|this| this.emit(ty, format!("alloca {contents}, align {alignment}")));
        operands.word()?;
        if let Some(initial) = operands.optional() {
            self.emit_void(format!("store {}, {variable}", self.value(initial)?));
        }
        Ok(variable)
    }

    pub(crate) fn load(&mut self, ty: &Ty, mut operands: Operands) -> Result<Value> {
        let pointer = self.value(operands.word()?)?;
        let Access { volatile, alignment } = Access::read(&mut operands, &pointer, ty)?;
        Ok(self.emit(ty, format!("load {volatile} {ty}, {pointer}, align {alignment}")))
    }

    pub(crate) fn store(&mut self, mut operands: Operands) -> Result<()> {
        let (pointer, value) = (self.value(operands.word()?)?, self.value(operands.word()?)?);
        let Access { volatile, alignment } = Access::read(&mut operands, &pointer, &value.ty)?;
        self.emit_void(format!("store {volatile} {value}, {pointer}, align {alignment}"));
        Ok(())
    }

    pub(crate) fn copy(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        let (to, from) = (self.value(operands.word()?)?, self.value(operands.word()?)?);
        let contents = if op == Op::CopyMemory { self.pointee(&to.ty)? } else { types::int(8) };
        let size = match op {
            Op::CopyMemory => Value::new(&types::int(64), contents.size()),
            _ => self.value(operands.word()?)?,
        };
        // One set of memory operands is for both.
        let mut first = operands;
        let target = Access::read(&mut operands, &to, &contents)?;
        let source = Access::read(if operands.0.is_empty() { &mut first } else { &mut operands }, &from, &contents)?;
        let is_volatile = !(target.volatile.is_empty() && source.volatile.is_empty());
        let aligned =
            |pointer: &Value, access: Access| format!("{} align {} {}", pointer.ty, access.alignment, pointer.text);
        let (to, from) = (aligned(&to, target), aligned(&from, source));
        self.emit_void(format!("call void @llvm.memcpy({to}, {from}, {size}, i1 {is_volatile})"));
        Ok(())
    }

    pub(crate) fn address(&mut self, op: Op, ty: &Ty, _: Id, args: &[Value]) -> Result<Option<Value>> {
        use Op::*;
        let flags = if matches!(op, InBoundsAccessChain | InBoundsPtrAccessChain) { "inbounds" } else { "" };
        Ok(Some(match (op, args) {
            (AccessChain | InBoundsAccessChain, [base, path @ ..]) => {
                self.chain(ty, flags, base, &Value::uint(0), path)?
            }
            (PtrAccessChain | InBoundsPtrAccessChain, [base, element, path @ ..]) => {
                self.chain(ty, flags, base, element, path)?
            }
            (PtrDiff, [left, right]) => {
                let size = Value::new(&types::int(64), self.pointee(&left.ty)?.size());
                let [left, right] = [left, right].map(|pointer| self.cast("ptrtoint", pointer, &size.ty));
                let bytes = self.binary("sub", &left, &right);
                let elements = self.binary("sdiv exact", &bytes, &size);
                self.resize(&elements, ty, true)
            }
            (SizeOf, [pointer]) => Value::new(ty, self.pointee(&pointer.ty)?.size()),
            (GenericPtrMemSemantics, [pointer]) if pointer.ty.space() == Some(GENERIC) => {
                let fence = self.call_symbol("_Z9get_fencePU3AS4v", &types::int(32), args);
                self.binary("shl", &fence, &Value::uint(8))
            }
            _ => return Ok(None),
        }))
    }

    fn chain(&mut self, ty: &Ty, flags: &str, base: &Value, element: &Value, path: &[Value]) -> Result<Value> {
        let (whole, ty) = (self.pointee(&base.ty)?, ty.in_space(base.ty.space().unwrap_or_default()));
        let (mut part, mut indices, mut origin) = (whole.clone(), vec![element.clone()], base.origin.clone());
        for index in path {
            let mut index = index.clone();
            if let Type::Struct(structure) = &*part {
                index = Value::uint(index.known().ok_or("a struct's index is no constant")? as u32);
                origin = if structure.is_packed { Origin::Packed } else { origin };
            }
            part = part.part(index.known().unwrap_or(0))?;
            indices.push(index);
        }
        // printf knows its strings by their own addresses.
        let address = if indices.iter().all(|index| index.known() == Some(0)) {
            Value::new(&ty, &base.text)
        } else if self.body.is_open() {
            self.emit(&ty, format!("getelementptr {flags} {whole}, {base}, {}", listed(indices)))
        } else {
            Value::new(&ty, format!("getelementptr {flags} ({whole}, {base}, {})", listed(indices)))
        };
        Ok(Value { origin, ..address })
    }
}

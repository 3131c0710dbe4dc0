//! Conversions of numbers and pointers.

use crate::library::{Arg, with_sign};
use crate::types::{self, GENERIC, GLOBAL, LOCAL, PRIVATE, Ty};
use crate::{Id, Result, Translator, Value};
use spirv::{Decoration, Op};

pub fn rounding_suffix(mode: u32) -> Result<&'static str> {
    ["_rte", "_rtz", "_rtp", "_rtn"].get(mode as usize).copied().ok_or_else(|| "there is no such rounding mode".into())
}

impl Translator {
    pub(crate) fn cast(&mut self, opcode: &str, value: &Value, to: &Ty) -> Value {
        if value.ty == *to {
            Value { ty: to.clone(), ..value.clone() }
        } else if !self.body.is_open() && value.ty.space().or(to.space()).is_some() {
            Value::new(to, format!("{opcode} ({value} to {to})"))
        } else {
            self.emit(to, format!("{opcode} {value} to {to}"))
        }
    }

    /// Gives an integer another width.
    pub(crate) fn resize(&mut self, value: &Value, to: &Ty, signed: bool) -> Value {
        let widen = if signed { "sext" } else { "zext" };
        self.cast(if to.bits() < value.ty.bits() { "trunc" } else { widen }, value, to)
    }

    pub(crate) fn convert(&mut self, value: Arg, to: &Ty, signed: bool, suffix: &str) -> Result<Value> {
        self.builtin(&format!("convert_{}{suffix}", to.c_name(signed)), to, &[value])
    }

    pub(crate) fn conversion(&mut self, op: Op, ty: &Ty, id: Id, args: &[Value]) -> Result<Option<Value>> {
        use Op::*;
        let [value] = args else { return Ok(None) };
        let narrows = ty.bits() < value.ty.bits();
        let (opcode, from_signed, to_signed) = match op {
            ConvertFToU => ("fptoui", false, false),
            ConvertFToS => ("fptosi", false, true),
            ConvertSToF => ("sitofp", true, false),
            ConvertUToF => ("uitofp", false, false),
            FConvert => (if narrows { "fptrunc" } else { "fpext" }, false, false),
            UConvert => (if narrows { "trunc" } else { "zext" }, false, false),
            SConvert => (if narrows { "trunc" } else { "sext" }, true, true),
            SatConvertSToU => return self.convert(with_sign(value, true), ty, false, "_sat").map(Some),
            SatConvertUToS => return self.convert(with_sign(value, false), ty, true, "_sat").map(Some),
            ConvertPtrToU => return Ok(Some(self.cast("ptrtoint", value, ty))),
            ConvertUToPtr => return Ok(Some(self.cast("inttoptr", value, ty))),
            PtrCastToGeneric | GenericCastToPtr => return Ok(Some(self.cast("addrspacecast", value, ty))),
            Bitcast => return Ok(Some(self.reinterpret(value, ty))),
            _ => return Ok(None),
        };
        let saturates = self.header.has(id, Decoration::SaturatedConversion) && !ty.is_float();
        let rounding = self.header.decoration(id, Decoration::FPRoundingMode).map(rounding_suffix).transpose()?;
        let suffix = format!("{}{}", if saturates { "_sat" } else { "" }, rounding.unwrap_or_default());
        if suffix.is_empty() {
            return Ok(Some(self.cast(opcode, value, ty)));
        }
        self.convert(with_sign(value, from_signed), ty, to_signed, &suffix).map(Some)
    }

    fn reinterpret(&mut self, value: &Value, to: &Ty) -> Value {
        match (value.ty.space(), to.space()) {
            (Some(_), None) => {
                let address = self.cast("ptrtoint", value, &types::int(64));
                self.cast("bitcast", &address, to)
            }
            (None, Some(_)) => {
                let address = self.cast("bitcast", value, &types::int(64));
                self.cast("inttoptr", &address, to)
            }
            (Some(space), Some(_)) => Value { ty: to.in_space(space), ..value.clone() },
            (None, None) => self.cast("bitcast", value, to),
        }
    }

    /// Null if the pointer is into another space.
    pub(crate) fn checked_cast(&mut self, to: &Ty, pointer: Value) -> Result<Value> {
        let name = match (pointer.ty.space(), to.space()) {
            (Some(GENERIC), Some(GLOBAL)) => "__to_global",
            (Some(GENERIC), Some(LOCAL)) => "__to_local",
            (Some(GENERIC), Some(PRIVATE)) => "__to_private",
            _ => return Err(format!("{} cannot be cast to {to}", pointer.ty)),
        };
        Ok(self.call_symbol(name, to, &[pointer]))
    }
}

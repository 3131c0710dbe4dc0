//! Constants, and variables outside functions. Specialisation has happened: a constant's default is its value.

use crate::function::Deferred;
use crate::types::{CONSTANT, GLOBAL, LOCAL, Ty, Type};
use crate::{Id, Operands, PREAMBLE, Result, Translator, UNSUPPORTED, Value, listed};
use cruller_bindings::{Context, Module};
use cruller_format::launch::sampler::{FILTER_LINEAR, FILTER_NEAREST};
use spirv::{BuiltIn, Decoration, Op};
use std::fmt::Write;

impl Translator {
    pub(crate) fn declaration(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        use Op::*;
        if (TypeVoid as u32..=TypeForwardPointer as u32).contains(&(op as u32)) {
            return self.declare_type(op, operands);
        }
        let (ty, id) = (self.ty(operands.word()?)?, operands.word()?);
        let value = match (op, operands.0) {
            (Undef, _) => Value::new(&ty, "undef"),
            (ConstantNull, _) => Value::zero(&ty),
            (ConstantTrue | SpecConstantTrue, _) => Value::new(&ty, 1),
            (ConstantFalse | SpecConstantFalse, _) => Value::new(&ty, 0),
            (Constant | SpecConstant, _) => number(&ty, operands.number(ty.bits())?),
            (ConstantComposite | SpecConstantComposite, parts) => {
                let (open, close) = match &*ty {
                    Type::Vector(..) => ("<", ">"),
                    Type::Struct(structure) if structure.is_packed => ("<{", "}>"),
                    Type::Struct(_) => ("{", "}"),
                    _ => ("[", "]"),
                };
                Value::new(&ty, format!("{open}{}{close}", listed(self.values(parts)?)))
            }
            (SpecConstantOp, [inner, rest @ ..]) => {
                let value = self.expression(Op::from_u32(*inner).ok_or(UNSUPPORTED)?, &ty, id, Operands(rest))?;
                self.fold(value)?
            }
            (ConstantSampler, &[addressing @ 0..=4, normalized @ 0..=1, filter]) => {
                let bits = addressing << 1 | normalized | if filter == 0 { FILTER_NEAREST } else { FILTER_LINEAR };
                self.deferred.insert(id, Deferred::Sampler(bits));
                return Ok(());
            }
            (Variable, _) if let Some(builtin) = self.header.decoration(id, Decoration::BuiltIn) => {
                let builtin = BuiltIn::from_u32(builtin).ok_or("there is no such built-in variable")?;
                self.deferred.insert(id, Deferred::BuiltIn(builtin, ty));
                return Ok(());
            }
            (Variable, [_, initial @ ..]) => self.variable(&ty, id, initial.first().copied())?,
            _ => return Err("the instruction cannot stand outside a function, or its operands are wrong".into()),
        };
        self.define(id, value)
    }

    fn variable(&mut self, ty: &Ty, id: Id, initial: Option<Id>) -> Result<Value> {
        let (contents, symbol) = (self.pointee(ty)?, self.header.symbol(id));
        let (space, kind) = match ty.space() {
            Some(CONSTANT) => (CONSTANT, "constant"),
            Some(GLOBAL) if self.header.has(id, Decoration::Constant) => (GLOBAL, "constant"),
            Some(space @ (GLOBAL | LOCAL)) => (space, "global"),
            _ => return Err("a variable outside a function cannot have this storage class".into()),
        };
        let (linkage, initial) = match initial {
            _ if symbol.is_imported => ("external", "".into()),
            _ if space == LOCAL => ("internal", "undef".into()),
            Some(initial) => (symbol.linkage, self.value(initial)?.text),
            None => (symbol.linkage, "zeroinitializer".into()),
        };
        let (name, alignment, place) = (symbol.name, self.alignment(id, &contents), &self.place);
        _ = writeln!(
            self.definitions,
            "{name} = {linkage} addrspace({space}) {kind} {contents} {initial}, align {alignment} ; {place}"
        );
        Ok(Value::new(ty, name))
    }

    /// Of a variable.
    pub(crate) fn alignment(&self, id: Id, contents: &Type) -> u64 {
        contents.alignment().max(self.header.decoration(id, Decoration::Alignment).unwrap_or(1).into())
    }

    /// Has LLVM evaluate the instructions that have made a value. Addresses need none.
    fn fold(&mut self, value: Value) -> Result<Value> {
        let code = std::mem::take(&mut self.body.code);
        if code.is_empty() {
            return Ok(value);
        }
        let (context, ty) = (Context::default(), &value.ty);
        let declarations: String = self.declarations.values().map(String::as_str).collect();
        let text = format!("{PREAMBLE}{}{declarations}define {ty} @f() {{\n{code}ret {value}\n}}", self.structs);
        let module = Module::parse(&context, &text).map_err(|_| "the operands do not suit the operation")?;
        module.run_passes("instsimplify", None);
        let last = module.function("f").and_then(|function| function.instructions().last());
        let result = last.map(|last| last.operand(0)).filter(|result| result.is_constant());
        let result = result.ok_or("the operation cannot be part of a constant")?;
        let (typed, blank) = (result.to_string(), result.ty().undef().to_string());
        Ok(result.int().map_or_else(|| Value::new(ty, &typed[blank.len() - "undef".len()..]), |bits| number(ty, bits)))
    }
}

fn number(ty: &Ty, bits: u64) -> Value {
    match **ty {
        Type::Float(width) => Value::new(ty, format!("bitcast (i{width} {bits} to {ty})")),
        _ => Value::new(ty, bits),
    }
}

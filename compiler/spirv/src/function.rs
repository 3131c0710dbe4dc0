//! Functions and their calls.

use crate::control::Flow;
use crate::library::unsigned;
use crate::types::{PRIVATE, Ty, Type};
use crate::{Id, Operands, Result, Translator, Value, listed};
use spirv::{BuiltIn, Decoration, FunctionParameterAttribute, Op};
use std::collections::HashMap;
use std::fmt::Write;
use std::mem::{swap, take};
use std::rc::Rc;

/// As clang has them on every function.
pub const ATTRIBUTES: &str = "convergent nounwind \"no-builtins\"";

#[derive(Clone)]
pub enum Deferred {
    /// With the variable's type, which is a pointer.
    BuiltIn(BuiltIn, Ty),
    /// Its bits.
    Sampler(u32),
}

#[derive(Default)]
pub struct Body {
    function: Option<Id>,
    parameters: Vec<Id>,
    pub values: HashMap<Id, Value>,
    /// Variables and deferred values, which come before the first block.
    prologue: String,
    pub code: String,
    pub flow: Flow,
    temporaries: u32,
}

impl Body {
    pub fn is_open(&self) -> bool {
        self.function.is_some()
    }

    pub fn is_in_block(&self) -> bool {
        self.flow.block.is_some()
    }

    pub fn temporary(&mut self, ty: &Ty) -> Value {
        self.temporaries += 1;
        Value::new(ty, format!("%t{}", self.temporaries))
    }
}

impl Translator {
    /// An instruction that starts or ends a function or starts a block. Returns whether it is one.
    pub(crate) fn structure(&mut self, op: Op, mut operands: Operands) -> Result<bool> {
        match (op, self.body.function, self.body.is_in_block()) {
            (Op::Function, None, _) => self.open(operands.take(2)?[1])?,
            (Op::FunctionParameter, Some(_), false) => {
                let (ty, id) = (self.ty(operands.word()?)?, operands.word()?);
                self.define(id, Value::new(&ty, format!("%p{id}")))?;
                self.body.parameters.push(id);
            }
            (Op::Label, Some(_), false) => self.enter(operands.word()?),
            (Op::FunctionEnd, Some(function), false) => self.close(function)?,
            (Op::Function | Op::FunctionParameter | Op::Label | Op::FunctionEnd, ..) => {
                return Err("the instruction is out of place".into());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The types of the result and the parameters.
    pub(crate) fn signature(&self, function: Id) -> Result<(Ty, Vec<Ty>)> {
        match self.header.functions.get(&function).and_then(|ty| self.types.get(ty)).map(|ty| &**ty) {
            Some(Type::Function(result, parameters)) => Ok((result.clone(), parameters.clone())),
            _ => Err(format!("%{function} is not a function")),
        }
    }

    fn open(&mut self, function: Id) -> Result<()> {
        self.body = Body { function: Some(function), ..Body::default() };
        // A function that asks for an id is always inlined, so it asks only for what it names.
        for id in self.header.mentioned_in(function) {
            let Some(deferred) = self.deferred.get(&id).cloned() else { continue };
            let value = self.in_prologue(|this| match deferred {
                Deferred::BuiltIn(builtin, ty) => this.builtin_variable(builtin, &ty),
                Deferred::Sampler(bits) => Ok(this.call_symbol(
                    "__translate_sampler_initializer",
                    &Rc::new(Type::Sampler),
                    &[Value::uint(bits)],
                )),
            })?;
            self.body.values.insert(id, value);
        }
        Ok(())
    }

    pub(crate) fn in_prologue<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        swap(&mut self.body.prologue, &mut self.body.code);
        let result = build(self);
        swap(&mut self.body.prologue, &mut self.body.code);
        result
    }

    /// A private copy, which LLVM dissolves.
    fn builtin_variable(&mut self, builtin: BuiltIn, pointer: &Ty) -> Result<Value> {
        use BuiltIn::*;
        let name = match builtin {
            GlobalInvocationId => "get_global_id",
            GlobalSize => "get_global_size",
            GlobalOffset => "get_global_offset",
            LocalInvocationId => "get_local_id",
            WorkgroupSize => "get_local_size",
            EnqueuedWorkgroupSize => "get_enqueued_local_size",
            WorkgroupId => "get_group_id",
            NumWorkgroups => "get_num_groups",
            WorkDim => "get_work_dim",
            GlobalLinearId => "get_global_linear_id",
            LocalInvocationIndex => "get_local_linear_id",
            SubgroupSize => "get_sub_group_size",
            SubgroupMaxSize => "get_max_sub_group_size",
            NumSubgroups => "get_num_sub_groups",
            NumEnqueuedSubgroups => "get_enqueued_num_sub_groups",
            SubgroupId => "get_sub_group_id",
            SubgroupLocalInvocationId => "get_sub_group_local_id",
            SubgroupEqMask => "get_sub_group_eq_mask",
            SubgroupGeMask => "get_sub_group_ge_mask",
            SubgroupGtMask => "get_sub_group_gt_mask",
            SubgroupLeMask => "get_sub_group_le_mask",
            SubgroupLtMask => "get_sub_group_lt_mask",
            _ => return Err(format!("the device has no built-in variable {builtin:?}")),
        };
        let ty = self.pointee(pointer)?;
        let contents = if ty.lanes() == 3 {
            let along = |dimension| self.builtin(name, ty.scalar(), &[unsigned(&Value::uint(dimension))]);
            let elements = (0..3).map(along).collect::<Result<Vec<_>>>()?;
            self.construct(&ty, &elements)?
        } else {
            self.builtin(name, &ty, &[])?
        };
        let copy = self.emit(&pointer.in_space(PRIVATE), format!("alloca {ty}"));
        self.emit_void(format!("store {contents}, {copy}"));
        Ok(copy)
    }

    fn close(&mut self, function: Id) -> Result<()> {
        let ((result, types), symbol) = (self.signature(function)?, self.header.symbol(function));
        let values = self.values(&self.body.parameters)?;
        if !values.iter().map(|value| &value.ty).eq(&types) {
            return Err("the parameters differ from the function's type".into());
        }
        let parameters = (self.body.parameters.iter().zip(&types)).map(|(&id, ty)| self.parameter(id, ty));
        let head = format!("spir_func {result} {}({})", symbol.name, listed(parameters.collect::<Result<Vec<_>>>()?));
        let code = self.code_with_phis()?;
        let Body { parameters, prologue, flow, .. } = take(&mut self.body);
        self.parameters.insert(function, parameters);
        let is_kernel = self.header.modes.contains_key(&function);
        let (linkage, inline) = (symbol.linkage, if is_kernel { "alwaysinline" } else { "" });
        _ = match flow.first {
            None => writeln!(self.definitions, "declare {head} {ATTRIBUTES}"),
            Some(first) => writeln!(
                self.definitions,
                "define {linkage} {head} {inline} {ATTRIBUTES} {{\n{prologue}  br label %b{first}\n{code}}}"
            ),
        };
        Ok(())
    }

    pub(crate) fn has_attribute(&self, parameter: Id, attribute: FunctionParameterAttribute) -> bool {
        self.header.decorations(parameter, Decoration::FuncParamAttr).any(|own| own == attribute as u32)
    }

    pub(crate) fn is_restrict(&self, parameter: Id) -> bool {
        self.has_attribute(parameter, FunctionParameterAttribute::NoAlias)
            || self.header.has(parameter, Decoration::Restrict)
    }

    /// A parameter's declaration.
    pub(crate) fn parameter(&self, id: Id, ty: &Ty) -> Result<String> {
        let attributes = match ty.space() {
            Some(_) if self.has_attribute(id, FunctionParameterAttribute::ByVal) => {
                let contents = self.pointee(ty)?;
                format!("byval({contents}) align {}", self.alignment(id, &contents))
            }
            Some(_) if self.is_restrict(id) => "noalias".into(),
            _ => String::new(),
        };
        Ok(format!("{ty} {attributes} %p{id}"))
    }

    pub(crate) fn call(&mut self, ty: &Ty, mut operands: Operands) -> Result<Value> {
        let (function, args) = (operands.word()?, self.values(operands.0)?);
        let (result, types) = self.signature(function)?;
        if result != *ty || !args.iter().map(|arg| &arg.ty).eq(&types) {
            return Err("the arguments or the result differ from the function's type".into());
        }
        Ok(self.emit(ty, format!("call spir_func {ty} {}({})", self.header.symbol(function).name, listed(args))))
    }
}

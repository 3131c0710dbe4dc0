//! Calls of OpenCL C's built-in functions, and the `OpenCL.std` instructions, which are those functions.

use crate::convert::rounding_suffix;
use crate::types::{self, CONSTANT, PRIVATE, Ty, Type};
use crate::{Operands, Result, Translator, UNSUPPORTED, Value, listed};
use spirv::OpenclStd100Op;

/// An argument, and what OpenCL C's type for it says that SPIR-V's does not.
#[derive(Clone)]
pub struct Arg {
    value: Value,
    signed: bool,
    points_to_const: bool,
    enumeration: Option<&'static str>,
}

pub fn with_sign(value: &Value, signed: bool) -> Arg {
    Arg { value: value.clone(), signed, points_to_const: false, enumeration: None }
}

pub fn signed(value: &Value) -> Arg {
    with_sign(value, true)
}

pub fn unsigned(value: &Value) -> Arg {
    with_sign(value, false)
}

pub fn to_const(pointer: &Value) -> Arg {
    Arg { points_to_const: true, ..unsigned(pointer) }
}

pub fn enumerated(name: &'static str, number: u32) -> Arg {
    Arg { enumeration: Some(name), ..unsigned(&Value::uint(number)) }
}

fn source_name(name: &str) -> String {
    format!("{}{name}", name.len())
}

/// The Itanium ABI abbreviates a type that has occurred before. In built-in functions only a vector ever recurs,
/// and only images and vectors come before it.
fn mangle(ty: &Ty, signed: bool, seen: &mut Vec<String>) -> Result<String> {
    Ok(match &**ty {
        Type::Int(bits @ (8 | 16 | 32 | 64)) => {
            (if signed { ["c", "s", "i", "l"] } else { ["h", "t", "j", "m"] })[bits.ilog2() as usize - 3].into()
        }
        Type::Float(bits) => ["Dh", "f", "d"][bits.ilog2() as usize - 4].into(),
        Type::Vector(element, lanes) => abbreviate(format!("Dv{lanes}_{}", mangle(element, signed, seen)?), seen),
        Type::Image(image) => abbreviate(source_name(&image.mangled_name()), seen),
        Type::Sampler => source_name("ocl_sampler"),
        Type::Event => source_name("ocl_event"),
        _ => return Err(format!("an operand cannot be {ty}")),
    })
}

fn abbreviate(name: String, seen: &mut Vec<String>) -> String {
    match seen.iter().position(|earlier| *earlier == name) {
        Some(0) => "S_".into(),
        Some(index) => format!("S{}_", index - 1),
        None => {
            seen.push(name.clone());
            name
        }
    }
}

impl Translator {
    /// Calls the overload for these arguments.
    pub(crate) fn builtin(&mut self, name: &str, result: &Ty, args: &[Arg]) -> Result<Value> {
        let (mut symbol, mut seen) = (format!("_Z{}", source_name(name)), Vec::new());
        for Arg { value, signed, points_to_const, enumeration } in args {
            symbol += &match (enumeration, value.ty.space()) {
                (Some(name), _) => source_name(name),
                (_, Some(space)) => format!(
                    "P{}{}{}",
                    if space == PRIVATE { String::new() } else { format!("U3AS{space}") },
                    if *points_to_const { "K" } else { "" },
                    mangle(&self.pointee(&value.ty)?, *signed, &mut seen)?
                ),
                _ => mangle(&value.ty, *signed, &mut seen)?,
            };
        }
        symbol.extend(args.is_empty().then_some('v'));
        Ok(self.call_symbol(&symbol, result, &args.iter().map(|arg| arg.value.clone()).collect::<Vec<_>>()))
    }

    pub(crate) fn call_symbol(&mut self, symbol: &str, result: &Ty, args: &[Value]) -> Value {
        let types = listed(args.iter().map(|arg| &arg.ty));
        self.declarations
            .entry(symbol.into())
            .or_insert_with(|| format!("declare spir_func {result} @{symbol}({types}) convergent nounwind\n"));
        self.emit(result, format!("call spir_func {result} @{symbol}({})", listed(args)))
    }

    /// LLVM's parser finds the overload.
    pub(crate) fn intrinsic(&mut self, name: &str, result: &Ty, args: &[&Value]) -> Value {
        self.emit(result, format!("call {result} @llvm.{name}({})", listed(args)))
    }

    pub(crate) fn extended(&mut self, ty: &Ty, mut operands: Operands) -> Result<Value> {
        use OpenclStd100Op::*;
        let op = OpenclStd100Op::from_u32(operands.take(2)?[1]).ok_or(UNSUPPORTED)?;
        let name = format!("{op:?}");
        if name.starts_with("vload") || name.starts_with("vstore") {
            return self.load_or_store(&name, ty, operands);
        }
        let values = self.values(operands.0)?;
        let is_signed = !name.starts_with("u_") && !matches!(op, nan | shuffle | shuffle2);
        let mut args: Vec<_> = values.iter().map(|value| with_sign(value, is_signed)).collect();
        let name = match (op, &values[..]) {
            (prefetch, _) => return Ok(Value::zero(ty)),
            (printf, [format, ..]) if format.ty.space() == Some(CONSTANT) => {
                let parameters = format!("({}, ...)", format.ty);
                self.declarations.insert(name, format!("declare spir_func i32 @printf{parameters}\n"));
                return Ok(self.emit(ty, format!("call spir_func {ty} {parameters} @printf({})", listed(&values))));
            }
            (s_upsample, [_, low]) => {
                args[1] = unsigned(low);
                "upsample"
            }
            (fclamp, _) => "clamp",
            (fmax_common, _) => "max",
            (fmin_common, _) => "min",
            _ => name.trim_start_matches("s_").trim_start_matches("u_"),
        };
        // Linking would take a wrong type of result on trust.
        let keeps_type = !matches!(op, ilogb | nan | s_upsample | u_upsample | shuffle | shuffle2 | step | smoothstep)
            && !name.ends_with("length")
            && !name.ends_with("distance");
        if keeps_type && values.first().is_none_or(|first| first.ty != *ty) {
            return Err(format!("the operands of {name} do not have the result's type"));
        }
        self.builtin(name, ty, &args)
    }

    /// The names end in `n` for a vector, and then in `_r` if a rounding mode follows.
    fn load_or_store(&mut self, name: &str, ty: &Ty, mut operands: Operands) -> Result<Value> {
        let is_load = name.starts_with("vload");
        let values = self.values(operands.take(if is_load { 2 } else { 3 })?)?;
        let mut args: Vec<_> = values.iter().map(unsigned).collect();
        let offset = args.len() - 2;
        args[offset] = unsigned(&self.resize(&values[offset], &types::int(64), false));
        args[offset + 1].points_to_const = is_load;
        let rounding = if name.ends_with("_r") { rounding_suffix(operands.word()?)? } else { "" };
        let name = name.trim_end_matches("_r").trim_end_matches('n');
        let name = match if is_load { ty.lanes() } else { values[0].ty.lanes() } {
            1 => name.replace("a_half", "_half"),
            lanes => format!("{name}{lanes}"),
        };
        self.builtin(&(name + rounding), ty, &args)
    }
}

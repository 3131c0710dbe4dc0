//! Entry points. Each becomes a kernel that calls its function, with the metadata that clang would give it.

use crate::function::ATTRIBUTES;
use crate::header::Entry;
use crate::types::{self, CONSTANT, GLOBAL, LOCAL, Ty, Type};
use crate::{Id, Options, Result, Translator, Value, listed, quoted};
use spirv::{Decoration, ExecutionMode, FunctionParameterAttribute};
use std::fmt::Write;
use std::rc::Rc;

impl Translator {
    pub(crate) fn kernel(&mut self, entry: &Entry, options: Options) -> Result<()> {
        let (result, types) = self.signature(entry.function)?;
        if *result != Type::Void {
            return Err("it returns a value".into());
        }
        let ids = self.parameters.get(&entry.function).cloned().unwrap_or_default();
        let (mut parameters, mut args, mut columns) = (Vec::new(), Vec::new(), [const { Vec::new() }; 4]);
        for (index, (&id, ty)) in ids.iter().zip(&types).enumerate() {
            let by_value = self.has_attribute(id, FunctionParameterAttribute::ByVal);
            let (name, access) = self.describe_arg(ty, by_value).ok_or(format!("argument {index} cannot be {ty}"))?;
            let facts =
                [name, access.into(), self.qualifiers(id, ty), self.header.names.get(&id).cloned().unwrap_or_default()];
            columns.iter_mut().zip(facts).for_each(|(column, fact)| column.push(format!("!{}", quoted(&fact))));
            if matches!(**ty, Type::Struct(_) | Type::Array(..)) {
                parameters.push(format!("ptr byval({ty}) %p{id}"));
                args.push(self.emit(ty, format!("load {ty}, ptr %p{id}")));
            } else {
                parameters.push(self.parameter(id, ty)?);
                args.push(Value::new(ty, format!("%p{id}")));
            }
        }
        let mut metadata = self.modes(entry.function)?;
        let names = [("type", 0), ("base_type", 0), ("access_qual", 1), ("type_qual", 2), ("name", 3)];
        for (name, column) in names.into_iter().filter(|&(name, _)| name != "name" || options.arg_names) {
            _ = write!(metadata, " !kernel_arg_{name} !{{{}}}", listed(&columns[column]));
        }
        _ = writeln!(
            self.definitions,
            "define spir_kernel void @{}({}) {ATTRIBUTES} \"cruller-il\" \"uniform-work-group-size\"=\"{}\"{metadata} {{\n\
             {}  call spir_func void {}({})\n  ret void\n}}",
            quoted(&entry.name),
            listed(parameters),
            options.uniform_groups,
            std::mem::take(&mut self.body.code),
            self.header.symbol(entry.function).name,
            listed(args),
        );
        Ok(())
    }

    /// The name of an argument's type, in which integers count as unsigned, and its access qualifier.
    fn describe_arg(&self, ty: &Ty, by_value: bool) -> Option<(String, &'static str)> {
        let name = match &**ty {
            Type::Image(image) => return Some((format!("{}_t", image.name()), image.access())),
            Type::Sampler => "sampler_t".into(),
            Type::Struct(_) | Type::Array(..) => "struct".into(),
            Type::Pointer(..) if by_value => "struct".into(),
            Type::Pointer(GLOBAL | CONSTANT | LOCAL, _) => self.pointee(ty).ok()?.c_name(false) + "*",
            _ if ty.bits() >= 8 => ty.c_name(false),
            _ => return None,
        };
        Some((name, "none"))
    }

    fn qualifiers(&self, id: Id, ty: &Ty) -> String {
        let is_const = ty.space() == Some(CONSTANT) || self.has_attribute(id, FunctionParameterAttribute::NoWrite);
        let all = [
            ("const ", is_const),
            ("restrict ", self.is_restrict(id)),
            ("volatile ", self.header.has(id, Decoration::Volatile)),
        ];
        all.into_iter().filter(|qualifier| qualifier.1).map(|qualifier| qualifier.0).collect()
    }

    fn modes(&self, function: Id) -> Result<String> {
        use ExecutionMode::*;
        let mut metadata = String::new();
        for (mode, words, are_ids) in &self.header.modes[&function] {
            let number = |&word: &u32| match are_ids {
                true => self.value(word)?.known().map(|number| number as u32).ok_or(format!("%{word} is no integer")),
                false => Ok(word),
            };
            let numbers = words.iter().map(number).collect::<Result<Vec<_>>>()?;
            let name = match (mode, &numbers[..]) {
                (LocalSize | LocalSizeId, [_, _, _]) if !numbers.contains(&0) => "reqd_work_group_size",
                (LocalSizeHint | LocalSizeHintId, [_, _, _]) => "work_group_size_hint",
                (SubgroupSize, [_]) => "intel_reqd_sub_group_size",
                (SubgroupsPerWorkgroup | SubgroupsPerWorkgroupId, [_]) => "required_num_sub_groups",
                (VecTypeHint, &[hint]) if hint & 0xffff < 7 => {
                    let scalar = match hint & 0xffff {
                        kind @ 0..4 => Type::Int(8 << kind),
                        kind => Type::Float(1 << kind),
                    };
                    let ty = types::vector(Rc::new(scalar), (hint >> 16).max(1));
                    _ = write!(metadata, " !vec_type_hint !{{{ty} poison, i32 1}}");
                    continue;
                }
                (ContractionOff, _) => continue,
                _ => return Err(format!("the device has no execution mode {mode:?} with the operands {numbers:?}")),
            };
            _ = write!(metadata, " !{name} !{{{}}}", listed(numbers.into_iter().map(Value::uint)));
        }
        Ok(metadata)
    }
}

//! Operands that must be known at compile time, such as formats and samplers, but are chosen by a condition.

use cruller_bindings::{Builder, Linkage, Module, Opcode, Place, Value, ValueKind};
use std::collections::HashSet;

/// All that a value may be.
#[derive(Default)]
pub struct Origins {
    pub values: Vec<Value>,
    /// Whether a condition picks among them. If not, they come from different callers.
    pub is_chosen: bool,
}

/// Follows a value back through choices, parameters and results.
pub fn origins(value: Value) -> Origins {
    let (mut origins, mut seen, mut stack) = (Origins::default(), HashSet::new(), vec![value]);
    while let Some(value) = stack.pop() {
        if !seen.insert(value) || value.is_undef() {
            continue;
        }
        origins.is_chosen |= matches!(value.opcode(), Some(Opcode::LLVMSelect | Opcode::LLVMPHI));
        let sources: Vec<_> = match value.opcode() {
            Some(Opcode::LLVMSelect) => value.operands().skip(1).collect(),
            Some(Opcode::LLVMPHI) => value.operands().collect(),
            _ if let Some(callee) = value.callee() => {
                let returns = callee.instructions().filter(|it| it.opcode() == Some(Opcode::LLVMRet));
                returns.map(|it| it.operand(0)).collect()
            }
            _ if value.kind() == ValueKind::LLVMArgumentValueKind => {
                let function = value.param_function();
                let index = function.params().take_while(|&param| param != value).count() as u32;
                function.calls().into_iter().map(|call| call.operand(index)).collect()
            }
            _ => Vec::new(),
        };
        origins.values.extend(sources.is_empty().then_some(value));
        stack.extend(sources);
    }
    origins
}

/// Replaces a call with one of a new function, to be inlined, whose body `build` makes from the same arguments.
pub fn expand(module: &Module, call: Value, build: impl FnOnce(&Builder, &[Value])) {
    let args: Vec<_> = call.arguments().collect();
    let types: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
    let function = module.add_function("cruller.choice", call.ty().function(&types));
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.add_attribute(Place::Function, module.context.attribute("alwaysinline", 0));
    let builder = Builder::new(module);
    builder.at_end(module.context.add_block(function));
    build(&builder, &function.params().collect::<Vec<_>>());
    builder.before(call);
    call.replace(builder.call(function, &args));
}

/// Returns what `result` makes if the condition holds. The builder goes on where it does not.
pub fn return_if(builder: &Builder, condition: Value, result: impl FnOnce() -> Value) {
    let [then, otherwise] = [(); 2].map(|()| builder.module.context.add_block(builder.block().function()));
    builder.branch(condition, then, otherwise);
    builder.at_end(then);
    builder.give(result());
    builder.at_end(otherwise);
}

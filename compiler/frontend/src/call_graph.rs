//! Which functions a function reaches.

use cruller_bindings::Value;
use std::collections::HashMap;

/// The functions that the roots reach, with the roots, callees first. Declarations are among them.
pub fn callees_first(roots: impl IntoIterator<Item = Value>) -> Result<Vec<Value>, String> {
    let (mut order, mut is_finished) = (Vec::new(), HashMap::new());
    for root in roots {
        visit(root, &mut order, &mut is_finished)?;
    }
    Ok(order)
}

fn visit(function: Value, order: &mut Vec<Value>, is_finished: &mut HashMap<Value, bool>) -> Result<(), String> {
    match is_finished.get(&function) {
        Some(true) => return Ok(()),
        Some(false) => return Err(format!("'{}' is recursive, which OpenCL C does not allow", source_name(function))),
        None => is_finished.insert(function, false),
    };
    for callee in function.instructions().filter_map(Value::callee) {
        visit(callee, order, is_finished)?;
    }
    is_finished.insert(function, true);
    order.push(function);
    Ok(())
}

/// A function's name without the mangling of an overload, or the prefix of a kernel's body.
pub fn source_name(function: Value) -> String {
    let name = function.name();
    let overloaded = name.strip_prefix("_Z").and_then(|rest| {
        let (length, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    });
    overloaded.unwrap_or(name.trim_start_matches("__clang_ocl_kern_imp_")).into()
}

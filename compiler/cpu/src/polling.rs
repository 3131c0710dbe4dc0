//! Finds the loops that wait for another work-item.

use cranelift_entity::SecondaryMap;
use cruller_ir::*;
use cruller_passes::analysis::Flow;

/// Whether a loop may wait for another work-item, which would never end if that one waited in the same vector.
/// A retry loop, whose atomic takes the value that it last saw, always lets one lane through.
pub fn may_spin(function: &Function) -> bool {
    let polls = |value: Value| match (&function[value].op, &function[value].args[..]) {
        (Op::Load(access), &[address]) => access.volatile && function[address].ty.space() != Some(Space::Private),
        (Op::Atomic(AtomicOp::Load | AtomicOp::Exchange), _) => true,
        (Op::Atomic(AtomicOp::Add), &[_, operand]) => function.constant(operand) == Some(0),
        (Op::Atomic(AtomicOp::CompareExchange | AtomicOp::Or), &[_, operand, ..]) => {
            function.constant(operand).is_some()
        }
        _ => false,
    };
    if !function.instructions().any(polls) {
        return false;
    }
    let (flow, homes) = (Flow::new(function), function.homes());
    let is_retry = |value: Value| function[value].op == Op::Atomic(AtomicOp::CompareExchange) && !polls(value);
    let mut decides = SecondaryMap::<Value, bool>::new();
    let mut stack: Vec<_> = function.blocks.values().filter_map(|block| block.exit.operand()).collect();
    while let Some(value) = stack.pop() {
        if !std::mem::replace(&mut decides[value], true) && !is_retry(value) {
            if polls(value) && homes[value].is_some_and(|home| flow.loops.innermost(home).is_some()) {
                return true;
            }
            stack.extend(&function[value].args);
        }
    }
    false
}

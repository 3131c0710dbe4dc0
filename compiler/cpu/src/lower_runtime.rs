//! Lowers what depends on a group running on one thread.

use crate::inputs::field;
use cruller_format::launch::PrintfBuffer;
use cruller_ir::*;
use std::mem::offset_of;

pub fn lower_runtime(function: &mut Function) {
    Builder::rewrite(function, |build, value| {
        if !matches!(build.function[value].op, Op::Atomic(_) | Op::Printf) {
            return None;
        }
        let Instruction { op, ty, args, .. } = build.function[value].clone();
        match op {
            Op::Atomic(op) => {
                (build.ty(args[0]).space() == Some(Space::Local)).then(|| local_atomic(build, op, ty, &args))
            }
            _ => Some(printf(build, args[0], &args[1..])),
        }
    });
}

/// Needs no lock.
fn local_atomic(build: &mut Builder, op: AtomicOp, ty: Type, args: &[Value]) -> Value {
    // Volatile, so that a loop that polls stays one.
    let access = Access { volatile: op == AtomicOp::Load, ..Access::aligned(1) };
    if op == AtomicOp::Store {
        return build.store(args[0], args[1], access);
    }
    let found = build.load(ty, args[0], access);
    let new = match op.binary() {
        Some(op) => build.binary(op, found, args[1]),
        None if op == AtomicOp::Load => return found,
        None if op == AtomicOp::Exchange => args[1],
        None => {
            let matches = build.compare(Predicate::Eq, found, args[1]);
            build.select(matches, args[2], found)
        }
    };
    build.store(args[0], new, access);
    found
}

/// Appends a record to the thread's [`PrintfBuffer`], which never refuses one.
fn printf(build: &mut Builder, buffer: Value, words: &[Value]) -> Value {
    let (pointer, access, bytes) = (Type::pointer(Space::Global), Access::aligned(8), 8 * words.len() as u64);
    let buffer = build.bit_cast(buffer, pointer);
    let [cursor, end] = [offset_of!(PrintfBuffer, cursor), offset_of!(PrintfBuffer, end)];
    let [start, end] = [cursor, end].map(|offset| field(build, buffer, offset, Type::I64));
    let room = build.binary(BinaryOp::Sub, end, start);
    let (is_full, ready) = (build.compare_with(Predicate::ULt, room, bytes), build.new_block());
    build.continue_if(is_full, ready, Some(0));
    let args = [field(build, buffer, offset_of!(PrintfBuffer, drain), pointer), buffer, build.i64(bytes)];
    build.push(Op::CallHost, Type::VOID, &args);
    build.enter(ready);

    let mut next = field(build, buffer, cursor, pointer);
    for &word in words {
        build.store(next, word, access);
        next = build.offset_by(next, 8);
    }
    let cursor = build.offset_by(buffer, cursor as i64);
    build.store(cursor, next, access);
    build.i32(0)
}

//! Lowers `printf` for a GPU: a call reserves its record with one atomic, in the buffer that a [`PrintfHeader`] heads.

use cruller_format::launch::PrintfHeader;
use cruller_ir::*;
use std::mem::offset_of;

/// `buffer` gives the buffer's address, as a global pointer.
pub fn lower_printf(function: &mut Function, mut buffer: impl FnMut(&mut Builder) -> Value) {
    Builder::rewrite(function, |build, value| {
        let words = (build.function[value].op == Op::Printf).then(|| build.function[value].args.clone())?;
        let buffer = buffer(build);
        Some(append(build, buffer, &words))
    });
}

fn append(build: &mut Builder, buffer: Value, words: &[Value]) -> Value {
    let atomic = |build: &mut Builder, op, address, operand| build.push(Op::Atomic(op), Type::I32, &[address, operand]);
    let [cursor, limit] = [offset_of!(PrintfHeader, cursor), offset_of!(PrintfHeader, limit)]
        .map(|offset| build.offset_by(buffer, offset as i64));
    let length = build.i32(words.len() as u32);
    let start = atomic(build, AtomicOp::Add, cursor, length);
    // The limit only ever falls to a place past all records that fit, so a stale one serves.
    let (end, room) = (build.binary(BinaryOp::Add, start, length), build.load(Type::I32, limit, Access::aligned(4)));
    let (fits, refused, done) = (build.compare(Predicate::ULe, end, room), build.new_block(), build.new_block());
    build.continue_if(fits, refused, Some(1));

    let place = build.cast(CastOp::ZExt, start, Type::I64);
    let bytes = build.binary_with(BinaryOp::Shl, place, 3);
    let record = build.offset(buffer, bytes);
    for (&word, number) in words.iter().zip(1..) {
        let address = build.offset_by(record, 8 * number);
        build.store(address, word, Access::aligned(8));
    }
    let success = build.i32(0);
    build.jump(done, &[success]);

    build.block = refused;
    atomic(build, AtomicOp::UMin, limit, start);
    // Or enough refused calls would bring the cursor round to 0.
    let (ceiling, failure) = (build.i32(PrintfHeader::MAX_WORDS + 1), build.i32(u32::MAX));
    atomic(build, AtomicOp::UMin, cursor, ceiling);
    build.jump(done, &[failure]);

    build.block = done;
    build.function.add_param(done, Type::I32)
}

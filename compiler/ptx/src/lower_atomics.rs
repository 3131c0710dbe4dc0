//! Adds floats atomically, and keeps the denormals that the GPU's own addition flushes in global memory.

use cruller_ir::*;

/// A denormal vanishes beside an operand of this size, and a sum with one is never a denormal.
const SAFE_OPERAND: f32 = f32::MIN_POSITIVE * (1 << 26) as f32;

pub fn lower_atomics(function: &mut Function, flush_denormals: bool) {
    Builder::rewrite(function, |build, value| {
        let Instruction { op: Op::Atomic(op @ (AtomicOp::FAdd | AtomicOp::FSub)), ty, args, .. } =
            build.function[value].clone()
        else {
            return None;
        };
        let (address, term) =
            (args[0], if op == AtomicOp::FSub { build.unary(UnaryOp::FNeg, args[1]) } else { args[1] });
        let add = |build: &mut Builder| build.push(Op::Atomic(AtomicOp::FAdd), ty, &[address, term]);
        if ty != Type::F32 || flush_denormals || build.ty(address).space() == Some(Space::Local) {
            return Some(add(build));
        }
        let [usual, tiny, done] = [(); 3].map(|()| build.new_block());
        let size = build.unary(UnaryOp::FAbs, term);
        let is_tiny = build.compare_with(Predicate::FLt, size, SAFE_OPERAND.to_bits().into());
        build.branch(is_tiny, tiny, usual, Some(0));
        build.block = usual;
        let found = add(build);
        build.jump(done, &[found]);
        build.block = tiny;
        let found = add_by_exchange(build, address, term);
        build.jump(done, &[found]);
        build.block = done;
        Some(build.function.add_param(done, ty))
    });
}

/// A term that changes nothing, as most zeros do, is not written, so it never has to try again.
fn add_by_exchange(build: &mut Builder, address: Value, term: Value) -> Value {
    let [again, write, retry, done] = [(); 4].map(|()| build.new_block());
    let first = build.push(Op::Atomic(AtomicOp::Load), Type::I32, &[address]);
    build.jump(again, &[first]);
    build.block = again;
    let expected = build.function.add_param(again, Type::I32);
    let old = build.bit_cast(expected, Type::F32);
    let sum = build.binary(BinaryOp::FAdd, old, term);
    let new = build.bit_cast(sum, Type::I32);
    let is_unchanged = build.compare(Predicate::Eq, new, expected);
    build.branch(is_unchanged, done, write, None);
    build.block = write;
    let found = build.push(Op::Atomic(AtomicOp::CompareExchange), Type::I32, &[address, expected, new]);
    let is_written = build.compare(Predicate::Eq, found, expected);
    build.branch(is_written, done, retry, None);
    build.block = retry;
    build.jump(again, &[found]);
    build.block = done;
    old
}

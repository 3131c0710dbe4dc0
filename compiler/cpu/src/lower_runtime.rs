//! Lowers what depends on a group running on one thread.

use cruller_ir::*;

/// Local atomics need no lock.
pub fn lower_runtime(function: &mut Function) {
    Builder::rewrite(function, |build, value| {
        let Instruction { op: Op::Atomic(op), ty, args, .. } = build.function[value].clone() else { return None };
        if build.ty(args[0]).space() != Some(Space::Local) {
            return None;
        }
        // Volatile, so that a loop that polls stays one.
        let access = Access { alignment: 1, volatile: op == AtomicOp::Load };
        if op == AtomicOp::Store {
            return Some(build.store(args[0], args[1], access));
        }
        let found = build.load(ty, args[0], access);
        let new = match op.binary() {
            Some(op) => build.binary(op, found, args[1]),
            None if op == AtomicOp::Load => return Some(found),
            None if op == AtomicOp::Exchange => args[1],
            None => {
                let matches = build.compare(Predicate::Eq, found, args[1]);
                build.select(matches, args[2], found)
            }
        };
        build.store(args[0], new, access);
        Some(found)
    });
}

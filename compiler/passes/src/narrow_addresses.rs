//! Rewrites addresses in small objects as a shared base and a 32-bit offset.
//!
//! An offset within an object of under 2 GiB is the same however its index arithmetic wrapped on the way. So an
//! unsigned index is linear with no guard, and a gather takes one vector of offsets, not two of addresses.

use crate::analysis::Shapes;
use cruller_ir::*;
use std::collections::HashMap;

/// A constant up to this size stays outside the 32 bits, where it is a free displacement. Small objects leave room.
const DISPLACEMENT: i64 = 1 << 20;
/// How far into an index's arithmetic to look.
const DEPTH: u32 = 8;

/// `small_buffers` says that global and constant buffers are small; other objects always are.
pub fn narrow_addresses(function: &mut Function, shapes: &Shapes, small_buffers: bool) {
    let (mut narrowed, mut current) = (HashMap::new(), Function::ENTRY);
    let first_new = function.values.next_key();
    Builder::rewrite(function, |build, value| {
        if !matches!(build.function[value].op, Op::Load(_) | Op::Store(_) | Op::Atomic(_)) {
            return None;
        }
        let address = build.function[value].args[0];
        let (mut root, mut terms) = (address, Vec::new());
        while let (Op::Offset, &[from, bytes]) = (&build.function[root].op, &build.function[root].args[..]) {
            terms.push(bytes);
            root = from;
        }
        let is_small = match (&build.function[root].op, build.ty(root).space()) {
            (Op::Const(_) | Op::Undef | Op::Cast(_), _) => false,
            (Op::Table(_), _) | (_, Some(Space::Local | Space::Private)) => true,
            _ => small_buffers,
        };
        if shapes[address].exact_stride().is_some() || !shapes[root].is_scalar() || !is_small {
            return None;
        }
        if std::mem::replace(&mut current, build.block) != current {
            narrowed.clear();
        }
        // Shared terms are summed first, as scalars.
        terms.sort_by_key(|&term| term < first_new && !shapes[term].is_scalar());
        let (mut offset, mut displacement) = (build.i32(0), 0);
        for term in terms {
            let (term, constant) = narrow(build, &mut narrowed, term, DEPTH);
            offset = build.binary(BinaryOp::Add, offset, term);
            displacement = i32::wrapping_add(displacement, constant);
        }
        if i64::from(displacement).abs() > DISPLACEMENT {
            offset = build.binary_with(BinaryOp::Add, offset, std::mem::take(&mut displacement) as u64);
        }
        let address = build.offset(root, offset);
        build.function[value].args[0] = build.offset_by(address, displacement.into());
        None
    });
    crate::opt_dead_code(function);
}

/// Whether an address has the form that [`narrow_addresses`] gives.
pub(crate) fn is_narrowed(function: &Function, pointer: Value) -> bool {
    let has_narrow_offset =
        |pointer: Value| function[pointer].op == Op::Offset && function[function[pointer].args[1]].ty == Type::I32;
    has_narrow_offset(pointer) || (function[pointer].op == Op::Offset && has_narrow_offset(function[pointer].args[0]))
}

/// The low 32 bits of an integer that has at least as many, as a value and a constant to add.
fn narrow(build: &mut Builder, known: &mut HashMap<Value, (Value, i32)>, value: Value, depth: u32) -> (Value, i32) {
    use BinaryOp::*;
    if let Some(&found) = known.get(&value) {
        return found;
    }
    let Instruction { op, args, ty, .. } = build.function[value].clone();
    let constant = args.get(1).and_then(|&right| build.function.constant(right));
    let mut operand = |build: &mut Builder, index: usize| narrow(build, known, args[index], depth.saturating_sub(1));
    let whole = |build: &mut Builder, (part, constant): (Value, i32)| build.binary_with(Add, part, constant as u64);
    let narrowed = match op {
        Op::Const(bits) => (build.i32(0), bits as i32),
        _ if depth == 0 => (build.cast(CastOp::Trunc, value, Type::I32), 0),
        Op::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc) if build.ty(args[0]).bits() >= 32 => operand(build, 0),
        Op::Cast(extend @ (CastOp::SExt | CastOp::ZExt)) => (build.cast(extend, args[0], Type::I32), 0),
        Op::Binary(op @ (Add | Sub)) if ty.bits() > 32 || constant.is_some() => {
            let ((left, a), (right, b)) = (operand(build, 0), operand(build, 1));
            (build.binary(op, left, right), if op == Add { a.wrapping_add(b) } else { a.wrapping_sub(b) })
        }
        Op::Binary(op @ (Mul | Shl))
            if let Some(number) = constant.filter(|&number| ty.bits() > 32 && (op == Mul || number < 32)) =>
        {
            let (factor, (left, a)) = (if op == Mul { number } else { 1 << number }, operand(build, 0));
            (build.binary_with(Mul, left, factor), a.wrapping_mul(factor as i32))
        }
        Op::Binary(op @ (Mul | And | Or | Xor)) if ty.bits() > 32 => {
            let (left, right) = (operand(build, 0), operand(build, 1));
            let (left, right) = (whole(build, left), whole(build, right));
            (build.binary(op, left, right), 0)
        }
        _ => (build.cast(CastOp::Trunc, value, Type::I32), 0),
    };
    known.insert(value, narrowed);
    narrowed
}

//! Splits loads and stores into what one message moves: up to four aligned `i32`s, or 1, 2 or 4 bytes at any address.
//! A block read, which is one for the whole thread, moves up to 16.

use cruller_ir::{BinaryOp::*, *};

/// Makes pointers go through memory as integers of the target's size.
pub fn store_pointers_as(function: &mut Function, number: Type) {
    Builder::rewrite(function, |build, value| {
        let Instruction { op, ty, args, .. } = build.function[value].clone();
        match op {
            Op::Load(access) if ty.space().is_some() => {
                let loaded = build.load(number, args[0], access);
                let wide = build.cast(CastOp::ZExt, loaded, Type::I64);
                Some(build.bit_cast(wide, ty))
            }
            Op::Store(access) if build.ty(args[1]).space().is_some() => {
                let wide = build.bit_cast(args[1], Type::I64);
                let stored = build.cast(CastOp::Trunc, wide, number);
                Some(build.store(args[0], stored, access))
            }
            _ => None,
        }
    });
}

/// Vectors must have been split. Atomics are left on `i32`, and those that only load or store become volatile accesses.
/// `is_block` is asked of each load, and its address.
pub fn lower_accesses(function: &mut Function, is_block: impl Fn(Value, Value) -> bool) {
    Builder::rewrite(function, |build, value| {
        let Instruction { op, ty, args, .. } = build.function[value].clone();
        let atomic = Access { volatile: true, ..Access::aligned(4) };
        match op {
            Op::Load(access) => Some(load(build, ty, args[0], access, if is_block(value, args[0]) { 16 } else { 4 })),
            Op::Store(access) => Some(store(build, args[0], args[1], access)),
            Op::Atomic(AtomicOp::Load) => Some(load(build, ty, args[0], atomic, 4)),
            Op::Atomic(AtomicOp::Store) => Some(store(build, args[0], args[1], atomic)),
            Op::Atomic(AtomicOp::Exchange) if ty == Type::F32 => {
                let bits = build.bit_cast(args[1], Type::I32);
                let found = build.push(op, Type::I32, &[args[0], bits]);
                Some(build.bit_cast(found, ty))
            }
            _ => None,
        }
    });
}

/// The offset and type of each message's part of an access.
fn pieces(bytes: u32, access: Access, most_dwords: u32) -> impl Iterator<Item = (u32, Type)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let piece = match bytes - done {
            0 => return None,
            left @ 4.. if access.alignment >= 4 => Type::I32.with_lanes((left / 4).min(most_dwords)),
            left => Type::int(8 << left.min(4).ilog2()),
        };
        done += piece.bytes();
        Some((done - piece.bytes(), piece))
    })
}

/// Integers of one width as the same bits in integers of another.
fn regroup(build: &mut Builder, parts: &[Value], to: Type) -> Vec<Value> {
    let from = build.ty(parts[0]);
    if from.bits() >= to.bits() {
        let places =
            parts.iter().flat_map(|&part| (0..from.bits()).step_by(to.bits() as usize).map(move |at| (part, at)));
        let cut = places.map(|(part, at)| {
            let shifted = build.binary_with(LShr, part, at.into());
            build.cast(CastOp::Trunc, shifted, to)
        });
        return cut.collect();
    }
    let joined = parts.chunks((to.bits() / from.bits()) as usize).map(|parts| {
        parts.iter().zip(0..).fold(build.constant(to, 0), |whole, (&part, index)| {
            let wide = build.cast(CastOp::ZExt, part, to);
            let placed = build.binary_with(Shl, wide, index * u64::from(from.bits()));
            build.binary(Or, whole, placed)
        })
    });
    joined.collect()
}

/// No piece is narrower than this part of an element.
fn unit(ty: Type) -> Type {
    Type::int(ty.bits().min(32))
}

fn load(build: &mut Builder, ty: Type, address: Value, access: Access, most_dwords: u32) -> Value {
    let mut units = Vec::new();
    for (offset, piece) in pieces(ty.bytes(), access, most_dwords) {
        let address = build.offset_by(address, offset.into());
        let loaded = build.load(piece, address, access.at(offset.into()));
        let words = build.elements(loaded);
        units.extend(regroup(build, &words, unit(ty)));
    }
    let elements = regroup(build, &units, ty.element().as_int());
    let elements: Vec<_> = elements.into_iter().map(|element| build.bit_cast(element, ty.element())).collect();
    build.build(&elements)
}

fn store(build: &mut Builder, address: Value, value: Value, access: Access) -> Value {
    let (ty, mut last) = (build.ty(value), value);
    let elements: Vec<_> =
        build.elements(value).into_iter().map(|element| build.bit_cast(element, ty.element().as_int())).collect();
    let (units, size) = (regroup(build, &elements, unit(ty)), unit(ty).bytes());
    for (offset, piece) in pieces(ty.bytes(), access, 4) {
        let words =
            regroup(build, &units[(offset / size) as usize..][..(piece.bytes() / size) as usize], piece.element());
        let (address, stored) = (build.offset_by(address, offset.into()), build.build(&words));
        last = build.store(address, stored, access.at(offset.into()));
    }
    last
}

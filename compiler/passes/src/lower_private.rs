//! Places private variables in memory that the work-items of a vector share.
//!
//! Where it can, it interleaves them as a GPU does: the lanes' first words, then their second words, and so on.
//! A private pointer is then an offset that means the same in every lane, so `array[i]` with a uniform `i` is one
//! vector access. If a private pointer becomes a generic one it must be a real address, and each lane gets a block.

use cranelift_entity::SecondaryMap;
use cruller_ir::*;

#[derive(Clone, Copy, Debug, Default)]
pub struct PrivateLayout {
    /// The bytes that each work-item takes.
    pub size: u64,
    /// From one lane's first byte to the next lane's.
    pub lane_stride: u64,
    /// How many lanes are interleaved, if any are.
    pub interleaved: Option<u32>,
}

/// Keeps the first variable's offset from being the null pointer, and has any type's alignment.
const FIRST_OFFSET: u64 = 128;

/// `base` gives a function's two parameters that address the work-item's memory: the vector's block, and the lane's
/// `i32` offset in it. Callers must come before their callees, and vectors must have been split unless `width` is 1.
pub fn lower_private(module: &mut Module, width: u32, base: impl Fn(&Function) -> [Value; 2]) -> PrivateLayout {
    let (offsets, size) = place_slots(module);
    if size == 0 {
        return PrivateLayout::default();
    }
    let granule = granule(module).filter(|_| width > 1);
    for (id, function) in &mut module.functions {
        let [block, lane_offset] = base(function);
        Builder::rewrite(function, |build, value| {
            let Instruction { op, ty, args, .. } = build.function[value].clone();
            match (op, granule) {
                (Op::Slot(slot), Some(_)) => Some(build.constant(ty, FIRST_OFFSET + offsets[id][slot])),
                (Op::Slot(slot), None) => {
                    let start = build.offset(block, lane_offset);
                    Some(build.offset_by(start, offsets[id][slot] as i64))
                }
                (op @ (Op::Load(_) | Op::Store(_)), Some(granule)) if is_private(build.function, args[0]) => {
                    let (start, offset) = (build.offset(block, lane_offset), offset_of(build, args[0]));
                    Some(Interleaved { start, width, granule }.access(build, offset, &op, ty, args.get(1).copied()))
                }
                _ => None,
            }
        });
    }
    PrivateLayout { size, lane_stride: granule.map_or(size, u64::from), interleaved: granule.map(|_| width) }
}

fn is_private(function: &Function, value: Value) -> bool {
    function[value].ty.space() == Some(Space::Private)
}

/// With no recursion, a function's frame can lie at a fixed place after those of all its callers.
fn place_slots(module: &Module) -> (SecondaryMap<Func, SecondaryMap<Slot, u64>>, u64) {
    let (mut offsets, mut starts) =
        (SecondaryMap::<Func, SecondaryMap<Slot, u64>>::new(), SecondaryMap::<Func, u64>::new());
    let (mut size, mut alignment) = (0, 8);
    for (id, function) in &module.functions {
        let mut end = starts[id];
        for (slot, data) in &function.slots {
            offsets[id][slot] = end.next_multiple_of(data.alignment.into());
            end = offsets[id][slot] + data.size.max(1);
            alignment = alignment.max(data.alignment);
        }
        for value in function.instructions() {
            if let Op::Call(callee) = function[value].op {
                starts[callee] = starts[callee].max(end);
            }
        }
        size = size.max(end);
    }
    (offsets, size.next_multiple_of(alignment.into()))
}

/// The size of word to interleave, unless some use of a private pointer rules that out.
fn granule(module: &Module) -> Option<u32> {
    let mut costs = [0; 4];
    for function in module.functions.values() {
        for Instruction { op, ty, args, .. } in function.instructions().map(|value| &function[value]) {
            match op {
                _ if !args.first().is_some_and(|&arg| is_private(function, arg))
                    && ty.space() != Some(Space::Private) => {}
                Op::Cast(_) if ty.space().is_some() && function[args[0]].ty.space().is_some() => return None,
                Op::Atomic(_) => return None,
                Op::Load(access) | Op::Store(access) if is_private(function, args[0]) => {
                    let accessed = args.get(1).map_or(*ty, |&stored| function[stored].ty);
                    let word = accessed.element().bytes().min(access.alignment);
                    // Each piece is an access. One that fills only part of a word also takes shuffles.
                    for (cost, granule) in costs.iter_mut().zip([1, 2, 4, 8]) {
                        *cost += accessed.bytes() / word.min(granule) * if word < granule { 3 } else { 1 };
                    }
                }
                _ => {}
            }
        }
    }
    (0..4).min_by_key(|&index| costs[index]).map(|index| 1 << index)
}

/// A private pointer as a number, built from its parts so that constants stay in sight.
fn offset_of(build: &mut Builder, pointer: Value) -> Value {
    match (&build.function[pointer].op, &build.function[pointer].args[..]) {
        (&Op::Const(offset), _) => build.i64(offset.wrapping_sub(FIRST_OFFSET)),
        (Op::Offset, &[from, bytes]) => {
            let from = offset_of(build, from);
            build.binary(BinaryOp::Add, from, bytes)
        }
        _ => {
            let offset = build.bit_cast(pointer, Type::I64);
            build.binary_with(BinaryOp::Sub, offset, FIRST_OFFSET)
        }
    }
}

struct Interleaved {
    start: Value,
    width: u32,
    granule: u32,
}

impl Interleaved {
    /// Splits a load or store into pieces that each lie within a word.
    fn access(&self, build: &mut Builder, offset: Value, op: &Op, ty: Type, stored: Option<Value>) -> Value {
        let (&Op::Load(access) | &Op::Store(access)) = op else { unreachable!("only loads and stores are split") };
        let ty = stored.map_or(ty, |stored| build.ty(stored));
        let (element, size) = (ty.element(), ty.element().bytes());
        let piece_size = size.min(self.granule).min(access.alignment);
        let (piece, piece_access) = (Type::int(8 * piece_size), Access::aligned(piece_size));
        let mut results = Vec::new();
        for lane in 0..ty.lanes() {
            let stored = stored.map(|stored| {
                let stored = build.extract(stored, lane);
                build.bit_cast(stored, element.as_int())
            });
            let mut loaded = build.constant(element.as_int(), 0);
            for within in (0..size).step_by(piece_size as usize) {
                let address = self.address(build, offset, (lane * size + within).into(), access.alignment);
                if let Some(stored) = stored {
                    let shifted = build.binary_with(BinaryOp::LShr, stored, (8 * within).into());
                    let part = build.cast(CastOp::Trunc, shifted, piece);
                    results.push(build.store(address, part, piece_access));
                } else {
                    let part = build.load(piece, address, piece_access);
                    let part = build.cast(CastOp::ZExt, part, element.as_int());
                    let shifted = build.binary_with(BinaryOp::Shl, part, (8 * within).into());
                    loaded = build.binary(BinaryOp::Or, loaded, shifted);
                }
            }
            if stored.is_none() {
                results.push(build.bit_cast(loaded, element));
            }
        }
        if stored.is_some() { results[0] } else { build.build(&results) }
    }

    /// Of the byte at `offset + more`, where `offset` has this alignment.
    fn address(&self, build: &mut Builder, offset: Value, more: u64, alignment: u32) -> Value {
        let (width, low_bits) = (u64::from(self.width), u64::from(self.granule) - 1);
        if alignment >= self.granule {
            let words = build.binary_with(BinaryOp::Mul, offset, width);
            let address = build.offset(self.start, words);
            return build.offset_by(address, ((more & !low_bits) * width + (more & low_bits)) as i64);
        }
        let offset = build.binary_with(BinaryOp::Add, offset, more);
        let (word, within) =
            (build.binary_with(BinaryOp::And, offset, !low_bits), build.binary_with(BinaryOp::And, offset, low_bits));
        let words = build.binary_with(BinaryOp::Mul, word, width);
        let bytes = build.binary(BinaryOp::Add, words, within);
        build.offset(self.start, bytes)
    }
}

//! Splits OpenCL's vectors into scalars, so that each element has a shape of its own.
//!
//! Vectors remain only at loads, stores, calls and a function's parameters and result, where they are taken apart
//! with constant `Extract`s or put together with `Build`.

use cruller_ir::*;

pub fn scalarize(function: &mut Function) {
    let old_params = split_params(function);
    Builder::rewrite(function, split);
    // Edges hand over elements.
    for block in cfg::reverse_postorder(function) {
        let mut exit = std::mem::take(&mut function[block].exit);
        let mut build = Builder::new(function, block);
        for edge in exit.edges_mut().iter_mut().filter(|edge| old_params.contains(&edge.to)) {
            edge.args = edge.args.iter().flat_map(|&arg| build.elements(arg)).collect();
        }
        build.end(exit);
    }
    crate::opt_trivial_params(function);
    crate::opt_dead_code(function);
}

/// Turns each vector parameter of a block into a `Build` of new ones. Returns the blocks that had any.
fn split_params(function: &mut Function) -> std::collections::HashSet<Block> {
    let has_vectors = |block: &Block| function[*block].params.iter().any(|&param| function[param].ty.is_vector());
    let blocks: std::collections::HashSet<_> = function.blocks.keys().skip(1).filter(has_vectors).collect();
    for block in function.blocks.keys().filter(|block| blocks.contains(block)) {
        for param in std::mem::take(&mut function[block].params) {
            let ty = function[param].ty;
            if ty.is_vector() {
                function[param].args = (0..ty.lanes).map(|_| function.add_param(block, ty.element())).collect();
                function[param].op = Op::Build;
                function[block].body.insert(0, param);
            } else {
                function[block].params.push(param);
            }
        }
    }
    blocks
}

fn split(build: &mut Builder, value: Value) -> Option<Value> {
    let instruction @ Instruction { op, ty, args, .. } = &build.function[value].clone();
    if !ty.is_vector() && !args.iter().any(|&arg| build.ty(arg).is_vector()) {
        return None;
    }
    let elements = match op {
        Op::Build => return None,
        Op::Splat => vec![args[0]; ty.lanes.into()],
        Op::Extract => {
            let elements = build.elements(args[0]);
            let picks = elements
                .into_iter()
                .zip(0..)
                .reduce(|(other, _), (element, lane)| (pick(build, args[1], lane, element, other), 0));
            return picks.map(|pick| pick.0);
        }
        Op::Insert => build
            .elements(args[0])
            .into_iter()
            .zip(0..)
            .map(|(old, lane)| pick(build, args[2], lane, args[1], old))
            .collect(),
        Op::Shuffle(lanes) => {
            let both = [build.elements(args[0]), build.elements(args[1])].concat();
            lanes.iter().map(|&lane| both[usize::from(lane)]).collect()
        }
        Op::Cast(CastOp::Bits) if build.ty(args[0]).lanes != ty.lanes => regroup(build, args[0], *ty),
        Op::Load(access) if let Some(word) = packed(*ty) => {
            let loaded = build.load(word, args[0], *access);
            regroup(build, loaded, *ty)
        }
        Op::Store(access) if let Some(word) = packed(build.ty(args[1])) => {
            let words = regroup(build, args[1], word);
            let words = build.build(&words);
            return Some(build.store(args[0], words, *access));
        }
        _ if op.is_lanewise() => (0..ty.lanes())
            .map(|lane| {
                let operands: Args = args.iter().map(|&arg| build.extract(arg, lane)).collect();
                build.push_like(instruction, ty.element(), &operands)
            })
            .collect(),
        _ if !ty.is_vector() => return None,
        _ => {
            let whole = build.push_like(instruction, *ty, args);
            build.elements(whole)
        }
    };
    Some(build.build(&elements))
}

/// `then` if the index is this lane.
fn pick(build: &mut Builder, index: Value, lane: u64, then: Value, otherwise: Value) -> Value {
    match build.function.constant(index) {
        Some(known) => {
            if known == lane {
                then
            } else {
                otherwise
            }
        }
        None => {
            let is_lane = build.compare_with(Predicate::Eq, index, lane);
            build.select(is_lane, then, otherwise)
        }
    }
}

/// Vectors of small elements go through memory as words, which shifts take apart faster than shuffles do.
fn packed(ty: Type) -> Option<Type> {
    match ty.bytes() {
        _ if !ty.is_vector() || ty.bits() >= 32 => None,
        2 => Some(Type::I16),
        bytes if bytes.is_multiple_of(4) => Some(Type::I32.with_lanes(bytes / 4)),
        _ => None,
    }
}

/// The elements of `to` that have the same bits as the value.
fn regroup(build: &mut Builder, value: Value, to: Type) -> Vec<Value> {
    let from = build.ty(value);
    let pieces: Vec<_> =
        build.elements(value).into_iter().map(|element| build.bit_cast(element, from.element().as_int())).collect();
    let (wide, element) = (Type::int(from.bits().max(to.bits())), to.element().as_int());
    let elements = (0..to.lanes()).map(|lane| {
        let start = lane * to.bits();
        let mut bits = build.constant(element, 0);
        for index in start / from.bits()..(start + to.bits()).div_ceil(from.bits()) {
            let (piece, at) = (build.cast(CastOp::ZExt, pieces[index as usize], wide), index * from.bits());
            let moved = build.binary_with(
                if at < start { BinaryOp::LShr } else { BinaryOp::Shl },
                piece,
                at.abs_diff(start).into(),
            );
            let moved = build.cast(CastOp::Trunc, moved, element);
            bits = build.binary(BinaryOp::Or, bits, moved);
        }
        build.bit_cast(bits, to.element())
    });
    elements.collect()
}

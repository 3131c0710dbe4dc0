//! Gathers of bytes, shorts and short vectors, by way of the words that hold them.

use super::Copies;
use cruller_ir::{BinaryOp::*, *};

/// A vector of addresses in a small object, as one address and 32-bit offsets.
pub(super) fn split_addresses(build: &mut Builder, mut addresses: Value) -> Option<(Value, Value)> {
    let (width, mut terms) = (build.ty(addresses).lanes(), Vec::new());
    while let (Op::Offset, &[from, bytes]) = (&build.function[addresses].op, &build.function[addresses].args[..])
        && build.ty(addresses).is_vector()
    {
        // Only a displacement may be wider.
        terms.push(
            Some(bytes).filter(|&bytes| build.ty(bytes).bits() == 32 || build.function.constant(bytes).is_some())?,
        );
        addresses = from;
    }
    if build.ty(addresses).is_vector() {
        return None;
    }
    let mut offsets = build.constant(Type::I32.with_lanes(width), 0);
    for term in terms {
        let term = build.cast(CastOp::Trunc, term, Type::I32);
        offsets = build.binary(Add, offsets, term);
    }
    Some((addresses, offsets))
}

/// The element that starts so many bytes into the first of each lane's two words.
pub(super) fn element_at(
    build: &mut Builder,
    [mut low, high]: [Value; 2],
    skipped: Option<Value>,
    element: Type,
) -> Value {
    let width = build.ty(low).lanes();
    if let Some(skipped) = skipped {
        let bits = build.binary_with(Shl, skipped, 3);
        low = build.binary(LShr, low, bits);
    }
    let bits = match element.bits() {
        64 => build.shuffle(low, high, (0..2 * width).map(|at| at % 2 * width + at / 2)),
        _ => build.cast(CastOp::Trunc, low, element.as_int()),
    };
    build.bit_cast(bits, element.with_lanes(width))
}

/// Whether one gather of words can fetch this type for each lane.
pub fn fits_a_word(ty: Type) -> bool {
    matches!(ty.bytes(), 1..=4 | 8) && ty.space().is_none()
}

/// A word that would cover other bytes than the lane's own is an aligned one, and so lies in the same page.
pub(super) fn gather_words(
    build: &mut Builder,
    addresses: Value,
    ty: Type,
    access: Access,
    mask: Option<Value>,
) -> Option<Copies> {
    let (width, word) = (build.ty(addresses).lanes(), Type::int(8 * ty.bytes().next_power_of_two().max(4)));
    let gather = |build: &mut Builder, addresses| {
        let args: Args = [addresses].into_iter().chain(mask).collect();
        build.push(Op::Load(Access::aligned(1)), word.with_lanes(width), &args)
    };
    let words = if ty.bytes() >= 4 {
        gather(build, addresses)
    } else {
        let (base, offsets) = split_addresses(build, addresses)?;
        let place = build.bit_cast(base, Type::I64);
        let place = build.cast(CastOp::Trunc, place, Type::I32);
        let place = build.splat(place, width);
        let place = build.binary(Add, place, offsets);
        let mut skipped = build.binary_with(And, place, 3);
        if access.alignment < ty.bytes() {
            // What straddles two aligned words may start a word of its own.
            let (straddles, none) = (
                build.compare_with(Predicate::UGt, skipped, (4 - ty.bytes()).into()),
                build.constant(build.ty(skipped), 0),
            );
            skipped = build.select(straddles, none, skipped);
        }
        let offsets = build.binary(Sub, offsets, skipped);
        let addresses = build.offset(base, offsets);
        let (words, bits) = (gather(build, addresses), build.binary_with(Shl, skipped, 3));
        build.binary(LShr, words, bits)
    };
    let element = |index: u32| {
        let shifted = build.binary_with(LShr, words, (index * ty.bits()).into());
        let bits = build.cast(CastOp::Trunc, shifted, ty.element().as_int());
        build.bit_cast(bits, ty.with_lanes(width))
    };
    Some((0..ty.lanes()).map(element).collect())
}

//! Splits integers of other widths than 1, 8, 16 and 32 into 32-bit limbs, the lowest first.
//!
//! The top limb's spare bits hold anything, and are cleared or filled where they would matter. A `double` or an address
//! is made from its limbs as `bits (build low, high)`, and taken apart by the reverse.

use super::replace_edges;
use super::term::{Term, with_pen};
use cranelift_entity::SecondaryMap;
use cruller_ir::{BinaryOp::*, Predicate::*, *};

type Limbs<'p> = Vec<Term<'p>>;

fn is_split(ty: Type) -> bool {
    ty.is_int() && !matches!(ty.bits(), 1 | 8 | 16 | 32)
}

fn count(ty: Type) -> usize {
    ty.bits().div_ceil(32) as usize
}

/// A value that is not split stands for itself.
fn limbs_of(build: &mut Builder, known: &SecondaryMap<Value, Args>, value: Value) -> Args {
    let ty = build.ty(value);
    match build.function[value].op {
        _ if !is_split(ty) => [value][..].into(),
        Op::Const(bits) => (0..count(ty) as u32).map(|at| build.i32(bits.unbounded_shr(32 * at) as u32)).collect(),
        Op::Undef => (0..count(ty)).map(|_| build.undef(Type::I32)).collect(),
        _ => known[value].clone(),
    }
}

pub fn lower_limbs(function: &mut Function) -> Result<(), String> {
    let mut known = SecondaryMap::<Value, Args>::new();
    for block in function.blocks.keys() {
        for param in std::mem::take(&mut function[block].params) {
            let ty = function[param].ty;
            if is_split(ty) {
                known[param] = (0..count(ty)).map(|_| function.add_param(block, Type::I32)).collect();
            } else {
                function[block].params.push(param);
            }
        }
    }
    let mut outcome = Ok(());
    Builder::rewrite(function, |build, value| {
        let Instruction { op, ty, args, .. } = build.function[value].clone();
        if !is_split(ty) && !args.iter().any(|&arg| is_split(build.ty(arg))) {
            return None;
        }
        let from = args.first().map_or(ty, |&first| build.ty(first));
        let args: Vec<_> = args.iter().map(|&arg| limbs_of(build, &known, arg)).collect();
        let result = with_pen(build, |pen| {
            let args: Vec<Limbs> =
                args.iter().map(|limbs| limbs.iter().map(|&limb| pen.term(limb)).collect()).collect();
            let limbs = if op == Op::Clock {
                halves(pen.push(op.clone(), Type::I32.with_lanes(2), &[]))
            } else {
                split(&op, from, ty, &args)?
            };
            Some(limbs.iter().map(|limb| limb.value).collect::<Args>())
        });
        let result = result.unwrap_or_else(|| {
            outcome = Err(format!("the device has no '{op}' for {}", if is_split(ty) { ty } else { from }));
            let nothing = build.undef(ty);
            limbs_of(build, &known, nothing)
        });
        if !is_split(ty) {
            return Some(result[0]);
        }
        known[value] = result;
        Some(value)
    });
    replace_edges(function, |build, _, arg| limbs_of(build, &known, arg));
    outcome
}

fn split<'p>(op: &Op, from: Type, ty: Type, args: &[Limbs<'p>]) -> Option<Limbs<'p>> {
    let (a, b) = (args.first()?, args.last()?);
    let pen = a[0].pen;
    Some(match *op {
        Op::Binary(op @ (And | Or | Xor)) => a.iter().zip(b).map(|(&a, &b)| a.binary(op, b)).collect(),
        Op::Binary(Add) => add(a, b),
        Op::Binary(Sub) => subtract(a, b),
        Op::Binary(Mul) => multiply(a, b),
        Op::Binary(op @ (Shl | LShr | AShr)) => {
            let shifted = if op == Shl { a.clone() } else { extend(a, ty, op == AShr) };
            shift(op, &shifted, extend(b, ty, false)[0])
        }
        Op::Compare(predicate) => {
            let signed = matches!(predicate, SLt | SLe | SGt | SGe);
            vec![compare(predicate, &extend(a, from, signed), &extend(b, from, signed))]
        }
        Op::Select => args[1].iter().zip(b).map(|(&then, &otherwise)| a[0].pick(then, otherwise)).collect(),
        Op::SubGroupShuffle => a.iter().map(|&limb| pen.push(op.clone(), Type::I32, &[limb, b[0]])).collect(),
        Op::Cast(CastOp::Trunc) if is_split(ty) => {
            a[..count(ty)].iter().map(|limb| limb.resize(false, Type::I32)).collect()
        }
        Op::Cast(CastOp::Trunc) => vec![a[0].resize(false, ty)],
        Op::Cast(op @ (CastOp::ZExt | CastOp::SExt)) => {
            let signed = op == CastOp::SExt;
            let mut limbs = if is_split(from) { extend(a, from, signed) } else { vec![a[0].resize(signed, Type::I32)] };
            limbs.resize(count(ty), filling(&limbs, signed));
            if is_split(ty) { limbs } else { vec![limbs[0].resize(signed, ty)] }
        }
        Op::Cast(CastOp::Bits) if is_split(from) => {
            vec![pen.push(Op::Build, Type::I32.with_lanes(2), a).as_bits(ty)]
        }
        Op::Cast(CastOp::Bits) => halves(a[0].as_bits(Type::I32.with_lanes(2))),
        _ => return None,
    })
}

fn halves(pair: Term) -> Limbs {
    (0..2).map(|at| pair.pen.build(|build| build.extract(pair.value, at))).collect()
}

/// Makes the spare bits those of the number.
fn extend<'p>(limbs: &[Term<'p>], ty: Type, signed: bool) -> Limbs<'p> {
    let (mut limbs, spare) = (limbs.to_vec(), u64::from(ty.bits().wrapping_neg() % 32));
    let top = limbs.last_mut().expect("a number has a limb");
    *top = if signed { (*top << spare).binary(AShr, spare) } else { *top & 0xffff_ffff >> spare };
    limbs
}

/// What lies above the top limb.
fn filling<'p>(limbs: &[Term<'p>], signed: bool) -> Term<'p> {
    let top = limbs[limbs.len() - 1];
    if signed { top.binary(AShr, 31) } else { top.like(0) }
}

/// The hardware's true is -1, so this costs nothing.
fn negated(condition: Term) -> Term {
    condition.resize(true, Type::I32)
}

fn add<'p>(a: &[Term<'p>], b: &[Term<'p>]) -> Limbs<'p> {
    let mut carry = a[0].pen.constant(Type::BOOL, 0);
    let sums = a.iter().zip(b).map(|(&a, &b)| {
        let (partial, carried) = (a + b, carry);
        let sum = partial - negated(carried);
        carry = partial.is(ULt, b) | carried & sum.is(Eq, 0);
        sum
    });
    sums.collect()
}

fn subtract<'p>(a: &[Term<'p>], b: &[Term<'p>]) -> Limbs<'p> {
    let mut borrow = a[0].pen.constant(Type::BOOL, 0);
    let differences = a.iter().zip(b).map(|(&a, &b)| {
        let difference = a - b + negated(borrow);
        borrow = a.is(ULt, b) | borrow & a.is(Eq, b);
        difference
    });
    differences.collect()
}

fn multiply<'p>(a: &[Term<'p>], b: &[Term<'p>]) -> Limbs<'p> {
    let mut product = vec![a[0].like(0); a.len()];
    for (at, &factor) in b.iter().enumerate() {
        for (op, at) in [(Mul, at), (UMulHigh, at + 1)].into_iter().filter(|row| row.1 < a.len()) {
            let row: Limbs = a[..a.len() - at].iter().map(|limb| limb.binary(op, factor)).collect();
            let sum = add(&product[at..], &row);
            product[at..].copy_from_slice(&sum);
        }
    }
    product
}

fn shift<'p>(op: BinaryOp, limbs: &[Term<'p>], count: Term<'p>) -> Limbs<'p> {
    // Limbs are numbered against the direction of the shift, so each takes bits from those after it.
    let (filling, mut limbs) = (filling(limbs, op == AShr), limbs.to_vec());
    let (forward, backward) = if op == Shl { (Shl, LShr) } else { (LShr, Shl) };
    if op == Shl {
        limbs.reverse();
    }
    let last = limbs.len() - 1;
    let within = count.known().map_or_else(|| count & 31, |count| filling.like(count % 32));
    let mut shifted: Limbs = (0..last)
        .map(|at| {
            let incoming = match within.known() {
                Some(0) => filling.like(0),
                Some(count) => limbs[at + 1].binary(backward, 32 - count),
                None => limbs[at + 1].binary(backward, 1).binary(backward, within ^ 31),
            };
            limbs[at].binary(forward, within) | incoming
        })
        .collect();
    shifted.push(limbs[last].binary(op, within));
    for step in (0..).map(|power| 1usize << power).take_while(|&step| step <= last) {
        let bit = 32 * step as u64;
        let known = count.known().map(|count| filling.pen.constant(Type::BOOL, (count & bit != 0).into()));
        let moves = known.unwrap_or_else(|| (count & bit).is(Ne, 0));
        shifted = (0..=last).map(|at| moves.pick(*shifted.get(at + step).unwrap_or(&filling), shifted[at])).collect();
    }
    if op == Shl {
        shifted.reverse();
    }
    shifted
}

fn compare<'p>(predicate: Predicate, a: &[Term<'p>], b: &[Term<'p>]) -> Term<'p> {
    let (top, last) = (|predicate| a[a.len() - 1].is(predicate, b[b.len() - 1]), a.len() - 1);
    if last == 0 {
        return top(predicate);
    }
    let lower = |predicate| compare(predicate, &a[..last], &b[..last]);
    let (strictly, unsigned) = match predicate {
        Eq => return lower(Eq) & top(Eq),
        Ne => return lower(Ne) | top(Ne),
        SLt | SGe if b[..last].iter().all(|limb| limb.known() == Some(0)) => return top(predicate),
        SLt => (SLt, ULt),
        SLe => (SLt, ULe),
        SGt => (SGt, UGt),
        SGe => (SGt, UGe),
        ULt | ULe => (ULt, predicate),
        _ => (UGt, predicate),
    };
    lower(unsigned) & top(Eq) | top(strictly)
}

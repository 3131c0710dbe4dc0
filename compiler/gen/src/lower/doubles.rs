//! Division, square root and rounding of `double`, all correctly rounded, from `float` estimates and `fma`.

use super::term::Term;
use cruller_ir::{BinaryOp::*, Predicate::*, UnaryOp::*, *};

const BIAS: u64 = 1023;
/// Where the exponent starts in the high word.
const SHIFT: u64 = 20;
/// What lifts every denormal among the normal numbers.
const LIFT: u64 = 54;

fn estimate(op: UnaryOp, x: Term) -> Term {
    x.cast(CastOp::FResize, Type::F32).unary(op).cast(CastOp::FResize, Type::F64)
}

/// Whether the magnitude lies within so many powers of two of 1.
fn is_moderate(x: Term, reach: u64) -> Term {
    ((x.halves()[1] << 1) - ((BIAS - reach) << (SHIFT + 1))).is(ULt, (2 * reach) << (SHIFT + 1))
}

fn power_of_two(exponent: Term) -> Term {
    Term::from_halves(Type::F64, [exponent.like(0), (exponent + BIAS) << SHIFT])
}

fn is_special(x: Term) -> Term {
    x.is(FEq, 0.0) | !x.unary(FAbs).is(FLt, f64::INFINITY)
}

/// Splits a number that is not special into a signed mantissa, from 1 up to 2, and an `i32` exponent.
fn split<'p>(x: Term<'p>) -> [Term<'p>; 2] {
    let is_tiny = x.unary(FAbs).is(FLt, f64::MIN_POSITIVE);
    let [low, high] = is_tiny.pick(x * 2f64.powi(LIFT as i32), x).halves();
    let exponent = (high >> SHIFT & 0x7ff) - is_tiny.pick(high.like(BIAS + LIFT), BIAS);
    [Term::from_halves(Type::F64, [low, high & 0x800f_ffff | BIAS << SHIFT]), exponent]
}

/// Markstein's iteration, for operands that keep every step far from the ends of the range.
fn moderate_quotient<'p>(a: Term<'p>, b: Term<'p>) -> Term<'p> {
    let first = estimate(NativeRecip, b);
    let error = (-b).fma(first, 1.0);
    let second = error.fma(error, error).fma(first, first);
    let inverse = (-b).fma(second, 1.0).fma(second, second);
    let quotient = a * inverse;
    (-b).fma(quotient, a).fma(inverse, quotient)
}

pub fn divide<'p>(a: Term<'p>, b: Term<'p>) -> Term<'p> {
    (is_moderate(a, 800) & is_moderate(b, 120)).branch(|| moderate_quotient(a, b), || any_quotient(a, b))
}

fn any_quotient<'p>(a: Term<'p>, b: Term<'p>) -> Term<'p> {
    let [[mantissa_a, exponent_a], [mantissa_b, exponent_b]] = [a, b].map(split);
    let quotient = moderate_quotient(mantissa_a, mantissa_b);
    // Two factors reach further than one, and only the second rounds.
    let exponent = (exponent_a - exponent_b).binary(SMin, 1100).binary(SMax, 1100u64.wrapping_neg());
    let (half, rest) = (exponent.binary(AShr, 1), exponent - exponent.binary(AShr, 1));
    let scaled = quotient * power_of_two(half);
    let rounded = scaled * power_of_two(rest);

    // A denormal result has been rounded twice. That is wrong only where the second rounding broke a tie the other
    // way from the true quotient.
    let (back, least) = (power_of_two(-rest), a.pen.constant(Type::F64, 1));
    let lost = (-rounded).fma(back, scaled);
    let beyond = (-mantissa_b).fma(quotient, mantissa_a) * mantissa_b;
    let is_wrong = (lost + lost).unary(FAbs).is(FEq, least * back) & (lost * beyond).is(FGt, 0.0);
    let result = is_wrong.pick(rounded + least.binary(CopySign, lost), rounded);

    let [special_a, special_b] = [a, b].map(is_special);
    let [a, b] = [special_a.pick(a, mantissa_a), special_b.pick(b, mantissa_b)];
    (special_a | special_b).pick(a * estimate(NativeRecip, b), result)
}

/// Goldschmidt's iteration, and a last step that rounds.
fn moderate_root(x: Term) -> Term {
    let first = estimate(NativeRsqrt, x);
    let (mut root, mut half_inverse) = (x * first, first * 0.5);
    for _ in 0..2 {
        let error = (-half_inverse).fma(root, 0.5);
        (root, half_inverse) = (root.fma(error, root), half_inverse.fma(error, half_inverse));
    }
    (-root).fma(root, x).fma(half_inverse, root)
}

pub fn square_root(x: Term) -> Term {
    let any_root = || {
        let [mantissa, exponent] = split(x);
        let root = moderate_root(mantissa * power_of_two(exponent & 1)) * power_of_two(exponent.binary(AShr, 1));
        x.is(FLt, 0.0).pick(x.like(f64::NAN), is_special(x).pick(x, root))
    };
    is_moderate(x, 120).branch(|| moderate_root(x), any_root)
}

pub fn round(op: UnaryOp, x: Term) -> Term {
    // From here on, every double is whole.
    let (magnitude, whole) = (x.unary(FAbs), 2f64.powi(52));
    let nearest = magnitude.is(FLt, whole).pick(magnitude + whole - whole, magnitude);
    let signed = || nearest.binary(CopySign, x);
    let rounded = match op {
        RoundToZero => nearest.is(FGt, magnitude).pick(nearest - 1.0, nearest),
        Floor => signed().is(FGt, x).pick(signed() - 1.0, signed()),
        Ceil => signed().is(FLt, x).pick(signed() + 1.0, signed()),
        _ => nearest,
    };
    rounded.binary(CopySign, x)
}

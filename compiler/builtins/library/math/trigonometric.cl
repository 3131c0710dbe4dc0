// Sines, cosines and tangents. An angle is reduced to a remainder r and a count n of half or quarter turns, which
// lies in the low bits of `count`.
// each S: float double

#include "tools.h"

BUILTIN PURE __attribute__((cold)) CAT(S, 2) cruller_reduce_huge_angle(S a, S parts, S offset);

// Three parts of pi are enough up to here.
#define HUGE_ANGLE BY_TYPE(0x1p19, 0x1p30)
#define COUNT_BIT(count, bit) (AS(U, count) << (BITS - 1 - bit))
#define IS_ODD(count) (AS(I, COUNT_BIT(count, 0)) < 0)

// a = (n - offset) pi / parts + r, where the offset is 0 or 1/2.
HELPER S reduce_modest(S a, S parts, S offset, private S *count) {
    S inverse = parts * (S)M_1_PI;
    *count = PICK(offset == 0, FMA(a, inverse, ROUNDER), FMA(a, inverse, offset) + ROUNDER);
    S n = *count - ROUNDER - offset;
    return MAD(n, -TABLE(PI)[2] / parts, FMA(n, -TABLE(PI)[1] / parts, FMA(n, -TABLE(PI)[0] / parts, a)));
}

HELPER S reduce(S a, S parts, S offset, private S *count) {
    S r = reduce_modest(a, parts, offset, count);
    if (RARELY(a > HUGE_ANGLE)) {
        CAT(S, 2) reduced = cruller_reduce_huge_angle(a, parts, offset);
        r = reduced.x / parts;
        *count = reduced.y;
    }
    return r;
}

// pi a = n pi / 2 + r
HELPER S reduce_half_turns(S a, private S *count) {
    a = MAD(RINT(a * (S)0.5), (S)-2, a);
    *count = MAD(a, (S)2, ROUNDER);
    a = MAD(*count - ROUNDER, (S)-0.5, a);
    return FMA(a, TABLE(PI)[0], a * TABLE(PI)[1]);
}

// Rounding must not carry a sine past 1, for programs go on to take acos(s) or sqrt(1 - s * s).
HELPER S sin_of_halves(S r, S count) { return flip_sign(within(ODD_SERIES(WIDE_SIN, r), (S)1), COUNT_BIT(count, 0)); }

HELPER S sin_of_quarters(S r, S count) {
    return flip_sign(PICK(IS_ODD(count), EVEN_SERIES(COS, r), ODD_SERIES(SIN, r)), COUNT_BIT(count, 1));
}

HELPER S cos_of_quarters(S r, S count) {
    S magnitude = PICK(IS_ODD(count), ODD_SERIES(SIN, r), EVEN_SERIES(COS, r));
    return flip_sign(magnitude, COUNT_BIT(count, 1) ^ COUNT_BIT(count, 0));
}

HELPER S tan_of_quarters(S r, S count) {
    S r_cot_r = EVEN_SERIES(X_COT, r);
    return PICK(IS_ODD(count), -r_cot_r, r) / PICK(IS_ODD(count), r, r_cot_r);
}

BUILTIN S sin(S x) {
    S count, r = reduce(ABS(x), (S)1, (S)0, &count);
    return flip_sign(sin_of_halves(r, count), AS(U, x));
}

BUILTIN S cos(S x) {
    S count, r = reduce(ABS(x), (S)1, (S)0.5, &count);
    return sin_of_halves(r, count);
}

BUILTIN S sincos(S x, private S *cosine) {
    S count, r = reduce(ABS(x), (S)2, (S)0, &count);
    *cosine = cos_of_quarters(r, count);
    return flip_sign(sin_of_quarters(r, count), AS(U, x));
}

BUILTIN S tan(S x) {
    S count, r = reduce(ABS(x), (S)2, (S)0, &count);
    return flip_sign(tan_of_quarters(r, count), AS(U, x));
}

// Adding zero makes a zero positive.
BUILTIN S sinpi(S x) {
    S count, r = reduce_half_turns(ABS(x), &count);
    return flip_sign(sin_of_quarters(r, count) + 0, AS(U, x));
}

BUILTIN S cospi(S x) {
    S count, r = reduce_half_turns(ABS(x), &count);
    return cos_of_quarters(r, count) + 0;
}

BUILTIN S tanpi(S x) {
    S count, r = reduce_half_turns(ABS(x), &count);
    // The specification approaches the first pole and the zero after it from below.
    r = PICK(r == 0, flip_sign((S)0, COUNT_BIT(count, 1) ^ COUNT_BIT(count, 0)), r);
    return flip_sign(tan_of_quarters(r, count), AS(U, x));
}

#if BITS == 32
// A huge angle gives no particular value, but one that a sine can have.
HELPER S modest_sin(S x, S offset) {
    S count, r = reduce_modest(x, (S)1, offset, &count);
    return sin_of_halves(r, count);
}

BUILTIN S native_sin(S x) { return modest_sin(x, (S)0); }
BUILTIN S native_cos(S x) { return modest_sin(x, (S)0.5); }

BUILTIN S native_tan(S x) {
    S count, r = reduce_modest(x, (S)2, (S)0, &count);
    return tan_of_quarters(r, count);
}

BUILTIN S half_sin(S x) { return native_sin(x); }
BUILTIN S half_cos(S x) { return native_cos(x); }
BUILTIN S half_tan(S x) { return native_tan(x); }
#endif

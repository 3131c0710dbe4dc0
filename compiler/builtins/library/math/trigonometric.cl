// Sines, cosines and tangents.
// each S: float double

#include "tools.h"
#include "angle.h"

#define COUNT_BIT(count, bit) (AS(U, count) << (BITS - 1 - bit))
#define IS_ODD(count) (AS(I, COUNT_BIT(count, 0)) < 0)

HELPER S reduce(S a, private S *count) {
    CAT(S, 2) reduced = cruller_reduce_angle(a);
    *count = reduced.y;
    return reduced.x;
}

// pi a = n pi / 2 + r
HELPER S reduce_half_turns(S a, private S *count) {
    a = MAD(RINT(a * (S)0.5), (S)-2, a);
    *count = MAD(a, (S)2, ROUNDER);
    a = MAD(*count - ROUNDER, (S)-0.5, a);
    return FMA(a, TABLE(PI)[0], a * TABLE(PI)[1]);
}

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
    S count, r = reduce(ABS(x), &count);
    return flip_sign(sin_of_quarters(r, count), AS(U, x));
}

BUILTIN S cos(S x) {
    S count, r = reduce(ABS(x), &count);
    return cos_of_quarters(r, count);
}

BUILTIN S sincos(S x, private S *cosine) {
    S count, r = reduce(ABS(x), &count);
    *cosine = cos_of_quarters(r, count);
    return flip_sign(sin_of_quarters(r, count), AS(U, x));
}

BUILTIN S tan(S x) {
    S count, r = reduce(ABS(x), &count);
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
HELPER S reduce_natively(S x, private S *count) { return within(reduce_modest(x, count), (S)1); }

BUILTIN S native_sin(S x) {
    S count, r = reduce_natively(x, &count);
    return sin_of_quarters(r, count);
}

BUILTIN S native_cos(S x) {
    S count, r = reduce_natively(x, &count);
    return cos_of_quarters(r, count);
}

BUILTIN S native_tan(S x) {
    S count, r = reduce_modest(x, &count);
    return tan_of_quarters(r, count);
}

BUILTIN S half_sin(S x) { return native_sin(x); }
BUILTIN S half_cos(S x) { return native_cos(x); }
BUILTIN S half_tan(S x) { return native_tan(x); }
#endif

// The steps of an exponential: x = n ln 2 + r, a polynomial in r, and a scaling by 2^n.

// Beyond this power of two, a result overflows or vanishes.
#define EXPONENT_LIMIT ((S)(BIAS + DIGITS_OF(S) + 2))
#define EXP_LIMIT (EXPONENT_LIMIT * (S)M_LN2)

// A `stamp` is n + STAMP_OF_ZERO. Its low bits hold n and two biases, one for each factor in `scale`.
#define STAMP_OF_ZERO (ROUNDER + 2 * BIAS)

// x 2^n. Two factors reach the denormals and infinity with no special case.
HELPER S scale(S x, S stamp) {
    U first = AS(U, stamp) << (FRACTION_BITS - 1) & ~FRACTION_MASK;
    S product = x * AS(S, first) * AS(S, (AS(U, stamp) << FRACTION_BITS) - first);
    return __cruller_scale(x, stamp - STAMP_OF_ZERO, product);
}

// 2^(n + offset), which must be a normal number.
HELPER S power_of_two(S stamp, int offset) { return AS(S, (AS(U, stamp) + (offset - BIAS)) << FRACTION_BITS); }

// x - n unit, for the n that x / unit is nearest to.
HELPER S reduce_by(S x, constant S *unit, S inverse, private S *stamp) {
    *stamp = MAD(x, inverse, STAMP_OF_ZERO);
    S n = *stamp - STAMP_OF_ZERO;
    return MAD(n, -unit[1], MAD(n, -unit[0], x));
}

HELPER S reduce_by_ln2(S x, private S *stamp) { return reduce_by(x, TABLE(LN2), (S)M_LOG2E, stamp); }

// 1 + r P(r)
#define FROM_ONE(name, r) MAD(r, POLYNOMIAL(name, r), (S)1)

// factor e^x. The factor comes before the scaling, so the product is right where e^x alone is out of range.
HELPER S times_exp(S factor, PAIR x) {
    S stamp, r = reduce_by_ln2(x.high, &stamp) + x.low;
    return scale(factor * FROM_ONE(PRECISE_EXP, r), stamp);
}

HELPER S expm1_near_zero(S r) { return MAD(r * r, POLYNOMIAL(EXPM1, r), r); }

// For an x whose exponential is a normal number.
HELPER S expm1_in_range(S x) {
    S stamp, r = reduce_by_ln2(x, &stamp), power = power_of_two(stamp, 0);
    return MAD(expm1_near_zero(r), power, power - 1);
}

// Powers and roots.
// each S: float double

#include "tools.h"
#include "exponential.h"
#include "logarithm.h"

// Up to here, an exponential is a normal number.
#define NORMAL_LIMIT ((BIAS - 2) * (S)M_LN2)

// e^x where that is a normal number. The polynomial and the stamp are kept for `mend_exp`.
HELPER S quick_exp(PAIR x, private S *series, private S *stamp) {
    S r = reduce_by_ln2(x.high, stamp) + x.low;
    *series = FROM_ONE(PRECISE_EXP, r);
    return *series * power_of_two(*stamp, 0);
}

HELPER S mend_exp(S x, S series, S stamp) {
    return PICK(ABS(x) < EXP_LIMIT, scale(series, stamp), PICK(x < 0, (S)0, x * INF));
}

HELPER S exp_of_any(PAIR x) {
    S series, stamp, result = quick_exp(x, &series, &stamp);
    return RARELY(!(ABS(x.high) < NORMAL_LIMIT)) ? mend_exp(x.high, series, stamp) : result;
}

HELPER PAIR times(PAIR a, S b) {
    PAIR product = exact_product(a.high, b);
    return (PAIR){product.high, MAD(a.low, b, product.low)};
}

// Programs often take squares and cubes with pow. The exponent is then a constant, or the same in all lanes, and only
// the products remain. Within these exponents they are rounded at most seven times.
#define IS_SMALL(n) ((n >= -4) & (n <= 8))

HELPER S small_power(S x, int n) {
    S factor = PICK(n < 0, 1 / x, x), result = 1;
#pragma unroll
    for (int bit = 1; bit <= 8; bit *= 2) {
        result = PICK(ABS(n) & bit, result * factor, result);
        factor *= factor;
    }
    return result;
}

// Its special cases are just those of exp(y log(x)).
BUILTIN S powr(S x, S y) { return exp_of_any(times(precise_log(x), y)); }

BUILTIN S pow(S x, S y) {
    bool whole = TRUNC(y) == y;
    if (RARELY(whole & IS_SMALL(y))) return small_power(x, (int)y);

    PAIR exponent = times(precise_log(ABS(x)), y);
    S series, stamp, result = quick_exp(exponent, &series, &stamp);
    if (RARELY((x < 0) | !(ABS(exponent.high) < NORMAL_LIMIT))) {
        bool odd = whole & (TRUNC(y * (S)0.5) != y * (S)0.5);
        result = PICK((x == 1) | ((x == -1) & whole), (S)1, mend_exp(exponent.high, series, stamp));
        result = PICK((x < 0) & (x > -INF) & !whole, NOT_A_NUMBER, PICK(odd, COPYSIGN(result, x), result));
    }
    return result;
}

HELPER S signed_if_odd(S result, S x, int n) { return flip_sign(result, AS(U, x) & (U)n << (BITS - 1)); }

BUILTIN S pown(S x, int n) {
    if (IS_SMALL(n)) return small_power(x, n);

    PAIR log = precise_log(ABS(x));
#if BITS == 32
    PAIR y = exact_sum((S)(n & ~255), (S)(n & 255)), exponent = times(log, y.high);
    exponent.low = MAD(log.high, y.low, exponent.low);
#else
    PAIR exponent = times(log, (S)n);
#endif
    return signed_if_odd(exp_of_any(exponent), x, n);
}

BUILTIN S rootn(S x, int n) {
    PAIR log = precise_log(ABS(x));
    S inverse = 1 / (S)n, high = log.high * inverse;
    S result = exp_of_any((PAIR){high, (FMA(-high, (S)n, log.high) + log.low) * inverse});
    return PICK((n == 0) | ((x < 0) & (n % 2 == 0)), NOT_A_NUMBER, signed_if_odd(result, x, n));
}

// Brings r, a guess at the inverse cube root of a, four times as many digits.
HELPER S refine_inverse_cbrt(S r, S a) {
    S miss = MAD(-(a * r), r * r, (S)1);
    return MAD(r * miss, MAD(miss, MAD(miss, (S)(14.0 / 81), (S)(2.0 / 9)), (S)(1.0 / 3)), r);
}

BUILTIN S cbrt(S x) {
    // Scaled away from the denormals, and from where a cube could overflow.
    S a = ABS(x) * PICK(ABS(x) < 1, (S)0x1p54, (S)0x1p-54);
    // A float's bits are nearly its logarithm, so a third of them gives a guess within 4%.
    uint third = (uint)(AS(U, a) >> (BITS - 32)) / 3;
    uint bias = (BIAS * 4 / 3.0 - 0.066) * (1 << (FRACTION_BITS + 32 - BITS));
    S r = refine_inverse_cbrt(AS(S, (U)(bias - third) << (BITS - 32)), a);
#if BITS == 64
    r = refine_inverse_cbrt(r, a);
#endif
    S root = a * (r * r);
    root = MAD(MAD(-(root * root), root, a), r * r * (S)(1.0 / 3), root);
    return PICK((a > 0) & (a < INF), COPYSIGN(root * PICK(ABS(x) < 1, (S)0x1p-18, (S)0x1p18), x), x);
}

BUILTIN S hypot(S x, S y) { return PICK((ABS(x) == INF) | (ABS(y) == INF), INF, length((CAT(S, 2))(x, y))); }

#if BITS == 32
BUILTIN S rsqrt(S x) { return __cruller_rsqrt(x); }
BUILTIN S half_rsqrt(S x) { return __cruller_rsqrt(x); }
BUILTIN S native_rsqrt(S x) { return __cruller_native_rsqrt(x); }
BUILTIN S half_recip(S x) { return 1 / x; }
BUILTIN S native_recip(S x) { return __cruller_native_recip(x); }
BUILTIN S half_powr(S x, S y) { return powr(x, y); }
BUILTIN S native_powr(S x, S y) { return native_exp2(y * native_log2(x)); }
#else
BUILTIN S rsqrt(S x) { return 1 / SQRT(x); }
#endif

// Exponentials and hyperbolic functions.
// each S: float double

#include "tools.h"
#include "exponential.h"

// Beyond this, e^-x is lost beside 1.
#define SATURATION BY_TYPE(20, 40)

BUILTIN S exp(S x) {
    S stamp, r = reduce_by_ln2(within(x, EXP_LIMIT), &stamp);
    return scale(FROM_ONE(EXP, r), stamp);
}

BUILTIN S exp2(S x) {
    x = within(x, EXPONENT_LIMIT);
    S stamp = x + STAMP_OF_ZERO, r = x - (stamp - STAMP_OF_ZERO);
    return scale(FROM_ONE(EXP2, r), stamp);
}

BUILTIN S exp10(S x) {
    S stamp, r = reduce_by(within(x, EXP_LIMIT * (S)M_LOG10E), TABLE(LOG10_2), (S)(M_LN10 / M_LN2), &stamp);
    return scale(FROM_ONE(EXP10, r), stamp);
}

// These three work on a quarter of the result, which stays finite until the last step.
#define QUARTER_LIMIT ((BIAS + (S)2.25) * (S)M_LN2)

BUILTIN S expm1(S x) {
    S stamp, r = reduce_by_ln2(at_least(at_most(x, QUARTER_LIMIT), -SATURATION), &stamp);
    S near = expm1_near_zero(r), power = power_of_two(stamp, -2);
    return COPYSIGN(PICK(stamp == STAMP_OF_ZERO, near, 4 * MAD(near, power, power - (S)0.25)), x);
}

// The addition theorems, over n ln 2 and r. `sign` is -1 for sinh and 1 for cosh.
HELPER S hyperbolic(S x, S sign) {
    S stamp, r = reduce_by_ln2(at_most(ABS(x), QUARTER_LIMIT), &stamp);
    S up = power_of_two(stamp, -3);
    S down = sign * power_of_two(2 * STAMP_OF_ZERO - at_most(stamp, STAMP_OF_ZERO + 64), -3);
    S sinh_r = ODD_SERIES(SINH, r), cosh_r_minus_1 = r * r * POLYNOMIAL(COSH, r * r);
    S quarter = MAD(up - down, sinh_r, MAD(up + down, cosh_r_minus_1, up + down));
    return PICK((sign < 0) & (stamp == STAMP_OF_ZERO), sinh_r, 4 * quarter);
}

BUILTIN S sinh(S x) { return COPYSIGN(hyperbolic(x, (S)-1), x); }
BUILTIN S cosh(S x) { return hyperbolic(x, (S)1); }

BUILTIN S tanh(S x) {
    S grown = expm1_in_range(at_most(2 * ABS(x), SATURATION));
    return COPYSIGN(grown / (grown + 2), x);
}

#if BITS == 32
// One factor, which becomes zero at the lower limit and infinity at the upper one.
BUILTIN S native_exp2(S x) {
    x = at_least(at_most(x, (S)(BIAS + 1)), (S)-BIAS);
    S stamp = x + (ROUNDER + BIAS), r = x - (stamp - (ROUNDER + BIAS));
    return FROM_ONE(NATIVE_EXP2, r) * AS(S, AS(U, stamp) << FRACTION_BITS);
}

BUILTIN S native_exp(S x) { return native_exp2(x * M_LOG2E_F); }
BUILTIN S native_exp10(S x) { return native_exp2(x * (S)(M_LN10 / M_LN2)); }
BUILTIN S half_exp(S x) { return exp(x); }
BUILTIN S half_exp2(S x) { return exp2(x); }
BUILTIN S half_exp10(S x) { return exp10(x); }
#endif

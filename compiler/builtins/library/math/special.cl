// The error and gamma functions.
// each S: float double

#include "tools.h"
#include "exponential.h"
#include "logarithm.h"

// erf a = 1 - exp(a P(a))
BUILTIN S erf(S x) {
    S a = at_most(ABS(x), BY_TYPE(4, 6));
    return COPYSIGN(expm1_in_range(a * POLYNOMIAL(ERF_EXPONENT, a)), x);
}

// erfc a = exp(-a^2) P((a - 3) / (a + 3)) / (a + 3)
BUILTIN S erfc(S x) {
    S a = at_most(ABS(x), BY_TYPE(10.5, 27.5)), inverse = 1 / (a + 3);
    S tail = times_exp(POLYNOMIAL(SCALED_ERFC, (a - 3) * inverse) * inverse, exact_product(-a, a));
    return PICK(x == 0, (S)1, PICK(x < 0, 2 - tail, tail));
}

// Gamma has three ranges of a = |x|. Below 1/2 it comes from gamma(x + 2), below 3 from a polynomial for its inverse,
// and beyond from Stirling's formula. A negative x is then reflected: gamma(-a) = -pi / (a sin(pi a) gamma(a)).

// 1 / gamma - 1, at x + 2 in the first range and at a in the second. The zeros at 1 and 2 are explicit factors.
HELPER S near_gamma(S x) {
    S a = ABS(x), u = PICK(a < (S)0.5, x, a - 2);
    return u * PICK(a < (S)0.5, x + 1, a - 1) * POLYNOMIAL(NEAR_GAMMA, u);
}

HELPER bool is_pole(S x) { return (x <= 0) & (x == FLOOR(x)); }

BUILTIN S tgamma(S x) {
    S a = at_most(ABS(x), BY_TYPE(50.5, 200.5));

    // (a - 1/2) ln a - a
    PAIR log = precise_log(at_least(a, (S)3)), product = exact_product(log.high, a - (S)0.5);
    PAIR exponent = exact_sum(product.high, -a);
    exponent.low += MAD(log.low, a - (S)0.5, product.low);
    exponent = exact_sum(PICK(a < 3, (S)0, exponent.high), PICK(a < 3, (S)0, exponent.low));

    S factor = PICK(a < 3, 1 / (1 + near_gamma(x)), POLYNOMIAL(STIRLING, 1 / a));
    if (x < 0) {
        factor = PICK(a < (S)0.5, factor, (S)M_PI / (a * sinpi(x) * factor));
        exponent = (PAIR){-exponent.high, -exponent.low};
    }
    S result = PICK(a < (S)0.5, factor / MAD(x, x, x), times_exp(factor, exponent));
    return PICK(x == 0, COPYSIGN(INF, x), PICK(is_pole(x), NOT_A_NUMBER, result));
}

BUILTIN S lgamma_r(S x, private int *sign) {
    S a = ABS(x), sine = sinpi(x);
    S result = PICK(a < 3, (S)0, MAD(a - (S)0.5, log(a) - 1, (S)-0.5));
    result += PICK(a < 3, (S)-1, (S)1) * log1p(PICK(a < 3, near_gamma(x), POLYNOMIAL(STIRLING, 1 / a) - 1));
    if (x < (S)0.5) {
        S divisor = log(ABS(PICK(a < (S)0.5, MAD(x, x, x), a * sine * (S)M_1_PI)));
        result = PICK(a < (S)0.5, result, -result) - divisor;
    }
    *sign = PICK(is_pole(x) | (x != x), 0, PICK((x < 0) & (sine < 0), -1, 1));
    return PICK(is_pole(x) | (a == INF), INF, result);
}

BUILTIN S lgamma(S x) {
    int sign;
    return lgamma_r(x, &sign);
}

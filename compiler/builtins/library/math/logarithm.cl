// Logarithms and inverse hyperbolic functions.
// each S: float double

#include "tools.h"
#include "logarithm.h"

BUILTIN S log(S x) {
    S e, f = split(x, &e);
    return MAD(e, (S)M_LN2, log1p_tail(f, f));
}

BUILTIN S log2(S x) {
    S e, f = split(x, &e);
    return MAD(log1p_tail(f, f), (S)M_LOG2E, e);
}

// The low parts of constants may be negative, and so must not meet an infinite e.
HELPER S finite_part(S e) { return PICK(ABS(e) < INF, e, (S)0); }

BUILTIN S log10(S x) {
    S e, f = split(x, &e);
    S small = MAD(f, TABLE(LOG10_E)[1], finite_part(e) * TABLE(LOG10_2)[1]);
    small = MAD(log1p_tail(f, (S)-0.0), TABLE(LOG10_E)[0], small);
    return MAD(e, TABLE(LOG10_2)[0], MAD(f, TABLE(LOG10_E)[0], small));
}

// ln(1 + x) + doublings ln 2
HELPER S log1p_doubled(S x, S doublings) {
    S sum = 1 + x, e, f = split_normal(sum, &e);
    e += doublings;
    S small = MAD(e, TABLE(LN2)[1], (x - (sum - 1)) / sum);
    S result = MAD(e, TABLE(LN2)[0], f + log1p_tail(f, small));
    return PICK((sum > 0) & (sum < INF), result, PICK(sum == 0, -INF, PICK(sum < 0, NOT_A_NUMBER, x)));
}

BUILTIN S log1p(S x) { return COPYSIGN(log1p_doubled(x, (S)-0.0), x); }

// Beyond this, x + sqrt(x^2 + 1) is 2 x.
#define LARGE POWER_OF_TWO(DIGITS_OF(S) + 2)

BUILTIN S asinh(S x) {
    S a = ABS(x), excess = a + a * a / (1 + SQRT(MAD(a, a, (S)1)));
    return COPYSIGN(log1p_doubled(PICK(a > LARGE, a, excess), PICK(a > LARGE, (S)1, (S)0)), x);
}

BUILTIN S acosh(S x) {
    S above = PICK(x < 1, NOT_A_NUMBER, x - 1), excess = above + SQRT(MAD(above, above, 2 * above));
    return log1p_doubled(PICK(x > LARGE, x, excess), PICK(x > LARGE, (S)1, (S)0));
}

BUILTIN S atanh(S x) { return COPYSIGN((S)0.5 * log1p_doubled(2 * ABS(x) / (1 - ABS(x)), (S)-0.0), x); }

#if BITS == 32
BUILTIN S native_log(S x) { return log(x); }
BUILTIN S native_log2(S x) { return log2(x); }
BUILTIN S native_log10(S x) { return log(x) * M_LOG10E_F; }
BUILTIN S half_log(S x) { return native_log(x); }
BUILTIN S half_log2(S x) { return native_log2(x); }
BUILTIN S half_log10(S x) { return native_log10(x); }
#endif

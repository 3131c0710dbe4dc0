// What the long maths functions share. They run one work-item to a SIMD lane, so they use selects and polynomials,
// and keep tables and branches for rare arguments. FMA marks a step that needs exact fusing, and MAD one that does not.

#include "coefficients.h"

#define N 1
#define BY_TYPE(for_float, for_double) __builtin_choose_expr(BITS == 32, (S)(for_float), (S)(for_double))
#define TABLE(name) CAT(name##_, S)
#define POLYNOMIAL(name, x) polynomial(x, TABLE(name), sizeof TABLE(name) / sizeof(S))
#define NOT_A_NUMBER ((S)__builtin_nanf(""))
#define FRACTION_MASK (((U)1 << FRACTION_BITS) - 1)

// Adding this rounds to an integer, which then lies in the sum's low bits.
#define ROUNDER ((S)1.5 * POWER_OF_TWO(FRACTION_BITS))

// An unevaluated sum, with about twice the digits of S.
#define PAIR CAT(pair_of_, S)
typedef struct {
    S high, low;
} PAIR;

HELPER PAIR exact_product(S a, S b) { return (PAIR){a * b, FMA(a, b, -(a * b))}; }

HELPER PAIR exact_sum(S a, S b) {
    S sum = a + b, added = sum - a;
    return (PAIR){sum, (a - (sum - added)) + (b - added)};
}

// These let a NaN through.
HELPER S at_most(S x, S limit) { return PICK(x > limit, limit, x); }
HELPER S at_least(S x, S limit) { return PICK(x < limit, limit, x); }
HELPER S within(S x, S limit) { return at_least(at_most(x, limit), -limit); }

HELPER S flip_sign(S x, U by_top_bit) { return AS(S, AS(U, x) ^ (by_top_bit & SIGN_BIT)); }

// The tail of a long polynomial is two interleaved chains, which halves the latency.
HELPER S polynomial(S x, constant S *coefficients, int count) {
    S sum = coefficients[count - 1];
    if (count > 8) {
        S square = x * x, other = coefficients[count - 2];
#pragma unroll
        for (int power = count - 3; power >= 2; power--) {
            S advanced = MAD(sum, square, coefficients[power]);
            sum = other;
            other = advanced;
        }
        sum = MAD(sum, x, other);
    }
#pragma unroll
    for (int power = count > 8 ? 1 : count - 2; power >= 0; power--) sum = MAD(sum, x, coefficients[power]);
    return sum;
}

// x + x^3 P(x^2) and 1 + x^2 P(x^2)
#define ODD_SERIES(name, x) MAD(x * (x * x), POLYNOMIAL(name, x * x), x)
#define EVEN_SERIES(name, x) MAD(x * x, POLYNOMIAL(name, x * x), (S)1)

// fmod, remainder and remquo, which are exact.
// each S: float double

#include "tools.h"

// a - q b for the greatest whole q that fits, which S must hold exactly. The quotient is at most one too high.
HELPER S divide_once(S a, S b, private S *q) {
    *q = TRUNC(a / b);
    S rest = FMA(-*q, b, a);
    // A device may divide floats with an error of 2.5 ulp, and so miss by two either way.
    if (sizeof(S) == sizeof(float)) {
        *q += PICK(rest >= b, (S)2, PICK(rest < -b, (S)-1, (S)0));
        rest = FMA(-*q, b, a);
    }
    *q -= PICK(rest < 0, (S)1, (S)0);
    return PICK(rest < 0, rest + b, rest);
}

// The same for any magnitudes, with q right modulo 128.
HELPER S divide(S a, S b, private S *q) {
    while (RARELY(a > b * POWER_OF_TWO(FRACTION_BITS))) {
        // Takes away multiples of b 2^k, with k at least 7.
        S normal = PICK(b < 1, b * POWER_OF_TWO(FRACTION_BITS), b);
        S level = AS(S, (AS(U, a) & ~FRACTION_MASK) | (AS(U, normal) & FRACTION_MASK));
        a = divide_once(a, level * POWER_OF_TWO(8 - FRACTION_BITS), q);
    }
    S rest = divide_once(a, b, q);
    return PICK(b == INF, a + *q, rest);
}

BUILTIN S fmod(S x, S y) {
    S q;
    return COPYSIGN(divide(ABS(x), ABS(y), &q), x);
}

BUILTIN S remquo(S x, S y, private int *quotient) {
    S b = ABS(y), q, rest = divide(ABS(x), b, &q);
    int low_bits = (int)AS(U, q + POWER_OF_TWO(FRACTION_BITS));
    bool up = (rest > b - rest) | ((rest == b - rest) & low_bits);
    low_bits = PICK(rest == rest, (low_bits + up) & 127, 0);
    *quotient = PICK((AS(I, x) ^ AS(I, y)) < 0, -low_bits, low_bits);
    return flip_sign(PICK(up, rest - b, ABS(rest)), AS(U, x));
}

BUILTIN S remainder(S x, S y) {
    int quotient;
    return remquo(x, y, &quotient);
}

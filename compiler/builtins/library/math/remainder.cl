// fmod, remainder and remquo, which are exact.
// each S: float double

#include "tools.h"

// a - q b for the greatest whole q that fits, which S must hold with three bits to spare. Then even a GPU's
// division, which may be 2.5 ulp out, misses it by at most one.
HELPER S divide_once(S a, S b, private S *q) {
    *q = TRUNC(a / b);
    S rest = FMA(-*q, b, a);
    *q += PICK(rest < 0, (S)-1, PICK(rest >= b, (S)1, (S)0));
    return FMA(-*q, b, a);
}

// The same for any magnitudes, with q right modulo 128.
HELPER S divide(S a, S b, private S *q) {
    while (RARELY(a > b * POWER_OF_TWO(FRACTION_BITS - 3))) {
        // Takes away multiples of b 2^k, with k at least 7.
        S normal = PICK(b < 1, b * POWER_OF_TWO(FRACTION_BITS), b);
        S level = AS(S, (AS(U, a) & ~FRACTION_MASK) | (AS(U, normal) & FRACTION_MASK));
        a = divide_once(a, level * POWER_OF_TWO(11 - FRACTION_BITS), q);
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

// The reduction of an angle that is not negative.
// each S: float double

#include "tools.h"
#include "angle.h"

// After Payne and Hanek. Every kernel that calls sin or cos compiles this and almost none runs it, so it is a short loop
// and no faster than it need be. The count is right modulo 4.
BUILTIN PURE __attribute__((cold, noinline)) CAT(S, 2) cruller_reduce_huge_angle(S a) {
    // Digits of 1 / pi before these add only multiples of 4.
    int last_place = (int)(AS(U, a) >> FRACTION_BITS) - BIAS - FRACTION_BITS;
    int first = MAX(last_place - 2, 0) / DIGITS_OF(S);
    S scaled = a * POWER_OF_TWO(-DIGITS_OF(S) * first) * POWER_OF_TWO(-DIGITS_OF(S)) * 2;

    PAIR fraction = {0, 0};
    S integer = ROUNDER;
#pragma nounroll
    for (int step = 0; step < 10; step++) {
        PAIR product = exact_product(scaled, TABLE(DIGITS_OF_ONE_OVER_PI)[first + (step >> 1)]);
        S term = PICK(step & 1, product.low, product.high);
        scaled *= PICK(step & 1, POWER_OF_TWO(-DIGITS_OF(S)), (S)1);
        PAIR sum = exact_sum(fraction.high, MAD(RINT(term * (S)0.25), (S)-4, term));
        S whole = RINT(sum.high);
        integer += whole;
        fraction = exact_sum(sum.high - whole, sum.low + fraction.low);
    }
    S low = MAD(fraction.low, TABLE(PI)[0], fraction.high * TABLE(PI)[1]);
    return (CAT(S, 2))(FMA(fraction.high, TABLE(PI)[0], low) / 2, integer);
}

BUILTIN PURE CAT(S, 2) cruller_reduce_angle(S a) {
    S count, r = reduce_modest(a, &count);
    return RARELY(a > HUGE_ANGLE) ? cruller_reduce_huge_angle(a) : (CAT(S, 2))(r, count);
}

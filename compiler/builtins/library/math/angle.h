// An angle is reduced to a remainder r and a count n of quarter turns, which lies in the low bits of `count`.

// Returns r and the count. A sine and a cosine of one angle share this call.
BUILTIN PURE CAT(S, 2) cruller_reduce_angle(S a);

// Three parts of pi are enough up to here.
#define HUGE_ANGLE BY_TYPE(0x1p19, 0x1p30)

HELPER S reduce_modest(S a, private S *count) {
    *count = FMA(a, (S)M_2_PI, ROUNDER);
    S n = *count - ROUNDER;
    return MAD(n, TABLE(PI)[2] / -2, FMA(n, TABLE(PI)[1] / -2, FMA(n, TABLE(PI)[0] / -2, a)));
}

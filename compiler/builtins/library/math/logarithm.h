// The steps of a logarithm: x = 2^e (1 + f), and a polynomial for ln(1 + f).

HELPER S split_normal(S x, private S *e) {
    U lowest = AS(U, (S)M_SQRT1_2), shifted = AS(U, x) - lowest;
#if BITS == 32
    *e = AS(I, shifted) >> FRACTION_BITS;
#else
    // AVX2 has neither a signed shift nor a conversion for longs.
    *e = AS(S, (shifted + AS(U, (S)1)) >> FRACTION_BITS | AS(U, ROUNDER)) - (ROUNDER + BIAS);
#endif
    return AS(S, (shifted & FRACTION_MASK) + lowest) - 1;
}

// Returns f, with 1 + f between the roots of 1/2 and 2. Where the logarithm is not finite, e is the logarithm.
HELPER S split(S x, private S *e) {
    S f = split_normal(x, e);
    if (RARELY(AS(U, x) - AS(U, LEAST_NORMAL) >= AS(U, INF) - AS(U, LEAST_NORMAL))) {
        f = split_normal(x * POWER_OF_TWO(FRACTION_BITS), e);
        *e = PICK(x == 0, -INF, PICK(x < 0, NOT_A_NUMBER, PICK(x < 1, *e - FRACTION_BITS, x)));
    }
    return f;
}

// ln(1 + f) - f + addend
HELPER S log1p_tail(S f, S addend) {
#if BITS == 32
    return MAD(f * f, POLYNOMIAL(LOG1P, f), addend);
#else
    S s = f / (f + 2);
    return MAD(s, MAD(s * s * 2, POLYNOMIAL(LOG1P, s * s), -f), addend);
#endif
}

// ln x with at least seven more digits than S has. Where it is not finite, the low part is NaN.
HELPER PAIR precise_log(S x) {
    // ln(1 + f) = s + s^3 P(s^2), where s = f / (1 + f / 2).
    S e, f = split(x, &e), half_f = f * (S)0.5;
    S inverse = 1 / (1 + half_f), s = f * inverse, s_low = FMA(-s, half_f, f - s) * inverse;
    S square = s * s, series = POLYNOMIAL(LOG_OF_RATIO, square);
    PAIR cube = exact_product(square, s);
    S leading = MAD(e, TABLE(LN2)[0], s), high = FMA(cube.high, series, leading);
    S low = MAD(e, TABLE(LN2)[1], MAD(e, TABLE(LN2)[0], -leading) + s);
    low = MAD(s_low, MAD(square, (S)0.25, (S)1), low) + FMA(cube.high, series, leading - high);
#if BITS == 64
    low = MAD(cube.low, series, low);
#endif
    return (PAIR){high, low};
}

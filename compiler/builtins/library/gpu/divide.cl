// A float division within 2 ulp, for a GPU on which a correctly rounded one takes several times as long.
// Quotients with one divisor share its reciprocal.

PURE float cruller_estimate_quotient(float x, float y) {
    float scale = PICK(ABS(y) > 0x1p126f, 0.25f, PICK(ABS(y) < FLT_MIN, 0x1p24f, 1.0f));
    return x * scale * __cruller_native_recip(y * scale);
}

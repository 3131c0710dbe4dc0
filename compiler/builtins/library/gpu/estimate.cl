// A float division and a square root within 2 ulp, for a GPU on which correctly rounded ones take several times as long.

PURE float cruller_estimate_root(float x) { return __cruller_native_sqrt(x); }

// Quotients with one divisor share its reciprocal.
PURE float cruller_estimate_quotient(float x, float y) {
    float scale = PICK(ABS(y) > 0x1p126f, 0.25f, PICK(ABS(y) < FLT_MIN, 0x1p24f, 1.0f));
    return x * scale * __cruller_native_recip(y * scale);
}

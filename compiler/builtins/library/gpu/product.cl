// The high half of a 64-bit product, which PTX has as one instruction.
// each S: ulong
// each N: 1 2 3 4 8 16

PURE ulong __cruller_mul_high(ulong x, ulong y);

BUILTIN T __ptx_mul_hi(T x, T y) {
    EACH_ELEMENT(i) ((private S *)&x)[i] = __cruller_mul_high(((private S *)&x)[i], ((private S *)&y)[i]);
    return x;
}

BUILTIN T __ptx_mad_hi(T x, T y, T z) { return __ptx_mul_hi(x, y) + z; }

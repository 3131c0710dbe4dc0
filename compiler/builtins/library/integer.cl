// Integer functions. Scalars narrower than int are promoted in expressions, hence the casts back to T.
// each S: char uchar short ushort int uint long ulong
// each N: 1 2 3 4 8 16

#define WIDER CAT(WIDER_, S)
#define WIDER_char short
#define WIDER_uchar ushort
#define WIDER_short int
#define WIDER_ushort uint
#define WIDER_int long
#define WIDER_uint ulong

#if IS_SIGNED(S)
BUILTIN U abs(T x) { return AS(U, ABS(x)); }
#else
BUILTIN U abs(T x) { return x; }
#endif

BUILTIN U abs_diff(T x, T y) { return AS(U, (T)(MAX(x, y) - MIN(x, y))); }
BUILTIN T add_sat(T x, T y) { return __builtin_elementwise_add_sat(x, y); }
BUILTIN T sub_sat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); }
BUILTIN T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }
BUILTIN T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }
BUILTIN T max(T x, T y) { return MAX(x, y); }
BUILTIN T min(T x, T y) { return MIN(x, y); }
BUILTIN T clamp(T x, T low, T high) { return CLAMP(x, low, high); }
BUILTIN T clz(T x) { return __builtin_elementwise_clzg(x, (T)BITS); }
BUILTIN T ctz(T x) { return __builtin_elementwise_ctzg(x, (T)BITS); }
BUILTIN T popcount(T x) { return __builtin_elementwise_popcount(x); }
BUILTIN T rotate(T x, T count) { return __builtin_elementwise_fshl(x, x, count); }

#if N > 1
BUILTIN T max(T x, S y) { return max(x, (T)y); }
BUILTIN T min(T x, S y) { return min(x, (T)y); }
BUILTIN T clamp(T x, S low, S high) { return clamp(x, (T)low, (T)high); }
#endif

#if BITS == 32
BUILTIN T mul24(T x, T y) { return x * y; }
BUILTIN T mad24(T x, T y, T z) { return x * y + z; }
#endif

#if BITS < 64
BUILTIN VECTOR(WIDER) upsample(T high, U low) { return CONVERT(WIDER, high) << BITS | CONVERT(WIDER, low); }
BUILTIN T mul_hi(T x, T y) { return CONVERT(S, CONVERT(WIDER, x) * CONVERT(WIDER, y) >> BITS); }

BUILTIN T mad_sat(T x, T y, T z) {
    VECTOR(WIDER) exact = CONVERT(WIDER, x) * CONVERT(WIDER, y) + CONVERT(WIDER, z);
    return CONVERT(S, CLAMP(exact, (VECTOR(WIDER))MIN_OF(S), (VECTOR(WIDER))MAX_OF(S)));
}
#else
BUILTIN T mul_hi(T x, T y) {
    U x_low = AS(U, x) & UINT_MAX, x_high = AS(U, x) >> 32, y_low = AS(U, y) & UINT_MAX, y_high = AS(U, y) >> 32;
    U middle = x_high * y_low + (x_low * y_low >> 32);
    U other_middle = x_low * y_high + (middle & UINT_MAX);
    T high = AS(T, x_high * y_high + (middle >> 32) + (other_middle >> 32));
#if IS_SIGNED(S)
    high -= (x >> 63 & y) + (y >> 63 & x);
#endif
    return high;
}

BUILTIN T mad_sat(T x, T y, T z) {
    T low = x * y + z;
    T high = mul_hi(x, y) + PICK(AS(U, low) < AS(U, z), (T)1, (T)0);
#if IS_SIGNED(S)
    high += z >> 63;
    return PICK(high == low >> 63, low, high >> 63 ^ LONG_MAX);
#else
    return PICK(high == 0, low, (T)ULONG_MAX);
#endif
}
#endif

BUILTIN T mad_hi(T x, T y, T z) { return mul_hi(x, y) + z; }

// cl_khr_extended_bit_ops

#define LOW_BITS(count) PICK(count == 0, (UNSIGNED_OF(S))0, (UNSIGNED_OF(S))(MAX_OF(UNSIGNED_OF(S)) >> (BITS - count)))

BUILTIN T bit_reverse(T x) { return __builtin_elementwise_bitreverse(x); }

BUILTIN T bitfield_insert(T base, T insert, uint offset, uint count) {
    T field = (T)(S)((S)LOW_BITS(count) << offset);
    return (base & ~field) | (insert << (T)(S)offset & field);
}

BUILTIN U bitfield_extract_unsigned(T base, uint offset, uint count) {
    return AS(U, base) >> (U)(UNSIGNED_OF(S))offset & (U)(UNSIGNED_OF(S))LOW_BITS(count);
}

BUILTIN I bitfield_extract_signed(T base, uint offset, uint count) {
    U sign = (U)(UNSIGNED_OF(S))(LOW_BITS(count) ^ LOW_BITS(count) >> 1);
    return AS(I, (U)((bitfield_extract_unsigned(base, offset, count) ^ sign) - sign));
}

// The geometric functions. Halves are worked in float, where their squares can neither overflow nor vanish.
// each S: half float double
// each N: 1 2 3 4

#if BITS == 16
#define WIDE(x) CONVERT(float, x)
BUILTIN S dot(T a, T b) { return dot(WIDE(a), WIDE(b)); }
BUILTIN S length(T p) { return fast_length(WIDE(p)); }
BUILTIN S distance(T a, T b) { return fast_distance(WIDE(a), WIDE(b)); }
BUILTIN T normalize(T p) { return CONVERT(S, normalize(WIDE(p))); }
#if N > 2
BUILTIN T cross(T a, T b) { return CONVERT(S, cross(WIDE(a), WIDE(b))); }
#endif

#else
#if N == 1
BUILTIN S dot(T a, T b) { return a * b; }
BUILTIN S length(T p) { return ABS(p); }
BUILTIN T normalize(T p) { return PICK(ABS(p) > 0, COPYSIGN((T)1, p), p); }
#else
BUILTIN S dot(T a, T b) {
    S sum = a.x * b.x;
    EACH_ELEMENT(i) if (i > 0) sum = MAD(a[i], b[i], sum);
    return sum;
}

// Below this a sum of squares has lost digits to underflow.
#define LEAST_SQUARE POWER_OF_TWO(DIGITS_OF(S) - BIAS)
// These bring the squares of the smallest and the largest numbers into range.
#define GROW POWER_OF_TWO(BIAS * 3 / 4 + 8)
#define SHRINK POWER_OF_TWO(-(BIAS * 3 / 4 + 8))

#undef ROOT
#undef RSQRT
#if BITS == 32
#define ROOT __cruller_native_sqrt
#define RSQRT __cruller_rsqrt
#else
#define ROOT SQRT
#define RSQRT(x) (1 / SQRT(x))
#endif

BUILTIN S length(T p) {
    S square = dot(p, p);
    if (!RARELY((square < LEAST_SQUARE) | (square == INF))) return ROOT(square);

    p *= PICK(square < 1, GROW, SHRINK);
    return ROOT(dot(p, p)) * PICK(square < 1, SHRINK, GROW);
}

BUILTIN T normalize(T p) {
    S square = dot(p, p);
    if (!RARELY((square < LEAST_SQUARE) | (square == INF))) return p * RSQRT(square);

    T scaled = p * PICK(square < 1, GROW, SHRINK);
    // Infinite elements share the length, and the others get none.
    bool is_infinite = dot(scaled, scaled) == INF;
    scaled = PICK(is_infinite, COPYSIGN(PICK(ABS(p) == INF, (T)1, (T)0), p), scaled);
    S inverse = RSQRT(FMAX(dot(scaled, scaled), LEAST_NORMAL));
    // Shrinking first would cost the small elements of a long vector their digits.
    return PICK((square < 1) | is_infinite, scaled * inverse, p * inverse * SHRINK);
}
#endif

BUILTIN S distance(T a, T b) { return length(a - b); }

#if N == 3
BUILTIN T cross(T a, T b) { return MAD(a.yzx, b.zxy, -(a.zxy * b.yzx)); }
#elif N == 4
BUILTIN T cross(T a, T b) { return (T)(cross(a.xyz, b.xyz), 0); }
#endif

#if BITS == 32
BUILTIN S fast_length(T p) { return __cruller_native_sqrt(dot(p, p)); }
BUILTIN S fast_distance(T a, T b) { return fast_length(a - b); }

BUILTIN T fast_normalize(T p) {
    S square = dot(p, p);
    return p * PICK(square < FLT_MIN, 1.0f, __cruller_rsqrt(square));
}
#endif
#endif

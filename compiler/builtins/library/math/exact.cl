// The maths functions that are exact or correctly rounded, and short enough to have vector bodies.
// each S: half float double
// each N: 1 2 3 4 8 16

#define INT VECTOR(int)
#define ANY_NAN(x, y) ((x != x) | (y != y))

BUILTIN T fabs(T x) { return ABS(x); }
BUILTIN T copysign(T x, T y) { return COPYSIGN(x, y); }
BUILTIN T floor(T x) { return FLOOR(x); }
BUILTIN T ceil(T x) { return CEIL(x); }
BUILTIN T trunc(T x) { return TRUNC(x); }
BUILTIN T rint(T x) { return RINT(x); }
BUILTIN T round(T x) { return TRUNC(x + COPYSIGN((T)BELOW(0.5), x)); }
BUILTIN T sqrt(T x) { return SQRT(x); }
BUILTIN T fmax(T x, T y) { return FMAX(x, y); }
BUILTIN T fmin(T x, T y) { return FMIN(x, y); }
BUILTIN T fdim(T x, T y) { return PICK(x <= y, (T)0, x - y); }
BUILTIN T maxmag(T x, T y) { return PICK(ABS(x) > ABS(y), x, PICK(ABS(y) > ABS(x), y, FMAX(x, y))); }
BUILTIN T minmag(T x, T y) { return PICK(ABS(x) < ABS(y), x, PICK(ABS(y) < ABS(x), y, FMIN(x, y))); }
BUILTIN T nan(U code) { return AS(T, (U)((code & (U)(SIGN_BIT - 1)) | AS(U, (T)(S)__builtin_nanf("")))); }

#if BITS == 16
BUILTIN T mad(T a, T b, T c) { return CONVERT(S, MAD(CONVERT(float, a), CONVERT(float, b), CONVERT(float, c))); }

// The product is exact in float. The sum is rounded to odd, so that rounding it again does no harm.
BUILTIN T fma(T a, T b, T c) {
    VECTOR(float) product = CONVERT(float, a) * CONVERT(float, b), addend = CONVERT(float, c);
    VECTOR(float) sum = product + addend, added = sum - product;
    VECTOR(float) lost = (product - (sum - added)) + (addend - added);
    INT chopped = AS(INT, sum) + ((AS(INT, sum) ^ AS(INT, lost)) >> 31);
    return CONVERT(S, PICK(ABS(lost) > 0, AS(VECTOR(float), chopped | 1), sum));
}
#else
BUILTIN T mad(T a, T b, T c) { return MAD(a, b, c); }
BUILTIN T fma(T a, T b, T c) { return FMA(a, b, c); }
#endif

BUILTIN T nextafter(T x, T toward) {
    T neighbour = AS(T, (I)(AS(I, x) + PICK((x < toward) == (x > (T)0), (I)1, (I)-1)));
    neighbour = PICK(x == (T)0, COPYSIGN(AS(T, (I)1), toward), neighbour);
    return PICK(ANY_NAN(x, toward), x + toward, PICK(x == toward, toward, neighbour));
}

// Three factors reach from any number to any other. The full ones come last: whatever was rounded before one of them
// ends as zero, so no result is rounded twice.
BUILTIN T ldexp(T x, INT n) {
#define IN_RANGE(n) CLAMP(n, (INT)(1 - BIAS), (INT)BIAS)
#define FACTOR(n) AS(T, (I)(CONVERT(SIGNED_OF(S), n + BIAS) << FRACTION_BITS))
    INT last = IN_RANGE(n), middle = IN_RANGE(n - last), first = IN_RANGE(n - last - middle);
    return x * FACTOR(first) * FACTOR(middle) * FACTOR(last);
}

#define IS_ORDINARY(x) ((ABS(x) < INF) & (x != (T)0))

BUILTIN T frexp(T x, private INT *exponent) {
    I tiny = ABS(x) < LEAST_NORMAL;
    T normal = x * PICK(tiny, (T)POWER_OF_TWO(FRACTION_BITS), (T)1);
    I power = (AS(I, ABS(normal)) >> FRACTION_BITS) - PICK(tiny, (I)(BIAS - 1 + FRACTION_BITS), (I)(BIAS - 1));
    *exponent = CONVERT(int, PICK(IS_ORDINARY(x), power, (I)0));
    return PICK(IS_ORDINARY(x), AS(T, (U)((AS(U, normal) & ~AS(U, (T)INF)) | AS(U, (T)(S)0.5))), x);
}

BUILTIN INT ilogb(T x) {
    INT exponent;
    frexp(x, &exponent);
    _Static_assert(FP_ILOGBNAN == INT_MAX, "a NaN and an infinity give the same result");
    INT special = PICK(CONVERT(int, x == (T)0), (INT)FP_ILOGB0, (INT)INT_MAX);
    return PICK(CONVERT(int, IS_ORDINARY(x)), exponent - 1, special);
}

BUILTIN T logb(T x) {
    INT exponent;
    frexp(x, &exponent);
    return PICK(IS_ORDINARY(x), CONVERT(S, exponent - 1), PICK(x == (T)0, (T)-INF, ABS(x)));
}

BUILTIN T modf(T x, private T *whole) {
    *whole = TRUNC(x);
    return COPYSIGN(PICK(ABS(x) == INF, (T)0, x - TRUNC(x)), x);
}

BUILTIN T fract(T x, private T *whole) {
    *whole = FLOOR(x);
    T rest = x - FLOOR(x);
    rest = PICK(rest > BELOW(1), (T)BELOW(1), rest);
    return PICK((ABS(x) == INF) | (x == (T)0), COPYSIGN((T)0, x), rest);
}

#if N > 1
BUILTIN T fmax(T x, S y) { return fmax(x, (T)y); }
BUILTIN T fmin(T x, S y) { return fmin(x, (T)y); }
BUILTIN T ldexp(T x, int n) { return ldexp(x, (INT)n); }
#endif

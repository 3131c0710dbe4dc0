// Conversions from S to D, with each rounding mode and with saturation.
// each N: 1 2 3 4 8 16
// each D: char uchar short ushort int uint long ulong half float double
// each S: char uchar short ushort int uint long ulong half float double

#define R VECTOR(D)
#define CONVERSION(options) BUILTIN R CAT3(convert_, R, options)(T x)

#if !IS_FLOAT(D) && !IS_FLOAT(S)
#define IN_EVERY_MODE(saturation, result) \
    CONVERSION(saturation) { return result; } \
    CONVERSION(saturation##_rte) { return result; } \
    CONVERSION(saturation##_rtz) { return result; } \
    CONVERSION(saturation##_rtp) { return result; } \
    CONVERSION(saturation##_rtn) { return result; }

HELPER T CAT(within_, D)(T x) {
#if IS_SIGNED(S) && (!IS_SIGNED(D) || DIGITS_OF(D) < DIGITS_OF(S))
    x = MAX(x, (T)(S)MIN_OF(D));
#endif
#if DIGITS_OF(D) < DIGITS_OF(S)
    x = MIN(x, (T)(S)MAX_OF(D));
#endif
    return x;
}

IN_EVERY_MODE(, CONVERT(D, x))
IN_EVERY_MODE(_sat, CONVERT(D, CAT(within_, D)(x)))

#elif !IS_FLOAT(D)
// Every conversion of a float to an integer saturates.
#define ROUNDED_FIRST(saturation) \
    CONVERSION(saturation) { return CONVERT(D, x); } \
    CONVERSION(saturation##_rte) { return CONVERT(D, RINT(x)); } \
    CONVERSION(saturation##_rtz) { return CONVERT(D, x); } \
    CONVERSION(saturation##_rtp) { return CONVERT(D, CEIL(x)); } \
    CONVERSION(saturation##_rtn) { return CONVERT(D, FLOOR(x)); }

ROUNDED_FIRST()
ROUNDED_FIRST(_sat)

#elif DIGITS_OF(S) <= DIGITS_OF(D)
CONVERSION() { return CONVERT(D, x); }
CONVERSION(_rte) { return CONVERT(D, x); }
CONVERSION(_rtz) { return CONVERT(D, x); }
CONVERSION(_rtp) { return CONVERT(D, x); }
CONVERSION(_rtn) { return CONVERT(D, x); }

#else
#if IS_FLOAT(S) && BITS == 64 && BITS_OF(D) == 16
// Few devices do this in one step. Rounding the float to odd keeps what the second rounding needs to know.
CONVERSION() {
    VECTOR(float) chopped = CAT3(convert_, VECTOR(float), _rtz)(x);
    VECTOR(int) inexact = CONVERT(int, CONVERT(S, chopped) != x) & 1;
    return CONVERT(D, AS(VECTOR(float), AS(VECTOR(int), chopped) | inexact));
}
#else
CONVERSION() { return CONVERT(D, x); }
#endif

// A directed mode takes the nearest value, and steps to its neighbour if that lies on the wrong side of x.
#define J VECTOR(SIGNED_OF(D))
#define NEAREST CAT(convert_, R)(x)
#define ONE_IF(condition) (CONVERT(SIGNED_OF(D), condition) & (J)1)
#define STEP(outward, inward) AS(R, (J)(AS(J, NEAREST) + (outward) - (inward)))
#define NEGATIVE ONE_IF(AS(J, NEAREST) < (J)0)
#define POSITIVE ONE_IF(AS(J, NEAREST) >= (J)0)
#undef TOO_HIGH
#undef TOO_LOW
#if IS_FLOAT(S)
#define TOO_HIGH ONE_IF(CONVERT(S, NEAREST) > x)
#define TOO_LOW ONE_IF(CONVERT(S, NEAREST) < x)
#else
// The way back saturates, which hides a result beyond the range of S.
#define TOO_HIGH (ONE_IF(CONVERT(S, NEAREST) > x) | ONE_IF(NEAREST >= (D)(2.0 * (1UL << (DIGITS_OF(S) - 1)))))
#define TOO_LOW (ONE_IF(CONVERT(S, NEAREST) < x) | ONE_IF(NEAREST == (D)-INFINITY))
#endif

CONVERSION(_rte) { return NEAREST; }
CONVERSION(_rtz) { return STEP((J)0, (TOO_HIGH & POSITIVE) | (TOO_LOW & NEGATIVE)); }
CONVERSION(_rtp) { return STEP(TOO_LOW & POSITIVE, TOO_LOW & NEGATIVE); }
CONVERSION(_rtn) { return STEP(TOO_HIGH & NEGATIVE, TOO_HIGH & POSITIVE); }
#endif

// The functions with a second result, for each address space but the private one, in which they are written.
// each SPACE: generic global local
// each S: half float double
// each N: 1 2 3 4 8 16

#define THROUGH_PRIVATE(type, name, ...) \
    type kept; \
    T result = name(__VA_ARGS__, &kept); \
    *second = kept; \
    return result;

BUILTIN T fract(T x, SPACE T *second) { THROUGH_PRIVATE(T, fract, x) }
BUILTIN T modf(T x, SPACE T *second) { THROUGH_PRIVATE(T, modf, x) }
BUILTIN T sincos(T x, SPACE T *second) { THROUGH_PRIVATE(T, sincos, x) }
BUILTIN T frexp(T x, SPACE VECTOR(int) *second) { THROUGH_PRIVATE(VECTOR(int), frexp, x) }
BUILTIN T lgamma_r(T x, SPACE VECTOR(int) *second) { THROUGH_PRIVATE(VECTOR(int), lgamma_r, x) }
BUILTIN T remquo(T x, T y, SPACE VECTOR(int) *second) { THROUGH_PRIVATE(VECTOR(int), remquo, x, y) }

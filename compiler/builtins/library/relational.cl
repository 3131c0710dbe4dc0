// Comparisons and classes of floats. Like the operators, they give 1 for a true scalar and -1 for a true element.
// each S: half float double
// each N: 1 2 3 4 8 16

#undef TRUTH
#if N == 1
#define TRUTH int
#else
#define TRUTH I
#endif

BUILTIN TRUTH isequal(T x, T y) { return x == y; }
BUILTIN TRUTH isnotequal(T x, T y) { return x != y; }
BUILTIN TRUTH isgreater(T x, T y) { return x > y; }
BUILTIN TRUTH isgreaterequal(T x, T y) { return x >= y; }
BUILTIN TRUTH isless(T x, T y) { return x < y; }
BUILTIN TRUTH islessequal(T x, T y) { return x <= y; }
BUILTIN TRUTH islessgreater(T x, T y) { return (x < y) | (x > y); }
BUILTIN TRUTH isordered(T x, T y) { return (x == x) & (y == y); }
BUILTIN TRUTH isunordered(T x, T y) { return (x != x) | (y != y); }
BUILTIN TRUTH isfinite(T x) { return ABS(x) < INF; }
BUILTIN TRUTH isinf(T x) { return ABS(x) == INF; }
BUILTIN TRUTH isnan(T x) { return x != x; }
BUILTIN TRUTH isnormal(T x) { return (ABS(x) >= LEAST_NORMAL) & (ABS(x) < INF); }
BUILTIN TRUTH signbit(T x) { return AS(I, x) < (I)0; }

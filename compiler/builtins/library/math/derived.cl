// The long maths functions are written for scalar floats and doubles. Here are their other overloads: a vector calls
// the scalar function for each element, and halves go through float.
// each S: half float double
// each N: 1 2 3 4 8 16

#undef DERIVE
#undef VALUE
#undef INTEGER
#if BITS == 16
#define VALUE(x) CONVERT(float, x)
#define INTEGER(n) n
#define DERIVE(call) return CONVERT(half, call);
#elif N > 1
#define VALUE(x) x[i]
#define INTEGER(n) n[i]
#define DERIVE(call) \
    T result = 0; \
    EACH_ELEMENT(i) result[i] = call; \
    return result;
#endif

#define UNARY(name) BUILTIN T name(T x) { DERIVE(name(VALUE(x))) }
#define BINARY(name) BUILTIN T name(T x, T y) { DERIVE(name(VALUE(x), VALUE(y))) }
#define WITH_INTEGER(name) BUILTIN T name(T x, VECTOR(int) n) { DERIVE(name(VALUE(x), INTEGER(n))) }

#if BITS == 16 || N > 1
UNARY(acos) UNARY(acosh) UNARY(acospi) UNARY(asin) UNARY(asinh) UNARY(asinpi) UNARY(atan) UNARY(atanh) UNARY(atanpi)
UNARY(cos) UNARY(cosh) UNARY(cospi) UNARY(sin) UNARY(sinh) UNARY(sinpi) UNARY(tan) UNARY(tanh) UNARY(tanpi)
UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(cbrt) UNARY(rsqrt) UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma)
BINARY(atan2) BINARY(atan2pi) BINARY(fmod) BINARY(remainder) BINARY(hypot) BINARY(pow) BINARY(powr)
WITH_INTEGER(pown) WITH_INTEGER(rootn)
#endif

#if BITS == 32 && N > 1
#define QUICK(arity, name) arity(native_##name) arity(half_##name)
QUICK(UNARY, cos) QUICK(UNARY, sin) QUICK(UNARY, tan) QUICK(UNARY, exp) QUICK(UNARY, exp2) QUICK(UNARY, exp10)
QUICK(UNARY, log) QUICK(UNARY, log2) QUICK(UNARY, log10) QUICK(UNARY, recip) QUICK(UNARY, rsqrt) QUICK(BINARY, powr)
#endif

#if BITS == 32
BUILTIN T native_sqrt(T x) { return SQRT(x); }
BUILTIN T half_sqrt(T x) { return SQRT(x); }
BUILTIN T native_divide(T x, T y) { return x / y; }
BUILTIN T half_divide(T x, T y) { return x / y; }
#endif

#if BITS == 16
BUILTIN T lgamma_r(T x, private VECTOR(int) *sign) { DERIVE(lgamma_r(VALUE(x), sign)) }
BUILTIN T remquo(T x, T y, private VECTOR(int) *quotient) { DERIVE(remquo(VALUE(x), VALUE(y), quotient)) }

BUILTIN T sincos(T x, private T *cosine) {
    VECTOR(float) wide_cosine, sine = sincos(VALUE(x), &wide_cosine);
    *cosine = CONVERT(half, wide_cosine);
    return CONVERT(half, sine);
}
#elif N > 1
#define DERIVE_BOTH(s, second, name, ...) \
    T result = 0; \
    VECTOR(s) seconds = 0; \
    EACH_ELEMENT(i) { \
        s element; \
        result[i] = name(__VA_ARGS__, &element); \
        seconds[i] = element; \
    } \
    *second = seconds; \
    return result;

BUILTIN T lgamma_r(T x, private VECTOR(int) *sign) { DERIVE_BOTH(int, sign, lgamma_r, x[i]) }
BUILTIN T remquo(T x, T y, private VECTOR(int) *quotient) { DERIVE_BOTH(int, quotient, remquo, x[i], y[i]) }
BUILTIN T sincos(T x, private T *cosine) { DERIVE_BOTH(S, cosine, sincos, x[i]) }
#endif

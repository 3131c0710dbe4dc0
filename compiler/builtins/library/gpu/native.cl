// The `native_` functions, on a GPU's special function unit.
// each S: float
// each N: 1 2 3 4 8 16

PURE float __cruller_native_exp2(float x);
PURE float __cruller_native_log2(float x);
PURE float __cruller_native_sin(float x);
PURE float __cruller_native_cos(float x);

#define AT(vector) ((private float *)&vector)[i]
#define BY_ELEMENT(formula) \
    T result = 0; \
    EACH_ELEMENT(i) AT(result) = formula; \
    return result;
#define UNARY(name, formula) BUILTIN T __gpu_native_##name(T x) { BY_ELEMENT(formula) }
#define BINARY(name, formula) BUILTIN T __gpu_native_##name(T x, T y) { BY_ELEMENT(formula) }

UNARY(exp2, __cruller_native_exp2(AT(x)))
UNARY(exp, __cruller_native_exp2(AT(x) * M_LOG2E_F))
UNARY(exp10, __cruller_native_exp2(AT(x) * (M_LN10_F / M_LN2_F)))
UNARY(log2, __cruller_native_log2(AT(x)))
UNARY(log, __cruller_native_log2(AT(x)) * M_LN2_F)
UNARY(log10, __cruller_native_log2(AT(x)) * (M_LN2_F / M_LN10_F))
UNARY(sin, __cruller_native_sin(AT(x)))
UNARY(cos, __cruller_native_cos(AT(x)))
UNARY(tan, __cruller_native_sin(AT(x)) * __cruller_native_recip(__cruller_native_cos(AT(x))))
UNARY(sqrt, __cruller_native_sqrt(AT(x)))
BINARY(divide, AT(x) * __cruller_native_recip(AT(y)))
BINARY(powr, __cruller_native_exp2(AT(y) * __cruller_native_log2(AT(x))))

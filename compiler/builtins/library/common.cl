// The common functions. Those that round more than once work on halves in float.
// each S: half float double
// each N: 1 2 3 4 8 16

// A NaN becomes the lower bound, as with fmax.
BUILTIN T clamp(T x, T low, T high) {
    T raised = PICK(x > low, x, low);
    return PICK(raised > high, high, raised);
}

BUILTIN T max(T x, T y) { return PICK(x < y, y, x); }
BUILTIN T min(T x, T y) { return PICK(y < x, y, x); }
BUILTIN T step(T edge, T x) { return PICK(x < edge, (T)0, (T)1); }
BUILTIN T sign(T x) { return PICK(x != x, (T)0, COPYSIGN(PICK(x == (T)0, (T)0, (T)1), x)); }

#if BITS == 16
#define WIDE(x) CONVERT(float, x)
BUILTIN T degrees(T x) { return CONVERT(S, degrees(WIDE(x))); }
BUILTIN T radians(T x) { return CONVERT(S, radians(WIDE(x))); }
BUILTIN T mix(T x, T y, T a) { return CONVERT(S, mix(WIDE(x), WIDE(y), WIDE(a))); }
BUILTIN T smoothstep(T from, T to, T x) { return CONVERT(S, smoothstep(WIDE(from), WIDE(to), WIDE(x))); }
#else
BUILTIN T degrees(T x) { return x * (S)(180 / M_PI); }
BUILTIN T radians(T x) { return x * (S)(M_PI / 180); }
BUILTIN T mix(T x, T y, T a) { return MAD(y - x, a, x); }

BUILTIN T smoothstep(T from, T to, T x) {
    T t = clamp((x - from) / (to - from), (T)0, (T)1);
    return t * t * MAD(t, (T)-2, (T)3);
}
#endif

#if N > 1
BUILTIN T clamp(T x, S low, S high) { return clamp(x, (T)low, (T)high); }
BUILTIN T max(T x, S y) { return max(x, (T)y); }
BUILTIN T min(T x, S y) { return min(x, (T)y); }
BUILTIN T mix(T x, T y, S a) { return mix(x, y, (T)a); }
BUILTIN T step(S edge, T x) { return step((T)edge, x); }
BUILTIN T smoothstep(S from, S to, T x) { return smoothstep((T)from, (T)to, x); }
#endif

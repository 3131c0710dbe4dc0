// The atomics of OpenCL C 2.0, with the float arithmetic of cl_ext_float_atomics. A wider scope and a stronger order
// are always right, so every scope is the widest, and an update is either relaxed or sequentially consistent.
// each SPACE: global local generic
// each S: int uint long ulong float double

#define OBJECT volatile SPACE CAT(atomic_, S) *p
#define WORD UNSIGNED_OF(S)
#define UNPACK(...) __VA_ARGS__
#define ORDERED(operation, ...) \
    (order == memory_order_relaxed ? operation(__VA_ARGS__, __ATOMIC_RELAXED) \
                                   : operation(__VA_ARGS__, __ATOMIC_SEQ_CST))

// Defines the short forms of a function, and opens the definition of the full one.
#define ATOMIC(result, name, parameters, arguments) \
    BUILTIN result name##_explicit(UNPACK parameters, memory_order order, memory_scope scope); \
    BUILTIN result name##_explicit(UNPACK parameters, memory_order order) { \
        return name##_explicit(UNPACK arguments, order, memory_scope_device); \
    } \
    BUILTIN result name parameters { return name##_explicit(UNPACK arguments, memory_order_seq_cst); } \
    BUILTIN result name##_explicit(UNPACK parameters, memory_order order, memory_scope scope)

#define FETCH(operation, operand) \
    ATOMIC(S, atomic_fetch_##operation, (OBJECT, operand x), (p, x)) { \
        return ORDERED(__atomic_fetch_##operation, (SPACE S *)p, (S)x); \
    }

BUILTIN void atomic_init(OBJECT, S x) { *(SPACE S *)p = x; }
ATOMIC(S, atomic_load, (OBJECT), (p)) { return AS(S, __atomic_load_n((SPACE WORD *)p, order)); }
ATOMIC(void, atomic_store, (OBJECT, S x), (p, x)) { __atomic_store_n((SPACE WORD *)p, AS(WORD, x), order); }
ATOMIC(S, atomic_exchange, (OBJECT, S x), (p, x)) {
    return AS(S, ORDERED(__atomic_exchange_n, (SPACE WORD *)p, AS(WORD, x)));
}

FETCH(add, S)
FETCH(sub, S)
FETCH(min, S)
FETCH(max, S)

#if !IS_FLOAT(S)
FETCH(and, S)
FETCH(or, S)
FETCH(xor, S)
#endif

// atomic_uintptr_t and atomic_intptr_t also take operands of the other sign.
#if !IS_FLOAT(S) && BITS == 64
#define OTHER_SIGN CAT(OTHER_SIGN_, S)
#define OTHER_SIGN_long ulong
#define OTHER_SIGN_ulong long
FETCH(add, OTHER_SIGN)
FETCH(sub, OTHER_SIGN)
FETCH(min, OTHER_SIGN)
FETCH(max, OTHER_SIGN)
FETCH(and, OTHER_SIGN)
FETCH(or, OTHER_SIGN)
FETCH(xor, OTHER_SIGN)
#endif

// atomic_flag is atomic_int.
#if !IS_FLOAT(S) && IS_SIGNED(S) && BITS == 32
ATOMIC(bool, atomic_flag_test_and_set, (OBJECT), (p)) { return atomic_exchange_explicit(p, 1, order); }
ATOMIC(void, atomic_flag_clear, (OBJECT), (p)) { atomic_store_explicit(p, 0, order); }
#endif

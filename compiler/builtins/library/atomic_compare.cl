// The compare-and-exchange functions of OpenCL C 2.0. As in atomic_c11.cl, scopes and orders are rounded up.
// each NAME: atomic_compare_exchange_strong atomic_compare_exchange_weak
// each SPACE: global local generic
// each EXPECTED_SPACE: private global local generic
// each S: int uint long ulong float double

#define IS_GENERIC(space) CAT(IS_GENERIC_, space)
#define IS_GENERIC_generic 1
#define WORD UNSIGNED_OF(S)
#define OPERANDS volatile SPACE CAT(atomic_, S) *p, EXPECTED_SPACE S *expected, S x
#define EXCHANGE(order) __atomic_compare_exchange_n((SPACE WORD *)p, &seen, AS(WORD, x), false, order, order)

#if IS_GENERIC(SPACE) == IS_GENERIC(EXPECTED_SPACE)
BUILTIN bool CAT(NAME, _explicit)(OPERANDS, memory_order success, memory_order failure) {
    WORD seen = AS(WORD, *expected);
    bool relaxed = (success == memory_order_relaxed) & (failure == memory_order_relaxed);
    bool exchanged = relaxed ? EXCHANGE(__ATOMIC_RELAXED) : EXCHANGE(__ATOMIC_SEQ_CST);
    if (!exchanged) *expected = AS(S, seen);
    return exchanged;
}

BUILTIN bool CAT(NAME, _explicit)(OPERANDS, memory_order success, memory_order failure, memory_scope scope) {
    return CAT(NAME, _explicit)(p, expected, x, success, failure);
}

BUILTIN bool NAME(OPERANDS) { return CAT(NAME, _explicit)(p, expected, x, memory_order_seq_cst, memory_order_seq_cst); }
#endif

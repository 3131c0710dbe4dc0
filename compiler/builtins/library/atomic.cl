// The atomics of OpenCL 1.x, under both of their prefixes. The specification asks for no ordering, but programs build
// locks from the exchanges, so those are ordered.
// each PREFIX: atomic_ atom_
// each S: int uint long ulong float
// each SPACE: global local generic

#define ATOMIC(name, ...) BUILTIN S CAT(PREFIX, name)(volatile SPACE S *p, ##__VA_ARGS__)
#define FETCH(operation, x) __atomic_fetch_##operation((SPACE S *)p, x, __ATOMIC_RELAXED)

ATOMIC(xchg, S x) {
    return AS(S, __atomic_exchange_n((SPACE UNSIGNED_OF(S) *)p, AS(UNSIGNED_OF(S), x), __ATOMIC_ACQ_REL));
}

#if !IS_FLOAT(S)
ATOMIC(add, S x) { return FETCH(add, x); }
ATOMIC(sub, S x) { return FETCH(sub, x); }
ATOMIC(inc) { return FETCH(add, 1); }
ATOMIC(dec) { return FETCH(sub, 1); }
ATOMIC(min, S x) { return FETCH(min, x); }
ATOMIC(max, S x) { return FETCH(max, x); }
ATOMIC(and, S x) { return FETCH(and, x); }
ATOMIC(or, S x) { return FETCH(or, x); }
ATOMIC(xor, S x) { return FETCH(xor, x); }

ATOMIC(cmpxchg, S expected, S x) {
    __atomic_compare_exchange_n((SPACE S *)p, &expected, x, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return expected;
}
#endif

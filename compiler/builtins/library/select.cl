// The relational functions that look at bits: select, bitselect, any and all.
// each S: char uchar short ushort int uint long ulong half float double
// each N: 1 2 3 4 8 16

BUILTIN T bitselect(T a, T b, T mask) { return AS(T, (U)(AS(U, a) ^ ((AS(U, a) ^ AS(U, b)) & AS(U, mask)))); }

#if N == 1
BUILTIN T select(T a, T b, I choice) { return PICK(choice, b, a); }
#else
BUILTIN T select(T a, T b, I choice) { return bitselect(a, b, AS(T, choice < (I)0)); }
#endif
BUILTIN T select(T a, T b, U choice) { return select(a, b, AS(I, choice)); }

#if IS_SIGNED(S) && !IS_FLOAT(S) && N == 1
BUILTIN int any(T x) { return x < 0; }
BUILTIN int all(T x) { return x < 0; }
#elif IS_SIGNED(S) && !IS_FLOAT(S)
BUILTIN int any(T x) {
    S merged = 0;
    EACH_ELEMENT(i) merged |= x[i];
    return merged < 0;
}

BUILTIN int all(T x) {
    S merged = -1;
    EACH_ELEMENT(i) merged &= x[i];
    return merged < 0;
}
#endif

// shuffle and shuffle2, from M elements to N. With a constant mask they fold to one shuffle.
// each S: char uchar short ushort int uint long ulong half float double
// each M: 2 4 8 16
// each N: 2 4 8 16

BUILTIN T shuffle(CAT(S, M) x, U mask) {
    T result = 0;
    EACH_ELEMENT(i) result[i] = x[(uint)mask[i] % M];
    return result;
}

BUILTIN T shuffle2(CAT(S, M) x, CAT(S, M) y, U mask) {
    return PICK((mask & (U)M) == (U)0, shuffle(x, mask), shuffle(y, mask));
}

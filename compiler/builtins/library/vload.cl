// vloadN and vstoreN: each is one vector access, aligned as an element is. The index is taken as signed,
// because programs do pass negative ones.
// each SPACE: private global local constant generic
// each S: char uchar short ushort int uint long ulong half float double
// each N: 2 3 4 8 16

#include "unaligned.h"

BUILTIN T CAT(vload, N)(size_t index, const SPACE S *p) { return LOAD(S, p + (long)index * N); }

#if IS_WRITABLE(SPACE)
BUILTIN void CAT(vstore, N)(T x, size_t index, SPACE S *p) { STORE(S, x, p + (long)index * N); }
#endif

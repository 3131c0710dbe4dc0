// Loads and stores of halves that are floats or doubles in registers. The aligned forms step over three as four.
// each SPACE: private global local constant generic
// each N: 1 2 3 4 8 16

#include "unaligned.h"

#define ALIGNED_STEP (N == 3 ? 4 : N)

#define VLOAD_HALF(name, step) \
    BUILTIN VECTOR(float) VECTOR(name)(size_t index, const SPACE half *p) { \
        VECTOR(half) stored = LOAD(half, p + (long)index * step); \
        return CONVERT(float, stored); \
    }

#define VSTORE_HALF(name, step, s, mode) \
    BUILTIN void CAT(VECTOR(name), mode)(VECTOR(s) x, size_t index, SPACE half *p) { \
        STORE(half, CAT3(convert_, VECTOR(half), mode)(x), p + (long)index * step); \
    }

#define VSTORE_HALF_IN_EVERY_MODE(name, step, s) \
    VSTORE_HALF(name, step, s, ) \
    VSTORE_HALF(name, step, s, _rte) \
    VSTORE_HALF(name, step, s, _rtz) \
    VSTORE_HALF(name, step, s, _rtp) \
    VSTORE_HALF(name, step, s, _rtn)

VLOAD_HALF(vload_half, N)
VLOAD_HALF(vloada_half, ALIGNED_STEP)

#if IS_WRITABLE(SPACE)
VSTORE_HALF_IN_EVERY_MODE(vstore_half, N, float)
VSTORE_HALF_IN_EVERY_MODE(vstore_half, N, double)
VSTORE_HALF_IN_EVERY_MODE(vstorea_half, ALIGNED_STEP, float)
VSTORE_HALF_IN_EVERY_MODE(vstorea_half, ALIGNED_STEP, double)
#endif

// Work-group functions for sub-groups that run at the same time: each leaves its total in local memory, and after a
// barrier all combine the totals in the same order. A second barrier frees the memory for the next function.
// each S: int uint long ulong half float double

#include "collective/collective.h"

// Room for 33 longs, which the front end adds to the kernel's local memory. No GPU has more than 32 sub-groups.
PURE local uchar *__cruller_collective_memory(void);

#define TOTALS ((local S *)__cruller_collective_memory())
#define EACH_TOTAL(i) for (uint i = 1; i < sub_groups_in(GROUP_SIZE(local_size)); i++)
#define BARRIER __cruller_barrier(CLK_LOCAL_MEM_FENCE)

#define COMBINE_add(a, b) ((S)((a) + (b)))
#define COMBINE_min(a, b) BY_KIND(MIN, MIN, FMIN)(a, b)
#define COMBINE_max(a, b) BY_KIND(MAX, MAX, FMAX)(a, b)

#define REDUCE(op) \
    COLLECTIVE S __gpu_work_group_reduce_##op(S x) { \
        x = ACROSS(reduce, op, x); \
        if (LANE == 0) TOTALS[SUB_GROUP] = x; \
        BARRIER; \
        S result = TOTALS[0]; \
        EACH_TOTAL(i) result = COMBINE_##op(result, TOTALS[i]); \
        BARRIER; \
        return result; \
    }

// Only the last sub-group may be short, and no other needs its total.
#define SCAN(op, name, kind) \
    COLLECTIVE S __gpu_work_group_scan_##name##_##op(S x) { \
        S own = ACROSS(kind, op, x); \
        if (LANE == SIZE - 1) TOTALS[SUB_GROUP] = TOTAL_##name(op, own, x); \
        BARRIER; \
        S before = TOTALS[0]; \
        EACH_TOTAL(i) before = PICK(i < SUB_GROUP, COMBINE_##op(before, TOTALS[i]), before); \
        BARRIER; \
        return PICK(SUB_GROUP == 0, own, COMBINE_##op(before, own)); \
    }
#define TOTAL_inclusive(op, own, x) own
#define TOTAL_exclusive(op, own, x) COMBINE_##op(own, x)

#define ARITHMETIC(op) REDUCE(op) SCAN(op, inclusive, inclusivescan) SCAN(op, exclusive, exclusivescan)

ARITHMETIC(add)
ARITHMETIC(min)
ARITHMETIC(max)

COLLECTIVE S __gpu_work_group_broadcast(S x, size_t id) {
    if (SUB_GROUP * SIZE + LANE == (uint)id) TOTALS[0] = x;
    BARRIER;
    S result = TOTALS[0];
    BARRIER;
    return result;
}

COLLECTIVE S __gpu_work_group_broadcast(S x, size_t id_x, size_t id_y) {
    return __gpu_work_group_broadcast(x, id_y * __cruller_local_size(0) + id_x);
}

COLLECTIVE S __gpu_work_group_broadcast(S x, size_t id_x, size_t id_y, size_t id_z) {
    return __gpu_work_group_broadcast(x, id_x, id_z * __cruller_local_size(1) + id_y);
}

#if BITS == 32 && IS_SIGNED(S) && !IS_FLOAT(S)
COLLECTIVE int __gpu_work_group_all(int predicate) { return __gpu_work_group_reduce_min((int)(predicate != 0)); }
COLLECTIVE int __gpu_work_group_any(int predicate) { return __gpu_work_group_reduce_max((int)(predicate != 0)); }
#endif

// Work-group functions: a step within each sub-group, then one from sub-group to sub-group through local memory.
// each S: int uint long ulong half float double
//
// Between two barriers a group's sub-groups run in turn, so each hands its share to the next, and a function takes
// one barrier. Only the last sub-group writes the result, when all have read the one before.

#include "collective.h"

// Room for 33 longs, which the front end adds to the kernel's local memory.
PURE local uchar *__cruller_collective_memory(void);

// What is handed on differs within the group at one address, which the compiler assumes only of volatile memory.
#define HANDED ((volatile local S *)__cruller_collective_memory())
#define RESULT (*(local S *)(__cruller_collective_memory() + 32 * sizeof(long)))
#define IS_FIRST (SUB_GROUP == 0)
#define IS_LAST ((SUB_GROUP + 1) * SIZE >= GROUP_SIZE(local_size))
#define AFTER_ALL(x) (__cruller_barrier(CLK_LOCAL_MEM_FENCE), x)

#define COMBINE_add(a, b) ((S)((a) + (b)))
#define COMBINE_min(a, b) BY_KIND(MIN, MIN, FMIN)(a, b)
#define COMBINE_max(a, b) BY_KIND(MAX, MAX, FMAX)(a, b)

// Each lane has a total of its own, so only the last sub-group, which may be short, looks across lanes.
#define REDUCE(op) \
    COLLECTIVE S work_group_reduce_##op(S x) { \
        if (!IS_LAST) { \
            HANDED[LANE] = PICK(IS_FIRST, x, COMBINE_##op(HANDED[LANE], x)); \
        } else { \
            if (!IS_FIRST) { \
                x = COMBINE_##op(HANDED[LANE], x); \
                for (uint skip = own_size(); RARELY(skip < SIZE); skip += own_size()) \
                    if (LANE + skip < SIZE) x = COMBINE_##op(HANDED[LANE + skip], x); \
            } \
            RESULT = ACROSS(reduce, op, x); \
        } \
        return AFTER_ALL(RESULT); \
    }

#define SCAN(op, name, kind) \
    COLLECTIVE S work_group_scan_##name##_##op(S x) { \
        S before = *HANDED, own = ACROSS(kind, op, x), total = SHUFFLE(ACROSS(inclusivescan, op, x), SIZE - 1); \
        *HANDED = PICK(IS_FIRST, total, COMBINE_##op(before, total)); \
        own = PICK(IS_FIRST, own, COMBINE_##op(before, own)); \
        return AFTER_ALL(own); \
    }

#define ARITHMETIC(op) REDUCE(op) SCAN(op, inclusive, inclusivescan) SCAN(op, exclusive, exclusivescan)

ARITHMETIC(add)
ARITHMETIC(min)
ARITHMETIC(max)

COLLECTIVE S work_group_broadcast(S x, size_t id) {
    if (SUB_GROUP == (uint)id / SIZE) *HANDED = SHUFFLE(x, id);
    if (IS_LAST) RESULT = *HANDED;
    return AFTER_ALL(RESULT);
}

COLLECTIVE S work_group_broadcast(S x, size_t id_x, size_t id_y) {
    return work_group_broadcast(x, id_y * __cruller_local_size(0) + id_x);
}

COLLECTIVE S work_group_broadcast(S x, size_t id_x, size_t id_y, size_t id_z) {
    return work_group_broadcast(x, id_x, id_z * __cruller_local_size(1) + id_y);
}

#if BITS == 32 && IS_SIGNED(S) && !IS_FLOAT(S)
COLLECTIVE int work_group_all(int predicate) { return work_group_reduce_min((int)(predicate != 0)); }
COLLECTIVE int work_group_any(int predicate) { return work_group_reduce_max((int)(predicate != 0)); }
#endif

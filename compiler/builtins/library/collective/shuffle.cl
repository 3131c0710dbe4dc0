// Values that go from one work-item of a sub-group to another.
// each S: char uchar short ushort int uint long ulong half float double
// each N: 1 2 3 4 8 16

#include "collective.h"

HELPER T from(T x, uint index) {
#if N == 1
    return SHUFFLE(x, index);
#else
    EACH_ELEMENT(i) x[i] = SHUFFLE(x[i], index);
    return x;
#endif
}

COLLECTIVE T sub_group_broadcast(T x, uint index) { return from(x, index); }
COLLECTIVE T sub_group_non_uniform_broadcast(T x, uint index) { return from(x, index); }

#if N == 1
COLLECTIVE T sub_group_broadcast_first(T x) { return from(x, FIRST_LANE); }
COLLECTIVE int sub_group_non_uniform_all_equal(T x) { return __cruller_ballot(x != from(x, FIRST_LANE)) == 0; }

COLLECTIVE T sub_group_shuffle(T x, uint index) { return from(x, index); }
COLLECTIVE T sub_group_shuffle_xor(T x, uint mask) { return from(x, LANE ^ mask); }
COLLECTIVE T sub_group_shuffle_up(T x, uint delta) { return from(x, LANE - delta); }
COLLECTIVE T sub_group_shuffle_down(T x, uint delta) { return from(x, LANE + delta); }
COLLECTIVE T sub_group_rotate(T x, int delta) { return from(x, LANE + delta); }

COLLECTIVE T sub_group_clustered_rotate(T x, int delta, uint cluster) {
    return from(x, (LANE & -cluster) + ((LANE + delta) & (cluster - 1)));
}
#endif

#if BITS == 32 || (N == 1 && (BITS == 64 || IS_FLOAT(S)))
COLLECTIVE T intel_sub_group_shuffle(T x, uint index) { return from(x, index); }
COLLECTIVE T intel_sub_group_shuffle_xor(T x, uint mask) { return from(x, LANE ^ mask); }

COLLECTIVE T intel_sub_group_shuffle_down(T current, T next, uint delta) {
    return PICK(LANE + delta < SIZE, from(current, LANE + delta), from(next, LANE + delta));
}

COLLECTIVE T intel_sub_group_shuffle_up(T previous, T current, uint delta) {
    return PICK(delta <= LANE, from(current, LANE - delta), from(previous, LANE - delta));
}
#endif

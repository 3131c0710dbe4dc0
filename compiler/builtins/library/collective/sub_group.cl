// What a work-item asks about its sub-group: its place, votes and ballots.

#include "collective.h"

BUILTIN uint get_max_sub_group_size(void) { return SIZE; }
BUILTIN uint get_sub_group_size(void) { return own_size(); }
BUILTIN uint get_num_sub_groups(void) { return sub_groups_in(GROUP_SIZE(local_size)); }
BUILTIN uint get_enqueued_num_sub_groups(void) { return sub_groups_in(GROUP_SIZE(enqueued_local_size)); }
BUILTIN uint get_sub_group_id(void) { return SUB_GROUP; }
BUILTIN uint get_sub_group_local_id(void) { return LANE; }

COLLECTIVE void sub_group_barrier(cl_mem_fence_flags flags) {
    __atomic_signal_fence(__ATOMIC_ACQ_REL);
    __cruller_sub_group_barrier();
}

COLLECTIVE void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    __atomic_thread_fence(__ATOMIC_RELEASE);
    __cruller_sub_group_barrier();
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

COLLECTIVE int sub_group_all(int predicate) { return __cruller_ballot(!predicate) == 0; }
COLLECTIVE int sub_group_any(int predicate) { return __cruller_ballot(predicate) != 0; }
COLLECTIVE int sub_group_non_uniform_all(int predicate) { return sub_group_all(predicate); }
COLLECTIVE int sub_group_non_uniform_any(int predicate) { return sub_group_any(predicate); }
COLLECTIVE int sub_group_elect(void) { return LANE == FIRST_LANE; }

// A ballot has no bits beyond its first element.
HELPER uint4 ballot(uint bits) { return (uint4)(bits, 0, 0, 0); }
HELPER uint below(void) { return (1u << LANE) - 1; }
HELPER uint through(void) { return (2u << LANE) - 1; }
HELPER uint everyone(void) { return UINT_MAX >> (32 - SIZE); }

COLLECTIVE uint4 sub_group_ballot(int predicate) { return ballot(__cruller_ballot(predicate)); }
BUILTIN int sub_group_inverse_ballot(uint4 bits) { return bits.x >> LANE & 1; }
BUILTIN int sub_group_ballot_bit_extract(uint4 bits, uint index) { return bits[index / 32 % 4] >> index & 1; }
BUILTIN uint sub_group_ballot_bit_count(uint4 bits) { return __builtin_popcount(bits.x & everyone()); }
BUILTIN uint sub_group_ballot_inclusive_scan(uint4 bits) { return __builtin_popcount(bits.x & through()); }
BUILTIN uint sub_group_ballot_exclusive_scan(uint4 bits) { return __builtin_popcount(bits.x & below()); }
BUILTIN uint sub_group_ballot_find_lsb(uint4 bits) { return __builtin_ctzg(bits.x & everyone(), -1); }
BUILTIN uint sub_group_ballot_find_msb(uint4 bits) { return 31 - __builtin_clzg(bits.x & everyone(), 32); }

BUILTIN uint4 get_sub_group_eq_mask(void) { return ballot(1u << LANE); }
BUILTIN uint4 get_sub_group_ge_mask(void) { return ballot(everyone() & ~below()); }
BUILTIN uint4 get_sub_group_gt_mask(void) { return ballot(everyone() & ~through()); }
BUILTIN uint4 get_sub_group_le_mask(void) { return ballot(through()); }
BUILTIN uint4 get_sub_group_lt_mask(void) { return ballot(below()); }

// Reductions and scans within a sub-group.
// each S: char uchar short ushort int uint long ulong half float double

#include "collective.h"

// The size of a cluster is a constant, so one of these is left.
#define CLUSTERED(op, x, size) \
    PICK(size <= 1, (S)(x), PICK(size == 2, ACROSS(reduce2, op, x), PICK(size == 4, ACROSS(reduce4, op, x), \
    PICK(size == 8, ACROSS(reduce8, op, x), PICK(size == 16, ACROSS(reduce16, op, x), ACROSS(reduce, op, x))))))

#define ARITHMETIC(prefix, name, op, operand, mask) \
    COLLECTIVE S prefix##reduce_##name(S x) { return ACROSS(reduce, op, operand); } \
    COLLECTIVE S prefix##scan_inclusive_##name(S x) { return ACROSS(inclusivescan, op, operand); } \
    COLLECTIVE S prefix##scan_exclusive_##name(S x) { return ACROSS(exclusivescan, op, operand) mask; }

#define EXTENDED(name, op, operand, mask) \
    ARITHMETIC(sub_group_non_uniform_, name, op, operand, mask) \
    COLLECTIVE S sub_group_clustered_reduce_##name(S x, uint size) { return CLUSTERED(op, operand, size); }

#define CORE(op) ARITHMETIC(sub_group_, op, op, x, ) EXTENDED(op, op, x, )

CORE(add)
CORE(min)
CORE(max)
EXTENDED(mul, mul, x, )

#if !IS_FLOAT(S)
EXTENDED(and, and, x, )
EXTENDED(or, or, x, )
EXTENDED(xor, xor, x, )
#endif

#if BITS == 32 && IS_SIGNED(S) && !IS_FLOAT(S)
EXTENDED(logical_and, and, x != 0, & 1)
EXTENDED(logical_or, or, x != 0, )
EXTENDED(logical_xor, xor, x != 0, )
#endif

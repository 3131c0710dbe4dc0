// The primitives of sub-groups, and the vocabulary of the collectives' templates.

#pragma once

#define CONVERGENT __attribute__((convergent))
#define COLLECTIVE BUILTIN CONVERGENT

// The most work-items in a sub-group: a constant of the kernel, and a power of two up to 32.
PURE uint __cruller_sub_group_size(void);
PURE size_t __cruller_sub_group_id(void);
PURE size_t __cruller_sub_group_local_id(void);
PURE CONVERGENT uint __cruller_ballot(bool condition);
CONVERGENT void __cruller_sub_group_barrier(void);

#define SIZE __cruller_sub_group_size()
#define LANE ((uint)__cruller_sub_group_local_id())
#define SUB_GROUP ((uint)__cruller_sub_group_id())
#define GROUP_SIZE(query) ((uint)__cruller_##query(0) * (uint)__cruller_##query(1) * (uint)__cruller_##query(2))
#define FIRST_LANE ((uint)__builtin_ctz(__cruller_ballot(true)))

HELPER uint sub_groups_in(uint items) { return (items + SIZE - 1) / SIZE; }
HELPER uint own_size(void) { return MIN(SIZE, GROUP_SIZE(local_size) - SUB_GROUP * SIZE); }

// A primitive that is declared where it is used, since it has an overload for each type.
#define PRIMITIVE(name, parameters, ...) \
    ({ PURE COLLECTIVE S name parameters; name(__VA_ARGS__); })

// The scalar of the work-item `index % SIZE`.
#define SHUFFLE(x, index) PRIMITIVE(__cruller_sub_group_shuffle, (S, uint), (S)(x), (uint)(index))

// Combines the active work-items' values. `kind` and the operation's name are those of the IR.
#define ACROSS(kind, op, x) PRIMITIVE(CAT3(__cruller_collective_, kind##_, NAME_##op), (S), (S)(x))

#define KIND_00(as_unsigned, as_signed, as_float) as_unsigned
#define KIND_01(as_unsigned, as_signed, as_float) as_signed
#define KIND_11(as_unsigned, as_signed, as_float) as_float
#define CALL(macro, ...) macro(__VA_ARGS__)
#define BY_KIND(...) CALL(CAT3(KIND_, IS_FLOAT(S), IS_SIGNED(S)), __VA_ARGS__)
#define NAME_add BY_KIND(add, add, fadd)
#define NAME_mul BY_KIND(mul, mul, fmul)
#define NAME_min BY_KIND(umin, smin, fmin)
#define NAME_max BY_KIND(umax, smax, fmax)
#define NAME_and and
#define NAME_or or
#define NAME_xor xor

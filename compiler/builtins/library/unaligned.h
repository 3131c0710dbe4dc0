// Access to N elements of type s that are aligned only as one element is.
//
// clang would widen a plain access to three elements to four. The optimiser turns these copies into vector accesses of
// the right length.

#define IS_WRITABLE(space) !CAT(IS_READ_ONLY_, space)
#define IS_READ_ONLY_constant 1

#define LOAD(s, p) ({ VECTOR(s) loaded = 0; __builtin_memcpy(&loaded, p, N * sizeof(s)); loaded; })
#define STORE(s, x, p) ({ VECTOR(s) stored = (x); __builtin_memcpy(p, &stored, N * sizeof(s)); })

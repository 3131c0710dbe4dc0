// The built-in functions that random kernels call, for a host program that runs one work-item at a time.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

size_t host_global_id(int), host_local_id(int), host_group_id(int), host_global_offset(int);
size_t host_global_size(int), host_local_size(int), host_num_groups(int);
void host_barrier(void);
#define get_global_id host_global_id
#define get_local_id host_local_id
#define get_group_id host_group_id
#define get_global_offset host_global_offset
#define get_global_size host_global_size
#define get_local_size host_local_size
#define get_num_groups host_num_groups
#define barrier(flags) host_barrier()

size_t host_linear_id(void), host_group_size(void);
uint host_combine(uint offered, char op, size_t first, size_t end);
#define get_sub_group_id() (uint)(host_linear_id() / SUB_GROUP_SIZE)
#define get_sub_group_local_id() (uint)(host_linear_id() % SUB_GROUP_SIZE)
#define get_sub_group_size() (uint)(SUB_END - SUB_START)
#define SUB_START (host_linear_id() - get_sub_group_local_id())
#define SUB_END min(SUB_START + SUB_GROUP_SIZE, host_group_size())
#define WORK_START 0
#define WORK_END host_group_size()
#define sub_group_shuffle(x, from) ({ size_t at = SUB_START + (from); host_combine(x, '+', at, at + 1); })
#define work_group_broadcast(x, ...) host_combine(x, '+', WORK_END - 1, WORK_END)

#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define clamp(x, low, high) min(max(x, low), high)
#define add_sat __builtin_elementwise_add_sat
#define sub_sat __builtin_elementwise_sub_sat
#define popcount __builtin_elementwise_popcount
#define clz(x) count_zeros(x)
#define rotate(x, count) ({ __auto_type whole = x; __builtin_elementwise_fshl(whole, whole, count); })
#define fabs __builtin_elementwise_abs
#define floor __builtin_elementwise_floor
#define sqrt __builtin_elementwise_sqrt
#define fma __builtin_elementwise_fma
#define fmin __builtin_elementwise_minnum
#define fmax __builtin_elementwise_maxnum
#define mul_hi high_half

#define OVERLOAD static inline __attribute__((overloadable))
#define EACH_LANE(T, S, N, value) T out; for (int i = 0; i < N; i++) ((S *)&out)[i] = value;
#define LANE(S, vector) ((S *)&vector)[i]

#define SATURATE(exact, T, S, N, low, high) ({ \
    __auto_type in = exact; \
    EACH_LANE(T, S, N, LANE(double, in) != LANE(double, in) ? 0 : LANE(double, in) <= low ? low \
                       : LANE(double, in) >= high ? high : (S)LANE(double, in)) \
    out; })

#define INTEGER(T, S, N) \
    OVERLOAD T high_half(T a, T b) { \
        EACH_LANE(T, S, N, (unsigned __int128)LANE(S, a) * LANE(S, b) >> 8 * sizeof(S)) \
        return out; \
    } \
    OVERLOAD T count_zeros(T a) { \
        EACH_LANE(T, S, N, LANE(S, a) ? __builtin_clzl((ulong)LANE(S, a) << (64 - 8 * sizeof(S))) : 8 * sizeof(S)) \
        return out; \
    }
#define INTEGERS(S) INTEGER(S, S, 1) INTEGER(S##2, S, 2) INTEGER(S##3, S, 3) \
    INTEGER(S##4, S, 4) INTEGER(S##8, S, 8) INTEGER(S##16, S, 16)
INTEGERS(char) INTEGERS(uchar) INTEGERS(short) INTEGERS(ushort)
INTEGERS(int) INTEGERS(uint) INTEGERS(long) INTEGERS(ulong)

#define LOAD(N, index, pointer) ({ \
    __auto_type from = (pointer) + (size_t)(index) * N; \
    __auto_type first = *from; \
    __typeof_unqual__(first) __attribute__((ext_vector_type(N))) loaded; \
    for (int i = 0; i < N; i++) loaded[i] = from[i]; \
    loaded; })
#define STORE(N, value, index, pointer) ({ \
    __auto_type stored = value; \
    __auto_type to = (pointer) + (size_t)(index) * N; \
    for (int i = 0; i < N; i++) to[i] = stored[i]; })
#define vload2(...) LOAD(2, __VA_ARGS__)
#define vload3(...) LOAD(3, __VA_ARGS__)
#define vload4(...) LOAD(4, __VA_ARGS__)
#define vload8(...) LOAD(8, __VA_ARGS__)
#define vload16(...) LOAD(16, __VA_ARGS__)
#define vstore2(...) STORE(2, __VA_ARGS__)
#define vstore3(...) STORE(3, __VA_ARGS__)
#define vstore4(...) STORE(4, __VA_ARGS__)
#define vstore8(...) STORE(8, __VA_ARGS__)
#define vstore16(...) STORE(16, __VA_ARGS__)

#define atomic_add(...) __atomic_fetch_add(__VA_ARGS__, 0)
#define atomic_sub(...) __atomic_fetch_sub(__VA_ARGS__, 0)
#define atomic_min(...) __atomic_fetch_min(__VA_ARGS__, 0)
#define atomic_max(...) __atomic_fetch_max(__VA_ARGS__, 0)
#define atomic_and(...) __atomic_fetch_and(__VA_ARGS__, 0)
#define atomic_or(...) __atomic_fetch_or(__VA_ARGS__, 0)
#define atomic_xor(...) __atomic_fetch_xor(__VA_ARGS__, 0)
#define atom_add atomic_add
#define atom_sub atomic_sub
#define atom_min atomic_min
#define atom_max atomic_max
#define atom_and atomic_and
#define atom_or atomic_or
#define atom_xor atomic_xor

// Copies between global and local memory, which the work-items of a group share out. All of them pass the same
// arguments, and wait_group_events is a barrier.
// each S: char uchar short ushort int uint long ulong half float double
// each N: 1 2 3 4 8 16

// Three elements are copied with their padding.
#undef PADDED
#if N == 3
#define PADDED CAT(S, 4)
#else
#define PADDED T
#endif

#define COPIES(to_space, to_stride, from_space, from_stride) \
    BUILTIN event_t async_work_group_strided_copy(to_space T *to, const from_space T *from, size_t count, \
                                                  size_t stride, event_t event) { \
        size_t group = __cruller_local_size(0) * __cruller_local_size(1) * __cruller_local_size(2); \
        for (size_t i = get_local_linear_id(); i < count; i += group) \
            ((to_space PADDED *)to)[i * to_stride] = ((const from_space PADDED *)from)[i * from_stride]; \
        return event; \
    } \
    BUILTIN event_t async_work_group_copy(to_space T *to, const from_space T *from, size_t count, event_t event) { \
        return async_work_group_strided_copy(to, from, count, 1, event); \
    }

COPIES(local, 1, global, stride)
COPIES(global, stride, local, 1)

// Only a hint.
BUILTIN void prefetch(const global T *p, size_t count) {}

// Copies between global and local memory, which the work-items of a group share out. All of them pass the same
// arguments, and wait_group_events is a barrier.
// each S: char uchar short ushort int uint long ulong half float double
// each N: 1 2 3 4 8 16

#define COPY_SHARE(to_stride, from_stride) \
    size_t group = __cruller_local_size(0) * __cruller_local_size(1) * __cruller_local_size(2); \
    for (size_t i = get_local_linear_id(); i < count; i += group) \
        to[i * to_stride] = from[i * from_stride]; \
    return event;

#if N == 3
// The padding is copied too.
#define AS_FOUR(space, p) (space CAT(S, 4) *)p
BUILTIN event_t async_work_group_strided_copy(local T *to, const global T *from, size_t count, size_t stride, event_t event) {
    return async_work_group_strided_copy(AS_FOUR(local, to), AS_FOUR(const global, from), count, stride, event);
}

BUILTIN event_t async_work_group_strided_copy(global T *to, const local T *from, size_t count, size_t stride, event_t event) {
    return async_work_group_strided_copy(AS_FOUR(global, to), AS_FOUR(const local, from), count, stride, event);
}
#else
BUILTIN event_t async_work_group_strided_copy(local T *to, const global T *from, size_t count, size_t stride, event_t event) {
    COPY_SHARE(1, stride)
}

BUILTIN event_t async_work_group_strided_copy(global T *to, const local T *from, size_t count, size_t stride, event_t event) {
    COPY_SHARE(stride, 1)
}
#endif

BUILTIN event_t async_work_group_copy(local T *to, const global T *from, size_t count, event_t event) {
    return async_work_group_strided_copy(to, from, count, 1, event);
}

BUILTIN event_t async_work_group_copy(global T *to, const local T *from, size_t count, event_t event) {
    return async_work_group_strided_copy(to, from, count, 1, event);
}

// Only a hint.
BUILTIN void prefetch(const global T *p, size_t count) {}

// Work-item functions, barriers and fences.

#define BY_DIMENSION(query, beyond) \
    BUILTIN size_t get_##query(uint dimension) { \
        size_t x = __cruller_##query(0), y = __cruller_##query(1), z = __cruller_##query(2); \
        return PICK(dimension == 0, x, PICK(dimension == 1, y, PICK(dimension == 2, z, beyond))); \
    }

BY_DIMENSION(global_id, 0)
BY_DIMENSION(local_id, 0)
BY_DIMENSION(group_id, 0)
BY_DIMENSION(global_offset, 0)
BY_DIMENSION(global_size, 1)
BY_DIMENSION(local_size, 1)
BY_DIMENSION(enqueued_local_size, 1)
BY_DIMENSION(num_groups, 1)

BUILTIN uint get_work_dim(void) { return __cruller_work_dim(); }

HELPER size_t from_offset(uint dimension) { return get_global_id(dimension) - get_global_offset(dimension); }

BUILTIN size_t get_global_linear_id(void) {
    return (from_offset(2) * get_global_size(1) + from_offset(1)) * get_global_size(0) + from_offset(0);
}

BUILTIN size_t get_local_linear_id(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

BUILTIN void barrier(cl_mem_fence_flags flags) { __cruller_barrier(flags); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { __cruller_barrier(flags); }

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    bool beyond_group = scope == memory_scope_device || scope == memory_scope_all_svm_devices;
    if (beyond_group) __atomic_thread_fence(__ATOMIC_RELEASE);
    __cruller_barrier(flags);
    if (beyond_group) __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

BUILTIN void mem_fence(cl_mem_fence_flags flags) { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { __atomic_thread_fence(__ATOMIC_ACQUIRE); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { __atomic_thread_fence(__ATOMIC_RELEASE); }

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    __atomic_thread_fence(order);
}

// Each work-item has done its share of a copy by the time the call returns, so only the others are waited for.
#define WAIT_GROUP_EVENTS(space) \
    BUILTIN __attribute__((convergent)) void wait_group_events(int count, space event_t *events) { \
        __cruller_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); \
    }

WAIT_GROUP_EVENTS(private)
WAIT_GROUP_EVENTS(generic)

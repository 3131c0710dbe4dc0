// A fence that only the work-group can notice is far cheaper on a GPU than one for the whole device.

#include "collective/collective.h"

void __cruller_group_fence(void);

HELPER void fence(bool beyond_group) {
    if (beyond_group) __atomic_thread_fence(__ATOMIC_ACQ_REL);
    else __cruller_group_fence();
}

HELPER bool leaves_group(cl_mem_fence_flags flags, memory_scope scope) {
    return (flags & ~CLK_LOCAL_MEM_FENCE) && (scope == memory_scope_device || scope == memory_scope_all_svm_devices);
}

// Programs pass data between groups with these, though OpenCL 1.2 does not promise that they may.
BUILTIN void __gpu_mem_fence(cl_mem_fence_flags flags) { fence(leaves_group(flags, memory_scope_device)); }
BUILTIN void __gpu_read_mem_fence(cl_mem_fence_flags flags) { __gpu_mem_fence(flags); }
BUILTIN void __gpu_write_mem_fence(cl_mem_fence_flags flags) { __gpu_mem_fence(flags); }

BUILTIN void __gpu_atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    if (order != memory_order_relaxed) fence(leaves_group(flags, scope));
}

COLLECTIVE void __gpu_sub_group_barrier(cl_mem_fence_flags flags) {
    __cruller_group_fence();
    __cruller_sub_group_barrier();
}

COLLECTIVE void __gpu_sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    fence(leaves_group(flags, scope));
    __cruller_sub_group_barrier();
    if (leaves_group(flags, scope)) fence(true);
}

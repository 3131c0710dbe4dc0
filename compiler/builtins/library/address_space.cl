// Questions about generic pointers. clang turns to_global and its kin into calls of these unmangled names.

global void *__to_global(generic void *p) {
    return PICK(__cruller_is_local(p) | __cruller_is_private(p), (global void *)0, (global void *)p);
}

local void *__to_local(generic void *p) { return PICK(__cruller_is_local(p), (local void *)p, (local void *)0); }
private void *__to_private(generic void *p) {
    return PICK(__cruller_is_private(p), (private void *)p, (private void *)0);
}

BUILTIN cl_mem_fence_flags get_fence(const generic void *p) {
    return __cruller_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

BUILTIN cl_mem_fence_flags get_fence(generic void *p) { return get_fence((const generic void *)p); }

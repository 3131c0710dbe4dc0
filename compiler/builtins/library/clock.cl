// cl_khr_kernel_clock. One clock serves every scope.
// each SCOPE: device work_group sub_group

ulong __cruller_clock(void);

BUILTIN ulong CAT(clock_read_, SCOPE)(void) { return __cruller_clock(); }
BUILTIN uint2 CAT(clock_read_hilo_, SCOPE)(void) { return as_uint2(__cruller_clock()); }

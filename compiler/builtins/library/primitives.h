// What the library asks of the compiler. The front end turns each call into an instruction of the IR.

#define PURE __attribute__((const))

// The dimension must be a literal 0, 1 or 2.
PURE size_t __cruller_global_id(uint dimension);
PURE size_t __cruller_local_id(uint dimension);
PURE size_t __cruller_group_id(uint dimension);
PURE size_t __cruller_global_size(uint dimension);
PURE size_t __cruller_local_size(uint dimension);
PURE size_t __cruller_enqueued_local_size(uint dimension);
PURE size_t __cruller_num_groups(uint dimension);
PURE size_t __cruller_global_offset(uint dimension);
PURE uint __cruller_work_dim(void);

__attribute__((convergent)) void __cruller_barrier(uint fence_flags);

// Within 2 ulp, with every special case.
PURE float __cruller_rsqrt(float x);
PURE float __cruller_native_sqrt(float x);
// About 12 bits.
PURE float __cruller_native_rsqrt(float x);
PURE float __cruller_native_recip(float x);
// x 2^n, for a whole n, on a device that has an instruction for it. Any other device gives `otherwise`.
PURE __attribute__((overloadable)) float __cruller_scale(float x, float n, float otherwise);
PURE __attribute__((overloadable)) double __cruller_scale(double x, double n, double otherwise);

PURE bool __cruller_is_local(const generic void *pointer);
PURE bool __cruller_is_private(const generic void *pointer);

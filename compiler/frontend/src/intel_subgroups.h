// The functions of cl_intel_subgroups, which clang's own table of built-ins lacks.

#define __DECLARE __attribute__((overloadable, convergent))

#define __SHUFFLES(T) \
    __DECLARE T intel_sub_group_shuffle(T, uint); \
    __DECLARE T intel_sub_group_shuffle_down(T, T, uint); \
    __DECLARE T intel_sub_group_shuffle_up(T, T, uint); \
    __DECLARE T intel_sub_group_shuffle_xor(T, uint);
#define __VECTOR_SHUFFLES(T) \
    __SHUFFLES(T) __SHUFFLES(T##2) __SHUFFLES(T##3) __SHUFFLES(T##4) __SHUFFLES(T##8) __SHUFFLES(T##16)

__VECTOR_SHUFFLES(float)
__VECTOR_SHUFFLES(int)
__VECTOR_SHUFFLES(uint)
__SHUFFLES(long)
__SHUFFLES(ulong)
#ifdef cl_khr_fp64
__SHUFFLES(double)
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__SHUFFLES(half)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif

#define __READS(...) \
    __DECLARE uint intel_sub_group_block_read(__VA_ARGS__); \
    __DECLARE uint2 intel_sub_group_block_read2(__VA_ARGS__); \
    __DECLARE uint4 intel_sub_group_block_read4(__VA_ARGS__); \
    __DECLARE uint8 intel_sub_group_block_read8(__VA_ARGS__);
#define __WRITES(...) \
    __DECLARE void intel_sub_group_block_write(__VA_ARGS__, uint); \
    __DECLARE void intel_sub_group_block_write2(__VA_ARGS__, uint2); \
    __DECLARE void intel_sub_group_block_write4(__VA_ARGS__, uint4); \
    __DECLARE void intel_sub_group_block_write8(__VA_ARGS__, uint8);

__READS(const __global uint *)
__WRITES(__global uint *)
#ifdef __IMAGE_SUPPORT__
__READS(__read_only image2d_t, int2)
__WRITES(__write_only image2d_t, int2)
#endif
#ifdef __opencl_c_read_write_images
__READS(__read_write image2d_t, int2)
__WRITES(__read_write image2d_t, int2)
#endif

#undef __DECLARE
#undef __SHUFFLES
#undef __VECTOR_SHUFFLES
#undef __READS
#undef __WRITES

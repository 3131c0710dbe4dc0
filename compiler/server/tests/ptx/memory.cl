typedef struct { int step; float scale; } Options;

kernel void memory(global float *out, constant float *in, local float *shared, global int *count, Options options) {
    shared[get_local_id(0)] = *in * options.scale + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[atomic_add(count, options.step)] = *shared;
}

// The source of binary-1.bin, which was built with -cl-std=CL3.0 and must never be built again.
typedef struct { int factor; float4 terms; } Settings;
constant int table[4] = {3, 1, 4, 1};
global int launches = 10;

int scaled(const Settings *settings, int x) { return x * settings->factor + (int)hypot(settings->terms.x, settings->terms.y); }

kernel void k(global int *out) {
    local int shared[8];
    Settings settings = {2, (float4)(3, 4, 0, 0)};
    int id = get_local_id(0);
    shared[id] = scaled(&settings, table[id % 4]);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = shared[7 - id] + 100 * work_group_scan_exclusive_add(1) + 1000 * launches;
    if (out[id] < 0) printf("%s %d\n", "never", id);
}

// Set aside, to be timed but never tuned on: clbench --cases bench/aside.cl
// These and more.cl's kernels were written as one set and dealt at random, so they show whether tuning carries over.

//! bvh_walk: N(192, 2048) launch((n, n), (8, 8), *sphere_tree(rng.uniform((-4, -4, 6, .05), (4, 4, 14, .2), (4096, 4)), 11),
//!     i32(1023), i32(n), i32(n), out(n * n), out(n * n, "i4"), tol=1e-3, outliers=2e-3)
#define LEAF_SIZE 4
#define STACK_SIZE 32
typedef struct { float low[3], high[3]; } Box;

float enter_box(global const Box *box, float3 origin, float3 inverse, float limit) {
    float3 t0 = (vload3(0, box->low) - origin) * inverse, t1 = (vload3(0, box->high) - origin) * inverse;
    float3 first = fmin(t0, t1), last = fmax(t0, t1);
    float enter = fmax(fmax(first.x, first.y), fmax(first.z, 0.0f));
    float leave = fmin(fmin(last.x, last.y), fmin(last.z, limit));
    return enter <= leave ? enter : MAXFLOAT;
}
kernel void K(global const Box *nodes, global const float4 *spheres, int first_leaf, int width, int height,
              global float *depth, global int *object) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float3 origin = (float3)(0.1f, -0.2f, 0.0f);
    float3 direction = normalize((float3)((x + 0.5f) / width - 0.5f, (y + 0.5f) / height - 0.5f, 1.0f));
    float3 inverse = 1.0f / direction;
    int stack[STACK_SIZE], top = 0, found = -1;
    float closest = 100.0f;
    stack[top++] = 0;
    while (top > 0) {
        int node = stack[--top];
        if (node >= first_leaf) {
            int start = (node - first_leaf) * LEAF_SIZE;
            for (int i = start; i < start + LEAF_SIZE; i++) {
                float4 sphere = spheres[i];
                float3 offset = sphere.xyz - origin;
                float along = dot(offset, direction);
                float3 across = offset - along * direction;
                float inside = sphere.w * sphere.w - dot(across, across);
                if (inside < 0.0f) continue;
                float t = along - sqrt(inside);
                if (t > 0.0f && t < closest) {
                    closest = t;
                    found = i;
                }
            }
            continue;
        }
        int left = 2 * node + 1, right = left + 1;
        float t_left = enter_box(nodes + left, origin, inverse, closest);
        float t_right = enter_box(nodes + right, origin, inverse, closest);
        if (t_left < t_right) {
            if (t_right != MAXFLOAT) stack[top++] = right;
            stack[top++] = left;
        } else if (t_right != MAXFLOAT) {
            if (t_left != MAXFLOAT) stack[top++] = left;
            stack[top++] = right;
        }
    }
    depth[y * width + x] = closest;
    object[y * width + x] = found;
}

//! volume_render: N(128, 1536) launch((n, n), (16, 8), ints(96 ** 3, 256, "u1"), i32(96),
//!     data(rng.random((256, 4)) * 0.1 + np.c_[np.zeros((256, 3)), np.linspace(0, .1, 256)], "f4"), i32(n), i32(n),
//!     out(4 * n * n), tol=1e-2, outliers=0.01)
float voxel(global const uchar *volume, int side, int x, int y, int z) {
    return volume[(z * side + y) * side + x];
}
float trilinear(global const uchar *volume, int side, float3 p) {
    int3 c = clamp(convert_int3(floor(p)), 0, side - 2);
    float3 f = clamp(p - convert_float3(c), 0.0f, 1.0f);
    float a = mix(voxel(volume, side, c.x, c.y, c.z), voxel(volume, side, c.x + 1, c.y, c.z), f.x);
    float b = mix(voxel(volume, side, c.x, c.y + 1, c.z), voxel(volume, side, c.x + 1, c.y + 1, c.z), f.x);
    float d = mix(voxel(volume, side, c.x, c.y, c.z + 1), voxel(volume, side, c.x + 1, c.y, c.z + 1), f.x);
    float e = mix(voxel(volume, side, c.x, c.y + 1, c.z + 1), voxel(volume, side, c.x + 1, c.y + 1, c.z + 1), f.x);
    return mix(mix(a, b, f.y), mix(d, e, f.y), f.z);
}
kernel void K(global const uchar *volume, int side, constant float4 *transfer, int width, int height,
              global float4 *frame) {
    int x = get_global_id(0), y = get_global_id(1);
    float3 eye = (float3)(0.4f, 0.55f, -1.2f) * side;
    float3 direction = normalize((float3)((x + 0.5f) / width - 0.5f, (y + 0.5f) / height - 0.5f, 1.0f));
    float3 t0 = -eye / direction, t1 = (side - 1.0f - eye) / direction;
    float3 low = fmin(t0, t1), high = fmax(t0, t1);
    float enter = fmax(low.x, fmax(low.y, low.z)), leave = fmin(high.x, fmin(high.y, high.z));
    float4 sum = 0.0f;
    for (float t = enter; t < leave; t += 0.75f) {
        float density = trilinear(volume, side, eye + t * direction);
        int entry = min((int)density, 254);
        float4 sample = mix(transfer[entry], transfer[entry + 1], density - entry);
        sample.xyz *= sample.w;
        sum += sample * (1.0f - sum.w);
        if (sum.w > 0.995f) break;
    }
    frame[y * width + x] = sum;
}

//! spectrogram: N(3000, 60000) launch((64 * n,), (64,), data(rng.integers(-20000, 20000, 128 * n + 128), "i2"),
//!     data(np.hanning(256), "f4"), data(np.exp(-2j * np.pi * np.arange(256) / 256), "c8"), out(128 * n), tol=1e-3)
// Each group windows 256 samples and transforms them in local memory, four points to a work-item.
#define POINTS 256
#define QUARTER (POINTS / 4)
#define MUL(a, b) ((float2)((a).x * (b).x - (a).y * (b).y, (a).x * (b).y + (a).y * (b).x))
kernel __attribute__((reqd_work_group_size(QUARTER, 1, 1)))
void K(global const short *audio, constant float *window, constant float2 *twiddle, global float *magnitude) {
    local float2 buffers[2][POINTS];
    local float2 *from = buffers[0], *to = buffers[1];
    int t = get_local_id(0), frame = get_group_id(0);
    for (int i = t; i < POINTS; i += QUARTER)
        from[i] = (float2)(audio[frame * (POINTS / 2) + i] * window[i] / 32768.0f, 0.0f);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int span = 1; span < POINTS; span *= 4) {
        int k = t % span, turn = k * (QUARTER / span);
        float2 a = from[t];
        float2 b = MUL(from[t + QUARTER], twiddle[turn]);
        float2 c = MUL(from[t + 2 * QUARTER], twiddle[2 * turn]);
        float2 d = MUL(from[t + 3 * QUARTER], twiddle[3 * turn]);
        float2 sum = b + d, difference = (float2)(b.y - d.y, d.x - b.x);
        int base = (t - k) * 4 + k;
        to[base] = a + c + sum;
        to[base + span] = a - c + difference;
        to[base + 2 * span] = a + c - sum;
        to[base + 3 * span] = a - c - difference;
        barrier(CLK_LOCAL_MEM_FENCE);
        local float2 *swap = from;
        from = to;
        to = swap;
    }
    for (int i = t; i < POINTS / 2; i += QUARTER) magnitude[frame * (POINTS / 2) + i] = length(from[i]);
}

//! needleman_wunsch: N(1200, 40000) launch((32 * n,), (32,), ints(32 * n, 20, "u1"), ints(32 * n, 20, "u1"),
//!     data(rng.integers(-4, 8, 400), "i4"), i32(3), out(1024 * n, "i4"))
// Each group fills one pair's score matrix, an anti-diagonal at a time.
#define BLOCK 32
int max3(int a, int b, int c) {
    return max(a, max(b, c));
}
kernel void K(global const uchar *first, global const uchar *second, global const int *substitution, int penalty,
              global int *matrices) {
    local int score[BLOCK + 1][BLOCK + 1], similarity[BLOCK][BLOCK];
    int t = get_local_id(0), pair = get_group_id(0);
    for (int row = 0; row < BLOCK; row++)
        similarity[row][t] = substitution[first[pair * BLOCK + row] * 20 + second[pair * BLOCK + t]];
    if (t == 0) score[0][0] = 0;
    score[0][t + 1] = score[t + 1][0] = -(t + 1) * penalty;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int diagonal = 0; diagonal < 2 * BLOCK - 1; diagonal++) {
        int x = t + 1, y = diagonal - t + 1;
        if (y >= 1 && y <= BLOCK)
            score[y][x] = max3(score[y - 1][x - 1] + similarity[y - 1][x - 1], score[y][x - 1] - penalty,
                               score[y - 1][x] - penalty);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int row = 0; row < BLOCK; row++) matrices[(pair * BLOCK + row) * BLOCK + t] = score[row + 1][t + 1];
}

//! knapsack: N(200, 8000) launch((128 * n,), (128,), data(rng.integers(1, 90, 60 * n), "i4"), ints(60 * n, 500), i32(60), i32(1000),
//!     local(4004), local(4004), out(1001 * n, "i4"))
// A group solves one instance, with the previous and the current row of the table in local memory.
kernel void K(global const int *weights, global const int *values, int items, int capacity, local int *previous,
              local int *current, global int *best) {
    int t = get_local_id(0), threads = get_local_size(0), problem = get_group_id(0);
    for (int c = t; c <= capacity; c += threads) previous[c] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int item = 0; item < items; item++) {
        int weight = weights[problem * items + item], value = values[problem * items + item];
        for (int c = t; c <= capacity; c += threads) {
            if (c >= weight && previous[c - weight] + value > previous[c])
                current[c] = previous[c - weight] + value;
            else
                current[c] = previous[c];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        local int *swap = previous;
        previous = current;
        current = swap;
    }
    for (int c = t; c <= capacity; c += threads) best[problem * (capacity + 1) + c] = previous[c];
}

//! bilateral: N(150, 2500) launch((-(-n // 16) * 16,) * 2, (16, 16), ints(4 * n * n, 256, "u1"), out(4 * n * n, "u1"), i32(n), i32(n),
//!     i32(3), f32(2), f32(0.3), outliers=2e-3)
float4 fetch(global const uchar4 *picture, int x, int y, int width, int height) {
    return convert_float4(picture[clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)]) / 255.0f;
}
kernel void K(global const uchar4 *in, global uchar4 *out, int width, int height, int radius, float sigma_space,
              float sigma_range) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float4 centre = fetch(in, x, y, width, height), sum = 0.0f;
    float total = 0.0f;
    for (int dy = -radius; dy <= radius; dy++) {
        for (int dx = -radius; dx <= radius; dx++) {
            float4 pixel = fetch(in, x + dx, y + dy, width, height);
            float3 difference = pixel.xyz - centre.xyz;
            float spatial = exp(-(dx * dx + dy * dy) / (2.0f * sigma_space * sigma_space));
            float range = exp(-dot(difference, difference) / (2.0f * sigma_range * sigma_range));
            sum += spatial * range * pixel;
            total += spatial * range;
        }
    }
    out[y * width + x] = convert_uchar4_sat_rte(255.0f * sum / total);
}

//! dct_quantise: N(1000, 8000) launch((n, n), (8, 8), ints(n * n, 256, "u1"), i32(n),
//!     data(np.cos(np.outer(np.arange(8), np.arange(8) + .5) * np.pi / 8) * np.c_[[8 ** -.5] + [.5] * 7], "f4"),
//!     data(rng.integers(8, 60, 64), "u2"), out(n * n, "i2"), outliers=2e-3)
constant uchar zigzag[64] = {
    0,  1,  5,  6,  14, 15, 27, 28, 2,  4,  7,  13, 16, 26, 29, 42, 3,  8,  12, 17, 25, 30,
    41, 43, 9,  11, 18, 24, 31, 40, 44, 53, 10, 19, 23, 32, 39, 45, 52, 54, 20, 22, 33, 38,
    46, 51, 55, 60, 21, 34, 37, 47, 50, 56, 59, 61, 35, 36, 48, 49, 57, 58, 62, 63};

kernel void K(global const uchar *luma, int width, constant float *basis, constant ushort *quantiser,
              global short *coefficients) {
    local float block[8][8], rows[8][9];
    int u = get_local_id(0), v = get_local_id(1);
    block[v][u] = luma[get_global_id(1) * width + get_global_id(0)] - 128.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0.0f;
    for (int k = 0; k < 8; k++) sum += block[v][k] * basis[u * 8 + k];
    rows[v][u] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0.0f;
    for (int k = 0; k < 8; k++) sum += rows[k][u] * basis[v * 8 + k];
    size_t index = get_group_id(1) * get_num_groups(0) + get_group_id(0);
    coefficients[index * 64 + zigzag[v * 8 + u]] = convert_short_sat(round(sum / quantiser[v * 8 + u]));
}

//! hash_probe: N(300007, 16000057) launch((n,), None,
//!     data(np.c_[rng.integers(1, 64, 1 << 17) * (rng.random(1 << 17) < .7), rng.integers(0, 1 << 40, 1 << 17)], "u8"),
//!     np.uint32((1 << 17) - 1), ints(2 * n, 1 << 31, "u8"), out(n, "i8"), out(n, "u2"))
// A join's probe of an open-addressed table, 70% full, whose slots hold a small tag and a row.
#define EMPTY 0
typedef struct { ulong tag; long row; } Slot;

ulong scramble(ulong key) {
    key = (key ^ (key >> 31)) * 0x9e3779b97f4a7c15UL;
    key = (key ^ (key >> 29)) * 0xd6e8feb86659fd93UL;
    return key ^ (key >> 32);
}
kernel void K(global const Slot *table, uint mask, global const ulong2 *keys, global long *rows, global ushort *probes) {
    size_t id = get_global_id(0);
    ulong hash = scramble(keys[id].x ^ scramble(keys[id].y)), tag = (hash >> 40) % 63 + 1;
    uint slot = hash & mask;
    long row = -1;
    ushort count = 1;
    while (table[slot].tag != EMPTY) {
        if (table[slot].tag == tag) {
            row = table[slot].row;
            break;
        }
        slot = (slot + 1) & mask;
        count++;
    }
    rows[id] = row;
    probes[id] = count;
}

//! aes_ctr: N(1 << 15, 1 << 22) launch((n,), (128,), ints(16 * n, 256, "u1"), out(16 * n, "u1"), data(rng.permutation(256), "u1"),
//!     ints(240, 256, "u1"), i32(14), np.uint64(0x0123456789abcdef))
// AES as the standard describes it, a byte at a time, with the S-box copied to local memory.
uchar xtime(uchar b) {
    return (b << 1) ^ (b & 0x80 ? 0x1b : 0);
}
void add_round_key(uchar *state, constant uchar *key) {
    for (int i = 0; i < 16; i++) state[i] ^= key[i];
}
void sub_bytes(uchar *state, local const uchar *sbox) {
    for (int i = 0; i < 16; i++) state[i] = sbox[state[i]];
}
void shift_rows(uchar *state) {
    uchar old[16];
    for (int i = 0; i < 16; i++) old[i] = state[i];
    for (int column = 0; column < 4; column++)
        for (int row = 1; row < 4; row++) state[4 * column + row] = old[4 * ((column + row) % 4) + row];
}
void mix_columns(uchar *state) {
    for (uchar *c = state; c < state + 16; c += 4) {
        uchar first = c[0], total = c[0] ^ c[1] ^ c[2] ^ c[3];
        c[0] ^= total ^ xtime(c[0] ^ c[1]);
        c[1] ^= total ^ xtime(c[1] ^ c[2]);
        c[2] ^= total ^ xtime(c[2] ^ c[3]);
        c[3] ^= total ^ xtime(c[3] ^ first);
    }
}
kernel void K(global const uchar *in, global uchar *out, global const uchar *table, constant uchar *keys, int rounds,
              ulong nonce) {
    local uchar sbox[256];
    for (int i = get_local_id(0); i < 256; i += get_local_size(0)) sbox[i] = table[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    ulong block = get_global_id(0);
    uchar state[16];
    for (int i = 0; i < 8; i++) {
        state[i] = nonce >> (56 - 8 * i);
        state[8 + i] = block >> (56 - 8 * i);
    }
    add_round_key(state, keys);
    for (int r = 1; r <= rounds; r++) {
        sub_bytes(state, sbox);
        shift_rows(state);
        if (r < rounds) mix_columns(state);
        add_round_key(state, keys + 16 * r);
    }
    for (int i = 0; i < 16; i++) out[16 * block + i] = in[16 * block + i] ^ state[i];
}

//! lu_solve: N(20011, 1000003) launch((n,), None, rand(64 * n, -1, 1, "f8"), rand(8 * n, -1, 1, "f8"), out(8 * n, "f8"), out(n, "i4"), tol=1e-7)
// Many small systems, each factored with partial pivoting by one work-item.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define ORDER 8
int factor(double a[ORDER][ORDER], int *rows) {
    for (int k = 0; k < ORDER; k++) {
        int pivot = k;
        for (int i = k + 1; i < ORDER; i++)
            if (fabs(a[i][k]) > fabs(a[pivot][k])) pivot = i;
        if (a[pivot][k] == 0.0) return k + 1;
        if (pivot != k) {
            for (int j = 0; j < ORDER; j++) {
                double t = a[k][j];
                a[k][j] = a[pivot][j];
                a[pivot][j] = t;
            }
            int t = rows[k];
            rows[k] = rows[pivot];
            rows[pivot] = t;
        }
        for (int i = k + 1; i < ORDER; i++) {
            a[i][k] /= a[k][k];
            for (int j = k + 1; j < ORDER; j++) a[i][j] -= a[i][k] * a[k][j];
        }
    }
    return 0;
}
kernel void K(global const double *matrices, global const double *right, global double *solutions, global int *info) {
    size_t id = get_global_id(0);
    double a[ORDER][ORDER], x[ORDER];
    int rows[ORDER];
    for (int i = 0; i < ORDER; i++) {
        rows[i] = i;
        for (int j = 0; j < ORDER; j++) a[i][j] = matrices[(id * ORDER + i) * ORDER + j];
    }
    info[id] = factor(a, rows);
    if (info[id] != 0) return;
    for (int i = 0; i < ORDER; i++) {
        x[i] = right[id * ORDER + rows[i]];
        for (int j = 0; j < i; j++) x[i] -= a[i][j] * x[j];
    }
    for (int i = ORDER - 1; i >= 0; i--) {
        for (int j = i + 1; j < ORDER; j++) x[i] -= a[i][j] * x[j];
        x[i] /= a[i][i];
        solutions[id * ORDER + i] = x[i];
    }
}

//! syr2k: N(300, 2000) launch((-(-n // 32) * 32, -(-n // 8) * 8), (32, 8), rand(n * 250), rand(n * 250), inout(rand(n * n)),
//!     f32(1.2), f32(0.5), i32(n), i32(250))
typedef float DATA_TYPE;
kernel void K(global DATA_TYPE *a, global DATA_TYPE *b, global DATA_TYPE *c, DATA_TYPE alpha, DATA_TYPE beta, int n, int m) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i < n && j <= i) {
        DATA_TYPE sum = 0;
        for (int k = 0; k < m; k++) sum += a[i * m + k] * b[j * m + k] + b[i * m + k] * a[j * m + k];
        c[i * n + j] = beta * c[i * n + j] + alpha * sum;
    }
}

//! radix_blocks: N(1 << 17, 1 << 22) launch((n,), (128,), ints(4 * n, 1 << 32, "u4"), out(4 * n, "u4"), np.uint32(8))
// The first step of a radix sort's pass: each group orders its 512 keys by four bits, with a split for each.
#define THREADS 128
uint exclusive_scan(uint value, local uint *scratch, uint *total) {
    int t = get_local_id(0);
    scratch[t] = 0;
    t += THREADS;
    scratch[t] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int offset = 1; offset < THREADS; offset <<= 1) {
        uint before = scratch[t - offset];
        barrier(CLK_LOCAL_MEM_FENCE);
        scratch[t] += before;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    *total = scratch[2 * THREADS - 1];
    return scratch[t] - value;
}
kernel void K(global const uint4 *in, global uint4 *out, uint first_bit) {
    local uint scratch[2 * THREADS], sorted[4 * THREADS];
    uint t = get_local_id(0);
    uint4 keys = in[get_global_id(0)];
    for (uint bit = first_bit; bit < first_bit + 4; bit++) {
        uint4 clear = (~keys >> bit) & 1;
        uint zeros, before = exclusive_scan(clear.x + clear.y + clear.z + clear.w, scratch, &zeros);
        uint4 rank = before + (uint4)(0, clear.x, clear.x + clear.y, clear.x + clear.y + clear.z);
        uint4 place = select(zeros + 4 * t + (uint4)(0, 1, 2, 3) - rank, rank, clear != 0);
        sorted[place.x] = keys.x;
        sorted[place.y] = keys.y;
        sorted[place.z] = keys.z;
        sorted[place.w] = keys.w;
        barrier(CLK_LOCAL_MEM_FENCE);
        keys = vload4(t, sorted);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = keys;
}

//! conv_layer: N(24, 512) launch((28, 28, n * 2), None, rand(32 * 28 * 28, -1, 1), rand(n * 2 * 32 * 9, -.2, .2), rand(n * 2, -1, 1),
//!     out(n * 2 * 28 * 28), i32(32), i32(28), i32(28), i32(3), i32(1), i32(1))
kernel void K(global const float *input, global const float *weights, global const float *bias, global float *output,
              int channels, int height, int width, int size, int stride, int padding) {
    int ox = get_global_id(0), oy = get_global_id(1), filter = get_global_id(2);
    int out_width = get_global_size(0), out_height = get_global_size(1);
    float sum = bias[filter];
    for (int c = 0; c < channels; c++) {
        for (int ky = 0; ky < size; ky++) {
            for (int kx = 0; kx < size; kx++) {
                int iy = oy * stride + ky - padding, ix = ox * stride + kx - padding;
                if (iy >= 0 && iy < height && ix >= 0 && ix < width)
                    sum += input[(c * height + iy) * width + ix] * weights[((filter * channels + c) * size + ky) * size + kx];
            }
        }
    }
    output[(filter * out_height + oy) * out_width + ox] = sum > 0.0f ? sum : 0.1f * sum;
}

//! dense_int8: N(48, 2048) launch((1000, n), None, data(rng.integers(-128, 128, n * 512), "i1"), data(rng.integers(-127, 128, 512000), "i1"),
//!     ints(1000, 4000), ints(1000, 1 << 21), i32(512), i32(-3), i32(5), out(1000 * n, "i1"))
// A quantised fully connected layer, rescaled in fixed point.
kernel void K(global const char *input, global const char *weights, global const int *bias, global const int *multiplier,
              int depth, int input_zero, int output_zero, global char *output) {
    int neuron = get_global_id(0), sample = get_global_id(1);
    int4 sums = 0;
    for (int k = 0; k < depth / 4; k++) {
        int4 x = convert_int4(vload4(k, input + sample * depth)) - input_zero;
        sums += x * convert_int4(vload4(k, weights + neuron * depth));
    }
    long scaled = (long)(sums.x + sums.y + sums.z + sums.w + bias[neuron]) * multiplier[neuron];
    int rounded = (scaled + (1L << 30)) >> 31;
    output[sample * get_global_size(0) + neuron] = convert_char_sat(max(rounded, 0) + output_zero);
}

//! skinning: N(300007, 8000009) launch((-(-n // 64) * 64,), (64,),
//!     data(np.c_[rng.uniform(-1, 1, (n, 6)), rng.dirichlet([1] * 4, n) * (rng.random((n, 4)) < .7) + (.01, 0, 0, 0)], "f4"),
//!     ints(4 * n, 60, "u1"), data(np.eye(3, 4) + rng.uniform(-.2, .2, (60, 3, 4)), "f4"), np.uint32(n), out(3 * n), out(3 * n))
typedef struct { float position[3], normal[3], weights[4]; } Vertex;
typedef struct { float4 rows[3]; } Bone;

float3 transform(const Bone *bone, float4 v) {
    return (float3)(dot(bone->rows[0], v), dot(bone->rows[1], v), dot(bone->rows[2], v));
}
kernel void K(global const Vertex *vertices, global const uchar *joints, constant Bone *bones, uint count,
              global float *positions, global float *normals) {
    uint id = get_global_id(0);
    if (id >= count) return;
    Vertex vertex = vertices[id];
    float4 position = (float4)(vload3(0, vertex.position), 1.0f), normal = (float4)(vload3(0, vertex.normal), 0.0f);
    float3 moved = 0.0f, turned = 0.0f;
    float total = 0.0f;
    for (int i = 0; i < 4; i++) {
        float weight = vertex.weights[i];
        if (weight > 0.0f) {
            Bone bone = bones[joints[4 * id + i]];
            moved += weight * transform(&bone, position);
            turned += weight * transform(&bone, normal);
            total += weight;
        }
    }
    vstore3(moved / total, id, positions);
    vstore3(normalize(turned), id, normals);
}

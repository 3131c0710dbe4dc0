// Kernels that resist vectors: pointer chasing, backtracking, few work-items. clbench --cases bench/irregular.cl

//! tree_walk: N(1 << 15, 1 << 21) launch((n,), (64,), rand(3 * n), rand(4 * 8191), out(n))
// The nearest sphere to a point, down a complete tree with a stack.
kernel void K(global const float *points, global const float4 *nodes, global float *nearest) {
    float3 p = vload3(get_global_id(0), points);
    int stack[32], top = 0;
    float best = INFINITY;
    stack[top++] = 0;
    while (top > 0) {
        int at = stack[--top];
        float4 node = nodes[at];
        float gap = distance(p, node.xyz);
        if (at >= 4095) {
            best = fmin(best, gap);
        } else if (gap < 0.45f + 0.3f * node.w || at < 15) {
            stack[top++] = 2 * at + 1;
            if (gap < best + 0.3f) stack[top++] = 2 * at + 2;
        }
    }
    nearest[get_global_id(0)] = fmin(best, 9.0f);
}

//! hash_probe: N(1 << 19, 1 << 24) launch((n,), None, data(rng.integers(1, 64, 1 << 18) * (rng.random(1 << 18) < .75), "u4"),
//!     ints(n, 1 << 32, "u4"), out(n, "i4"))
kernel void K(global const uint *table, global const uint *keys, global int *places) {
    uint key = keys[get_global_id(0)], slot = key * 2654435761u >> 14;
    while (table[slot] != 0 && table[slot] != (key & 63)) slot = (slot + 1) & 0x3ffff;
    places[get_global_id(0)] = table[slot] ? slot : -1;
}

//! queens: N(11, 14) launch((n ** 3,), None, i32(n), out(n ** 3, "i4"))
kernel void K(int n, global int *counts) {
    uint columns[16], left[16], right[16], open[16], all = (1 << n) - 1, c = 0, l = 0, r = 0;
    int id = get_global_id(0), found = 0, row = 3;
    for (int i = 0, rest = id; i < 3; i++, rest /= n) {
        uint bit = 1 << rest % n;
        if (bit & (c | l | r)) row = 0;
        c |= bit, l = (l | bit) << 1, r = (r | bit) >> 1;
    }
    columns[3] = c, left[3] = l, right[3] = r, open[3] = all & ~(c | l | r);
    while (row >= 3) {
        if (!open[row]) {
            row--;
            continue;
        }
        uint bit = open[row] & -open[row];
        open[row] ^= bit;
        if (row == n - 1) {
            found++;
            continue;
        }
        columns[row + 1] = columns[row] | bit, left[row + 1] = (left[row] | bit) << 1, right[row + 1] = (right[row] | bit) >> 1;
        row++;
        open[row] = all & ~(columns[row] | left[row] | right[row]);
    }
    counts[id] = found;
}

//! automaton: N(2048, 1 << 17) launch((n,), (32,), ints(2000 * n, 128, "u1"), ints(200 * 128, 200, "i2"), i32(2000), out(n, "i4"))
kernel void K(global const uchar *text, global const short *next, int length, global int *hits) {
    global const uchar *mine = text + get_global_id(0) * length;
    int state = 0, count = 0;
    for (int i = 0; i < length; i++) {
        state = next[state * 128 + mine[i]];
        if (state < 5) count++;
    }
    hits[get_global_id(0)] = count;
}

//! heap_sort: N(4096, 1 << 18) launch((n,), (64,), rand(50 * n), i32(50), out(50 * n))
void sift(global float *a, int at, int end) {
    for (int child; (child = 2 * at + 1) < end; at = child) {
        if (child + 1 < end && a[child] < a[child + 1]) child++;
        if (a[at] >= a[child]) return;
        float t = a[at];
        a[at] = a[child], a[child] = t;
    }
}
kernel void K(global const float *in, int count, global float *out) {
    global float *a = out + get_global_id(0) * count;
    for (int i = 0; i < count; i++) a[i] = in[get_global_id(0) * count + i];
    for (int i = count / 2 - 1; i >= 0; i--) sift(a, i, count);
    for (int end = count - 1; end > 0; end--) {
        float t = a[0];
        a[0] = a[end], a[end] = t;
        sift(a, 0, end);
    }
}

//! find_roots: N(1 << 19, 1 << 24) launch((n,), (256,), data(rng.integers(0, np.arange(n) + 1), "i4"), out(n, "i4"))
kernel void K(global const int *parent, global int *depths) {
    int v = get_global_id(0), depth = 0;
    for (; parent[v] != v; depth++) v = parent[v];
    depths[get_global_id(0)] = depth + v;
}

//! stream_cipher: N(4096, 1 << 18) launch((n,), (64,), ints(16 * n, 256, "u1"), out(128 * n, "u1"))
kernel void K(global const uchar *keys, global uchar *out) {
    uchar s[256], j = 0;
    int id = get_global_id(0);
    for (int i = 0; i < 256; i++) s[i] = i;
    for (int i = 0; i < 256; i++) {
        uchar t = s[i];
        j += t + keys[16 * id + i % 16];
        s[i] = s[j], s[j] = t;
    }
    j = 0;
    for (int i = 1; i <= 128; i++) {
        uchar t = s[i];
        j += t;
        s[i] = s[j], s[j] = t;
        out[128 * id + i - 1] = s[(uchar)(s[i] + t)];
    }
}

//! cell_lists: N(16, 64) launch((12 * n ** 3,), (64,), rand(48 * n ** 3), data(np.r_[0, np.sort(rng.integers(0, 12 * n ** 3, n ** 3))], "i4"),
//!     i32(n), out(12 * n ** 3), tol=1e-3)
kernel void K(global const float4 *position, global const int *first, int side, global float *density) {
    int id = get_global_id(0), cell = id / 12;
    int3 home = (int3)(cell % side, cell / side % side, cell / side / side);
    float4 me = position[id];
    float sum = 0;
    for (int z = max(home.z - 1, 0); z <= min(home.z + 1, side - 1); z++)
        for (int y = max(home.y - 1, 0); y <= min(home.y + 1, side - 1); y++)
            for (int x = max(home.x - 1, 0); x <= min(home.x + 1, side - 1); x++) {
                int other = (z * side + y) * side + x;
                for (int j = first[other]; j < first[other + 1]; j++) {
                    float4 gap = position[j] - me;
                    float room = 0.4f - dot(gap.xyz, gap.xyz);
                    if (room > 0) sum += room * room * room;
                }
            }
    density[id] = sum;
}

//! row_alignment: N(512, 1 << 15) launch((n,), (16,), ints(150 * n, 4, "i1"), ints(120, 4, "i1"), i32(150), i32(120), out(121 * n, "i4"))
// The longest common subsequence, with each work-item's row in global memory.
kernel void K(global const char *reads, global const char *genome, int height, int width, global int *rows) {
    int id = get_global_id(0);
    global int *row = rows + id * (width + 1);
    for (int x = 0; x <= width; x++) row[x] = 0;
    for (int y = 0; y < height; y++) {
        int diagonal = 0;
        for (int x = 1; x <= width; x++) {
            int above = row[x];
            row[x] = reads[id * height + y] == genome[x - 1] ? diagonal + 1 : max(above, row[x - 1]);
            diagonal = above;
        }
    }
}

//! wavefront: N(2048, 1 << 16) launch((16 * n,), (16,), ints(256 * n, 10), out(256 * n, "i4"))
kernel void K(global const int *reward, global int *out) {
    local int score[17][17], own[16][16];
    int t = get_local_id(0), base = get_group_id(0) * 256;
    for (int y = 0; y < 16; y++) own[y][t] = reward[base + 16 * y + t];
    score[0][t + 1] = score[t + 1][0] = -t - 1;
    if (t == 0) score[0][0] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int m = 0; m < 31; m++) {
        int x = t + 1, y = m - t + 1;
        if (y >= 1 && y <= 16)
            score[y][x] = max(score[y - 1][x - 1] + own[y - 1][x - 1], max(score[y][x - 1], score[y - 1][x]) - 3);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int y = 0; y < 16; y++) out[base + 16 * y + t] = score[y + 1][t + 1];
}

//! single_task: N(1 << 20, 1 << 20) launch((1,), (1,), rand(n), rand(n), i32(n), out(n))
kernel void K(global const float *a, global const float *b, int n, global float *out) {
    for (int i = 1; i < n - 1; i++) out[i] = (a[i - 1] + a[i] + a[i + 1]) * b[i];
}

//! few_rows: N(1 << 19, 1 << 19) launch((8,), (1,), ints(8 * n, 256, "u1"), i32(n), out(8 * 256, "i4"))
kernel void K(global const uchar *in, int n, global int *out) {
    int counts[256], id = get_global_id(0);
    for (int i = 0; i < 256; i++) counts[i] = 0;
    for (int i = 0; i < n; i++) counts[in[id * n + i]]++;
    for (int i = 0; i < 256; i++) out[id * 256 + i] = counts[i];
}

//! row_transform: N(1500, 8000) launch((n,), None, rand(n * n), i32(n), out(n * n))
kernel void K(global const float *in, int n, global float *out) {
    int y = get_global_id(0);
    for (int x = 0; x < n; x++) out[y * n + x] = in[y * n + x] * 0.5f + y;
}

//! modular_power: N(1 << 14, 1 << 20) launch((n,), None, ints(n, 1 << 31, "u4"), np.uint64(4294967291), out(n, "u4"))
kernel void K(global const uint *bases, ulong modulus, global uint *out) {
    ulong base = bases[get_global_id(0)], result = 1;
    for (uint e = get_global_id(0) * 2654435761u; e; e >>= 1) {
        if (e & 1) result = result * base % modulus;
        base = base * base % modulus;
    }
    out[get_global_id(0)] = result;
}

//! wide_products: N(1 << 15, 1 << 21) launch((n,), (64,), ints(n, 1 << 63, "u8"), out(n, "u4"))
kernel void K(global const ulong *seeds, global uint *out) {
    ulong a = seeds[get_global_id(0)], b = get_global_id(0);
    for (int round = 0; round < 100; round++) {
        ulong high = mul_hi(a, 0xd2b74407b1ce6e93ul), low = a * 0xd2b74407b1ce6e93ul;
        a = high ^ b ^ round, b = low;
    }
    out[get_global_id(0)] = a >> 32;
}

//! byte_vectors: N(1 << 18, 1 << 23) launch((n,), (64,), ints(16 * n + 16, 256, "u1"), ints(16 * n, 256, "u1"), out(16 * n, "u1"))
kernel void K(global const uchar *a, global const uchar16 *b, global uchar16 *out) {
    int i = get_global_id(0);
    uchar16 x = rhadd(vload16(i, a), vload16(i, a + 1));
    out[i] = add_sat(abs_diff(x, b[i]), x.sfedcba9876543210 >> (uchar)2);
}

//! local_bitonic: N(1 << 17, 1 << 23) launch((n,), (128,), ints(2 * n, 1 << 30), out(2 * n, "i4"))
kernel void K(global const int *in, global int *out) {
    local int key[256];
    uint l = get_local_id(0), base = get_group_id(0) * 256;
    key[l] = in[base + l], key[l + 128] = in[base + l + 128];
    for (uint size = 2; size <= 256; size <<= 1)
        for (uint stride = size / 2; stride > 0; stride >>= 1) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint at = 2 * l - (l & (stride - 1));
            int a = key[at], b = key[at + stride];
            if ((a > b) == ((l & size / 2) == 0)) key[at] = b, key[at + stride] = a;
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[base + l] = key[l], out[base + l + 128] = key[l + 128];
}

//! tree_scan: N(1 << 19, 1 << 24) launch((n,), (256,), ints(2 * n, 100), out(2 * n, "i4"), local(2048))
kernel void K(global const int *in, global int *out, local int *t) {
    int l = get_local_id(0), g = get_global_id(0), n = 2 * get_local_size(0), offset = 1;
    t[2 * l] = in[2 * g], t[2 * l + 1] = in[2 * g + 1];
    for (int d = n >> 1; d > 0; d >>= 1, offset *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < d) t[offset * (2 * l + 2) - 1] += t[offset * (2 * l + 1) - 1];
    }
    if (l == 0) t[n - 1] = 0;
    for (int d = 1; d < n; d *= 2) {
        offset >>= 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < d) {
            int a = offset * (2 * l + 1) - 1, b = offset * (2 * l + 2) - 1, kept = t[a];
            t[a] = t[b], t[b] += kept;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[2 * g] = t[2 * l], out[2 * g + 1] = t[2 * l + 1];
}

//! small_factors: N(1 << 13, 1 << 19) launch((n,), (32,), data(rng.random((n, 8, 8)) + 8 * np.eye(8), "f8"), i32(8), out(64 * n, "f8"), tol=1e-9)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void K(global const double *in, int n, global double *out) {
    global double *m = out + get_global_id(0) * n * n;
    for (int i = 0; i < n * n; i++) m[i] = in[get_global_id(0) * n * n + i];
    for (int k = 0; k < n; k++)
        for (int y = k + 1; y < n; y++) {
            m[y * n + k] /= m[k * n + k];
            for (int x = k + 1; x < n; x++) m[y * n + x] -= m[y * n + k] * m[k * n + x];
        }
}

//! run_lengths: N(4096, 1 << 17) launch((n,), (64,), data(rng.random(500 * n) < .2, "u1"), i32(500), out(1000 * n, "u1"))
kernel void K(global const uchar *in, int length, global uchar *out) {
    global const uchar *from = in + get_global_id(0) * length, *end = from + length;
    global uchar *to = out + get_global_id(0) * 2 * length;
    while (from < end) {
        uchar symbol = *from, count = 0;
        while (from < end && *from == symbol && count < 255) from++, count++;
        *to++ = count, *to++ = symbol;
    }
}

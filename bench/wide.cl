// More ordinary kernels, in styles that kernels.cl lacks: clbench --cases bench/wide.cl

//! gemm_accumulate: N(320, 2048) launch((n, n), (32, 8), rand(n * n), rand(n * n), inout(rand(n * n)), f32(1.5), f32(0.5), i32(n), i32(n), i32(n))
kernel void K(global float *a, global float *b, global float *c, float alpha, float beta, int ni, int nj, int nk) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i < ni && j < nj) {
        c[i * nj + j] *= beta;
        for (int k = 0; k < nk; k++) c[i * nj + j] += alpha * a[i * nk + k] * b[k * nj + j];
    }
}

//! gemm_row_first: N(384, 2048) launch((n, n), (8, 8), i32(n), rand(n * n), rand(n * n), out(n * n))
kernel void K(const unsigned n, global const float *a, global const float *b, global float *c) {
    unsigned i = get_global_id(0), j = get_global_id(1);
    float sum = 0;
    for (unsigned k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
    c[i * n + j] = sum;
}

//! gemm_blocked: N(512, 4096) launch((n // 4, n // 4), (16, 16), i32(n), rand(n * n), rand(n * n), out(n * n))
#define TILE 64
#define DEPTH 16
#define WORK 4
#define SIDE (TILE / WORK)
kernel void K(int n, global const float *a, global const float *b, global float *c) {
    local float ta[DEPTH][TILE + 2], tb[DEPTH][TILE];
    int lx = get_local_id(0), ly = get_local_id(1), x0 = TILE * get_group_id(0), y0 = TILE * get_group_id(1);
    float sum[WORK][WORK], row[WORK];
    for (int i = 0; i < WORK; i++)
        for (int j = 0; j < WORK; j++) sum[i][j] = 0;
    for (int t = 0; t < n; t += DEPTH) {
        for (int part = 0; part < TILE * DEPTH / (SIDE * SIDE); part++) {
            int id = part * SIDE * SIDE + ly * SIDE + lx;
            ta[id % DEPTH][id / DEPTH] = a[(y0 + id / DEPTH) * n + t + id % DEPTH];
            tb[id / TILE][id % TILE] = b[(t + id / TILE) * n + x0 + id % TILE];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++) {
            for (int j = 0; j < WORK; j++) row[j] = tb[k][lx + j * SIDE];
            for (int i = 0; i < WORK; i++)
                for (int j = 0; j < WORK; j++) sum[i][j] += ta[k][ly + i * SIDE] * row[j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < WORK; i++)
        for (int j = 0; j < WORK; j++) c[(y0 + ly + i * SIDE) * n + x0 + lx + j * SIDE] = sum[i][j];
}

//! matvec_transposed: N(2048, 8192) launch((n,), (256,), rand(n * n), rand(n), out(n), i32(n), i32(n))
kernel void K(global float *a, global float *x, global float *y, int rows, int columns) {
    int j = get_global_id(0);
    if (j < columns) {
        y[j] = 0;
        for (int i = 0; i < rows; i++) y[j] += a[i * columns + j] * x[i];
    }
}

//! jacobi_flat: N(1500, 6000) launch((-(-n * n // 128) * 128,), (128,), i32(n), i32(n), rand(n * n), out(n * n))
kernel void K(int w, int h, global const float *in, global float *out) {
    int gid = get_group_id(0) * get_local_size(0) + get_local_id(0);
    if (gid >= w * h) return;
    int y = gid / w, x = gid % w;
    if (x == 0 || y == 0 || x == w - 1 || y == h - 1) out[gid] = in[gid];
    else out[y * w + x] = 0.25f * (in[(y - 1) * w + x] + in[(y + 1) * w + x] + in[y * w + x - 1] + in[y * w + x + 1]);
}

//! life_periodic: N(1531, 8191) launch((n, n), None, i32(n), i32(n), ints(n * n, 2, "u1"), out(n * n, "u1"))
kernel void K(uint w, uint h, global const uchar *in, global uchar *out) {
    uint x = get_global_id(0), y = get_global_id(1), alive = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (dx || dy) alive += in[(y + h + dy) % h * w + (x + w + dx) % w];
    out[y * w + x] = alive == 3 || (alive == 2 && in[y * w + x]);
}

//! stencil_3d: N(160, 512) launch((n, n, n), (8, 8, 4), i32(n), i32(n), i32(n), rand(n ** 3), out(n ** 3))
#define AT(i, j, k) ((i) + nx * ((j) + ny * (k)))
kernel void K(int nx, int ny, int nz, global const float *in, global float *out) {
    int i = get_global_id(0), j = get_global_id(1), k = get_global_id(2);
    if (i > 0 && j > 0 && k > 0 && i < nx - 1 && j < ny - 1 && k < nz - 1)
        out[AT(i, j, k)] = 0.4f * in[AT(i, j, k)] + 0.1f * (in[AT(i - 1, j, k)] + in[AT(i + 1, j, k)]
            + in[AT(i, j - 1, k)] + in[AT(i, j + 1, k)] + in[AT(i, j, k - 1)] + in[AT(i, j, k + 1)]);
}

//! blur_halo: N(1024, 4096) launch((n, n), (16, 16), i32(n), i32(n), rand(n * n), rand(25), out(n * n))
kernel void K(int w, int h, global const float *in, constant float *weight, global float *out) {
    local float tile[20][20];
    int lx = get_local_id(0), ly = get_local_id(1), x0 = get_group_id(0) * 16 - 2, y0 = get_group_id(1) * 16 - 2;
    for (int v = ly; v < 20; v += get_local_size(1))
        for (int u = lx; u < 20; u += get_local_size(0))
            tile[v][u] = in[clamp(y0 + v, 0, h - 1) * w + clamp(x0 + u, 0, w - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int v = 0; v < 5; v++)
        for (int u = 0; u < 5; u++) sum += tile[ly + v][lx + u] * weight[v * 5 + u];
    out[get_global_id(1) * w + get_global_id(0)] = sum;
}

//! median_filter: N(1536, 8192) launch((n, n), (8, 8), i32(n), i32(n), ints(n * n, 256, "u1"), out(n * n, "u1"))
kernel void K(int w, int h, global const uchar *in, global uchar *out) {
    int x = get_global_id(0), y = get_global_id(1), count = 0;
    uchar window[9];
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) window[count++] = in[clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1)];
    for (int i = 0; i < 5; i++)
        for (int j = i + 1; j < 9; j++)
            if (window[j] < window[i]) {
                uchar least = window[j];
                window[j] = window[i];
                window[i] = least;
            }
    out[y * w + x] = window[4];
}

//! alpha_blend: N(1536, 8192) launch((n, n), (8, 8), i32(n), ints(4 * n * n, 256, "u1"), ints(4 * n * n, 256, "u1"),
//!     out(4 * n * n, "u1"), outliers=0.01)
kernel void K(uint w, global const uchar4 *top, global const uchar4 *bottom, global uchar4 *out) {
    uint i = get_global_id(1) * w + get_global_id(0);
    float4 over = convert_float4(top[i]), under = convert_float4(bottom[i]);
    uchar4 pixel = convert_uchar4_sat(mix(under, over, over.w / 256) + 0.5f);
    pixel.w = 255;
    out[i] = pixel;
}

//! particles: N(1 << 20, 1 << 24) launch((n,), (64,), rand(8 * n, -1, 1), out(8 * n), f32(0.05), i32(n - 5))
typedef struct { float x, y, z, mass, vx, vy, vz, age; } Particle;
kernel void K(global const Particle *before, global Particle *after, float dt, uint count) {
    uint i = get_global_id(0);
    if (i >= count) return;
    Particle p = before[i];
    float pull = -dt * p.mass / sqrt(p.x * p.x + p.y * p.y + p.z * p.z + 0.1f);
    p.vx += pull * p.x, p.vy += pull * p.y, p.vz += pull * p.z;
    if (p.y < -0.9f) p.vy = 0.8f * fabs(p.vy);
    p.x += dt * p.vx, p.y += dt * p.vy, p.z += dt * p.vz;
    p.age += dt;
    after[i] = p;
}

//! triad_float4: N(1 << 21, 1 << 24) launch((n,), (256,), rand(4 * n), rand(4 * n), out(4 * n), f32(3))
kernel void K(global const float4 *restrict a, global const float4 *restrict b, global float4 *restrict c, float scale) {
    const size_t i = get_global_id(0);
    c[i] = fmax(a[i] + scale * b[i], 1.0f);
}

//! fir_float8: N(1 << 18, 1 << 22) launch((n,), None, rand(8 * n + 48), rand(48), i32(48), out(8 * n))
kernel void K(global const float *signal, constant float *tap, int taps, global float *out) {
    int i = get_global_id(0);
    float8 sum = 0;
    for (int t = 0; t < taps; t++) sum += tap[t] * vload8(0, signal + 8 * i + t);
    vstore8(sum, i, out);
}

//! series_float16: N(1 << 17, 1 << 22) launch((n,), (64,), rand(16 * n), i32(48), out(n))
kernel void K(global const float16 *in, int terms, global float *out) {
    float16 x = in[get_global_id(0)], sum = 1;
    for (int k = terms; k > 0; k--) sum = mad(sum, x * (1.0f / k), 1.0f);
    float8 eight = sum.lo + sum.hi;
    float4 four = eight.even + eight.odd;
    out[get_global_id(0)] = four.x + four.y + four.z + four.w;
}

//! fft_pass: N(1 << 20, 1 << 24) launch((n,), (128,), rand(4 * n, -1, 1), out(4 * n), i32(256))
kernel void K(global const float2 *in, global float2 *out, int span) {
    int i = get_global_id(0), k = i & (span - 1), j = 2 * i - k;
    float c, s = sincos(-M_PI_F * k / span, &c);
    float2 a = in[i], b = in[i + get_global_size(0)];
    b = (float2)(b.x * c - b.y * s, b.x * s + b.y * c);
    out[j] = a + b;
    out[j + span] = a - b;
}

//! fft_local: N(1 << 18, 1 << 23) launch((n,), (128,), rand(4 * n, -1, 1), data(np.exp(-1j * np.pi * np.arange(128) / 128), "c8"), out(4 * n))
kernel void K(global const float2 *in, constant float2 *twiddle, global float2 *out) {
    local float2 point[256];
    uint l = get_local_id(0), base = get_group_id(0) * 256, reversed = 0;
    for (uint bit = 0; bit < 7; bit++) reversed |= (l >> bit & 1) << (7 - bit);
    point[reversed] = in[base + l];
    point[reversed + 1] = in[base + l + 128];
    for (uint span = 1; span < 256; span <<= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint k = l % span, i = l / span * 2 * span + k;
        float2 w = twiddle[k * (128 / span)], a = point[i], b = point[i + span];
        b = (float2)(b.x * w.x - b.y * w.y, b.x * w.y + b.y * w.x);
        point[i] = a + b;
        point[i + span] = a - b;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[base + l] = point[l];
    out[base + l + 128] = point[l + 128];
}

//! nearest_k: N(1 << 12, 1 << 18) launch((n,), (64,), rand(2 * n), rand(1024), i32(512), i32(8), out(n))
kernel void K(global const float2 *query, global const float2 *point, int points, int k, global float *radius) {
    float best[16];
    float2 me = query[get_global_id(0)];
    for (int i = 0; i < k; i++) best[i] = INFINITY;
    for (int p = 0; p < points; p++) {
        float2 gap = point[p] - me;
        float square = dot(gap, gap);
        if (square >= best[k - 1]) continue;
        int place = k - 1;
        for (; place > 0 && best[place - 1] > square; place--) best[place] = best[place - 1];
        best[place] = square;
    }
    radius[get_global_id(0)] = sqrt(best[k - 1]);
}

//! chunk_sums: N(1 << 24, 1 << 27) launch((4096,), (64,), ints(n, 1000), i32(n - 100), out(4096, "i4"), out(4096, "i4"))
kernel void K(global const int *in, int n, global int *sums, global int *peaks) {
    int id = get_global_id(0), chunk = (n + get_global_size(0) - 1) / get_global_size(0);
    int end = min(n, (id + 1) * chunk), sum = 0, peak = INT_MIN;
    for (int i = id * chunk; i < end; i++) {
        sum += in[i];
        peak = max(peak, in[i]);
    }
    sums[id] = sum;
    peaks[id] = peak;
}

//! dot_grid_stride: N(1 << 22, 1 << 26) launch((64 * 256,), (256,), rand(n, t="f8"), rand(n, t="f8"), out(64, "f8"), local(2048), i32(n), tol=1e-10)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void K(global const double *a, global const double *b, global double *sums, local double *part, int n) {
    size_t l = get_local_id(0);
    part[l] = 0;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) part[l] += a[i] * b[i];
    for (int offset = get_local_size(0) / 2; offset > 0; offset /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < offset) part[l] += part[l + offset];
    }
    if (l == 0) sums[get_group_id(0)] = part[0];
}

//! bfs_level: N(1 << 19, 1 << 23) launch((n,), (256,), data(np.c_[8 * np.arange(n), rng.integers(1, 9, n)], "i4"),
//!     ints(8 * n, n), data(rng.integers(-1, 4, n), "i4"), i32(3), out(n, "u1"), out(1, "i4"), i32(n))
typedef struct { int first, count; } Node;
kernel void K(global const Node *node, global const int *edge, global const int *depth, int level,
              global char *next, global int *more, int nodes) {
    int v = get_global_id(0);
    if (v < nodes && depth[v] == level)
        for (int e = node[v].first; e < node[v].first + node[v].count; e++)
            if (depth[edge[e]] < 0) {
                next[edge[e]] = 1;
                *more = 1;
            }
}

//! ray_spheres: N(384, 4096) launch((n, n), (8, 8), data(rng.uniform((-3, -3, 4, .3), (3, 3, 9, .9), (24, 4)), "f4"), i32(24),
//!     i32(n), i32(n), out(4 * n * n), tol=1e-2, outliers=0.01)
typedef struct { float3 origin, direction; } Ray;
bool trace(const Ray *ray, constant float4 *sphere, int spheres, float *nearest, int *which) {
    *nearest = 1e20f;
    for (int i = 0; i < spheres; i++) {
        float3 to = sphere[i].xyz - ray->origin;
        float along = dot(to, ray->direction), square = along * along - dot(to, to) + sphere[i].w * sphere[i].w;
        if (square < 0) continue;
        float t = along - sqrt(square);
        if (t > 1e-3f && t < *nearest) *nearest = t, *which = i;
    }
    return *nearest < 1e20f;
}
kernel void K(constant float4 *sphere, int spheres, int w, int h, global float4 *image) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    Ray ray = {(float3)(0), normalize((float3)((float)x / w - 0.5f, (float)y / h - 0.5f, 1))};
    float3 colour = 0, weight = 1;
    for (int bounce = 0; bounce < 3; bounce++) {
        float t;
        int hit;
        if (!trace(&ray, sphere, spheres, &t, &hit)) {
            colour += weight * (float3)(0.3f, 0.4f, 0.6f);
            break;
        }
        ray.origin += t * ray.direction;
        float3 normal = normalize(ray.origin - sphere[hit].xyz);
        colour += weight * max(dot(normal, (float3)(0.6f, 0.64f, -0.48f)), 0.0f);
        weight *= (float3)(0.6f, 0.5f, 0.4f);
        ray.direction -= 2 * dot(ray.direction, normal) * normal;
    }
    image[y * w + x] = (float4)(colour, 1);
}

//! monte_carlo: N(1 << 15, 1 << 21) launch((n,), (128,), i32(256), out(n, "i4"), outliers=1e-3)
float uniform_random(ulong *state) {
    ulong z = *state += 0x9e3779b97f4a7c15ul;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ul;
    z = (z ^ z >> 27) * 0x94d049bb133111ebul;
    return (uint)(z >> 40) * 0x1p-24f;
}
kernel void K(int samples, global int *hits) {
    ulong state = get_global_id(0) * 6364136223846793005ul;
    int inside = 0;
    for (int i = 0; i < samples; i++) {
        float x = uniform_random(&state), y = uniform_random(&state);
        if (x * x + y * y < 1) inside++;
    }
    hits[get_global_id(0)] = inside;
}

//! table_cipher: N(1 << 17, 1 << 22) launch((n,), (256,), ints(4 * n, 1 << 32, "u4"), ints(256, 1 << 32, "u4"), ints(44, 1 << 32, "u4"), out(4 * n, "u4"))
#define COLUMN(a, b, c, d) (t[a >> 24] ^ rotate(t[b >> 16 & 255], 24u) ^ rotate(t[c >> 8 & 255], 16u) ^ rotate(t[d & 255], 8u))
kernel void K(global const uint4 *in, global const uint *table, constant uint4 *key, global uint4 *out) {
    local uint t[256];
    for (uint i = get_local_id(0); i < 256; i += get_local_size(0)) t[i] = table[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint4 s = in[get_global_id(0)] ^ key[0];
    for (int round = 1; round <= 10; round++)
        s = key[round] ^ (uint4)(COLUMN(s.x, s.y, s.z, s.w), COLUMN(s.y, s.z, s.w, s.x),
                                 COLUMN(s.z, s.w, s.x, s.y), COLUMN(s.w, s.x, s.y, s.z));
    out[get_global_id(0)] = s;
}

//! crc_records: N(1 << 15, 1 << 20) launch((n,), (64,), ints(200 * n, 256, "u1"), i32(200), ints(256, 1 << 32, "u4"), out(n, "u4"))
kernel void K(global const uchar *data, uint length, constant uint *table, global uint *out) {
    global const uchar *p = data + get_global_id(0) * length;
    uint crc = ~0u;
    while (length--) crc = table[(crc ^ *p++) & 255] ^ crc >> 8;
    out[get_global_id(0)] = ~crc;
}

//! floyd_warshall: N(2048, 8192) launch((n, n), (16, 16), inout(ints(n * n, 200, "u4")), out(n * n, "u4"), i32(n), i32(77))
kernel void K(global uint *distance, global uint *via, uint n, uint k) {
    int x = get_global_id(0), y = get_global_id(1);
    uint through = distance[y * n + k] + distance[k * n + x];
    if (through < distance[y * n + x]) {
        distance[y * n + x] = through;
        via[y * n + x] = k;
    }
}

//! lattice_boltzmann: N(768, 4096) launch((n, n), (64, 1), rand(9 * n * n, .05, .15), data(rng.random(n * n) < .03, "i4"),
//!     out(9 * n * n), i32(n), i32(n), f32(1.7))
constant int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
constant int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
constant float share[9] = {4.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};
kernel void K(global const float *in, global const int *wall, global float *out, int nx, int ny, float omega) {
    int x = get_global_id(0), y = get_global_id(1), cell = y * nx + x;
    float f[9], density = 0, ux = 0, uy = 0;
    for (int q = 0; q < 9; q++) {
        f[q] = in[q * nx * ny + (y - cy[q] + ny) % ny * nx + (x - cx[q] + nx) % nx];
        density += f[q], ux += cx[q] * f[q], uy += cy[q] * f[q];
    }
    if (wall[cell]) {
        for (int q = 0; q < 9; q++) out[q * nx * ny + cell] = f[opposite[q]];
        return;
    }
    ux /= density, uy /= density;
    for (int q = 0; q < 9; q++) {
        float u = 3 * (cx[q] * ux + cy[q] * uy);
        float rest = share[q] * density * (1 + u + 0.5f * u * u - 1.5f * (ux * ux + uy * uy));
        out[q * nx * ny + cell] = f[q] + omega * (rest - f[q]);
    }
}

//! softmax: N(2048, 32768) launch((n * 64,), (64,), rand(n * 1000, -5, 5), i32(1000), out(n * 1000))
kernel void K(global const float *in, int columns, global float *out) {
    local float part[64];
    int l = get_local_id(0);
    in += get_group_id(0) * columns, out += get_group_id(0) * columns;
    float peak = -INFINITY, sum = 0;
    for (int j = l; j < columns; j += 64) peak = fmax(peak, in[j]);
    part[l] = peak;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = 32; s > 0; s >>= 1) {
        if (l < s) part[l] = fmax(part[l], part[l + s]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    peak = part[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = l; j < columns; j += 64) sum += out[j] = exp(in[j] - peak);
    part[l] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = 32; s > 0; s >>= 1) {
        if (l < s) part[l] += part[l + s];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int j = l; j < columns; j += 64) out[j] /= part[0];
}

//! pool_layer: N(8, 256) launch((n * 64 * 55 * 55,), None, rand(n * 64 * 111 * 111, -1, 1), i32(111), i32(55), i32(3), i32(2), out(n * 64 * 55 * 55))
kernel void K(global const float *in, int side, int pooled, int window, int stride, global float *out) {
    int index = get_global_id(0), px = index % pooled, py = index / pooled % pooled, plane = index / pooled / pooled;
    int x_end = min(px * stride + window, side), y_end = min(py * stride + window, side);
    float peak = -FLT_MAX;
    for (int y = py * stride; y < y_end; y++)
        for (int x = px * stride; x < x_end; x++) peak = fmax(peak, in[(plane * side + y) * side + x]);
    out[index] = peak > 0 ? peak : 0.01f * peak;
}

//! bin_points: N(1 << 19, 1 << 24) launch((n,), (256,), rand(2 * n), i32(256), out(256 * 256, "i4"), out(2, "i4"))
kernel void K(global const float2 *point, int side, global int *count, global int *summary) {
    int2 cell = min(convert_int2(point[get_global_id(0)] * side), side - 1);
    atomic_inc(&count[cell.y * side + cell.x]);
    if (cell.x < side / 8) {
        atomic_inc(&summary[0]);
        atomic_max(&summary[1], cell.x * cell.y);
    }
}

//! binary_search: N(200003, 16000057) launch((n,), None, data(np.sort(rng.integers(0, 1 << 30, 50000)), "i4"), i32(50000), ints(n, 1 << 30), out(n, "i4"))
kernel void K(global const int *sorted, uint count, global const int *wanted, global uint *place) {
    int key = wanted[get_global_id(0)];
    uint low = 0, high = count;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    place[get_global_id(0)] = low;
}

//! histogram_global: N(1 << 22, 1 << 26) launch((n,), (256,), ints(n, 256, "u1"), out(256, "u4"))
kernel void K(global const uchar *in, global uint *bins) {
    atomic_inc(&bins[in[get_global_id(0)]]);
}

//! atomic_total: N(1 << 22, 1 << 22) launch((n,), (256,), ints(n, 256), out(2, "i4"))
kernel void K(global const int *in, global int *total) {
    int value = in[get_global_id(0)];
    if (value > 30) atomic_add(total, value);
}

//! compact: N(1 << 22, 1 << 26) launch((n,), (256,), ints(n, 256), out(2, "i4"), data(np.zeros(1 << 20), "i4"))
// The order of what is kept is not defined, so only the count is compared.
kernel void K(global const int *in, global int *count, global int *kept) {
    int value = in[get_global_id(0)];
    if (value > 200) kept[atomic_inc(count) & 0xfffff] = value;
}

//! byte_lookup: N(1 << 22, 1 << 27) launch((n,), None, ints(n, 256, "u1"), ints(256, 256, "u1"), out(n, "u1"))
kernel void K(global const uchar *in, constant uchar *table, global uchar *out) {
    size_t i = get_global_id(0);
    out[i] = table[in[i]];
}

//! collatz: N(1 << 17, 1 << 23) launch((n,), None, out(n, "i4"))
kernel void K(global int *out) {
    int steps = 0;
    for (ulong x = get_global_id(0) + 1; x != 1; steps++) x = x & 1 ? 3 * x + 1 : x / 2;
    out[get_global_id(0)] = steps;
}

//! primes: N(1 << 18, 1 << 22) launch((n,), (64,), out(n, "i4"))
kernel void K(global int *out) {
    int n = get_global_id(0), is_prime = n > 1;
    for (int d = 2; d * d <= n; d++)
        if (n % d == 0) {
            is_prime = 0;
            break;
        }
    out[n] = is_prime;
}

//! modular_inverse: N(1 << 16, 1 << 22) launch((n,), (64,), np.uint32(1000003), out(n, "u4"))
kernel void K(uint modulus, global uint *out) {
    ulong base = get_global_id(0), result = 1;
    for (uint exponent = modulus - 2; exponent; exponent >>= 1) {
        if (exponent & 1) result = result * base % modulus;
        base = base * base % modulus;
    }
    out[get_global_id(0)] = result;
}

//! edit_distance: N(1 << 13, 1 << 19) launch((n,), (64,), ints(32 * n, 4, "u1"), ints(32, 4, "u1"), i32(32), out(n, "i4"))
kernel void K(global const uchar *words, constant uchar *pattern, int length, global int *out) {
    global const uchar *word = words + get_global_id(0) * length;
    int row[65];
    for (int j = 0; j <= length; j++) row[j] = j;
    for (int i = 1; i <= length; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= length; j++) {
            int above = row[j];
            row[j] = min(min(above, row[j - 1]) + 1, diagonal + (word[i - 1] != pattern[j - 1]));
            diagonal = above;
        }
    }
    out[get_global_id(0)] = row[length];
}

//! insertion_sort: N(1 << 15, 1 << 20) launch((n,), (64,), rand(32 * n), out(32 * n))
kernel void K(global const float *in, global float *out) {
    float sorted[32];
    int first = get_global_id(0) * 32;
    for (int i = 0; i < 32; i++) {
        float value = in[first + i];
        int j = i;
        for (; j > 0 && sorted[j - 1] > value; j--) sorted[j] = sorted[j - 1];
        sorted[j] = value;
    }
    for (int i = 0; i < 32; i++) out[first + i] = sorted[i];
}

//! column_sums: N(2048, 8192) launch((n,), (16,), i32(n), rand(n * n), out(n))
kernel void K(int n, global const float *in, global float *out) {
    float sum = 0;
    for (int row = 0; row < n; row++) sum += in[row * n + get_global_id(0)] * get_local_size(0);
    out[get_group_id(0) * 16 + get_local_id(0)] = sum;
}

//! motion_mask: N(1 << 24, 1 << 27) launch((n,), (256,), ints(n, 256, "u1"), ints(n, 256, "u1"), out(n, "u1"))
kernel void K(global const uchar *before, global const uchar *after, global uchar *out) {
    int i = get_global_id(0);
    out[i] = abs_diff(before[i], after[i]) > 40 ? 255 : 0;
}

//! gelu: N(1 << 22, 1 << 25) launch((n,), None, rand(n, -4, 4), out(n))
kernel void K(global const float *in, global float *out) {
    int i = get_global_id(0);
    float x = in[i];
    out[i] = 0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * x * x * x)));
}

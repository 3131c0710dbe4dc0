// Longer kernels, in the styles of benchmark suites and applications: clbench --cases bench/more.cl

//! ray_triangles: N(150, 2000) launch((n, n), None,
//!     data(rng.uniform((-3, -3, 5, 0), (3, 3, 9, 1), (96, 1, 4)) + rng.uniform(-.9, .9, (96, 4, 4)), "f4"), i32(96),
//!     i32(n), i32(n), out(4 * n * n), tol=1e-3, outliers=2e-3)
typedef struct { float3 origin, direction; } Ray;
typedef struct { float3 a, b, c, colour; } Triangle;
typedef struct { float t, u, v; int index; } Hit;

bool intersect(const Ray *ray, global const Triangle *triangle, Hit *hit) {
    float3 e1 = triangle->b - triangle->a, e2 = triangle->c - triangle->a;
    float3 p = cross(ray->direction, e2);
    float det = dot(e1, p);
    if (fabs(det) < 1e-6f) return false;
    float inverse = 1.0f / det;
    float3 s = ray->origin - triangle->a;
    float u = dot(s, p) * inverse;
    if (u < 0.0f || u > 1.0f) return false;
    float3 q = cross(s, e1);
    float v = dot(ray->direction, q) * inverse;
    if (v < 0.0f || u + v > 1.0f) return false;
    float t = dot(e2, q) * inverse;
    if (t < 1e-3f || t >= hit->t) return false;
    hit->t = t;
    hit->u = u;
    hit->v = v;
    return true;
}
kernel void K(global const Triangle *mesh, int count, int width, int height, global float4 *frame) {
    int x = get_global_id(0), y = get_global_id(1);
    Ray ray = {(float3)(0.0f), normalize((float3)((x + 0.5f) / width - 0.5f, (y + 0.5f) / height - 0.5f, 1.0f))};
    Hit hit = {INFINITY, 0.0f, 0.0f, -1};
    for (int i = 0; i < count; i++)
        if (intersect(&ray, &mesh[i], &hit)) hit.index = i;
    float3 colour = (float3)(0.2f, 0.3f, 0.5f);
    if (hit.index >= 0) {
        Triangle nearest = mesh[hit.index];
        float3 normal = normalize(cross(nearest.b - nearest.a, nearest.c - nearest.a));
        if (dot(normal, ray.direction) > 0.0f) normal = -normal;
        float3 point = ray.origin + hit.t * ray.direction + 1e-3f * normal;
        float3 to_light = (float3)(4.0f, 6.0f, -1.0f) - point;
        Ray shadow = {point, normalize(to_light)};
        Hit blocker = {length(to_light), 0.0f, 0.0f, -1};
        float light = max(dot(normal, shadow.direction), 0.0f);
        for (int i = 0; i < count && light > 0.0f; i++)
            if (intersect(&shadow, &mesh[i], &blocker)) light = 0.0f;
        colour = fabs(nearest.colour) * (0.1f + light) * (1.0f - 0.3f * hit.u * hit.v);
    }
    frame[y * width + x] = (float4)(colour, 1.0f);
}

//! ray_march: N(96, 2048) launch((n, n), (16, 16), i32(n), i32(n), f32(0.6), out(4 * n * n), tol=2e-2, outliers=0.01)
float rounded_box(float3 p, float3 size, float radius) {
    float3 q = fabs(p) - size;
    return length(max(q, 0.0f)) + min(max(q.x, max(q.y, q.z)), 0.0f) - radius;
}
float torus(float3 p, float2 radii) {
    return length((float2)(length(p.xz) - radii.x, p.y)) - radii.y;
}
float blend(float a, float b, float k) {
    float h = clamp(0.5f + 0.5f * (b - a) / k, 0.0f, 1.0f);
    return mix(b, a, h) - k * h * (1.0f - h);
}
float scene(float3 p) {
    float3 cell = p;
    cell.xz -= 4.0f * floor(p.xz * 0.25f + 0.5f);
    float shape = blend(rounded_box(cell, (float3)(0.4f, 0.7f, 0.4f), 0.1f), torus(cell, (float2)(0.9f, 0.2f)), 0.3f);
    return min(shape, p.y + 0.8f);
}
float3 normal_at(float3 p) {
    const float2 e = (float2)(0.005f, 0.0f);
    return normalize((float3)(scene(p + e.xyy) - scene(p - e.xyy), scene(p + e.yxy) - scene(p - e.yxy),
                              scene(p + e.yyx) - scene(p - e.yyx)));
}
kernel void K(int width, int height, float angle, global float4 *frame) {
    int x = get_global_id(0), y = get_global_id(1);
    float2 uv = (2.0f * (float2)(x, y) - (float2)(width, height)) / height;
    float3 eye = (float3)(5.0f * sin(angle), 2.5f, 5.0f * cos(angle));
    float3 forward = normalize(-eye), right = normalize(cross(forward, (float3)(0.0f, 1.0f, 0.0f)));
    float3 direction = normalize(uv.x * right + uv.y * cross(right, forward) + 1.6f * forward);
    float t = 0.0f;
    for (int i = 0; i < 96; i++) {
        float d = scene(eye + t * direction);
        if (d < 1e-3f || t > 30.0f) break;
        t += d;
    }
    float3 sky = (float3)(0.6f, 0.7f, 0.9f) - 0.3f * direction.y, colour = sky;
    if (t <= 30.0f) {
        float3 p = eye + t * direction, normal = normal_at(p);
        float occlusion = 0.0f, weight = 1.0f;
        for (int i = 1; i <= 4; i++, weight *= 0.6f) occlusion += weight * (0.08f * i - scene(p + 0.08f * i * normal));
        float diffuse = max(dot(normal, normalize((float3)(0.5f, 0.8f, 0.3f))), 0.0f);
        colour = (float3)(0.9f, 0.6f, 0.4f) * (0.15f + diffuse) * clamp(1.0f - 2.0f * occlusion, 0.05f, 1.0f);
        colour = mix(sky, colour, exp(-0.003f * t * t));
    }
    frame[y * width + x] = (float4)(pow(colour, (float3)(1.0f / 2.2f)), 1.0f);
}

//! lbm_d3q19: N(44, 200) launch((n, n, n), (n, 1, 1), rand(19 * n ** 3, .04, .06), data(rng.random(n ** 3) < .05, "u1"),
//!     out(19 * n ** 3), i32(n), i32(n), i32(n), f32(1.6))
#define Q 19
constant int cx[Q] = {0, 1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0};
constant int cy[Q] = {0, 0, 0, 1, -1, 0, 0, 1, -1, -1, 1, 0, 0, 0, 0, 1, -1, 1, -1};
constant int cz[Q] = {0, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, 1, -1, -1, 1, 1, -1, -1, 1};
constant int opposite[Q] = {0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15, 18, 17};

float weight(int q) {
    return q == 0 ? 1.0f / 3.0f : q < 7 ? 1.0f / 18.0f : 1.0f / 36.0f;
}
kernel void K(global const float *source, global const uchar *solid, global float *target, int nx, int ny, int nz,
              float omega) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    int cells = nx * ny * nz, cell = (z * ny + y) * nx + x;
    float f[Q];
    for (int q = 0; q < Q; q++) {
        int xs = (x - cx[q] + nx) % nx, ys = (y - cy[q] + ny) % ny, zs = (z - cz[q] + nz) % nz;
        f[q] = source[q * cells + (zs * ny + ys) * nx + xs];
    }
    if (solid[cell]) {
        for (int q = 0; q < Q; q++) target[q * cells + cell] = f[opposite[q]];
        return;
    }
    float rho = 0.0f, ux = 0.0f, uy = 0.0f, uz = 0.0f;
    for (int q = 0; q < Q; q++) {
        rho += f[q];
        ux += cx[q] * f[q];
        uy += cy[q] * f[q];
        uz += cz[q] * f[q];
    }
    ux /= rho;
    uy /= rho;
    uz /= rho;
    float usq = 1.5f * (ux * ux + uy * uy + uz * uz);
    for (int q = 0; q < Q; q++) {
        float cu = 3.0f * (cx[q] * ux + cy[q] * uy + cz[q] * uz);
        float equilibrium = weight(q) * rho * (1.0f + cu + 0.5f * cu * cu - usq);
        target[q * cells + cell] = f[q] + omega * (equilibrium - f[q]);
    }
}

//! ising_sweep: N(1400, 8000) launch((n // 2, n), None, inout(data(2 * rng.integers(0, 2, n * n) - 1, "i1")),
//!     inout(ints(n * n // 2, 1 << 32, "u4")), i32(n), i32(1), f32(0.44), outliers=1e-5)
// One colour of the checkerboard is updated, so no site's neighbours change under it.
float next_uniform(uint *state) {
    *state = *state * 747796405u + 2891336453u;
    uint word = ((*state >> ((*state >> 28) + 4)) ^ *state) * 277803737u;
    return (((word >> 22) ^ word) >> 8) * (1.0f / 16777216.0f);
}
kernel void K(global char *spin, global uint *seeds, int side, int colour, float beta) {
    int y = get_global_id(1), x = 2 * get_global_id(0) + ((y + colour) & 1);
    int id = y * (side / 2) + get_global_id(0);
    int up = y == 0 ? side - 1 : y - 1, down = y == side - 1 ? 0 : y + 1;
    int left = x == 0 ? side - 1 : x - 1, right = x == side - 1 ? 0 : x + 1;
    char s = spin[y * side + x];
    int field = spin[up * side + x] + spin[down * side + x] + spin[y * side + left] + spin[y * side + right];
    int change = 2 * s * field;
    uint state = seeds[id];
    if (change <= 0 || next_uniform(&state) < exp(-beta * change)) spin[y * side + x] = -s;
    seeds[id] = state;
}

//! fft_radix8: N(1 << 18, 1 << 21) launch((n,), (64,), rand(16 * n, -1, 1), out(16 * n), i32(512), tol=1e-3)
// One Stockham pass over a long transform.
float2 cmul(float2 a, float2 b) {
    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}
void butterfly(float2 *a, float2 *b) {
    float2 t = *a;
    *a = t + *b;
    *b = t - *b;
}
void fft4(float2 *v) {
    butterfly(&v[0], &v[2]);
    butterfly(&v[1], &v[3]);
    v[3] = (float2)(v[3].y, -v[3].x);
    butterfly(&v[0], &v[1]);
    butterfly(&v[2], &v[3]);
}
void fft8(float2 *v) {
    for (int i = 0; i < 4; i++) butterfly(&v[i], &v[i + 4]);
    v[5] = cmul(v[5], (float2)(M_SQRT1_2_F, -M_SQRT1_2_F));
    v[6] = (float2)(v[6].y, -v[6].x);
    v[7] = cmul(v[7], (float2)(-M_SQRT1_2_F, -M_SQRT1_2_F));
    fft4(v);
    fft4(v + 4);
}
kernel void K(global const float2 *in, global float2 *out, int span) {
    const int reversed[8] = {0, 4, 2, 6, 1, 5, 3, 7};
    int i = get_global_id(0), threads = get_global_size(0), k = i & (span - 1);
    float angle = -2.0f * M_PI_F * k / (8 * span);
    float2 v[8];
    v[0] = in[i];
    for (int r = 1; r < 8; r++) {
        float c, s = sincos(r * angle, &c);
        v[r] = cmul(in[i + r * threads], (float2)(c, s));
    }
    fft8(v);
    int base = (i - k) * 8 + k;
    for (int r = 0; r < 8; r++) out[base + r * span] = v[reversed[r]];
}

//! asian_option: N(20000, 2000000) launch((n,), None, data([100, 98, .03, .25, 1], "f4"), i32(64), np.uint32(2024), out(n), tol=1e-3)
typedef struct { float spot, strike, rate, volatility, years; } Option;
typedef struct { uint x, carry; } Generator;

uint next(Generator *g) {
    ulong product = (ulong)g->x * 4294883355u + g->carry;
    g->x = (uint)product;
    g->carry = (uint)(product >> 32);
    return g->x ^ g->carry;
}
float2 two_normals(Generator *g) {
    float u = ((next(g) >> 8) + 1) / 16777216.0f, v = (next(g) >> 8) / 16777216.0f;
    float radius = sqrt(-2.0f * log(u)), angle = 2.0f * M_PI_F * v;
    return (float2)(radius * cos(angle), radius * sin(angle));
}
kernel void K(constant Option *option, int steps, uint seed, global float *payoff) {
    uint path = get_global_id(0);
    Generator g = {path * 2654435761u + seed, (path ^ seed) + 1};
    for (int i = 0; i < 4; i++) next(&g);
    float dt = option->years / steps;
    float drift = (option->rate - 0.5f * option->volatility * option->volatility) * dt;
    float shock = option->volatility * sqrt(dt), price = option->spot, total = 0.0f;
    for (int i = 0; i < steps; i += 2) {
        float2 z = two_normals(&g);
        price *= exp(drift + shock * z.x);
        total += price;
        price *= exp(drift + shock * z.y);
        total += price;
    }
    payoff[path] = exp(-option->rate * option->years) * fmax(total / steps - option->strike, 0.0f);
}

//! photon_slab: N(1 << 15, 1 << 21) launch((n,), (64,), f32(0.9), f32(0.7), f32(6), out(n), out(n, "u1"), tol=1e-2, outliers=5e-3)
// Photons scatter through a slab until they leave it or lose at roulette.
enum Fate { ABSORBED, REFLECTED, TRANSMITTED };

float uniform(uint4 *s) {
    uint t = s->x ^ (s->x << 11);
    *s = (uint4)(s->yzw, s->w ^ (s->w >> 19) ^ t ^ (t >> 8));
    return ((s->w >> 9) + 0.5f) / 8388608.0f;
}
float henyey_greenstein(float g, float u) {
    if (g == 0.0f) return 2.0f * u - 1.0f;
    float t = (1.0f - g * g) / (1.0f - g + 2.0f * g * u);
    return clamp((1.0f + g * g - t * t) / (2.0f * g), -1.0f, 1.0f);
}
kernel void K(float albedo, float anisotropy, float thickness, global float *deposit, global uchar *fates) {
    uint id = get_global_id(0);
    uint4 state = (id + 1) * (uint4)(2654435761u, 2246822519u, 3266489917u, 668265263u);
    for (int i = 0; i < 8; i++) uniform(&state);
    float z = 0.0f, mu = 1.0f, weight = 1.0f, absorbed = 0.0f;
    enum Fate fate = ABSORBED;
    while (true) {
        z -= mu * log(uniform(&state));
        if (z < 0.0f || z > thickness) {
            fate = z < 0.0f ? REFLECTED : TRANSMITTED;
            break;
        }
        absorbed += weight * (1.0f - albedo);
        weight *= albedo;
        if (weight < 0.05f) {
            if (uniform(&state) > 0.25f) break;
            weight *= 4.0f;
        }
        float c = henyey_greenstein(anisotropy, uniform(&state));
        float azimuth = cospi(2.0f * uniform(&state));
        mu = mu * c + sqrt(fmax((1.0f - mu * mu) * (1.0f - c * c), 0.0f)) * azimuth;
    }
    deposit[id] = absorbed;
    fates[id] = fate;
}

//! smith_waterman: N(1000, 100000) launch((-(-n // 64) * 64,), (64,), ints(160 * n, 20, "u1"), data(rng.integers(60, 161, n), "i4"),
//!     i32(160), i32(n), ints(57, 20, "u1"), i32(57), data(rng.integers(-6, 5, 400), "i1"), out(n, "i2"), out(2 * n, "i4"))
// One query against a database of proteins of uneven length, with affine gaps.
#define MAX_QUERY 128
#define GAP_OPEN 10
#define GAP_EXTEND 1
kernel void K(global const uchar *database, global const int *lengths, int pitch, int count, constant uchar *query,
              int query_length, constant char *matrix, global short *scores, global int2 *ends) {
    int id = get_global_id(0);
    if (id >= count) return;
    global const uchar *subject = database + id * pitch;
    short h[MAX_QUERY], e[MAX_QUERY];
    for (int j = 0; j < query_length; j++) h[j] = e[j] = 0;
    int best = 0;
    int2 end = (int2)(-1, -1);
    for (int i = 0; i < lengths[id]; i++) {
        constant char *row = matrix + 20 * subject[i];
        int diagonal = 0, left = 0, f = 0;
        for (int j = 0; j < query_length; j++) {
            int above = h[j];
            e[j] = max(e[j] - GAP_EXTEND, above - GAP_OPEN);
            f = max(f - GAP_EXTEND, left - GAP_OPEN);
            int cell = max(max(diagonal + row[query[j]], 0), max((int)e[j], f));
            if (cell > best) {
                best = cell;
                end = (int2)(i, j);
            }
            diagonal = above;
            h[j] = left = cell;
        }
    }
    scores[id] = best;
    ends[id] = end;
}

//! viterbi: N(2001, 100001) launch((n,), None, ints(100 * n, 20, "u1"), i32(100), rand(12, -4, -1), rand(144, -5, -.5),
//!     rand(240, -5, -.5), out(100 * n, "u1"), out(n))
#define STATES 12
#define SYMBOLS 20
#define MAX_STEPS 128
kernel void K(global const uchar *observations, int steps, constant float *initial, constant float *transition,
              constant float *emission, global uchar *paths, global float *likelihood) {
    int id = get_global_id(0);
    global const uchar *seen = observations + id * steps;
    float score[STATES], next[STATES];
    uchar back[MAX_STEPS][STATES];
    for (int s = 0; s < STATES; s++) score[s] = initial[s] + emission[s * SYMBOLS + seen[0]];
    for (int t = 1; t < steps; t++) {
        for (int s = 0; s < STATES; s++) {
            float best = -INFINITY;
            int from = 0;
            for (int p = 0; p < STATES; p++) {
                float candidate = score[p] + transition[p * STATES + s];
                if (candidate > best) {
                    best = candidate;
                    from = p;
                }
            }
            next[s] = best + emission[s * SYMBOLS + seen[t]];
            back[t][s] = from;
        }
        for (int s = 0; s < STATES; s++) score[s] = next[s];
    }
    int state = 0;
    for (int s = 1; s < STATES; s++)
        if (score[s] > score[state]) state = s;
    likelihood[id] = score[state];
    for (int t = steps - 1; t > 0; t--) {
        paths[id * steps + t] = state;
        state = back[t][state];
    }
    paths[id * steps] = state;
}

//! binomial_tree: N(100, 16000) launch((255 * n,), (255,), rand(n, 60, 140), rand(n, 80, 120), rand(n, .25, 3), i32(254),
//!     local(4 * 255), out(n), tol=2e-3)
// An American put, with a work-item for each leaf of the tree. The floor on the payoff keeps denormals out.
#define RATE 0.04f
#define VOLATILITY 0.3f
kernel void K(global const float *spot, global const float *strike, global const float *years, int steps,
              local float *value, global float *price) {
    int t = get_local_id(0), option = get_group_id(0);
    float dt = years[option] / steps, jump = VOLATILITY * sqrt(dt), growth = exp(RATE * dt);
    float up = exp(jump), down = 1.0f / up, p = (growth - down) / (up - down);
    float weight_up = p / growth, weight_down = (1.0f - p) / growth;
    float stock = spot[option] * exp(jump * (2 * t - steps)), exercise = strike[option];
    value[t] = fmax(exercise - stock, 1e-6f);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int level = steps; level > 0; level--) {
        float held = 0.0f;
        if (t < level) held = weight_up * value[t + 1] + weight_down * value[t];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t < level) {
            stock *= up;
            value[t] = fmax(held, exercise - stock);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) price[option] = value[0];
}

//! motion_search: N(45, 400) launch((n, n), None, ints(64 * n * n, 256, "u1"), ints(64 * n * n, 256, "u1"), i32(8 * n), i32(8 * n),
//!     i32(7), out(4 * n * n, "i2"))
#define BLOCK 8
typedef struct { short dx, dy; ushort cost, still_cost; } Motion;

uint block_sad(global const uchar *a, global const uchar *b, int pitch) {
    uint sum = 0;
    for (int y = 0; y < BLOCK; y++)
        for (int x = 0; x < BLOCK; x++) sum += abs_diff(a[y * pitch + x], b[y * pitch + x]);
    return sum;
}
kernel void K(global const uchar *current, global const uchar *reference, int width, int height, int range,
              global Motion *field) {
    int x = get_global_id(0) * BLOCK, y = get_global_id(1) * BLOCK;
    global const uchar *block = current + y * width + x;
    Motion best = {0, 0, 0, 0};
    best.cost = best.still_cost = block_sad(block, reference + y * width + x, width);
    for (int dy = -range; dy <= range; dy++) {
        if (y + dy < 0 || y + dy + BLOCK > height) continue;
        for (int dx = -range; dx <= range; dx++) {
            if (x + dx < 0 || x + dx + BLOCK > width) continue;
            uint cost = block_sad(block, reference + (y + dy) * width + x + dx, width) + 4 * (abs(dx) + abs(dy));
            if (cost < best.cost) {
                best.dx = dx;
                best.dy = dy;
                best.cost = cost;
            }
        }
    }
    field[get_global_id(1) * get_global_size(0) + get_global_id(0)] = best;
}

//! morphology: N(701, 5001) launch((n, n), None, ints(n * n, 256, "u1"), out(n * n, "u1"), i32(n), i32(n),
//!     data(np.hypot(*np.mgrid[-3:4, -3:4]) < 3.2, "u1"), i32(7), i32(7))
// The morphological gradient: dilation less erosion, under any structuring element.
kernel void K(global const uchar *in, global uchar *out, int width, int height, constant uchar *element,
              int element_width, int element_height) {
    int x = get_global_id(0), y = get_global_id(1);
    uchar low = 255, high = 0;
    for (int j = 0; j < element_height; j++) {
        for (int i = 0; i < element_width; i++) {
            int sx = x + i - element_width / 2, sy = y + j - element_height / 2;
            if (element[j * element_width + i] && sx >= 0 && sx < width && sy >= 0 && sy < height) {
                uchar pixel = in[sy * width + sx];
                low = min(low, pixel);
                high = max(high, pixel);
            }
        }
    }
    out[y * width + x] = sub_sat(high, low);
}

//! resize_bicubic: N(300, 3000) launch((-(-(n * 7 // 4) // 32) * 32, -(-(n * 7 // 4) // 8) * 8), (32, 8), ints(3 * n * n, 256, "u1"),
//!     i32(n), i32(n), out(3 * (n * 7 // 4) ** 2, "u1"), i32(n * 7 // 4), i32(n * 7 // 4), outliers=0.02)
void cubic_weights(float t, float *w) {
    const float a = -0.75f;
    w[0] = ((a * (t + 1.0f) - 5.0f * a) * (t + 1.0f) + 8.0f * a) * (t + 1.0f) - 4.0f * a;
    w[1] = ((a + 2.0f) * t - (a + 3.0f)) * t * t + 1.0f;
    w[2] = ((a + 2.0f) * (1.0f - t) - (a + 3.0f)) * (1.0f - t) * (1.0f - t) + 1.0f;
    w[3] = 1.0f - w[0] - w[1] - w[2];
}
kernel void K(global const uchar *source, int source_width, int source_height, global uchar *target, int width,
              int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float fx = (x + 0.5f) * source_width / width - 0.5f, fy = (y + 0.5f) * source_height / height - 0.5f;
    int sx = (int)floor(fx), sy = (int)floor(fy);
    float wx[4], wy[4];
    cubic_weights(fx - sx, wx);
    cubic_weights(fy - sy, wy);
    float3 sum = 0.0f;
#pragma unroll
    for (int j = 0; j < 4; j++) {
        int row = clamp(sy + j - 1, 0, source_height - 1);
        float3 line = 0.0f;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int column = clamp(sx + i - 1, 0, source_width - 1);
            line += wx[i] * convert_float3(vload3(mad24(row, source_width, column), source));
        }
        sum += wy[j] * line;
    }
    vstore3(convert_uchar3_sat_rte(sum), mad24(y, width, x), target);
}

//! demosaic: N(1208, 6008) launch((n, n), (8, 8), ints(n * n, 4096, "u2"), out(4 * n * n, "u2"), i32(n), i32(n))
// Gradient-corrected interpolation of a 12-bit RGGB mosaic.
int mirror(int i, int size) {
    return i < 0 ? -i : i >= size ? 2 * size - 2 - i : i;
}
#define AT(dx, dy) ((int)raw[mirror(y + (dy), height) * width + mirror(x + (dx), width)])
kernel void K(global const ushort *raw, global ushort4 *rgb, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    int centre = AT(0, 0);
    int row1 = AT(-1, 0) + AT(1, 0), column1 = AT(0, -1) + AT(0, 1);
    int row2 = AT(-2, 0) + AT(2, 0), column2 = AT(0, -2) + AT(0, 2);
    int corners = AT(-1, -1) + AT(1, -1) + AT(-1, 1) + AT(1, 1);
    int r, g, b;
    switch ((y & 1) * 2 + (x & 1)) {
    case 0:
        r = centre;
        g = (4 * centre + 2 * (row1 + column1) - row2 - column2) / 8;
        b = (12 * centre + 4 * corners - 3 * (row2 + column2)) / 16;
        break;
    case 1:
        r = (10 * centre + 8 * row1 - 2 * (row2 + corners) + column2) / 16;
        g = centre;
        b = (10 * centre + 8 * column1 - 2 * (column2 + corners) + row2) / 16;
        break;
    case 2:
        r = (10 * centre + 8 * column1 - 2 * (column2 + corners) + row2) / 16;
        g = centre;
        b = (10 * centre + 8 * row1 - 2 * (row2 + corners) + column2) / 16;
        break;
    default:
        r = (12 * centre + 4 * corners - 3 * (row2 + column2)) / 16;
        g = (4 * centre + 2 * (row1 + column1) - row2 - column2) / 8;
        b = centre;
    }
    rgb[y * width + x] = convert_ushort4(clamp((int4)(r, g, b, 4095), 0, 4095));
}

//! string_search: N(700001, 60000011) launch((-(-n // 256) * 256,), (256,), data(97 + rng.integers(0, 4, n), "i1"), i32(n),
//!     data(97 + rng.integers(0, 4, 72), "i1"), data([0, 6, 14, 21, 33, 42, 52, 59, 72], "i4"), i32(8), out(n, "u1"), out(8, "i4"))
char lower(char c) {
    return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}
bool matches(global const char *text, constant char *word, int size) {
    for (int i = 0; i < size; i++)
        if (lower(text[i]) != word[i]) return false;
    return true;
}
kernel void K(global const char *text, int size, constant char *words, constant int *starts, int word_count,
              global uchar *found, global int *totals) {
    int position = get_global_id(0);
    if (position >= size) return;
    uchar mask = 0;
    for (int w = 0; w < word_count; w++) {
        int word_size = starts[w + 1] - starts[w];
        if (position + word_size <= size && matches(text + position, words + starts[w], word_size)) {
            mask |= 1 << w;
            atomic_inc(&totals[w]);
        }
    }
    found[position] = mask;
}

//! chacha20: N(1 << 17, 1 << 22) launch((n,), (64,), ints(16 * n, 1 << 32, "u4"), out(16 * n, "u4"), ints(8, 1 << 32, "u4"),
//!     ints(3, 1 << 32, "u4"), np.uint32(1))
void quarter_rounds(uint4 *a, uint4 *b, uint4 *c, uint4 *d) {
    *a += *b;
    *d = rotate(*d ^ *a, (uint4)16);
    *c += *d;
    *b = rotate(*b ^ *c, (uint4)12);
    *a += *b;
    *d = rotate(*d ^ *a, (uint4)8);
    *c += *d;
    *b = rotate(*b ^ *c, (uint4)7);
}
kernel void K(global const uint16 *in, global uint16 *out, constant uint *key, constant uint *nonce, uint counter) {
    uint block = get_global_id(0);
    uint16 start = (uint16)((uint4)(0x61707865, 0x3320646e, 0x79622d32, 0x6b206574), vload8(0, key), counter + block,
                            vload3(0, nonce));
    uint4 a = start.s0123, b = start.s4567, c = start.s89ab, d = start.scdef;
    for (int i = 0; i < 10; i++) {
        quarter_rounds(&a, &b, &c, &d);
        b = b.yzwx;
        c = c.zwxy;
        d = d.wxyz;
        quarter_rounds(&a, &b, &c, &d);
        b = b.wxyz;
        c = c.zwxy;
        d = d.yzwx;
    }
    out[block] = in[block] ^ (start + (uint16)(a, b, c, d));
}

//! sha256_messages: N(20000, 2000000) launch((n,), None, ints(120 * n, 256, "u1"), data(rng.integers(8, 121, n), "u4"), i32(120),
//!     data(np.cbrt([p for p in range(2, 312) if all(p % d for d in range(2, p))]) % 1 * 2 ** 32, "u4"), out(8 * n, "u4"))
#define ROTR(x, n) rotate((uint)(x), (uint)(32 - (n)))
typedef struct {
    uint state[8];
    uchar buffer[64];
    uint size;
} Sha256;

void compress(Sha256 *sha, constant uint *k) {
    uint w[64];
    for (int i = 0; i < 16; i++) {
        const uchar *p = sha->buffer + 4 * i;
        w[i] = (uint)p[0] << 24 | (uint)p[1] << 16 | (uint)p[2] << 8 | p[3];
    }
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + (ROTR(w[i - 15], 7) ^ ROTR(w[i - 15], 18) ^ (w[i - 15] >> 3)) + w[i - 7]
            + (ROTR(w[i - 2], 17) ^ ROTR(w[i - 2], 19) ^ (w[i - 2] >> 10));
    uint a = sha->state[0], b = sha->state[1], c = sha->state[2], d = sha->state[3];
    uint e = sha->state[4], f = sha->state[5], g = sha->state[6], h = sha->state[7];
    for (int i = 0; i < 64; i++) {
        uint t1 = h + (ROTR(e, 6) ^ ROTR(e, 11) ^ ROTR(e, 25)) + bitselect(g, f, e) + k[i] + w[i];
        uint t2 = (ROTR(a, 2) ^ ROTR(a, 13) ^ ROTR(a, 22)) + bitselect(a, b, a ^ c);
        h = g; g = f; f = e; e = d + t1;
        d = c; c = b; b = a; a = t1 + t2;
    }
    sha->state[0] += a; sha->state[1] += b; sha->state[2] += c; sha->state[3] += d;
    sha->state[4] += e; sha->state[5] += f; sha->state[6] += g; sha->state[7] += h;
}
void append(Sha256 *sha, uchar byte, constant uint *k) {
    sha->buffer[sha->size++ % 64] = byte;
    if (sha->size % 64 == 0) compress(sha, k);
}
kernel void K(global const uchar *messages, global const uint *sizes, int pitch, constant uint *k, global uint *digests) {
    size_t id = get_global_id(0);
    Sha256 sha = {{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
    uint size = sizes[id];
    for (uint i = 0; i < size; i++) append(&sha, messages[id * pitch + i], k);
    append(&sha, 0x80, k);
    while (sha.size % 64 != 56) append(&sha, 0, k);
    for (int shift = 56; shift >= 0; shift -= 8) append(&sha, (ulong)size * 8 >> shift, k);
    for (int i = 0; i < 8; i++) digests[8 * id + i] = sha.state[i];
}

//! keccak_nonce: N(1 << 16, 1 << 22) launch((n,), (128,), ints(9, 1 << 63, "u8"), ints(24, 1 << 63, "u8"), np.uint64(1 << 40), out(n, "u4"))
constant uchar turns[25] = {0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14};

void permute(ulong *a, constant ulong *round_constants) {
    for (int r = 0; r < 24; r++) {
        ulong parity[5], b[25];
#pragma unroll
        for (int x = 0; x < 5; x++) parity[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
#pragma unroll
        for (int x = 0; x < 5; x++) {
            ulong d = parity[(x + 4) % 5] ^ rotate(parity[(x + 1) % 5], 1UL);
#pragma unroll
            for (int y = 0; y < 5; y++) b[y + 5 * ((2 * x + 3 * y) % 5)] = rotate(a[x + 5 * y] ^ d, (ulong)turns[x + 5 * y]);
        }
#pragma unroll
        for (int y = 0; y < 25; y += 5)
#pragma unroll
            for (int x = 0; x < 5; x++) a[y + x] = b[y + x] ^ (~b[y + (x + 1) % 5] & b[y + (x + 2) % 5]);
        a[0] ^= round_constants[r];
    }
}
kernel void K(constant ulong *header, constant ulong *round_constants, ulong first_nonce, global uint *results) {
    ulong state[25] = {0};
    for (int i = 0; i < 9; i++) state[i] = header[i];
    state[9] = first_nonce + get_global_id(0);
    state[10] = 0x01;
    state[16] = 0x8000000000000000UL;
    permute(state, round_constants);
    results[get_global_id(0)] = state[3] >> 32;
}

//! lennard_jones: N(32, 96) launch((n ** 3,), (128,),
//!     data(np.c_[np.indices((n, n, n)).reshape(3, -1).T * 1.1 + rng.uniform(-.1, .1, (n ** 3, 3)), rng.integers(0, 2, n ** 3)], "f4"),
//!     data((np.arange(n ** 3) + np.c_[np.delete(np.dot([n * n, n, 1], np.mgrid[-2:3, -2:3, -2:3].reshape(3, -1)), 62)]) % n ** 3, "i4"),
//!     data(rng.integers(60, 125, n ** 3), "i4"), rand(8, .8, 1), f32(1.1 * n), f32(6.25), i32(n ** 3), out(4 * n ** 3), tol=1e-3, outliers=1e-3)
// Forces from a neighbour list in a periodic box. An atom's w is its type.
kernel void K(global const float4 *position, global const int *neighbours, global const int *counts,
              constant float2 *parameters, float box, float cutoff2, int atoms, global float4 *force) {
    int i = get_global_id(0);
    if (i >= atoms) return;
    float4 me = position[i];
    float3 sum = 0.0f;
    float energy = 0.0f;
    for (int k = 0; k < counts[i]; k++) {
        float4 other = position[neighbours[k * atoms + i]];
        float3 d = me.xyz - other.xyz;
        d -= box * rint(d / box);
        float r2 = d.x * d.x + d.y * d.y + d.z * d.z;
        if (r2 < cutoff2) {
            float2 pair = parameters[2 * (int)me.w + (int)other.w];
            float inverse2 = 1.0f / r2, s2 = pair.x * pair.x * inverse2, s6 = s2 * s2 * s2;
            sum += d * (24.0f * pair.y * inverse2 * s6 * (2.0f * s6 - 1.0f));
            energy += 2.0f * pair.y * s6 * (s6 - 1.0f);
        }
    }
    force[i] = (float4)(sum, energy);
}

//! coulomb_grid: N(32, 200) launch((n // 4, n, n), None, data(rng.uniform((0, 0, 0, -1), (20, 20, 20, 1), (300, 4)), "f4"), i32(300),
//!     f32(20 / n), f32(12), out(n ** 3), tol=2e-3)
// A smoothly cut-off potential, at four points of the grid to a work-item.
#define UNROLL 4
typedef struct { float x, y, z, charge; } Atom;

kernel void K(constant Atom *atoms, int count, float spacing, float cutoff, global float *potential) {
    int ix = get_global_id(0) * UNROLL, iy = get_global_id(1), iz = get_global_id(2);
    int nx = get_global_size(0) * UNROLL, ny = get_global_size(1);
    float x = ix * spacing, y = iy * spacing, z = iz * spacing;
    float cutoff2 = cutoff * cutoff, inverse_cutoff2 = 1.0f / cutoff2;
    float energy[UNROLL] = {0.0f};
    for (int a = 0; a < count; a++) {
        float dy = y - atoms[a].y, dz = z - atoms[a].z, dyz2 = dy * dy + dz * dz;
        if (dyz2 >= cutoff2) continue;
        for (int u = 0; u < UNROLL; u++) {
            float dx = x + u * spacing - atoms[a].x, r2 = dx * dx + dyz2;
            if (r2 < cutoff2) {
                float s = 1.0f - r2 * inverse_cutoff2;
                energy[u] += atoms[a].charge * rsqrt(r2) * s * s;
            }
        }
    }
    for (int u = 0; u < UNROLL; u++) potential[(iz * ny + iy) * nx + ix + u] = energy[u];
}

//! covariance: N(250, 2000) launch((-(-n // 32) * 32,), (32,), rand(300 * n, t="f8"), rand(n, .45, .55, "f8"), out(n * n, "f8"),
//!     i32(n), i32(300), tol=1e-9)
// A work-item fills one row of the upper triangle, and mirrors it.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void K(global const double *samples, global const double *mean, global double *result, int features, int count) {
    int p = get_global_id(0);
    if (p >= features) return;
    for (int q = p; q < features; q++) {
        double sum = 0.0;
        for (int i = 0; i < count; i++) sum += (samples[i * features + p] - mean[p]) * (samples[i * features + q] - mean[q]);
        result[p * features + q] = sum / (count - 1);
        result[q * features + p] = sum / (count - 1);
    }
}

//! gemm_float4: N(576, 4096) launch((n // 4, n // 4), (8, 8), rand(n * n), rand(n * n), out(n * n), i32(n), i32(n))
// A 4 by 4 tile of the product in registers, with no local memory.
float4 row_times_tile(float4 a, float4 b0, float4 b1, float4 b2, float4 b3, float4 sum) {
    sum = mad((float4)a.x, b0, sum);
    sum = mad((float4)a.y, b1, sum);
    sum = mad((float4)a.z, b2, sum);
    return mad((float4)a.w, b3, sum);
}
kernel void K(global const float4 *restrict a, global const float4 *restrict b, global float4 *restrict c, int depth,
              int columns) {
    int x = get_global_id(0), y = 4 * get_global_id(1), a_pitch = depth / 4, b_pitch = columns / 4;
    float4 sum0 = 0.0f, sum1 = 0.0f, sum2 = 0.0f, sum3 = 0.0f;
    for (int k = 0; k < a_pitch; k++) {
        float4 b0 = b[(4 * k) * b_pitch + x], b1 = b[(4 * k + 1) * b_pitch + x];
        float4 b2 = b[(4 * k + 2) * b_pitch + x], b3 = b[(4 * k + 3) * b_pitch + x];
        sum0 = row_times_tile(a[y * a_pitch + k], b0, b1, b2, b3, sum0);
        sum1 = row_times_tile(a[(y + 1) * a_pitch + k], b0, b1, b2, b3, sum1);
        sum2 = row_times_tile(a[(y + 2) * a_pitch + k], b0, b1, b2, b3, sum2);
        sum3 = row_times_tile(a[(y + 3) * a_pitch + k], b0, b1, b2, b3, sum3);
    }
    c[y * b_pitch + x] = sum0;
    c[(y + 1) * b_pitch + x] = sum1;
    c[(y + 2) * b_pitch + x] = sum2;
    c[(y + 3) * b_pitch + x] = sum3;
}

//! merge_path: N(1000003, 16000057) launch((-(-2 * n // (11 * 128)) * 128,), (128,), data(np.sort(rng.integers(0, 1 << 30, n)), "i4"), i32(n),
//!     data(np.sort(rng.integers(0, 1 << 30, n)), "i4"), i32(n), out(2 * n, "i4"))
// Each work-item finds where its diagonal crosses the merge, then merges a few keys from there.
#define PER_ITEM 11
int crossing(global const int *a, int a_count, global const int *b, int b_count, int diagonal) {
    int low = max(0, diagonal - b_count), high = min(diagonal, a_count);
    while (low < high) {
        int middle = (low + high) >> 1;
        if (a[middle] <= b[diagonal - 1 - middle])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
kernel void K(global const int *a, int a_count, global const int *b, int b_count, global int *merged) {
    int start = get_global_id(0) * PER_ITEM, end = min(start + PER_ITEM, a_count + b_count);
    if (start >= end) return;
    int i = crossing(a, a_count, b, b_count, start), j = start - i;
    for (int k = start; k < end; k++) {
        if (j >= b_count || (i < a_count && a[i] <= b[j]))
            merged[k] = a[i++];
        else
            merged[k] = b[j++];
    }
}

//! euler_flux: N(192 * 900, 192 * 20000) launch((n,), (192,),
//!     data(rng.uniform((.9, -.3, -.3, -.3, 2.3), (1.1, .3, .3, .3, 2.7), (n, 5)).T, "f4"),
//!     data(np.where(rng.random((4, n)) < .04, rng.integers(-2, 0, (4, n)), (np.arange(n) + rng.integers(-300, 300, (4, n))) % n), "i4"),
//!     rand(12 * n, -1, 1), data([1, .4, 0, 0, 2.58], "f4"), i32(n), out(5 * n), tol=1e-3)
// Rusanov fluxes through the faces of an unstructured mesh of tetrahedra.
#define GAMMA 1.4f
#define WALL -1
#define FAR_FIELD -2
typedef struct { float density; float3 momentum; float energy; } State;

State load_state(global const float *variables, int i, int cells) {
    State s;
    s.density = variables[i];
    s.momentum = (float3)(variables[i + cells], variables[i + 2 * cells], variables[i + 3 * cells]);
    s.energy = variables[i + 4 * cells];
    return s;
}
float pressure(State s) {
    return (GAMMA - 1.0f) * (s.energy - 0.5f * dot(s.momentum, s.momentum) / s.density);
}
float wave_speed(State s, float3 normal) {
    return fabs(dot(s.momentum, normal)) / s.density + sqrt(GAMMA * pressure(s) / s.density) * length(normal);
}
State flux(State s, float3 normal) {
    float p = pressure(s), speed = dot(s.momentum, normal) / s.density;
    State f = {s.density * speed, s.momentum * speed + p * normal, (s.energy + p) * speed};
    return f;
}
kernel void K(global const float *variables, global const int *neighbours, global const float *normals,
              global const float *far_field, int cells, global float *residual) {
    int i = get_global_id(0);
    if (i >= cells) return;
    State me = load_state(variables, i, cells), sum = {0.0f, (float3)(0.0f), 0.0f};
    for (int face = 0; face < 4; face++) {
        int neighbour = neighbours[face * cells + i];
        float3 normal = (float3)(normals[face * cells + i], normals[(face + 4) * cells + i], normals[(face + 8) * cells + i]);
        if (neighbour == WALL) {
            sum.momentum -= pressure(me) * normal;
            continue;
        }
        State other = neighbour == FAR_FIELD ? load_state(far_field, 0, 1) : load_state(variables, neighbour, cells);
        State left = flux(me, normal), right = flux(other, normal);
        float speed = fmax(wave_speed(me, normal), wave_speed(other, normal));
        sum.density -= 0.5f * (left.density + right.density - speed * (other.density - me.density));
        sum.momentum -= 0.5f * (left.momentum + right.momentum - speed * (other.momentum - me.momentum));
        sum.energy -= 0.5f * (left.energy + right.energy - speed * (other.energy - me.energy));
    }
    residual[i] = sum.density;
    residual[i + cells] = sum.momentum.x;
    residual[i + 2 * cells] = sum.momentum.y;
    residual[i + 3 * cells] = sum.momentum.z;
    residual[i + 4 * cells] = sum.energy;
}

//! mri_adjoint: N(1 << 13, 1 << 20) launch((n,), (256,), rand(5 * 500, -1, 1), i32(500), rand(n, -8, 8), rand(n, -8, 8), rand(n, -8, 8),
//!     out(n), out(n), tol=1e-3)
// The adjoint of a non-Cartesian scan: a sum over all k-space samples for each voxel.
#define TWO_PI 6.2831853f
struct Sample { float kx, ky, kz, real, imaginary; };

kernel void K(constant struct Sample *samples, int count, global const float *x, global const float *y,
              global const float *z, global float *real, global float *imaginary) {
    int voxel = get_global_id(0);
    float px = x[voxel], py = y[voxel], pz = z[voxel], re = 0.0f, im = 0.0f;
    for (int k = 0; k < count; k++) {
        float phase = TWO_PI * (samples[k].kx * px + samples[k].ky * py + samples[k].kz * pz);
        float c = cos(phase), s = sin(phase);
        re += samples[k].real * c - samples[k].imaginary * s;
        im += samples[k].imaginary * c + samples[k].real * s;
    }
    real[voxel] = re;
    imaginary[voxel] = im;
}

//! attention: N(256, 4096) launch((n, 6), (32, 1), rand(6 * n * 32, -1, 1), rand(6 * n * 32, -1, 1), rand(6 * n * 32, -1, 1),
//!     out(6 * n * 32), i32(n), f32(32 ** -.5), tol=1e-3)
// Causal attention with a running softmax. Keys and values pass through local memory a tile at a time.
#define DIM 32
#define TILE 32
kernel void K(global const float *queries, global const float *keys, global const float *values, global float *output,
              int tokens, float scale) {
    local float key_tile[TILE][DIM], value_tile[TILE][DIM];
    int row = get_global_id(0), t = get_local_id(0), head = get_global_id(1) * tokens * DIM;
    float q[DIM], sum[DIM], largest = -INFINITY, total = 0.0f;
    for (int d = 0; d < DIM; d++) {
        q[d] = queries[head + row * DIM + d] * scale;
        sum[d] = 0.0f;
    }
    for (int start = 0; start <= get_group_id(0) * TILE; start += TILE) {
        for (int i = t; i < TILE * DIM; i += TILE) {
            key_tile[i / DIM][i % DIM] = keys[head + start * DIM + i];
            value_tile[i / DIM][i % DIM] = values[head + start * DIM + i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < TILE && start + j <= row; j++) {
            float score = 0.0f;
            for (int d = 0; d < DIM; d++) score += q[d] * key_tile[j][d];
            float raised = fmax(largest, score), fade = exp(largest - raised), weight = exp(score - raised);
            for (int d = 0; d < DIM; d++) sum[d] = sum[d] * fade + weight * value_tile[j][d];
            total = total * fade + weight;
            largest = raised;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int d = 0; d < DIM; d++) output[head + row * DIM + d] = sum[d] / total;
}

//! backprojection: N(201, 2047) launch((n, n), None, rand(180 * 367), data(np.exp(1j * np.pi * np.arange(180) / 180), "c8"), i32(180),
//!     i32(367), f32(256 / n), f32(600), out(n * n), tol=1e-3, outliers=1e-3)
// Fan-beam tomography: each pixel sums the detector's readings, interpolated, over all the views.
kernel void K(global const float *sinogram, constant float2 *views, int view_count, int bins, float pixel_size,
              float source_distance, global float *slice) {
    int ix = get_global_id(0), iy = get_global_id(1), side = get_global_size(0);
    float x = (ix - 0.5f * (side - 1)) * pixel_size, y = (iy - 0.5f * (side - 1)) * pixel_size, sum = 0.0f;
    for (int v = 0; v < view_count; v++) {
        float across = x * views[v].x + y * views[v].y, along = y * views[v].x - x * views[v].y;
        float magnification = source_distance / (source_distance - along);
        float position = across * magnification + 0.5f * (bins - 1);
        int bin = (int)floor(position);
        if (bin >= 0 && bin < bins - 1) {
            float fraction = position - bin;
            float reading = (1.0f - fraction) * sinogram[v * bins + bin] + fraction * sinogram[v * bins + bin + 1];
            sum += reading * magnification * magnification;
        }
    }
    slice[iy * side + ix] = sum * M_PI_F / view_count;
}

//! tridiagonal: N(10007, 500009) launch((n,), None, rand(100 * n, -1, 0), rand(100 * n, 2.5, 4), rand(100 * n, -1, 0), rand(100 * n, -1, 1),
//!     out(100 * n), i32(100), i32(n))
// The Thomas algorithm over interleaved systems, as in one sweep of an ADI solver.
#define MAX_ROWS 128
kernel void K(global const float *lower, global const float *diagonal, global const float *upper,
              global const float *right, global float *x, int rows, int systems) {
    int system = get_global_id(0);
    if (system >= systems) return;
    float c[MAX_ROWS], d[MAX_ROWS];
    c[0] = upper[system] / diagonal[system];
    d[0] = right[system] / diagonal[system];
    for (int i = 1; i < rows; i++) {
        int at = i * systems + system;
        float pivot = diagonal[at] - lower[at] * c[i - 1];
        c[i] = upper[at] / pivot;
        d[i] = (right[at] - lower[at] * d[i - 1]) / pivot;
    }
    float next = d[rows - 1];
    x[(rows - 1) * systems + system] = next;
    for (int i = rows - 2; i >= 0; i--) {
        next = d[i] - c[i] * next;
        x[i * systems + system] = next;
    }
}

//! gemver: N(1500, 8000) launch((64 * n,), (64,), rand(n * n), rand(n), rand(n), rand(n), rand(n), rand(n), f32(1.5), i32(n),
//!     out(n * n), out(n), local(256))
// A rank-two update fused with a product by a vector, with a group for each row.
kernel void K(global const float *a, global const float *u1, global const float *v1, global const float *u2,
              global const float *v2, global const float *x, float alpha, int n, global float *b, global float *w,
              local float *partial) {
    int row = get_group_id(0), t = get_local_id(0);
    float sum = 0.0f;
    for (int j = t; j < n; j += get_local_size(0)) {
        float value = a[row * n + j] + u1[row] * v1[j] + u2[row] * v2[j];
        b[row * n + j] = value;
        sum += value * x[j];
    }
    partial[t] = sum;
    for (int half_size = get_local_size(0) / 2; half_size > 0; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t < half_size) partial[t] += partial[t + half_size];
    }
    if (t == 0) w[row] = alpha * partial[0];
}

//! angular_correlation: N(1300, 40000) launch((-(-n // 64) * 64,), (64,), data(rng.normal(size=(n, 3)) * .3 + (1, 0, 0), "f8"), i32(n),
//!     data(np.cos(np.geomspace(.01, 2, 21)), "f8"), out(-(-n // 64) * 22, "u4"))
// A histogram of the angles between all pairs of galaxies, one for each group.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define EDGES 21
#define TILE 64
int find_bin(double cosine, constant double *edges) {
    int low = 0, high = EDGES;
    while (low < high) {
        int middle = (low + high) / 2;
        if (cosine >= edges[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
kernel void K(global const double *galaxies, int count, constant double *edges, global uint *histograms) {
    local double3 tile[TILE];
    local uint bins[EDGES + 1];
    int i = get_global_id(0), t = get_local_id(0);
    if (t <= EDGES) bins[t] = 0;
    double3 me = i < count ? normalize(vload3(i, galaxies)) : (double3)(0.0);
    for (int start = get_group_id(0) * TILE; start < count; start += TILE) {
        if (start + t < count) tile[t] = normalize(vload3(start + t, galaxies));
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < min(TILE, count - start); j++)
            if (start + j > i) atomic_inc(&bins[find_bin(dot(me, tile[j]), edges)]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t <= EDGES) histograms[get_group_id(0) * (EDGES + 1) + t] = bins[t];
}

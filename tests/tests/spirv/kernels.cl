// Each kernel runs as two groups of 32, and has 16 numbers of input and of output for each work-item.

#pragma OPENCL FP_CONTRACT OFF
#define KERNEL(name) kernel void name(global const int *input, global int *output, read_only image2d_t image)
#define ITEM (get_global_id(1) * get_global_size(0) + get_global_id(0))
#define IN(n) input[16 * ITEM + (n)]
#define OUT(n) output[16 * ITEM + (n)]

KERNEL(integers) {
    int a = IN(0), b = IN(1) | 1;
    OUT(0) = a / b + a % b + (uint)a / (uint)b + (a >> b) + ((uint)a >> b);
    OUT(1) = clz(a) + popcount(b) + rotate(a, b) + mul_hi(a, b << 20) + mul_hi((uint)a, (uint)b);
    OUT(2) = abs_diff(a, b) + max((uint)a, (uint)b) + add_sat((char)a, (char)b) + upsample((char)a, (uchar)b);
    OUT(3) = convert_uchar_sat(a) + convert_char_sat((uint)b) + (long)a * b / 7;
    OUT(4) = as_int((float)a / b);
}

KERNEL(floats) {
    float x = IN(0) / 64.0f, y = IN(1) / 32.0f, whole;
    int exponent;
    OUT(0) = as_int(sin(x) + pow(fabs(y), x) + ldexp(x, IN(2) & 7) + clamp(x, -1.0f, 1.0f));
    OUT(1) = as_int(fract(x, &whole) + frexp(y, &exponent)) + exponent + (int)whole;
    OUT(2) = convert_int_rtp(x) + convert_short_sat_rtn(y * 4000) + isnan(sqrt(x)) + signbit(y);
    OUT(3) = as_int((float)exp((double)x));
}

KERNEL(vectors) {
    int4 v = vload4(0, &IN(0)), w = vload4(1, &IN(0));
    float4 f = convert_float4(v);
    vstore4(select(v, w.wzyx, v < w) + shuffle(v, as_uint4(w)), 0, &OUT(0));
    vstore4(as_int4(cross(f, f.yzxw) + dot(f, f)), 1, &OUT(0));
    vstore_half4_rtz(f / 3, 0, (global half *)&OUT(8));
    OUT(10) = any(v) + 2 * all(w) + v[IN(8) & 3];
}

typedef struct {
    char tag;
    long number;
    short list[3];
} Record;

constant Record TABLE[2] = {{1, 2, {3, 4, 5}}, {6, 7, {8, 9, 10}}};

static int total(Record record, int *extra) { return record.tag + record.number + record.list[*extra & 1]; }

KERNEL(memory) {
    int own[8];
    for (int i = 0; i < 8; i++) own[i] = IN(i);
    for (int i = IN(8) & 7; i > 0 && own[i] > -500; i--) own[i - 1] += own[i];
    switch (own[0] & 3) {
    case 0: OUT(0) = total(TABLE[own[1] & 1], own + 2); break;
    case 1:
    case 2: OUT(1) = total(TABLE[0], &OUT(2));
    default: OUT(3) = own[IN(9) & 7];
    }
}

KERNEL(groups) {
    local int shared[32], count;
    int id = get_local_id(0);
    shared[id] = IN(0), count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&count, shared[31 - id]);
    atomic_max(output + 15, IN(1));
    barrier(CLK_LOCAL_MEM_FENCE);
    OUT(0) = count + get_num_groups(1) + get_group_id(1) + get_work_dim();
    OUT(1) = work_group_scan_inclusive_add(IN(2)) + work_group_reduce_max((uint)IN(3));
    OUT(2) = sub_group_reduce_min(IN(4)) + sub_group_broadcast(IN(5), 3) + get_sub_group_local_id();
}

KERNEL(images) {
    const sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    vstore4(as_int4(read_imagef(image, smooth, (float2)(IN(0), IN(1)) / 300)), 0, &OUT(0));
    vstore4(as_int4(read_imagef(image, (int2)(IN(2), IN(3)) & 7)), 1, &OUT(0));
    OUT(8) = get_image_width(image) + 100 * get_image_height(image);
}

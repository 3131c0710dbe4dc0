// Between a texel in memory and a colour. A texel is one load or store, and its channels are cut from words.
// each S: float

#include "../math/tools.h"
#include "image.h"

// An image in host memory need not be aligned to a whole texel.
typedef uint2 two_words __attribute__((aligned(4)));
typedef uint4 four_words __attribute__((aligned(4)));

HELPER uint4 load_words(const global uchar *texel, uint format) {
    switch (texel_bytes(format)) {
    case 1: return (uint4)(*texel, 0, 0, 0);
    case 2: return (uint4)(*(const global ushort *)texel, 0, 0, 0);
    case 4: return (uint4)(*(const global uint *)texel, 0, 0, 0);
    case 8: return (uint4)(*(const global two_words *)texel, 0, 0);
    default: return *(const global four_words *)texel;
    }
}

HELPER void store_words(global uchar *texel, uint format, uint4 words) {
    switch (texel_bytes(format)) {
    case 1: *texel = words.x; break;
    case 2: *(global ushort *)texel = words.x; break;
    case 4: *(global uint *)texel = words.x; break;
    case 8: *(global two_words *)texel = words.xy; break;
    default: *(global four_words *)texel = words;
    }
}

#define BYTES(word, type) (int4)((type)(word), (type)((word) >> 8), (type)((word) >> 16), (type)((word) >> 24))
#define SHORTS(words, type) (int4)((type)words.x, (type)(words.x >> 16), (type)words.y, (type)(words.y >> 16))

// These products are exactly 1 at the limit.
HELPER float4 from_unorm(int4 x, float limit) { return CAST(float4, x) * (1 / limit); }
HELPER float4 from_snorm(int4 x, float limit) { return from_unorm(MAX(x, (int4)(int)-limit), limit); }

// Blue has the lowest bits of a packed texel, and red as many as blue.
HELPER uint4 unpack(uint word, int green_bits, int blue_bits) {
    int3 shifts = (int3)(green_bits + blue_bits, blue_bits, 0);
    int3 limits = ((int3)1 << (int3)(blue_bits, green_bits, blue_bits)) - 1;
    return as_uint4((float4)(CAST(float3, (int3)word >> shifts & limits) / CAST(float3, limits), 1));
}

HELPER uint4 decode(uint4 words, uint format) {
    switch (TYPE(format)) {
    case CLK_UNORM_SHORT_565: return unpack(words.x, 6, 5);
    case CLK_UNORM_SHORT_555: return unpack(words.x, 5, 5);
    case CLK_UNORM_INT_101010: return unpack(words.x, 10, 10);
    case CLK_UNORM_INT8: return as_uint4(from_unorm(BYTES(words.x, uchar), UCHAR_MAX));
    case CLK_SNORM_INT8: return as_uint4(from_snorm(BYTES(words.x, char), CHAR_MAX));
    case CLK_UNORM_INT16: return as_uint4(from_unorm(SHORTS(words, ushort), USHRT_MAX));
    case CLK_SNORM_INT16: return as_uint4(from_snorm(SHORTS(words, short), SHRT_MAX));
    case CLK_UNSIGNED_INT8: return as_uint4(BYTES(words.x, uchar));
    case CLK_SIGNED_INT8: return as_uint4(BYTES(words.x, char));
    case CLK_UNSIGNED_INT16: return as_uint4(SHORTS(words, ushort));
    case CLK_SIGNED_INT16: return as_uint4(SHORTS(words, short));
    case CLK_HALF_FLOAT: return as_uint4(CAST(float4, as_half4(CAST(ushort4, SHORTS(words, ushort)))));
    default: return words;
    }
}

HELPER float from_srgb(float c) {
    float s = SQRT(c) - 1;
    return PICK(c <= 0.04045f, c * (1 / 12.92f), MAD(s, POLYNOMIAL(SRGB, s), 1.0f));
}

HELPER uint4 from_srgb(uint4 colour) {
    float4 c = as_float4(colour);
    return as_uint4((float4)(from_srgb(c.x), from_srgb(c.y), from_srgb(c.z), c.w));
}

__attribute__((always_inline)) uint4 cruller_order_channels(uint4 c, uint format) {
    uint one = PICK((TYPE(format) >= CLK_SIGNED_INT8) & (TYPE(format) <= CLK_UNSIGNED_INT32), 1, as_uint(1.0f));
    if ((ORDER(format) == CLK_sRGBA) | (ORDER(format) == CLK_sBGRA)) c = from_srgb(c);
    switch (ORDER(format)) {
    case CLK_R:
    case CLK_DEPTH: return (uint4)(c.x, 0, 0, one);
    case CLK_A: return (uint4)(0, 0, 0, c.x);
    case CLK_RG: return (uint4)(c.xy, 0, one);
    case CLK_RA: return (uint4)(c.x, 0, 0, c.y);
    case CLK_INTENSITY: return c.xxxx;
    case CLK_LUMINANCE: return (uint4)(c.xxx, one);
    case CLK_BGRA:
    case CLK_sBGRA: return c.zyxw;
    case CLK_ARGB: return c.yzwx;
    case CLK_ABGR: return c.wzyx;
    default: return c;
    }
}

// The border colour is what a texel of zeros reads as.
uint4 cruller_load_texel(const global uchar *texel, uint format, bool is_border) {
    return cruller_order_channels(decode(PICK(is_border, (uint4)0, load_words(texel, format)), format), format);
}

// The rounded value lies in the low bits. A NaN becomes 0.
HELPER uint4 to_norm(uint4 colour, float least, float limit) {
    float4 x = as_float4(colour);
    x = PICK(x > least, x, PICK(x == x, (float4)least, (float4)0));
    return as_uint4(PICK(x < 1, x, (float4)1) * limit + ROUNDER);
}

HELPER uint4 pack_bytes(uint4 c) {
    return (uint4)((uchar)c.x | (uchar)c.y << 8 | (uchar)c.z << 16 | c.w << 24, 0, 0, 0);
}

HELPER uint4 pack_shorts(uint4 c) { return (uint4)((ushort)c.x | c.y << 16, (ushort)c.z | c.w << 16, 0, 0); }

HELPER uint4 pack(uint4 c, int green_bits, int blue_bits) {
    uint most_green = (1 << green_bits) - 1, most = (1 << blue_bits) - 1;
    uint4 outer = to_norm(c, 0, most) & most, middle = to_norm(c, 0, most_green) & most_green;
    return (uint4)((outer.x << green_bits | middle.y) << blue_bits | outer.z, 0, 0, 0);
}

HELPER float to_srgb(float c) { return PICK(c >= 0.0031308f, 1.055f * powr(c, 1 / 2.4f) - 0.055f, 12.92f * c); }

HELPER uint4 to_srgb(uint4 colour) {
    float4 c = as_float4(colour);
    return as_uint4((float4)(to_srgb(c.x), to_srgb(c.y), to_srgb(c.z), c.w));
}

HELPER uint4 encode(uint4 c, uint format) {
    switch (TYPE(format)) {
    case CLK_UNORM_SHORT_565: return pack(c, 6, 5);
    case CLK_UNORM_SHORT_555: return pack(c, 5, 5);
    case CLK_UNORM_INT_101010: return pack(c, 10, 10);
    case CLK_UNORM_INT8: return pack_bytes(to_norm(c, 0, UCHAR_MAX));
    case CLK_SNORM_INT8: return pack_bytes(to_norm(c, (float)CHAR_MIN / CHAR_MAX, CHAR_MAX));
    case CLK_UNORM_INT16: return pack_shorts(to_norm(c, 0, USHRT_MAX));
    case CLK_SNORM_INT16: return pack_shorts(to_norm(c, (float)SHRT_MIN / SHRT_MAX, SHRT_MAX));
    case CLK_UNSIGNED_INT8: return pack_bytes(MIN(c, (uint4)UCHAR_MAX));
    case CLK_SIGNED_INT8: return pack_bytes(as_uint4(CLAMP(as_int4(c), (int4)CHAR_MIN, (int4)CHAR_MAX)));
    case CLK_UNSIGNED_INT16: return pack_shorts(MIN(c, (uint4)USHRT_MAX));
    case CLK_SIGNED_INT16: return pack_shorts(as_uint4(CLAMP(as_int4(c), (int4)SHRT_MIN, (int4)SHRT_MAX)));
    case CLK_HALF_FLOAT: return pack_shorts(CAST(uint4, as_ushort4(CAST(half4, as_float4(c)))));
    default: return c;
    }
}

HELPER uint4 in_memory_order(uint4 c, uint format) {
    switch (ORDER(format)) {
    case CLK_A: return c.wwww;
    case CLK_RA: return c.xwww;
    case CLK_sRGBA: return to_srgb(c);
    case CLK_sBGRA: return to_srgb(c).zyxw;
    case CLK_BGRA: return c.zyxw;
    case CLK_ARGB: return c.wxyz;
    case CLK_ABGR: return c.wzyx;
    default: return c;
    }
}

void cruller_store_texel(global uchar *texel, uint format, uint4 colour) {
    store_words(texel, format, encode(in_memory_order(colour, format), format));
}

// The image built-ins: thin wrappers that ask the compiler about an image, and hand plain integers on.
// each SHAPE: 1d 1d_buffer 1d_array 2d 2d_array 2d_depth 2d_array_depth 3d
// each ACCESS: read_only write_only read_write

#include "shape.h"

BUILTIN int get_image_width(IMAGE) { return SIZE.x; }
BUILTIN int get_image_channel_order(IMAGE) { return ORDER(__cruller_image_format(image)); }
BUILTIN int get_image_channel_data_type(IMAGE) { return TYPE(__cruller_image_format(image)); }
#if DIMENSIONS > 1
BUILTIN int get_image_height(IMAGE) { return SIZE.y; }
#endif
#if DIMENSIONS == 2
BUILTIN int2 get_image_dim(IMAGE) { return SIZE.xy; }
#elif DIMENSIONS == 3
BUILTIN int4 get_image_dim(IMAGE) { return (int4)(SIZE, 0); }
BUILTIN int get_image_depth(IMAGE) { return SIZE.z; }
#endif
#if IS_ARRAY
BUILTIN size_t get_image_array_size(IMAGE) { return SIZE.z; }
#endif

// Applies a macro to each function's suffix, its type of colour, and the ways from and to a colour's bits.
#undef EACH_COLOUR
#if IS_DEPTH
#define FIRST_FLOAT(bits) as_float4(bits).x
#define SPLAT_FLOAT(x) as_uint4((float4)(x))
#define EACH_COLOUR(macro) macro(f, float, FIRST_FLOAT, SPLAT_FLOAT)
#else
#define NARROW(bits) CAST(half4, as_float4(bits))
#define WIDEN(x) as_uint4(CAST(float4, x))
#define EACH_COLOUR(macro) \
    macro(f, float4, as_float4, as_uint4) macro(i, int4, as_int4, as_uint4) macro(ui, uint4, as_uint4, as_uint4) \
    macro(h, half4, NARROW, WIDEN)
#endif

#define READ(suffix, colour, from_bits, to_bits) \
    BUILTIN colour read_image##suffix(IMAGE, COORDINATES(int)) { \
        return from_bits(fetch(LAYOUT, CLK_ADDRESS_NONE, XYZ(int))); \
    }

// A layer is clamped whatever the sampler.
#define SAMPLE(suffix, colour, from_bits, to_bits) \
    BUILTIN colour read_image##suffix(IMAGE, sampler_t sampler, COORDINATES(int)) { \
        int3 xyz = XYZ(int); \
        if (IS_ARRAY) xyz.z = to_edge(xyz.z, SIZE.z); \
        return from_bits(fetch(LAYOUT, __cruller_sampler_bits(sampler), xyz)); \
    } \
    BUILTIN colour read_image##suffix(IMAGE, sampler_t sampler, COORDINATES(float)) { \
        return from_bits(CAT3(cruller_sample_, DIMENSIONS, d)(LAYOUT, __cruller_sampler_bits(sampler), XYZ(float))); \
    }

// A write outside the image is dropped, as on GPUs.
#define WRITE(suffix, colour, from_bits, to_bits) \
    BUILTIN void write_image##suffix(IMAGE, COORDINATES(int), colour value) { \
        int3 xyz = XYZ(int); \
        if (is_outside(SIZE, xyz)) return; \
        cruller_store_texel(texel_at(LAYOUT, xyz.x, xyz.y, xyz.z), __cruller_image_format(image), to_bits(value)); \
    }

#if CAT(READABLE_, ACCESS)
EACH_COLOUR(READ)
#endif
#if CAT(WRITABLE_, ACCESS)
EACH_COLOUR(WRITE)
#elif TAKES_SAMPLER
EACH_COLOUR(SAMPLE)
#endif

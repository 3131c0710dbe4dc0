// Reads on NVIDIA's GPUs. Where the driver has given an image a texture, the unit addresses, converts and filters,
// and knows nothing of the channels' order. Other images, and the other shapes, go to the software sampler.
// each SHAPE: 1d 2d 2d_depth
// each ACCESS: read_only

#include "unit.h"

#define FORMAT __cruller_image_format(image)
#define FROM_BITS_floats as_float4
#define FROM_BITS_ints as_int4
#define TEXTURE_OR(kind, from_texture, in_software) \
    FROM_BITS_##kind(HAS_TEXTURE(FORMAT) ? cruller_order_channels(as_uint4(from_texture), FORMAT) : in_software)

#define READ(suffix, colour, kind, from_unit, to_unit) \
    BUILTIN colour __ptx_read_image##suffix(IMAGE, COORDINATES(int)) { \
        int3 xyz = XYZ(int); \
        return from_unit(TEXTURE_OR(kind, __cruller_unit_fetch_##kind(image, SPREAD(xyz)), \
                                    fetch(LAYOUT, CLK_ADDRESS_NONE, xyz))); \
    } \
    BUILTIN colour __ptx_read_image##suffix(IMAGE, sampler_t sampler, COORDINATES(int)) { \
        int3 xyz = XYZ(int); \
        return from_unit(TEXTURE_OR(kind, __cruller_unit_sample_##kind(image, sampler, SPREAD(xyz)), \
                                    fetch(LAYOUT, __cruller_sampler_bits(sampler), xyz))); \
    } \
    BUILTIN colour __ptx_read_image##suffix(IMAGE, sampler_t sampler, COORDINATES(float)) { \
        float3 xyz = XYZ(float); \
        return from_unit(TEXTURE_OR(kind, __cruller_unit_sample_##kind(image, sampler, SPREAD(xyz)), \
                                    CAT3(cruller_sample_, DIMENSIONS, d)(LAYOUT, __cruller_sampler_bits(sampler), xyz))); \
    }

EACH_COLOUR(READ)

// The image built-ins of a device whose image unit takes every image and sampler that it has.
// each SHAPE: 1d 1d_buffer 1d_array 2d 2d_array 2d_depth 2d_array_depth 3d
// each ACCESS: read_only write_only read_write

#include "unit.h"

BUILTIN PURE int __cruller_unit_width(IMAGE);
BUILTIN PURE int __cruller_unit_height(IMAGE);
BUILTIN PURE int __cruller_unit_depth(IMAGE);
BUILTIN PURE uint __cruller_unit_format(IMAGE);

BUILTIN int __unit_get_image_width(IMAGE) { return __cruller_unit_width(image); }
BUILTIN int __unit_get_image_channel_order(IMAGE) { return ORDER(__cruller_unit_format(image)); }
BUILTIN int __unit_get_image_channel_data_type(IMAGE) { return TYPE(__cruller_unit_format(image)); }
#if DIMENSIONS > 1
BUILTIN int __unit_get_image_height(IMAGE) { return __cruller_unit_height(image); }
#endif
#if DIMENSIONS == 2
BUILTIN int2 __unit_get_image_dim(IMAGE) { return (int2)(__cruller_unit_width(image), __cruller_unit_height(image)); }
#elif DIMENSIONS == 3
BUILTIN int __unit_get_image_depth(IMAGE) { return __cruller_unit_depth(image); }
BUILTIN int4 __unit_get_image_dim(IMAGE) {
    return (int4)(__cruller_unit_width(image), __cruller_unit_height(image), __cruller_unit_depth(image), 0);
}
#endif
#if IS_ARRAY
BUILTIN size_t __unit_get_image_array_size(IMAGE) { return __cruller_unit_depth(image); }
#endif

#define READ(suffix, colour, kind, from_unit, to_unit) \
    BUILTIN colour __unit_read_image##suffix(IMAGE, COORDINATES(int)) { \
        int3 xyz = XYZ(int); \
        return from_unit(__cruller_unit_fetch_##kind(image, SPREAD(xyz))); \
    }

#define SAMPLE_AT(s, suffix, colour, kind, from_unit) \
    BUILTIN colour __unit_read_image##suffix(IMAGE, sampler_t sampler, COORDINATES(s)) { \
        s##3 xyz = XYZ(s); \
        return from_unit(__cruller_unit_sample_##kind(image, sampler, SPREAD(xyz))); \
    }
#define SAMPLE(suffix, colour, kind, from_unit, to_unit) \
    SAMPLE_AT(int, suffix, colour, kind, from_unit) SAMPLE_AT(float, suffix, colour, kind, from_unit)

#define WRITE(suffix, colour, kind, from_unit, to_unit) \
    BUILTIN void __unit_write_image##suffix(IMAGE, COORDINATES(int), colour value) { \
        int3 xyz = XYZ(int); \
        __cruller_unit_write(image, SPREAD(xyz), to_unit(value)); \
    }

// The unit's reads do not see the kernel's own writes, so an image that is also written has none.
#if CAT(WRITABLE_, ACCESS)
EACH_COLOUR(WRITE)
#else
EACH_COLOUR(READ)
#if TAKES_SAMPLER
EACH_COLOUR(SAMPLE)
#endif
#endif

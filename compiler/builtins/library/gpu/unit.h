// The primitives of an image unit, which become the IR's image instructions. It is included once for each instance.

#include "image/shape.h"

#define UNIT_READS(suffix, colour) \
    BUILTIN PURE colour __cruller_unit_fetch_##suffix(IMAGE, int x, int y, int z); \
    BUILTIN PURE colour __cruller_unit_sample_##suffix(IMAGE, sampler_t sampler, int x, int y, int z); \
    BUILTIN PURE colour __cruller_unit_sample_##suffix(IMAGE, sampler_t sampler, float x, float y, float z); \
    BUILTIN void __cruller_unit_write(IMAGE, int x, int y, int z, colour value);
UNIT_READS(floats, float4)
UNIT_READS(ints, int4)

#define SPREAD(vector) vector.x, vector.y, vector.z

// Applies a macro to each function's suffix, its type of colour, the unit's, and the ways from and to the unit's.
#undef EACH_COLOUR
#if IS_DEPTH
#define FIRST(colour) (colour).x
#define EACH_COLOUR(macro) macro(f, float, floats, FIRST, (float4))
#else
#define NARROW(colour) CAST(half4, colour)
#define WIDEN(colour) CAST(float4, colour)
#define EACH_COLOUR(macro) \
    macro(f, float4, floats, , ) macro(i, int4, ints, , ) macro(ui, uint4, ints, as_uint4, as_int4) \
    macro(h, half4, floats, NARROW, WIDEN)
#endif

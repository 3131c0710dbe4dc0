// Addressing and filtering of float coordinates, along the first DIMENSIONS axes. Below three, z is an array's layer.
// each DIMENSIONS: 1 2 3

#include "image.h"

#if DIMENSIONS == 1
// In texels. The repeating modes give 0 to size.
HELPER float unnormalise(float s, float size, uint sampler) {
    if (ADDRESSING(sampler) == CLK_ADDRESS_REPEAT) s -= FLOOR(s);
    if (ADDRESSING(sampler) == CLK_ADDRESS_MIRRORED_REPEAT) s = ABS(s - 2 * RINT(0.5f * s));
    return PICK(sampler & CLK_NORMALIZED_COORDS_TRUE, s * size, s);
}

HELPER int wrap_up(int i, int size, uint sampler) {
    return PICK((ADDRESSING(sampler) == CLK_ADDRESS_REPEAT) & (i < 0), size - 1, i);
}

HELPER int wrap_down(int i, int size, uint sampler) {
    return PICK((ADDRESSING(sampler) == CLK_ADDRESS_REPEAT) & (i >= size), 0, i);
}

#endif

#define EACH_AXIS _Pragma("unroll") for (int axis = 0; axis < DIMENSIONS; axis++)

uint4 CAT3(cruller_sample_, DIMENSIONS, d)(IMAGE_PARAMETERS, uint sampler, float3 at) {
    int3 before = (int3)(0, 0, to_edge(RINT(at.z), size.z)), after = before;
    EACH_AXIS at[axis] = unnormalise(at[axis], size[axis], sampler);
    if (!(sampler & CLK_FILTER_LINEAR)) {
        EACH_AXIS before[axis] = wrap_down(FLOOR(at[axis]), size[axis], sampler);
        return fetch(IMAGE_ARGUMENTS, sampler, before);
    }

    float3 fraction = 0;
    EACH_AXIS {
        float centred = at[axis] - 0.5f;
        int whole = FLOOR(centred);
        fraction[axis] = centred - FLOOR(centred);
        before[axis] = wrap_up(whole, size[axis], sampler);
        after[axis] = wrap_down(whole + 1, size[axis], sampler);
    }
    float4 sum = 0;
#pragma unroll
    for (int corner = 0; corner < 1 << DIMENSIONS; corner++) {
        int3 texel = before;
        float weight = 1;
        EACH_AXIS {
            texel[axis] = PICK(corner >> axis & 1, after[axis], before[axis]);
            weight *= PICK(corner >> axis & 1, fraction[axis], 1 - fraction[axis]);
        }
        float4 colour = as_float4(fetch(IMAGE_ARGUMENTS, sampler, texel));
        sum = PICK(corner == 0, colour * weight, MAD(colour, weight, sum));
    }
    return as_uint4(sum);
}

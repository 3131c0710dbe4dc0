// What templates over a SHAPE and an ACCESS share. It is included once for each instance.

#include "image.h"

#define SHAPE_1d 1, 0, 0, 1
#define SHAPE_1d_buffer 1, 0, 0, 0
#define SHAPE_1d_array 1, 1, 0, 1
#define SHAPE_2d 2, 0, 0, 1
#define SHAPE_2d_array 2, 1, 0, 1
#define SHAPE_2d_depth 2, 0, 1, 1
#define SHAPE_2d_array_depth 2, 1, 1, 1
#define SHAPE_3d 3, 0, 0, 1
#define DIMENSIONS_COLUMN(dimensions, is_array, is_depth, takes_sampler) dimensions
#define IS_ARRAY_COLUMN(dimensions, is_array, is_depth, takes_sampler) is_array
#define IS_DEPTH_COLUMN(dimensions, is_array, is_depth, takes_sampler) is_depth
#define TAKES_SAMPLER_COLUMN(dimensions, is_array, is_depth, takes_sampler) takes_sampler
#define DIMENSIONS APPLY(DIMENSIONS_COLUMN, CAT(SHAPE_, SHAPE))
#define IS_ARRAY APPLY(IS_ARRAY_COLUMN, CAT(SHAPE_, SHAPE))
#define IS_DEPTH APPLY(IS_DEPTH_COLUMN, CAT(SHAPE_, SHAPE))
#define TAKES_SAMPLER APPLY(TAKES_SAMPLER_COLUMN, CAT(SHAPE_, SHAPE))

#define READABLE_read_only 1
#define READABLE_read_write 1
#define WRITABLE_write_only 1
#define WRITABLE_read_write 1

#define IMAGE ACCESS CAT3(image, SHAPE, _t) image

BUILTIN PURE global uchar *__cruller_image_address(IMAGE);
BUILTIN PURE ulong __cruller_image_row_pitch(IMAGE);
BUILTIN PURE ulong __cruller_image_slice_pitch(IMAGE);
BUILTIN PURE uint __cruller_image_width(IMAGE);
BUILTIN PURE uint __cruller_image_height(IMAGE);
BUILTIN PURE uint __cruller_image_depth(IMAGE);
BUILTIN PURE uint __cruller_image_format(IMAGE);
PURE uint __cruller_sampler_bits(sampler_t sampler);

// Constants stand for the axes that the shape lacks.
#define SIZE \
    (int3)(__cruller_image_width(image), DIMENSIONS > 1 ? __cruller_image_height(image) : 1, \
           DIMENSIONS == 3 || IS_ARRAY ? __cruller_image_depth(image) : 1)
#define LAYOUT \
    __cruller_image_address(image), __cruller_image_row_pitch(image), __cruller_image_slice_pitch(image), SIZE, \
        __cruller_image_format(image)

// The coordinates as the program gives them, and as x, y and z.
#undef COORDINATES
#undef XYZ
#if DIMENSIONS + IS_ARRAY == 1
#define COORDINATES(s) s at
#define XYZ(s) (s##3)(at, 0, 0)
#elif DIMENSIONS + IS_ARRAY == 3
#define COORDINATES(s) s##4 at
#define XYZ(s) at.xyz
#elif IS_ARRAY
#define COORDINATES(s) s##2 at
#define XYZ(s) (s##3)(at.x, 0, at.y)
#else
#define COORDINATES(s) s##2 at
#define XYZ(s) (s##3)(at, 0)
#endif

// The block reads and writes of cl_intel_subgroups: a row of words for each element, and a word of it for each lane.
// each N: 1 2 4 8

#include "collective.h"
#include "image/image.h"

#define WORDS VECTOR(uint)
#define WORD(words, i) ((private uint *)&words)[i]
#define READ CAT(intel_sub_group_block_read, SUFFIX)
#define WRITE CAT(intel_sub_group_block_write, SUFFIX)

COLLECTIVE WORDS READ(const global uint *p) {
    WORDS words;
    EACH_ELEMENT(i) WORD(words, i) = p[i * SIZE + LANE];
    return words;
}

COLLECTIVE void WRITE(global uint *p, WORDS words) { EACH_ELEMENT(i) p[i * SIZE + LANE] = WORD(words, i); }

#define ROW_BYTES ((int)__cruller_image_width(image) * texel_bytes(__cruller_image_format(image)))
#define ROWS ((int)__cruller_image_height(image))
#define ROW(y) (__cruller_image_address(image) + (y) * (long)__cruller_image_row_pitch(image))

#define IMAGE_PRIMITIVES(access) \
    BUILTIN PURE global uchar *__cruller_image_address(access image2d_t); \
    BUILTIN PURE ulong __cruller_image_row_pitch(access image2d_t); \
    BUILTIN PURE uint __cruller_image_width(access image2d_t); \
    BUILTIN PURE uint __cruller_image_height(access image2d_t); \
    BUILTIN PURE uint __cruller_image_format(access image2d_t);

// A byte outside the row is the same byte of the nearest word inside.
#define READ_IMAGE(access) \
    COLLECTIVE WORDS READ(access image2d_t image, int2 at) { \
        int x = at.x + 4 * (int)LANE, end = ROW_BYTES; \
        WORDS words; \
        EACH_ELEMENT(i) { \
            global uchar *row = ROW(to_edge(at.y + i, ROWS)); \
            uchar4 bytes; \
            if (RARELY((x < 0) | (x > end - 4))) { \
                _Pragma("unroll") for (int b = 0; b < 4; b++) \
                    bytes[b] = row[MIN((to_edge(x + b, end) & ~3) + ((x + b) & 3), end - 1)]; \
            } else { \
                bytes = as_uchar4(((global struct __attribute__((packed)) { uint word; } *)(row + x))->word); \
            } \
            WORD(words, i) = as_uint(bytes); \
        } \
        return words; \
    }

// Bytes outside the image are dropped.
#define WRITE_IMAGE(access) \
    COLLECTIVE void WRITE(access image2d_t image, int2 at, WORDS words) { \
        int x = at.x + 4 * (int)LANE, end = ROW_BYTES; \
        EACH_ELEMENT(i) if ((uint)(at.y + i) < (uint)ROWS) { \
            global uchar *row = ROW(at.y + i); \
            if (RARELY((x < 0) | (x > end - 4))) { \
                _Pragma("unroll") for (int b = 0; b < 3; b++) \
                    if ((uint)(x + b) < (uint)end) row[x + b] = WORD(words, i) >> 8 * b; \
            } else { \
                ((global struct __attribute__((packed)) { uint word; } *)(row + x))->word = WORD(words, i); \
            } \
        } \
    }

IMAGE_PRIMITIVES(read_only)
IMAGE_PRIMITIVES(write_only)
IMAGE_PRIMITIVES(read_write)
READ_IMAGE(read_only)
READ_IMAGE(read_write)
WRITE_IMAGE(write_only)
WRITE_IMAGE(read_write)

// The layers of the software sampler. They take plain integers, which are constants in specialised code: there
// everything is inlined, and the switches over the format and the sampler fold away.

#pragma once

#define READS __attribute__((pure))

// As ImageArg has it.
#define HAS_TEXTURE(format) ((format) >> 31)
#define ORDER(format) ((format) >> 16 & 0x7FFF)
#define TYPE(format) ((format) & 0xFFFF)
#define ADDRESSING(sampler) ((sampler) & 0xE)

// Every image is a stack of planes: a 1-D array's layers are planes of one row.
#define IMAGE_PARAMETERS global uchar *address, ulong row_pitch, ulong slice_pitch, int3 size, uint format
#define IMAGE_ARGUMENTS address, row_pitch, slice_pitch, size, format

// A colour is four floats or four integers, as the format has it, and travels as their bits.
READS uint4 cruller_load_texel(const global uchar *texel, uint format, bool is_border);
// From the channels in memory's order.
PURE uint4 cruller_order_channels(uint4 channels, uint format);
void cruller_store_texel(global uchar *texel, uint format, uint4 colour);

READS uint4 cruller_sample_1d(IMAGE_PARAMETERS, uint sampler, float3 at);
READS uint4 cruller_sample_2d(IMAGE_PARAMETERS, uint sampler, float3 at);
READS uint4 cruller_sample_3d(IMAGE_PARAMETERS, uint sampler, float3 at);

HELPER int channel_count(uint format) {
    uint order = ORDER(format);
    bool one = (order == CLK_R) | (order == CLK_A) | (order == CLK_INTENSITY) | (order == CLK_LUMINANCE) |
               (order == CLK_DEPTH);
    return PICK(one, 1, PICK((order == CLK_RG) | (order == CLK_RA), 2, 4));
}

HELPER int channel_bytes(uint format) {
    uint type = TYPE(format);
    bool one = (type == CLK_UNORM_INT8) | (type == CLK_SNORM_INT8) | (type == CLK_UNSIGNED_INT8) |
               (type == CLK_SIGNED_INT8);
    return PICK(one, 1, PICK((type == CLK_FLOAT) | (type == CLK_UNSIGNED_INT32) | (type == CLK_SIGNED_INT32), 4, 2));
}

// CLK_RGB is the order of the packed types, and of no other.
HELPER int texel_bytes(uint format) {
    int packed = PICK(TYPE(format) == CLK_UNORM_INT_101010, 4, 2);
    return PICK(ORDER(format) == CLK_RGB, packed, channel_count(format) * channel_bytes(format));
}

HELPER global uchar *texel_at(IMAGE_PARAMETERS, int x, int y, int z) {
    return address + z * (long)slice_pitch + y * (long)row_pitch + x * (long)texel_bytes(format);
}

HELPER bool is_outside(int3 size, int3 at) {
    return ((uint)at.x >= (uint)size.x) | ((uint)at.y >= (uint)size.y) | ((uint)at.z >= (uint)size.z);
}

HELPER int to_edge(int coordinate, int size) { return CLAMP(coordinate, 0, size - 1); }

// The coordinates are clamped whatever the sampler, so no read leaves the image.
HELPER uint4 fetch(IMAGE_PARAMETERS, uint sampler, int3 at) {
    int x = to_edge(at.x, size.x), y = to_edge(at.y, size.y), z = to_edge(at.z, size.z);
    global uchar *texel = texel_at(IMAGE_ARGUMENTS, x, y, z);
    return cruller_load_texel(texel, format, (ADDRESSING(sampler) == CLK_ADDRESS_CLAMP) & is_outside(size, at));
}

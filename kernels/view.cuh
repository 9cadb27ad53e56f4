/* Where elements and scales lie, and how to reach one at a time. */
#pragma once

#include "formats.cuh"

template <int SIZE>
using Unsigned = Either<SIZE == 4, uint32_t, Either<SIZE == 2, uint16_t, uint8_t>>;

/* Addresses count bits, since a matrix of 4-bit or 1-bit elements may start inside a byte. */
using BitAddress = uint64_t;

template <typename T>
DEVICE T *pointer_at(BitAddress address) {
    T *pointer = reinterpret_cast<T *>(address / 8);
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

DEVICE BitAddress bit_address(const void *pointer) {
    return reinterpret_cast<uint64_t>(pointer) * 8;
}

DEVICE BitAddress entry_address(const view &v, uint32_t batch, int bits) {
    return v.indirect ? bit_address(static_cast<void *const *>(v.data)[batch])
                      : bit_address(v.data) + batch * v.batch_step * bits;
}

/* In every order, an element's offset is its line's plus its position's. Two of the orders shuffle
 * their lines; code that never meets them leaves SHUFFLED off. */
template <bool SHUFFLED>
DEVICE int64_t line_offset(const view &v, uint32_t line) {
    int64_t place = line;
    if (SHUFFLED && v.order == ORDER_COL4_4R2_8C)
        place = int64_t(line / 8) * 64 + line % 2 * 32 + line % 8 / 2;
    if (SHUFFLED && v.order == ORDER_COL32_2R_4R4)
        place = line / 32 * 32 + line % 8 / 2 * 8 + line % 32 / 8 * 2 + line % 2;
    return place * v.line_step;
}

template <bool SHUFFLED>
DEVICE int64_t position_offset(const view &v, uint32_t position) {
    const uint32_t inner = position % 32;
    const bool in_fours = SHUFFLED && v.order == ORDER_COL4_4R2_8C;
    return position / 32 * v.tile_step + (in_fours ? inner / 4 * 16 + inner % 4 : inner);
}

/* The same by index. Without GENERAL the view is neither swapped nor shuffled. */
template <bool GENERAL>
DEVICE int64_t u_offset(const view &v, uint32_t u) {
    return GENERAL && v.swapped ? line_offset<true>(v, u) : position_offset<GENERAL>(v, u);
}

template <bool GENERAL>
DEVICE int64_t v_offset(const view &v, uint32_t index) {
    return GENERAL && v.swapped ? position_offset<true>(v, index) : line_offset<GENERAL>(v, index);
}

/* Loads the codes at address_of(0), address_of(1), ... */
template <int COUNT, typename AddressOf>
DEVICE void load_codes(int bits, uint32_t (&codes)[COUNT], AddressOf address_of) {
    choose<32, 16, 8>(bits, [&](auto width) {
        UNROLL
        for (int i = 0; i < COUNT; i++) {
            const BitAddress at = address_of(i);
            codes[i] = width.value == 32   ? *pointer_at<uint32_t>(at)
                       : width.value == 16 ? *pointer_at<uint16_t>(at)
                                           : *pointer_at<uint8_t>(at) >> at % 8 & ((1 << bits) - 1);
        }
    });
}

/* The same for whole bytes, which is cheaper: `offset_of` counts elements from `start`. */
template <int COUNT, typename OffsetOf>
DEVICE void load_codes(int bits, const void *start, uint32_t (&codes)[COUNT], OffsetOf offset_of) {
    __builtin_assume(__isGlobal(start));
    choose<32, 16, 8>(bits, [&](auto width) {
        UNROLL
        for (int i = 0; i < COUNT; i++)
            codes[i] = static_cast<const Unsigned<width.value / 8> *>(start)[offset_of(i)];
    });
}

DEVICE float load_element(const view &v, uint32_t batch, uint32_t u, uint32_t index) {
    const BitAddress at = entry_address(v, batch, v.bits) +
                          (u_offset<true>(v, u) + v_offset<true>(v, index)) * v.bits;
    uint32_t codes[1];
    load_codes(v.bits, codes, [=](int) { return at; });
    return decode(v.type, codes[0]);
}

/* Writes the bits of `value` that `mask` selects. Other threads may own the rest of those words. */
DEVICE void merge_bits(BitAddress at, uint32_t value, uint32_t mask) {
    uint32_t *word = pointer_at<uint32_t>(at / 32 * 32);
    uint64_t values = uint64_t(value & mask) << at % 32;
    for (uint64_t masks = uint64_t(mask) << at % 32; masks; masks >>= 32, values >>= 32, word++) {
        atomicAnd(word, ~uint32_t(masks));
        atomicOr(word, uint32_t(values));
    }
}

DEVICE void store_code(int bits, BitAddress at, uint32_t code) {
    if (bits == 32)
        *pointer_at<uint32_t>(at) = code;
    else if (bits == 16)
        *pointer_at<uint16_t>(at) = code;
    else if (bits == 8)
        *pointer_at<uint8_t>(at) = code;
    else
        merge_bits(at, code, (1 << bits) - 1);
}

DEVICE void store_value(const vector &v, uint32_t batch, uint32_t index, float value) {
    const int bits = v.bits;
    const BitAddress at = bit_address(v.data) + (batch * v.batch_step + index) * bits;
    store_code(bits, at, encode(v.type, value));
}

/* The elements that share one byte-sized scale: 16 or 32. */
DEVICE int block_shift(const block_scales &s) {
    return s.mode == SCALE_VEC16_UE4M3 ? 4 : 5;
}

/* Byte-sized scales lie in tiles of 128 rows by 4 blocks. */
constexpr int SCALE_TILE_BYTES = 512;

DEVICE uint8_t *scale_byte(const block_scales &s, uint32_t batch, uint32_t row, uint32_t block) {
    const uint32_t inner = row % 32 * 16 + row % 128 / 32 * 4 + block % 4;
    const int64_t tile =
        batch * s.batch_step + row / 128 * s.row_step + int64_t(block / 4) * SCALE_TILE_BYTES;
    return pointer_at<uint8_t>(bit_address(s.data) + (tile + inner) * 8);
}

DEVICE float decode_scale(const block_scales &s, uint32_t code) {
    return s.mode == SCALE_VEC16_UE4M3 ? decode_ue4m3(code) : decode_ue8m0(code);
}

DEVICE float fp32_scale(const block_scales &s, uint32_t batch, uint32_t row, uint32_t k) {
    const uint32_t group = s.mode == SCALE_BLK128 ? row / 128 : row;
    const int64_t offset = batch * s.batch_step + group * s.row_step + k / 128 * s.block_step;
    return static_cast<const float *>(s.data)[offset];
}

/* The scale of one element, in any mode. */
DEVICE float block_scale(const block_scales &s, uint32_t batch, uint32_t row, uint32_t k) {
    if (!s.data)
        return 1;
    if (s.mode == SCALE_VEC128 || s.mode == SCALE_BLK128)
        return fp32_scale(s, batch, row, k);
    return decode_scale(s, *scale_byte(s, batch, row, k >> block_shift(s)));
}

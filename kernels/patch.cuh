/* Sums that have been added up through memory leave in patches, in which a lane has four
 * consecutive elements of a row. These are the ways to read and write what lies under one. */
#pragma once

#include "view.cuh"

/* Element i of a lane is at x + i % 4 and y + i / 4 * 4: eight lanes cover a row of the patch. */
struct Patch {
    static constexpr int COUNT = PATCH_X * PATCH_Y / 32;
    static constexpr bool IS_PATCH = true;
    using Words = uint32_t[COUNT];

    uint32_t corner[2], end[2], batch;

    DEVICE uint32_t x(int column) const { return corner[AXIS_X] + lane_index() % 8 * 4 + column; }
    DEVICE uint32_t y(int row) const { return corner[AXIS_Y] + lane_index() / 8 + 4 * row; }
    DEVICE bool has(int i) const { return x(i % 4) < end[AXIS_X] && y(i / 4) < end[AXIS_Y]; }

    /* Loads outside the matrix take the nearest element inside it. */
    DEVICE uint32_t nearest_x(int column) const { return min(x(column), end[AXIS_X] - 1); }
    DEVICE uint32_t nearest_y(int row) const { return min(y(row), end[AXIS_Y] - 1); }

    /* Where a lane's four elements of a row are staged. */
    static DEVICE uint4 *staged(uint32_t *staging, int row) {
        const uint32_t lane = lane_index();
        return reinterpret_cast<uint4 *>(staging + (lane / 8 + 4 * row) * STAGING_ROW_WORDS) +
               lane % 8;
    }

    static DEVICE void unstage(uint32_t *staging, Words &words) {
        UNROLL
        for (int row = 0; row < 4; row++) {
            const uint4 four = *staged(staging, row);
            words[4 * row] = four.x, words[4 * row + 1] = four.y;
            words[4 * row + 2] = four.z, words[4 * row + 3] = four.w;
        }
    }

    /* As weights.cuh wants. */
    static PORTABLE constexpr int held(int) { return 4; }

    template <int AXIS>
    DEVICE uint32_t index(int i) const {
        return AXIS == AXIS_X ? x(i) : y(i);
    }

    template <typename Weight, typename Apply>
    DEVICE void for_each(const Weight *x, const Weight *y, Apply apply) const {
        UNROLL
        for (int i = 0; i < COUNT; i++)
            apply(i, x[i % 4], y[i / 4]);
    }

    template <bool GENERAL>
    DEVICE void load(const view &v, uint32_t *, Words &codes) const {
        const int bits = v.bits;
        const BitAddress start = entry_address(v, batch, bits);
        BitAddress columns[4], rows[4];
        UNROLL
        for (int i = 0; i < 4; i++) {
            columns[i] = u_offset<GENERAL>(v, nearest_x(i)) * bits;
            rows[i] = start + v_offset<GENERAL>(v, nearest_y(i)) * bits;
        }
        load_codes(bits, codes, [&](int i) { return columns[i % 4] + rows[i / 4]; });
    }
};

/* One batch entry of a matrix that patches are written to. */
template <bool GENERAL>
class Destination {
  public:
    DEVICE Destination(const view &v, uint32_t batch)
        : v(v), bits(v.bits), start(entry_address(v, batch, bits)),
          aligned(((start | (v.line_step | v.tile_step) * bits) & (4 * bits - 1)) == 0 &&
                  !(GENERAL && v.swapped)) {}

    /* `codes` are packed in fours, as encode() leaves them. */
    DEVICE void store(const Patch &patch, const Patch::Words &codes, uint32_t *staging) const {
        const uint32_t x_end = patch.end[AXIS_X];
        if (aligned && (x_end % 4 == 0 || patch.corner[AXIS_X] + PATCH_X <= x_end))
            store_fours(patch, codes);
        else
            store_singly(patch, codes, staging);
    }

  private:
    const view &v;
    const int bits;
    const BitAddress start;
    const bool aligned;

    DEVICE void store_fours(const Patch &patch, const Patch::Words &codes) const {
        choose<32, 16, 8>(bits, [&](auto width) {
            const int known_bits = GENERAL && width.value == 8 ? bits : width.value;
            const BitAddress column = start + u_offset<GENERAL>(v, patch.x(0)) * known_bits;
            UNROLL
            for (int row = 0; row < 4; row++) {
                const BitAddress at = column + v_offset<GENERAL>(v, patch.y(row)) * known_bits;
                const uint32_t *w = &codes[4 * row];
                if (!patch.has(4 * row))
                    continue;
                if (known_bits == 32)
                    *pointer_at<uint4>(at) = {w[0], w[1], w[2], w[3]};
                else if (known_bits == 16)
                    *pointer_at<uint2>(at) = {w[0], w[1]};
                else
                    store_code(4 * known_bits, at, w[0]);
            }
        });
    }

    /* Goes through shared memory again, so that each store covers one whole row of the patch. */
    DEVICE void store_singly(const Patch &patch, const Patch::Words &codes,
                             uint32_t *staging) const {
        UNROLL
        for (int i = 0; i < Patch::COUNT; i += 4)
            *Patch::staged(staging, i / 4) = {codes[i], codes[i + 1], codes[i + 2], codes[i + 3]};
        __syncwarp();
        const uint32_t lane = lane_index(), x = patch.corner[AXIS_X] + lane;
        const uint32_t y = patch.corner[AXIS_Y], rows = patch.end[AXIS_Y] - y;
        choose<32, 16, 8>(bits, [&](auto width) {
            const int known_bits = GENERAL && width.value == 8 ? bits : width.value;
            const uint32_t place = lane / 4 * 128 + lane % 4 * known_bits;
            const BitAddress column = start + u_offset<GENERAL>(v, x) * known_bits;
#pragma unroll(GENERAL ? 1 : PATCH_Y)
            for (int row = 0; row < PATCH_Y; row++) {
                const uint32_t code = staging[row * STAGING_ROW_WORDS + place / 32] >> place % 32;
                if (x < patch.end[AXIS_X] && row < rows)
                    store_code(known_bits, column + v_offset<GENERAL>(v, y + row) * known_bits,
                               code);
            }
        });
    }
};

/* A main loop's sums leave in bands: eight rows of up to 128 columns, which go through the epilogue
 * in the registers where the tensor cores left them. */
#pragma once

#include "view.cuh"

/* How wgmma, and mma.sync from sm_75 on, spread a strip of 16 rows over a warp. A strip is two
 * bands. In each, a lane has one of the eight rows, and pairs of neighbouring columns. */
struct UsualLayout {
    static DEVICE uint32_t slot(uint32_t lane) { return lane / 4; }
    static DEVICE uint32_t row(uint32_t slot, uint32_t half) { return slot + 8 * half; }
    static DEVICE uint32_t column(uint32_t lane, int i) { return lane % 4 * 2 + i / 2 * 8 + i % 2; }
};

template <int COLUMNS, typename Layout>
struct Band {
    static constexpr int COUNT = COLUMNS / 4, ACROSS = COLUMNS / 32;
    static constexpr bool IS_PATCH = false;
    using Words = uint32_t[COUNT];

    uint32_t corner[2], end[2], batch; /* the corner is that of the strip */
    uint32_t half, lane;

    DEVICE uint32_t y(uint32_t slot) const { return corner[AXIS_Y] + Layout::row(slot, half); }

    DEVICE bool has(int i) const {
        return corner[AXIS_X] + Layout::column(lane, i) < end[AXIS_X] &&
               y(Layout::slot(lane)) < end[AXIS_Y];
    }

    /* Calls apply(i, code) with the vector's entry for each element i. */
    template <typename Decode, typename Apply>
    DEVICE void for_vector(const vector &v, uint32_t *staging, Decode decode_all,
                           Apply apply) const {

        uint32_t codes[ACROSS];
        load_codes(v.bits, v.data, codes, [&](int i) {
            return batch * v.batch_step +
                   (v.axis == AXIS_X ? nearest_x(i) : nearest_y(Layout::slot(lane)));
        });
        decode_all(v.type, codes);
        if (v.axis == AXIS_X) {
            __syncwarp();
            stage(codes, staging);
            return deal(staging, apply);
        }
        UNROLL
        for (int i = 0; i < COUNT; i++)
            apply(i, codes[0]);
    }

    /* Four rows at a time, for want of registers. */
    template <bool GENERAL>
    DEVICE void load(const view &v, uint32_t *staging, Words &words) const {
        const char *const start = pointer_at<char>(entry_address(v, batch, v.bits));
        __syncwarp();
        ROLLED
        for (int first = 0; first < 8; first += 4) {
            uint32_t codes[4 * ACROSS];
            load_codes(v.bits, start, codes, [&](int i) {
                return position_offset<false>(v, nearest_x(i % ACROSS)) +
                       nearest_y(first + i / ACROSS) * v.line_step;
            });
            stage(codes, staging + first * LOADED_PITCH);
        }
        deal(staging + Layout::slot(lane) * LOADED_PITCH,
             [&](int i, uint32_t code) { words[i] = code; });
    }

    /* `codes` are packed in fours, as encode() leaves them. */
    DEVICE void store(const view &d, const Words &codes, uint32_t *staging) const {
        choose<32, 16, 8>(d.bits, [&](auto bits) {
            constexpr int SIZE = bits.value / 8;
            char *const start = pointer_at<char>(entry_address(d, batch, bits.value));
            const bool aligned = (reinterpret_cast<uint64_t>(start) | d.line_step * SIZE) % 16 == 0;
            if (aligned && corner[AXIS_X] + COLUMNS <= end[AXIS_X])
                store_rows<SIZE, false>(d, start, codes, staging);
            else
                store_rows<SIZE, true>(d, start, codes, staging);
        });
    }

    /* Rows that are off alignment are staged just as far off it. All but their ends then still go
     * out in whole 16-byte chunks, which matters: memory is slow to take parts of a sector. */
    template <int SIZE, bool RAGGED>
    DEVICE void store_rows(const view &d, char *start, const Words &codes,
                           uint32_t *staging_words) const {
        char *const staging = reinterpret_cast<char *>(staging_words);
        __builtin_assume(__isGlobal(start));
        start += position_offset<false>(d, corner[AXIS_X]) * SIZE;
        using Element = Unsigned<SIZE>;
        constexpr int CHUNKS = COLUMNS * SIZE / 16, PITCH = COLUMNS * SIZE + (SIZE == 4 ? 32 : 16);
        const auto row_start = [&](uint32_t slot) { return start + y(slot) * d.line_step * SIZE; };
        const auto shift_of = [&](uint32_t slot) {
            return RAGGED ? uint32_t(reinterpret_cast<uint64_t>(row_start(slot))) % 16 : 0;
        };
        /* The place of a staged row's byte. Only aligned rows can be tiled. */
        const auto target = [&](uint32_t slot, uint32_t byte) {
            return row_start(slot) - shift_of(slot) + position_offset<false>(d, byte / SIZE) * SIZE;
        };

        __syncwarp();
        Element *const own = reinterpret_cast<Element *>(staging + Layout::slot(lane) * PITCH +
                                                         shift_of(Layout::slot(lane)));
        UNROLL
        for (int i = 0; i < COUNT; i += 2) {
            Element *const to = own + Layout::column(lane, i);
            const uint32_t first =
                codes[i / 4 * 4 + i % 4 * SIZE / 4] >> (SIZE == 1 ? i % 4 * 8 : 0);
            if constexpr (RAGGED)
                to[0] = first, to[1] = SIZE == 4 ? codes[i + 1] : first >> 8 * SIZE % 32;
            else if constexpr (SIZE == 4)
                *reinterpret_cast<uint2 *>(to) = {first, codes[i + 1]};
            else
                *reinterpret_cast<Unsigned<2 * SIZE> *>(to) = first;
        }
        __syncwarp();

        const uint32_t row_bytes =
            RAGGED ? min(end[AXIS_X] - corner[AXIS_X], COLUMNS) * SIZE : COLUMNS * SIZE;
        constexpr int TURNS = divide_up(8 * CHUNKS, 32);
        uint4 chunks[TURNS];
        UNROLL
        for (int i = 0; i < TURNS; i++)
            chunks[i] = *reinterpret_cast<const uint4 *>(
                staging + (32 * i + lane) / CHUNKS % 8 * PITCH + lane % CHUNKS * 16);
        UNROLL
        for (int i = 0; i < TURNS; i++) {
            const uint32_t slot = i * (32 / CHUNKS) + lane / CHUNKS, byte = lane % CHUNKS * 16;
            const bool whole =
                !RAGGED || (byte >= shift_of(slot) && byte + 16 <= shift_of(slot) + row_bytes);
            if (slot < 8 && y(slot) < end[AXIS_Y] && whole)
                *reinterpret_cast<uint4 *>(target(slot, byte)) = chunks[i];
        }
        if constexpr (RAGGED) {
            /* Two lanes take a row's first chunk, and two its last, where those are not whole. */
            const uint32_t slot = lane / 4, shift = shift_of(slot), stop = shift + row_bytes;
            const uint32_t chunk = lane & 2 ? stop / 16 * 16 : 0;
            const bool wanted =
                y(slot) < end[AXIS_Y] && (lane & 2 ? chunk > 0 || shift == 0 : shift > 0);
            char *const to = target(slot, chunk);
            UNROLL
            for (uint32_t i = lane % 2 * SIZE, turn = 0; turn < 8 / SIZE; i += 2 * SIZE, turn++)
                if (wanted && chunk + i >= shift && chunk + i < stop)
                    *reinterpret_cast<Element *>(to + i) =
                        *reinterpret_cast<const Element *>(staging + slot * PITCH + chunk + i);
        }
    }

  private:
    /* Loads run along rows, and outside the matrix they take the nearest element inside it. */
    DEVICE uint32_t nearest_x(int i) const {
        return min(corner[AXIS_X] + 32 * i + lane, end[AXIS_X] - 1);
    }
    DEVICE uint32_t nearest_y(uint32_t slot) const { return min(y(slot), end[AXIS_Y] - 1); }

    static constexpr int LOADED_PITCH = COLUMNS + 8;

    template <int LOADED>
    DEVICE void stage(const uint32_t (&codes)[LOADED], uint32_t *staging) const {
        UNROLL
        for (int i = 0; i < LOADED; i++)
            staging[i / ACROSS * LOADED_PITCH + i % ACROSS * 32 + lane] = codes[i];
    }

    /* Hands a staged row to the lanes that hold the sums under it. */
    template <typename Take>
    DEVICE void deal(const uint32_t *row, Take take) const {
        __syncwarp();
        UNROLL
        for (int i = 0; i < COUNT; i += 2) {
            const uint2 two = *reinterpret_cast<const uint2 *>(row + Layout::column(lane, i));
            take(i, two.x);
            take(i + 1, two.y);
        }
    }
};

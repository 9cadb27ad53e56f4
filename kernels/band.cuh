/* A main loop's sums leave in bands: eight rows of up to 128 columns, which go through the epilogue
 * in the registers where the tensor cores left them. */
#pragma once

#include "strips.cuh"

/* Whether aligned rows of `length` elements have only whole 16-byte chunks before `stop`. */
DEVICE bool ends_with_chunk(uint32_t stop, uint32_t length, uint32_t element_bytes) {
    return stop <= length || length * element_bytes % 16 == 0;
}

template <int COLUMNS, typename Layout>
struct Band : Strips<1, 0, COLUMNS, Layout, 1> {
    using Base = Strips<1, 0, COLUMNS, Layout, 1>;
    using Base::batch, Base::corner, Base::end, Base::half, Base::lane, Base::COUNT;
    static constexpr int ACROSS = COLUMNS / 32;
    static constexpr bool IS_PATCH = false;
    using Words = uint32_t[COUNT];

    DEVICE uint32_t y(uint32_t slot) const { return corner[AXIS_Y] + Layout::row(slot, half); }

    DEVICE bool has(int i) const {
        return corner[AXIS_X] + Layout::column(lane, i) < end[AXIS_X] &&
               y(Layout::slot(lane)) < end[AXIS_Y];
    }

    /* Four rows at a time, for want of registers. */
    template <bool GENERAL>
    DEVICE void load(const view &v, uint32_t *staging, Words &words) const {
        constexpr int PITCH = COLUMNS + 8;
        const char *const start = pointer_at<char>(entry_address(v, batch, v.bits));
        __syncwarp();
        ROLLED
        for (int first = 0; first < 8; first += 4) {
            uint32_t codes[4 * ACROSS];
            load_codes(v.bits, start, codes, [&](int i) {
                return position_offset<false>(v, nearest_x(i % ACROSS)) +
                       nearest_y(first + i / ACROSS) * v.line_step;
            });
            UNROLL
            for (int i = 0; i < 4 * ACROSS; i++)
                staging[(first + i / ACROSS) * PITCH + i % ACROSS * 32 + lane] = codes[i];
        }
        __syncwarp();
        UNROLL
        for (int i = 0; i < COUNT; i += 2) {
            const uint2 two = *reinterpret_cast<const uint2 *>(
                staging + Layout::slot(lane) * PITCH + Layout::column(lane, i));
            words[i] = two.x, words[i + 1] = two.y;
        }
    }

    /* `codes` are packed in fours, as encode() leaves them. */
    DEVICE void store(const view &d, const Words &codes, uint32_t *staging) const {
        choose<32, 16, 8>(d.bits, [&](auto bits) {
            constexpr int SIZE = bits.value / 8;
            char *const start = pointer_at<char>(entry_address(d, batch, bits.value));
            const bool aligned = (reinterpret_cast<uint64_t>(start) | d.line_step * SIZE) % 16 == 0;
            if (aligned && ends_with_chunk(corner[AXIS_X] + COLUMNS, end[AXIS_X], SIZE))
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

        const uint32_t row_bytes = min(end[AXIS_X] - corner[AXIS_X], COLUMNS) * SIZE;
        constexpr int TURNS = divide_up(8 * CHUNKS, 32);
        uint4 chunks[TURNS];
        UNROLL
        for (int i = 0; i < TURNS; i++)
            chunks[i] = *reinterpret_cast<const uint4 *>(
                staging + (32 * i + lane) / CHUNKS % 8 * PITCH + lane % CHUNKS * 16);
        UNROLL
        for (int i = 0; i < TURNS; i++) {
            const uint32_t slot = i * (32 / CHUNKS) + lane / CHUNKS, byte = lane % CHUNKS * 16;
            const bool whole = byte >= shift_of(slot) && byte + 16 <= shift_of(slot) + row_bytes;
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
};

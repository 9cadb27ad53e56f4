/* Reads an operand of any layout and alignment into one thread's registers, rows along k. */
#pragma once

#include "view.cuh"

/* Each byte is wanted once, so it leaves the caches first; its neighbours are wanted soon. */
template <int WORDS>
DEVICE void load_streaming(uint64_t address, uint32_t *w) {
#define LOAD "ld.global.cs" PREFETCH_HINT

    if constexpr (WORDS == 1)
        asm volatile(LOAD ".b32 %0, [%1];" : "=r"(w[0]) : "l"(address));
    else if constexpr (WORDS == 2)
        asm volatile(LOAD ".v2.b32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(address));
    else
        asm volatile(LOAD ".v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                     : "l"(address));
#undef LOAD
}

/* Loads `valid_bits` from any bit address and fills up with zeros. It reads aligned words,
 * `word_step` apart, but no byte past the last valid one: that may end the allocation. */
template <int WORDS>
DEVICE void load_ragged(BitAddress at, int valid_bits, int word_step, uint32_t *out) {
    const uint32_t *words = pointer_at<uint32_t>(at / 32 * 32);
    const int shift = at % 32;
    const int bytes = valid_bits > 0 ? min((shift + valid_bits + 7) / 8, 4 * WORDS + 4) : 0;
    const uint8_t *rest = reinterpret_cast<const uint8_t *>(words + bytes / 4 * word_step);
    uint32_t last = 0, loaded[WORDS + 1];
    UNROLL
    for (int i = 0; i < 3; i++)
        last |= i < bytes % 4 ? rest[i] << 8 * i : 0;
    UNROLL
    for (int i = 0; i <= WORDS; i++)
        loaded[i] = i < WORDS && i < bytes / 4 ? words[i * word_step] : last;
    if (bytes / 4 > WORDS)
        loaded[WORDS] = words[WORDS * word_step];
    UNROLL
    for (int i = 0; i < WORDS; i++) {
        const uint32_t valid = __funnelshift_lc(~0u, 0, max(valid_bits - 32 * i, 0));
        out[i] = __funnelshift_r(loaded[i], loaded[i + 1], shift) & valid;
    }
}

/* One batch entry of an operand whose elements are BITS wide. What lies outside it reads as 0. */
template <int BITS>
class Reader {
    static constexpr int PER_WORD = 32 / BITS;
    static constexpr bool SHUFFLED = BITS == 8; /* no other width has such orders */

  public:
    DEVICE Reader(const operand &source, uint32_t batch)
        : source(source), batch(batch), start(entry_address(source.view, batch, BITS)) {}

    /* Starts loading ROWS rows of WORDS words, in the order in which they lie. */
    template <int ROWS, int WORDS>
    DEVICE void load(uint32_t row, uint32_t k, uint32_t (&loaded)[ROWS * WORDS]) const {
        if constexpr (ROWS % PER_WORD == 0)
            if (source.view.swapped)
                return load_lines<WORDS * PER_WORD, ROWS / PER_WORD>(k, source.k, row, source.rows,
                                                                     loaded);
        load_lines<ROWS, WORDS>(row, source.rows, k, source.k, loaded);
    }

    /* The byte-sized scales of consecutive rows at `k`. Their first is a multiple of ROWS. */
    template <int ROWS>
    DEVICE void load_scales(uint32_t row, uint32_t k, uint32_t (&codes)[ROWS]) const {
        const block_scales &scales = source.scales;
        const uint8_t *first = scale_byte(scales, batch, row, k >> block_shift(scales));
        const bool inside = row < source.rows && k < source.k;
        UNROLL
        for (int i = 0; i < ROWS; i++)
            codes[i] = inside ? first[16 * i] : 0;
    }

  private:
    const operand &source;
    const uint32_t batch;
    const BitAddress start;

    template <int LINES, int WORDS>
    DEVICE void load_lines(uint32_t line, uint32_t line_end, uint32_t position,
                           uint32_t position_end, uint32_t *out) const {
        constexpr int ALIGNMENT = 32 * WORDS, COUNT = WORDS * PER_WORD;
        const view &v = source.view;
        const BitAddress at = start + position_offset<SHUFFLED>(v, position) * BITS;
        const auto address = [&](int i) { return at + line_offset<SHUFFLED>(v, line + i) * BITS; };
        const bool in_fours = SHUFFLED && v.order == ORDER_COL4_4R2_8C;

        if ((at | v.line_step * BITS) % ALIGNMENT == 0 && !in_fours && line + LINES <= line_end &&
            position + COUNT <= position_end) {
            const bool in_order = !SHUFFLED || v.order != ORDER_COL32_2R_4R4;
            const int64_t step = v.line_step * BITS / 8;
            uint64_t byte = address(0) / 8;
            UNROLL
            for (int i = 0; i < LINES; i++, byte += step)
                load_streaming<WORDS>(in_order ? byte : address(i) / 8, out + i * WORDS);
            return;
        }
        /* Up to a word more than is wanted, so that only a line's end is read byte by byte. */
        const uint32_t left = position < position_end ? position_end - position : 0;
        const int valid_bits = min(left, COUNT + (in_fours ? 0 : PER_WORD)) * BITS;
        UNROLL
        for (int i = 0; i < LINES; i++)
            load_ragged<WORDS>(address(i), line + i < line_end ? valid_bits : 0, in_fours ? 4 : 1,
                               out + i * WORDS);
    }
};

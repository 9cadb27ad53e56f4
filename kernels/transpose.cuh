/* Turns one thread's words from the order in which they lie into rows along k. */
#pragma once

#include "ptx.cuh"

/* Transposes squares of elements, held one line a word, by swapping ever smaller quarters. */
template <int BITS, int LINES, int WORDS, int WIDTH = 16>
DEVICE void transpose_squares(uint32_t (&w)[LINES][WORDS]) {
    if constexpr (WIDTH >= BITS) {
        constexpr int APART = WIDTH / BITS;
        constexpr uint32_t LOW = 0xffffffff / ((1u << WIDTH) + 1);
        UNROLL
        for (int i = 0; i < LINES * WORDS; i++) {
            if (i / WORDS & APART)
                continue;
            uint32_t &first = w[i / WORDS][i % WORDS], &second = w[i / WORDS + APART][i % WORDS];
            const uint32_t a = first, b = second;
            if constexpr (WIDTH >= 8) {
                first = permute(a, b, WIDTH == 16 ? 0x5410 : 0x6240);
                second = permute(a, b, WIDTH == 16 ? 0x7632 : 0x7351);
            } else {
                first = (a & LOW) | (b << WIDTH & ~LOW);
                second = (a >> WIDTH & LOW) | (b & ~LOW);
            }
        }
        transpose_squares<BITS, LINES, WORDS, WIDTH / 2>(w);
    }
}

/* If `swapped`, `loaded` holds a line for each k; else it holds the rows already. */
template <int BITS, int ROWS, int WORDS>
DEVICE void arrange(bool swapped, const uint32_t (&loaded)[ROWS * WORDS],
                    uint32_t (&rows)[ROWS][WORDS]) {
    constexpr int PER_WORD = 32 / BITS;
    UNROLL
    for (int i = 0; i < ROWS * WORDS; i++)
        rows[i / WORDS][i % WORDS] = loaded[i];
    if constexpr (ROWS % PER_WORD == 0) {
        if (!swapped)
            return;
        constexpr int ACROSS = ROWS / PER_WORD;
        uint32_t lines[WORDS * PER_WORD][ACROSS];
        UNROLL
        for (int i = 0; i < ROWS * WORDS; i++)
            lines[i / ACROSS][i % ACROSS] = loaded[i];
        transpose_squares<BITS>(lines);
        UNROLL
        for (int i = 0; i < ROWS * WORDS; i++) {
            const int r = i / WORDS, word = i % WORDS;
            rows[r][word] = lines[word * PER_WORD + r % PER_WORD][r / PER_WORD];
        }
    }
}

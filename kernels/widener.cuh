/* A widening kernel's x operand, on its way from a stage to BF16 fragments. */
#pragma once

#include "convert.cuh"
#include "strips.cuh"

/* Takes floats of BITS bits, in blocks of BLOCK to a scale. In each step a lane takes two
 * consecutive chunks of four rows, whatever their places along k: y is dealt out to agree. */
template <int BITS, int BLOCK>
class Widener {
    using Convert = Converter<BITS, TO_BF16, BLOCK == 16 ? NVFP4_CODES : FLOAT_CODES>;
    static constexpr int ROWS = 4, LANE_BLOCKS = 8 * WGMMA_STEP_BYTES / 4 / BITS / BLOCK;

  public:
    static constexpr int CHUNKS = 2, SLICES = 2 * Convert::GROWTH; /* of a step; of a chunk */
    static constexpr float SHORTFALL = Convert::SHORTFALL;

    /* One chunk of a strip's two rows. */
    struct Words {
        uint32_t of[8];
    };

    /* `x` is the warp's first row in the panel. */
    DEVICE Widener(const gemm_arguments &args, uint32_t batch, uint32_t x, uint32_t first_step)
        : source(args.operands[AXIS_X]), convert(source.view.type, TYPE_BF16) {
        const uint32_t block = (4 * first_step + lane_index() % 4) * LANE_BLOCKS;
        const uint32_t first_row = min(args.panel.first[AXIS_X] + x, source.rows - 1) / 32 * 32;
        next = scale_byte(source.scales, args.panel.first_batch + batch, first_row + row(0),
                          block & ~3);
        blocks_left = source.scales.data ? divide_up(source.k, BLOCK) - block : 0;
        load_scales();
        next_scales();
    }

    /* Before each step. A NaN in the padding of the scales would get through the data's zeros. */
    DEVICE void next_scales() {
        const uint32_t first = lane_index() * LANE_BLOCKS % 4;
        uint32_t codes[ROWS * LANE_BLOCKS];
        UNROLL
        for (int i = 0; i < ROWS * LANE_BLOCKS; i++)
            codes[i] =
                permute(loaded[i / LANE_BLOCKS], 0,
                        0x4440 + (i % LANE_BLOCKS < blocks_left ? first + i % LANE_BLOCKS : 4));
        convert.scales_of(source.scales, codes, 0, factors);
        next += LANE_BLOCKS * SCALE_TILE_BYTES;
        blocks_left -= 4 * LANE_BLOCKS;
        load_scales();
    }

    /* `rows` are the warp's, in the 128-byte swizzle. */
    static DEVICE Words read(const char *rows, int strip, int chunk) {
        Words words;
        UNROLL
        for (int half = 0; half < 2; half++) {
            const uint32_t place = (lane_index() % 4 * CHUNKS + chunk) ^ row(half) % 8;
            const uint4 four = *reinterpret_cast<const uint4 *>(
                rows + row(2 * strip + half) * WGMMA_STEP_BYTES + 16 * place);
            memcpy(&words.of[4 * half], &four, sizeof four);
        }
        return words;
    }

    DEVICE void widen(const Words &words, int strip, int chunk,
                      uint32_t (&fragments)[SLICES][4]) const {
        uint32_t scales[8], out[4 * SLICES];
        UNROLL
        for (int i = 0; i < 8; i++)
            scales[i] = factors[(8 * (2 * strip + i / 4) + 4 * chunk + i % 4) * LANE_BLOCKS / 8];
        convert(words.of, scales, out);
        UNROLL
        for (int i = 0; i < 4 * SLICES; i++)
            fragments[i / 4][i % 4] = out[i % 2 * 2 * SLICES + i / 2];
    }

  private:
    const operand &source;
    const Convert convert;
    const uint8_t *next;
    int blocks_left;
    uint32_t loaded[ROWS] = {}, factors[ROWS * LANE_BLOCKS];

    static DEVICE uint32_t row(int i) {
        return i / 2 * 16 + TurnedLayout::row(TurnedLayout::slot(lane_index()), i % 2);
    }

    /* One step ahead into registers, and further ahead into L2. */
    DEVICE void load_scales() {
        constexpr int AHEAD = 3;
        UNROLL
        for (int i = 0; i < ROWS && blocks_left > 0; i++)
            loaded[i] = *reinterpret_cast<const uint32_t *>(next + 16 * (row(i) - row(0)));
        if (blocks_left > AHEAD * 4 * LANE_BLOCKS)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(
                next + AHEAD * LANE_BLOCKS * SCALE_TILE_BYTES + threadIdx.x / 32 % 2 * 256));
    }
};

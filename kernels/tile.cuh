/* What the wgmma and mma.sync main loops share: the order of tiles, and a warp's accumulators. */
#pragma once

#include "epilogue.cuh"

struct Tile {
    uint32_t index[2];
    uint32_t batch, first_step;
    uint32_t entry; /* of the output: each split has its own */

    DEVICE Tile(const tile_grid &grid, uint32_t number) {
        const uint32_t per_entry = grid.count[AXIS_X] * grid.count[AXIS_Y];
        entry = number / per_entry;
        batch = entry / grid.splits;
        first_step = ((entry - batch * grid.splits) * gridDim.y + blockIdx.y) * grid.steps;

        const uint32_t place = number - entry * per_entry,
                       per_band = grid.band * grid.count[AXIS_Y];
        const uint32_t band = place / per_band, inner = place - band * per_band;
        const uint32_t width = min(grid.band, grid.count[AXIS_X] - band * grid.band);
        const uint32_t y = inner / width;
        index[AXIS_X] = band * grid.band + inner - y * width;
        /* Every other band runs backwards, and so starts on rows that are still in L2. */
        index[AXIS_Y] = band % 2 ? grid.count[AXIS_Y] - 1 - y : y;
    }
};

/* A warp's sums: STRIPS strips of 16 rows, STRIP_STEP rows apart, each WIDTH wide. Of each
 * four sums of a strip, two are in its first band and two in its second. */
template <int STRIPS, int STRIP_STEP, int WIDTH, typename Layout = UsualLayout>
struct Accumulators {
    using Strip = uint32_t[WIDTH / 2];
    Strip strips[STRIPS];

    DEVICE void clear() {
        UNROLL
        for (int i = 0; i < STRIPS * WIDTH / 2; i++)
            strips[i / (WIDTH / 2)][i % (WIDTH / 2)] = 0;
    }

    DEVICE void add(int strip, const Strip &part) {
        UNROLL
        for (int i = 0; i < WIDTH / 2; i++)
            strips[strip][i] = add_sums(strips[strip][i], part[i], false);
    }

    /* The FP32 block scales under one strip whose corner is at (x, y) of the panel. `step` counts
     * from the start of k. */
    struct Scales {
        float columns[WIDTH / 32], rows[2]; /* a lane loads every 32nd column's */

        DEVICE Scales(const gemm_arguments &args, const Tile &tile, uint32_t step, uint32_t x,
                      uint32_t y) {
            const auto scale = [&](int axis, uint32_t row) {
                const operand &o = args.operands[axis];
                const uint32_t k = min(step * args.k_per_step, o.k - 1);
                row = min(args.panel.first[axis] + row, o.rows - 1);
                return o.scales.data
                           ? fp32_scale(o.scales, args.panel.first_batch + tile.batch, row, k)
                           : 1;
            };
            UNROLL
            for (int i = 0; i < WIDTH / 32; i++)
                columns[i] = scale(AXIS_X, x + 32 * i + lane_index());
            UNROLL
            for (int i = 0; i < 2; i++)
                rows[i] = scale(AXIS_Y, y + Layout::row(Layout::slot(lane_index()), i));
        }
    };

    template <typename Sum>
    DEVICE void add_scaled(int strip, const Strip &part, const Scales &scales) {
        UNROLL
        for (int i = 0; i < WIDTH / 4; i++) {
            const float column =
                __shfl_sync(WHOLE_WARP, scales.columns[i / 8], Layout::column(lane_index(), i % 8));
            UNROLL
            for (int half = 0; half < 2; half++) {
                const int at = i / 2 * 4 + 2 * half + i % 2;
                const float scaled = bits_as<Sum>(part[at]) * scales.rows[half];
                strips[strip][at] =
                    bits_as<uint32_t>(fmaf(scaled, column, bits_as<float>(strips[strip][at])));
            }
        }
    }

    /* Sends the sums through the epilogue. (x, y) is their corner in the panel. */
    template <int SUMMING>
    DEVICE void store(Epilogue<false> &epilogue, uint32_t x, uint32_t y, uint32_t *staging) {
        using All = Strips<STRIPS, STRIP_STEP, WIDTH, Layout>;
        All all = epilogue.shape_at<All>(x, y);
        all.lane = hidden_lane();
        epilogue.weigh<SUMMING == SUM_DIRECT>(all,
                                              reinterpret_cast<uint32_t(&)[All::COUNT]>(strips));
        if constexpr (Layout::DOWN == AXIS_X)
            put_patches(epilogue, x, y, staging);
        else
            put_bands(epilogue, x, y, staging);
        epilogue.end();
    }

  private:
    /* Hidden from the compiler, which would else work out every address of every kind of epilogue
     * ahead of the loops around it. */
    static DEVICE uint32_t hidden_lane() {
        uint32_t lane;
        asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
        return lane;
    }

    DEVICE void put_bands(Epilogue<false> &epilogue, uint32_t x, uint32_t y,
                          uint32_t *staging) const {
        const auto take_band = [&](int number, auto put) {
            const uint32_t band_x = x + number / 2 % ACROSS * COLUMNS,
                           strip_y = y + number / 2 / ACROSS * STRIP_STEP;
            if (!epilogue.covers(band_x, strip_y + Layout::row(0, number % 2)))
                return;
            auto band = epilogue.shape_at<Band<COLUMNS, Layout>>(band_x, strip_y);
            band.half = number % 2;
            uint32_t words[COLUMNS / 4];
            copy_band(number, words);
            put(band, words);
        };

        /* The usual case is straight code for each type. The rest share one rolled loop. */
        if (char *const d = epilogue.plain_destination(x, WIDTH)) {
            const uint32_t lane = hidden_lane();
            return epilogue.with_plain_type([&](auto type) {
                UNROLL
                for (int number = 0; number < BANDS; number++)
                    take_band(number, [&](auto &band, auto &words) {
                        band.lane = lane;
                        epilogue.put_plainly<decltype(type)::value>(band, words, d, staging);
                    });
            });
        }
        ROLLED
        for (int number = 0; number < BANDS; number++)
            take_band(number, [&](auto &band, auto &words) {
                band.lane = hidden_lane();
                epilogue.put(band, words, staging);
            });
    }

    DEVICE void put_patches(Epilogue<false> &epilogue, uint32_t x, uint32_t y,
                            uint32_t *staging) const {
        static_assert(16 * STRIPS == PATCH_X, "a warp's rows are the width of a patch");
        const uint32_t lane = hidden_lane();
        const uint32_t own =
            shared_address(staging + lane % 4 * 2 * STAGING_ROW_WORDS + lane / 4 * 2);
        ROLLED
        for (int number = 0; number < WIDTH / PATCH_Y && epilogue.covers(x, y);
             number++, y += PATCH_Y) {
            __syncwarp();
            with_number<0, WIDTH / PATCH_Y>(number, [&](auto patch) {
                constexpr int NUMBER = decltype(patch)::value;
                UNROLL
                for (int i = 0; i < 8; i++) {
                    const int strip = i / 4, at = 8 * NUMBER + i / 2 % 2 * 4 + i % 2;
                    const int row = i / 2 % 2 * 8 + i % 2;
                    asm volatile("st.shared.v2.b32 [%0], {%1, %2}; // patch %3" ::"r"(
                                     own + 4 * (row * STAGING_ROW_WORDS + 16 * strip)),
                                 "r"(strips[strip][at]), "r"(strips[strip][at + 2]), "n"(NUMBER)
                                 : "memory");
                }
            });
            __syncwarp();
            Patch::Words words;
            Patch::unstage(staging, words);
            epilogue.put(epilogue.shape_at<Patch>(x, y), words, staging);
        }
    }

    static constexpr int COLUMNS = (WIDTH & -WIDTH) < BAND_COLUMNS ? WIDTH & -WIDTH : BAND_COLUMNS;
    static constexpr int ACROSS = WIDTH / COLUMNS, BANDS = 2 * STRIPS * ACROSS;

    /* Calls `body` with `number` as a constant. It must take the sums in assembly, with a comment
     * that differs, or the compiler merges the branches and keeps them in local memory. */
    template <int FIRST, int COUNT, typename Body>
    static DEVICE void with_number(int number, Body body) {
        if constexpr (COUNT == 1)
            body(Constant<FIRST>{});
        else if (number < FIRST + COUNT / 2)
            with_number<FIRST, COUNT / 2>(number, body);
        else
            with_number<FIRST + COUNT / 2, COUNT - COUNT / 2>(number, body);
    }

    DEVICE void copy_band(int number, uint32_t (&words)[COLUMNS / 4]) const {
        with_number<0, BANDS>(number, [&](auto band) {
            constexpr int NUMBER = decltype(band)::value;
            const uint32_t *sums =
                &strips[NUMBER / 2 / ACROSS][NUMBER / 2 % ACROSS * COLUMNS / 2 + NUMBER % 2 * 2];
            UNROLL
            for (int i = 0; i < COLUMNS / 4; i++)
                asm volatile("mov.b32 %0, %1; // band %2"
                             : "=r"(words[i])
                             : "r"(sums[i / 2 * 4 + i % 2]), "n"(NUMBER));
        });
    }
};

template <int INSTRUCTION>
using SumOf = Either<(INSTRUCTION < INSTRUCTION_F16), int32_t, float>;

PORTABLE constexpr bool takes_bytes(int instruction) {
    return instruction <= INSTRUCTION_U8_U8 ||
           (instruction >= INSTRUCTION_E4M3_E4M3 && instruction <= INSTRUCTION_E5M2_E5M2);
}

PORTABLE constexpr bool suits(int instruction, int summing) {
    const bool is_narrow_float = instruction >= INSTRUCTION_E4M3_E4M3;
    if (summing == SUM_PROMOTED || summing == SUM_BLOCK_SCALED)
        return is_narrow_float;
    return instruction != INSTRUCTION_NVFP4;
}

/* The instruction is chosen at run time, outside the loop over k: each kernel holds one small loop
 * for each instruction, and one epilogue for all. */
template <int ABILITIES, int SUMMING, typename Body>
DEVICE void with_instruction(int instruction, Body body) {
    switch (instruction) {
#define X(name, needs)                                                                             \
    case INSTRUCTION_##name:                                                                       \
        if constexpr ((ABILITIES & (needs)) == (needs) && suits(INSTRUCTION_##name, SUMMING))      \
            return body(Constant<INSTRUCTION_##name>{});                                           \
        break;
        FOR_EACH_INSTRUCTION(X)
#undef X
    }
    UNREACHABLE;
}

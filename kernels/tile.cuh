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
        first_step = (entry - batch * grid.splits) * grid.steps;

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

/* Where a lane's sum i lies in a strip, for wgmma and for mma.sync from sm_75 on. In any layout,
 * bit 1 of i chooses between two rows, and sums i and i + 1 are neighbours if i is even. */
struct UsualLayout {
    static DEVICE uint32_t row(int i) { return lane_index() / 4 + (i & 2) * 4; }
    static DEVICE uint32_t column(int i) { return lane_index() % 4 * 2 + i / 4 * 8 + i % 2; }
};

/* A warp's sums: STRIPS strips of 16 rows, STRIP_STEP rows apart, each WIDTH wide. */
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
            strips[strip][i] =
                bits_as<uint32_t>(bits_as<float>(strips[strip][i]) + bits_as<float>(part[i]));
    }

    /* The FP32 block scales under one strip whose corner is at (x, y) of the panel. */
    struct Scales {
        float columns[WIDTH / 4], rows[2];

        DEVICE Scales(const gemm_arguments &args, const Tile &tile, uint32_t step, uint32_t x,
                      uint32_t y) {
            const auto scale = [&](int axis, uint32_t row) {
                const operand &o = args.operands[axis];
                const uint32_t k = min((tile.first_step + step) * args.k_per_step, o.k - 1);
                row = min(args.panel.first[axis] + row, o.rows - 1);
                return o.scales.data
                           ? fp32_scale(o.scales, args.panel.first_batch + tile.batch, row, k)
                           : 1;
            };
            UNROLL
            for (int i = 0; i < WIDTH / 4; i++)
                columns[i] = scale(AXIS_X, x + Layout::column(i / 2 * 4 + i % 2));
            UNROLL
            for (int i = 0; i < 2; i++)
                rows[i] = scale(AXIS_Y, y + Layout::row(2 * i));
        }
    };

    template <typename Sum>
    DEVICE void add_scaled(int strip, const Strip &part, const Scales &scales) {
        UNROLL
        for (int i = 0; i < WIDTH / 2; i++) {
            const float scaled = bits_as<Sum>(part[i]) * scales.rows[i / 2 % 2];
            strips[strip][i] = bits_as<uint32_t>(
                fmaf(scaled, scales.columns[i / 4 * 2 + i % 2], bits_as<float>(strips[strip][i])));
        }
    }

    /* Sends the sums through the epilogue, patch by patch. The loop is rolled, so that the
     * epilogue's code exists once; only the staging names registers. */
    DEVICE void store(Epilogue<false> &epilogue, uint32_t x, uint32_t y, uint32_t *staging) const {
        constexpr int ACROSS = WIDTH / PATCH_X;
        const Destination<false> d = epilogue.destination();
        ROLLED
        for (int p = 0; p < STRIPS * ACROSS; p++) {
            const uint32_t patch_x = x + p % ACROSS * PATCH_X,
                           patch_y = y + p / ACROSS * STRIP_STEP;
            if (!epilogue.covers(patch_x, patch_y))
                continue;
            __syncwarp();
            stage<0, STRIPS * ACROSS>(p, staging);
            __syncwarp();
            Patch::Words words;
            Patch::unstage(staging, words);
            epilogue.put_accumulators(epilogue.patch_at(patch_x, patch_y), words, d, staging);
        }
        epilogue.end();
    }

  private:
    template <int FIRST, int COUNT>
    DEVICE void stage(int patch, uint32_t *staging) const {
        if constexpr (COUNT > 1) {
            if (patch < FIRST + COUNT / 2)
                stage<FIRST, COUNT / 2>(patch, staging);
            else
                stage<FIRST + COUNT / 2, COUNT / 2>(patch, staging);
        } else {
            constexpr int ACROSS = WIDTH / PATCH_X;
            const uint32_t *sums = &strips[FIRST / ACROSS][FIRST % ACROSS * Patch::COUNT];

            /* In assembly, with a comment that differs, or the compiler merges the branches and
             * keeps the accumulators in local memory. */
            UNROLL
            for (int i = 0; i < Patch::COUNT / 2; i++)
                asm volatile(
                    "st.shared.v2.b32 [%0], {%1, %2}; // patch %3" ::"r"(
                        shared_address(staging) +
                        4 * (Layout::row(2 * i) * STAGING_ROW_WORDS + Layout::column(2 * i))),
                    "r"(sums[2 * i]), "r"(sums[2 * i + 1]), "n"(FIRST)
                    : "memory");
        }
    }
};

template <int INSTRUCTION>
using SumOf = Either<(INSTRUCTION < INSTRUCTION_F16), int32_t, float>;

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
    __builtin_unreachable();
}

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

/* A warp's sums: STRIPS strips of 16 rows, STRIP_STEP rows apart, each WIDTH wide. Both kinds of
 * tensor instruction give a lane two neighbours in row lane / 4 and two more eight rows on, for
 * each eight columns. */
template <int STRIPS, int STRIP_STEP, int WIDTH>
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
                columns[i] = scale(AXIS_X, x + i / 2 * 8 + lane_index() % 4 * 2 + i % 2);
            UNROLL
            for (int i = 0; i < 2; i++)
                rows[i] = scale(AXIS_Y, y + lane_index() / 4 + 8 * i);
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
            const uint32_t lane = lane_index();
            const uint32_t to =
                shared_address(staging + lane / 4 * STAGING_ROW_WORDS + lane % 4 * 2);
            /* In assembly, with a comment that differs, or the compiler merges the branches and
             * keeps the accumulators in local memory. */
            UNROLL
            for (int i = 0; i < Patch::COUNT / 2; i++)
                asm volatile("st.shared.v2.b32 [%0], {%1, %2}; // patch %3" ::"r"(
                                 to + 4 * (i % 2 * 8 * STAGING_ROW_WORDS + i / 2 * 8)),
                             "r"(sums[2 * i]), "r"(sums[2 * i + 1]), "n"(FIRST)
                             : "memory");
        }
    }
};

template <int INSTRUCTION>
using SumOf = cuda::std::conditional_t<INSTRUCTION <= INSTRUCTION_B1, int32_t, float>;

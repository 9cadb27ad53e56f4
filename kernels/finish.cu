/* The two kernels with the complete epilogue. `finish` takes its sums from a main loop that split k
 * or left a rare epilogue to it. `reference` makes its own, in FP64, with no scratch memory. */
#include "epilogue.cuh"

namespace {

constexpr int WARPS = FINISH_THREADS / 32;

/* Runs the panel through the epilogue in tiles of one patch a warp. sum(epilogue, batch, x, y,
 * words) is called by the whole block, with its tile's corner. */
template <typename Sum>
DEVICE void for_each_tile(const epilogue &e, const gate &g, Sum sum) {
    __shared__ __align__(16) uint32_t staging[WARPS][STAGING_WORDS];
    const uint32_t warp = warp_index(), lane = lane_index();
    for (uint32_t batch = blockIdx.z; batch < e.panel.batches; batch += gridDim.z) {
        for (uint32_t x = blockIdx.x * PATCH_X; x < e.panel.count[AXIS_X];
             x += gridDim.x * PATCH_X) {
            Epilogue<true> epilogue(e, g, batch);
            for (uint32_t y = blockIdx.y * FINISH_TILE_Y; y < e.panel.count[AXIS_Y];
                 y += gridDim.y * FINISH_TILE_Y) {
                Patch::Words words;
                sum(epilogue, batch, x, y, words);
                __syncwarp();
                if (!epilogue.covers(x, y + warp * PATCH_Y))
                    continue;
                const Patch patch = epilogue.shape_at<Patch>(x, y + warp * PATCH_Y);
                epilogue.weigh(patch, words);
                epilogue.put(patch, words, staging[warp]);
            }
            epilogue.end();
            if (!e.gradient.data)
                continue;

            /* With a gradient, one block has seen every y, so the order of the sum is fixed. */
            __syncwarp();
            const float *own = epilogue.column_sums;
            *reinterpret_cast<float4 *>(Patch::staged(staging[warp], 0)) = {own[0], own[1], own[2],
                                                                            own[3]};
            __syncthreads();
            float total = 0;
            for (int i = 0; i < 4 * WARPS; i++)
                total += bits_as<float>(staging[i / 4][i % 4 * STAGING_ROW_WORDS + lane]);
            if (warp == 0 && x + lane < e.panel.count[AXIS_X])
                store_value(e.gradient, e.panel.first_batch + batch,
                            e.panel.first[AXIS_X] + x + lane, total);
            __syncthreads();
        }
    }
}

template <typename Part, typename Total>
DEVICE void add_parts(const finish_arguments &args, const Epilogue<true> &epilogue, uint32_t batch,
                      uint32_t x, uint32_t y, Patch::Words &words) {
    const view &sums = args.sums;
    const Patch patch = {{x, y},
                         {args.epilogue.panel.count[AXIS_X], args.epilogue.panel.count[AXIS_Y]}};
    const uint32_t *entry = static_cast<const uint32_t *>(sums.data) +
                            batch * args.splits * sums.batch_step + patch.x(0);
    Total totals[Patch::COUNT] = {};
#pragma unroll 4
    for (uint32_t split = 0; split < args.splits; split++, entry += sums.batch_step) {
        UNROLL
        for (int i = 0; i < Patch::COUNT; i += 4) {
            const uint4 *from =
                reinterpret_cast<const uint4 *>(entry + patch.y(i / 4) * sums.line_step);
            const uint4 four = patch.has(i) ? *from : uint4{};
            totals[i] += bits_as<Part>(four.x), totals[i + 1] += bits_as<Part>(four.y);
            totals[i + 2] += bits_as<Part>(four.z), totals[i + 3] += bits_as<Part>(four.w);
        }
    }
    UNROLL
    for (int i = 0; i < Patch::COUNT; i++)
        words[i] = epilogue.word_of(totals[i]);
}

constexpr int REFERENCE_K = 16;

/* Decodes ROWS rows by REFERENCE_K into shared memory, with zeros outside the operand. For XOR a
 * bit becomes 1 or -1, so that equal bits multiply to 1 and different ones to -1. */
template <int ROWS>
DEVICE void decode_tile(const reference_arguments &args, int axis, uint32_t batch,
                        uint32_t first_row, uint32_t first_k,
                        double (&tile)[REFERENCE_K][ROWS + 1]) {
    const operand &o = args.operands[axis];
    ROLLED
    for (uint32_t i = threadIdx.x; i < ROWS * REFERENCE_K; i += FINISH_THREADS) {
        const uint32_t r = o.view.swapped ? i % ROWS : i / REFERENCE_K, row = first_row + r;
        const uint32_t l = o.view.swapped ? i / ROWS : i % REFERENCE_K, k = first_k + l;
        double value = 0;
        if (row < o.rows && k < o.k) {
            value =
                double(load_element(o.view, batch, k, row)) * block_scale(o.scales, batch, row, k);
            value = args.counts_differences ? 1 - 2 * value : value;
        }
        tile[l][r] = value;
    }
}

} // namespace

KERNEL(finish, FINISH_THREADS, 2)(ARGUMENT finish_arguments args) {
    if (!await_gate(args.gate))
        return;
    for_each_tile(args.epilogue, args.gate,
                  [&](const Epilogue<true> &epilogue, uint32_t batch, uint32_t x, uint32_t y,
                      Patch::Words &words) {
                      y += warp_index() * PATCH_Y;
                      if (args.epilogue.integer_sums)
                          add_parts<int32_t, int64_t>(args, epilogue, batch, x, y, words);
                      else
                          add_parts<float, float>(args, epilogue, batch, x, y, words);
                  });
}

/* Its panel is always the whole problem. */
KERNEL(reference, FINISH_THREADS, 2)(ARGUMENT reference_arguments args) {
    __shared__ double x_tile[REFERENCE_K][PATCH_X + 1], y_tile[REFERENCE_K][FINISH_TILE_Y + 1];
    if (!await_gate(args.gate))
        return;
    for_each_tile(args.epilogue, args.gate,
                  [&](const Epilogue<true> &epilogue, uint32_t batch, uint32_t x, uint32_t y,
                      Patch::Words &words) {
                      const Patch own = {{0, warp_index() * PATCH_Y}};
                      const uint32_t k_end = args.operands[AXIS_X].k;
                      double sums[Patch::COUNT] = {};
                      for (uint32_t k = 0; k < k_end; k += REFERENCE_K) {
                          __syncthreads();
                          decode_tile<PATCH_X>(args, AXIS_X, batch, x, k, x_tile);
                          decode_tile<FINISH_TILE_Y>(args, AXIS_Y, batch, y, k, y_tile);
                          __syncthreads();
#pragma unroll 4
                          for (int l = 0; l < REFERENCE_K; l++) {
                              UNROLL
                              for (int i = 0; i < Patch::COUNT; i++)
                                  sums[i] += x_tile[l][own.x(i % 4)] * y_tile[l][own.y(i / 4)];
                          }
                      }
                      UNROLL
                      for (int i = 0; i < Patch::COUNT; i++)
                          words[i] = epilogue.word_of(
                              args.counts_differences ? (k_end - sums[i]) / 2 : sums[i]);
                  });
}

/* The kernels that exist, and the sizes that their launches must agree on. */
#pragma once

#include "families.h"

/* How a main loop keeps its sums. */
enum summing {
    SUM_DIRECT,       /* in the tensor core's accumulator */
    SUM_PROMOTED,     /* each stage apart, then in FP32: FP8 accumulators keep only 13 bits */
    SUM_SCALED,       /* likewise, times that stage's FP32 block scales */
    SUM_BLOCK_SCALED, /* directly, by an instruction that takes UE8M0 or UE4M3 scales */
};

/* What a wgmma kernel does to its x operand. Unless that is ready, it goes through registers, and
 * the tile's height is along x. */
enum intake {
    X_READY,
    X_TURNED,  /* it is of 8 bits, and contiguous along x */
    X_WIDENED, /* from FP4, FP6 or FP8, times its byte-sized scales, to BF16 */
};

/* X(name, height, width, summing, intake): one warpgroup's tile. */
#define FOR_EACH_WGMMA_KERNEL(X)                                                                   \
    X(wgmma_64x256, 64, 256, SUM_DIRECT, X_READY)                                                  \
    X(wgmma_64x192, 64, 192, SUM_DIRECT, X_READY)                                                  \
    X(wgmma_128x128, 128, 128, SUM_DIRECT, X_READY)                                                \
    X(wgmma_64x128, 64, 128, SUM_DIRECT, X_READY)                                                  \
    X(wgmma_64x64, 64, 64, SUM_DIRECT, X_READY)                                                    \
    X(wgmma_64x32, 64, 32, SUM_DIRECT, X_READY)                                                    \
    X(wgmma_128x128_promoted, 128, 128, SUM_PROMOTED, X_READY)                                     \
    X(wgmma_64x128_promoted, 64, 128, SUM_PROMOTED, X_READY)                                       \
    X(wgmma_64x64_promoted, 64, 64, SUM_PROMOTED, X_READY)                                         \
    X(wgmma_64x32_promoted, 64, 32, SUM_PROMOTED, X_READY)                                         \
    X(wgmma_64x128_scaled, 64, 128, SUM_SCALED, X_READY)                                           \
    X(wgmma_128x128_turned, 128, 128, SUM_DIRECT, X_TURNED)                                        \
    X(wgmma_128x64_turned, 128, 64, SUM_DIRECT, X_TURNED)                                          \
    X(wgmma_128x32_turned, 128, 32, SUM_DIRECT, X_TURNED)                                          \
    X(wgmma_128x128_turned_promoted, 128, 128, SUM_PROMOTED, X_TURNED)                             \
    X(wgmma_128x64_turned_promoted, 128, 64, SUM_PROMOTED, X_TURNED)                               \
    X(wgmma_128x32_turned_promoted, 128, 32, SUM_PROMOTED, X_TURNED)                               \
    X(wgmma_128x128_widening, 128, 128, SUM_DIRECT, X_WIDENED)                                     \
    X(wgmma_128x64_widening, 128, 64, SUM_DIRECT, X_WIDENED)                                       \
    X(wgmma_128x32_widening, 128, 32, SUM_DIRECT, X_WIDENED)                                       \
    X(wgmma_128x16_widening, 128, 16, SUM_DIRECT, X_WIDENED)

/* X(name, y, x, summing, the abilities that a family needs to have it): one block's tile. */
#define FOR_EACH_MMA_KERNEL(X)                                                                     \
    X(mma_128x256, 128, 256, SUM_DIRECT, HAS_ASYNC_COPY)                                           \
    X(mma_128x128, 128, 128, SUM_DIRECT, 0)                                                        \
    X(mma_64x64, 64, 64, SUM_DIRECT, 0)                                                            \
    X(mma_128x128_promoted, 128, 128, SUM_PROMOTED, HAS_SHORT_FP8_SUMS)                            \
    X(mma_64x64_scaled, 64, 64, SUM_SCALED, 0)                                                     \
    X(mma_128x128_block_scaled, 128, 128, SUM_BLOCK_SCALED, HAS_BLOCK_SCALES)

/* X(name, the source file that defines it). */
#define FOR_EACH_OTHER_KERNEL(X)                                                                   \
    X(pack, pack)                                                                                  \
    X(skinny, skinny)                                                                              \
    X(finish, finish)                                                                              \
    X(reference, finish)                                                                           \
    X(clear, reductions)                                                                           \
    X(survey, reductions)                                                                          \
    X(sums, reductions)                                                                            \
    X(counts, reductions)

enum {
    /* The epilogue works on one patch a warp, staged in padded rows of shared memory. */
    PATCH_X = 32,
    PATCH_Y = 16,
    STAGING_ROW_WORDS = 40,
    STAGING_WORDS = PATCH_Y * STAGING_ROW_WORDS,

    /* Bands of up to 64 columns fit in the same staging. */
    BAND_COLUMNS = 128,

    WGMMA_THREADS = 384,
    WGMMA_STAGING_WORDS = 8 * (BAND_COLUMNS + 8),
    WGMMA_STEP_BYTES = 128,
    WGMMA_MAX_STAGES = 32,
    WGMMA_MOST_SHARED_SUMS = 64 * 128, /* of a warpgroup, if the blocks of a cluster share k */
    /* Eight warps' staging, and two barriers for each stage. */
    WGMMA_FIXED_SHARED_BYTES = 8 * 4 * WGMMA_STAGING_WORDS + 16 * WGMMA_MAX_STAGES,

    MMA_THREADS = 256,

    SKINNY_WARPS = 16,
    SKINNY_TILE = 32,       /* a warp's rows of either operand */
    SKINNY_STEP_BYTES = 64, /* of the large operand */
    SKINNY_MAX_STAGES = 4,
    SKINNY_SKEW_BYTES = 32, /* between the lines of one lane and the next, to spread the banks */
    SKINNY_SCALE_BYTES = 8 * SKINNY_TILE, /* of a warp's step */

    FINISH_THREADS = 256,
    FINISH_TILE_Y = FINISH_THREADS / 32 * PATCH_Y,

    PACK_THREADS = 256,
    PACK_BLOCKS_PER_SM = 3,
    PACK_ROW_ALIGNMENT = 32, /* packed rows are padded with zeros to a multiple of this */

    REDUCTION_THREADS = 256,
};

/* These take the `rows` of both operands together. A small tile waits for memory at each step, so
 * it takes long ones, unless they would span two block scales or have to fit in registers. */
SHARED_FUNCTION int mma_step_bytes(int abilities, int summing, int rows) {
    return abilities & HAS_ASYNC_COPY && summing == SUM_DIRECT && rows <= 128 ? 128 : 64;
}

SHARED_FUNCTION int mma_stage_bytes(int abilities, int summing, int rows) {
    return rows *
           (mma_step_bytes(abilities, summing, rows) + (summing == SUM_BLOCK_SCALED ? 8 : 0));
}

SHARED_FUNCTION int mma_stages(int abilities, int summing, int rows) {
    if (!(abilities & HAS_ASYNC_COPY))
        return 2;
    return mma_step_bytes(abilities, summing, rows) == 128 ? 3 : 4;
}

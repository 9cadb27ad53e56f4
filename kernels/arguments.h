/* What the host hands to each kernel.
 *
 * Kernels know nothing of A and B or of m and n. The output has an axis x, along which it is
 * usually contiguous, and an axis y. Each axis has one operand, whose rows run along k:
 *
 *     sum[y][x] = operand[AXIS_Y][y] . operand[AXIS_X][x]
 */
#pragma once

#include "families.h"

#ifndef __cplusplus
#include <stdalign.h>
#endif
#include <stdbool.h>
#include <stdint.h>

enum axis { AXIS_X, AXIS_Y, AXIS_NONE };

/* A batch of matrices in any of cuBLAS's orders, seen as lines of consecutive positions. It is
 * indexed by (u, v): (k, row) for an operand and (x, y) for an output. Steps count elements. */
struct view {
    void *data;
    int64_t line_step, batch_step;
    int64_t tile_step; /* from one run of 32 positions to the next */
    int32_t type, bits, order;
    bool swapped;  /* u numbers the lines and v the positions */
    bool indirect; /* `data` is an array of pointers */
};

/* Scales that change along k, or for C and D along x. */
struct block_scales {
    void *data; /* null: none */
    int64_t batch_step, row_step, block_step;
    int32_t mode;
};

struct operand {
    struct view view;
    struct block_scales scales;
    uint32_t rows, k;
};

/* The part of the output that one launch computes. */
struct panel {
    uint32_t first[2], count[2], first_batch, batches;
};

/* Operand rows in the form that tensor cores take: along k, in 16-byte aligned chunks. They start
 * at the panel's first row and batch entry. Steps count bytes. */
struct ready_rows {
    char *data;
    int64_t row_step, batch_step;
    uint32_t bytes; /* in a row */
    /* If not 0, a row is dealt out, for a widening kernel: each four runs of this many words have
     * their first words side by side, then their second, and so on. */
    uint16_t dealt_words;
    bool turned; /* rows are side by side, a byte apart, and `row_step` goes along k */
};

/* UE8M0 scales span more than any tensor-core type. The survey kernel finds the range that the data
 * really uses, and of the passes launched after it, only the first tier that is exact runs. */
enum tier { TIER_FP8, TIER_BF16, TIER_REFERENCE };

struct scale_range {
    uint32_t highest, lowest_complement; /* the latter is 255 - lowest, so that both start as 0 */
};

struct gate {
    struct scale_range *ranges; /* one for each axis; null lets every launch through */
    int32_t tier;
    bool has_fp8_tier;
    int8_t top[2];  /* in the FP8 tier, the highest scale becomes 2^top; 0 if there are none */
    int8_t span[2]; /* and the lowest may be this many powers of two below it */
};

/* One value, or one for each index along an axis. */
struct vector {
    void *data; /* null: none */
    int64_t batch_step;
    int32_t type, bits, axis;
};

SHARED_FUNCTION struct vector make_vector(const void *data, int64_t batch_step, int type,
                                          enum axis axis) {
    const struct vector v = {(void *)data, batch_step, type, type_bits(type), axis};
    return v;
}

SHARED_FUNCTION bool is_vector(const struct vector v) {
    return v.data && v.axis != AXIS_NONE;
}

enum activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU,
    ACTIVATION_DRELU,
    ACTIVATION_DGELU
};

enum { FACTOR_ALPHA, FACTOR_A_SCALE, FACTOR_B_SCALE, FACTOR_COUNT };

struct epilogue {
    struct panel panel;
    struct view c, d;
    uint32_t alpha, beta; /* the bits of the host's scalars; 1 where they are on the device */
    bool integer_sums;    /* the sums arrive as INT32 */
    bool integer_math;    /* and stay so; else everything is FP32 */
    bool unfolds;         /* the sums are of operands in the FP8 tier */
    bool scales_only;     /* nothing below is in use but factors that are single values */
    bool is_plain;        /* what has been weighed only needs storing, aligned, in 16 or 32 bits */

    struct vector factors[FACTOR_COUNT], device_beta, c_scale, bias, d_scale;
    struct vector bit_counts[2]; /* of each row: |a| + |b| = |a XOR b| + 2 |a AND b| */
    bool sums_are_xor;           /* with those counts: AND is wanted. Else the reverse. */
    int32_t activation;
    float *amax;

    /* For the finish and reference kernels alone, and only with x along m. */
    struct view aux;
    struct vector aux_scale, gradient;
    float *aux_amax;
    struct block_scales c_blocks, d_blocks;
};

/* Tensor-core instructions, named for the types of the operands of a tile's height and width.
 * X(name, the abilities that it takes) */
#define FOR_EACH_INSTRUCTION(X)                                                                    \
    X(S8_S8, HAS_INT8)                                                                             \
    X(S8_U8, HAS_INT8)                                                                             \
    X(U8_S8, HAS_INT8)                                                                             \
    X(U8_U8, HAS_INT8)                                                                             \
    X(S4_S4, HAS_INT4)                                                                             \
    X(S4_U4, HAS_INT4)                                                                             \
    X(U4_S4, HAS_INT4)                                                                             \
    X(U4_U4, HAS_INT4)                                                                             \
    X(B1_XOR, HAS_XOR)                                                                             \
    X(B1_AND, HAS_AND)                                                                             \
    X(F16, 0)                                                                                      \
    X(BF16, HAS_BF16)                                                                              \
    X(TF32, HAS_BF16)                                                                              \
    X(E4M3_E4M3, HAS_FP8)                                                                          \
    X(E4M3_E5M2, HAS_FP8)                                                                          \
    X(E5M2_E4M3, HAS_FP8)                                                                          \
    X(E5M2_E5M2, HAS_FP8)                                                                          \
    X(MXFP4, HAS_BLOCK_SCALES)                                                                     \
    X(NVFP4, HAS_BLOCK_SCALES)

/* Those before F16 have integer sums, and those from E4M3_E4M3 on take narrow floats. */
enum instruction {
#define X(name, needs) INSTRUCTION_##name,
    FOR_EACH_INSTRUCTION(X)
#undef X
};

/* How a panel is cut into pieces of work. */
struct tile_grid {
    uint32_t count[2];
    uint32_t band;   /* tiles are visited in bands of this many along x, to stay in L2 */
    uint32_t splits; /* of k, for the finish kernel to add */
    uint32_t steps;  /* of one block; the launch's grid may share a split out along its y */
    uint32_t total;
};

struct gemm_arguments {
    struct ready_rows rows[2];
    struct operand operands[2]; /* for the block scales that the main loop applies */
    struct panel panel;
    struct tile_grid grid;
    struct gate gate;
    struct epilogue epilogue;
    int32_t instruction;
    uint32_t k_per_step;

    /* For wgmma alone. */
    uint32_t stages, height; /* of the tile in a stage, which may lack rows that nobody stores */
    int32_t shared_axis;     /* whose operand a pair of blocks loads together */
    bool cooperative;        /* two warpgroups share each tile; else they take turns */
};

struct tensor_map {
    alignas(64) uint64_t opaque[16];
};

/* A wgmma kernel's second argument: how TMA is to read each axis's operand. It is slow to fill rows
 * outside the matrix with zeros, so the box at the edge is shorter. */
struct tensor_maps {
    struct tensor_map whole[2], edge[2];
};

/* The skinny kernel's shared memory, in bytes. A stage holds the large operand's lines, the small
 * operand's rows for each share of k, and each warp's scales. */
struct skinny_ring {
    uint32_t stages, stage_bytes;
    uint32_t pitch; /* of lines that are off alignment */
    uint32_t small_start, scales_start;
};

struct skinny_arguments {
    struct operand large;
    struct ready_rows small;
    struct panel panel;
    struct gate gate;
    struct epilogue epilogue;
    int32_t large_axis, large_type;
    int32_t instruction; /* with the large operand's type first */
    uint32_t k_warp_shift, splits;
    uint32_t small_rows; /* that a warp multiplies by: SKINNY_TILE, or half of it */
    struct skinny_ring ring;
};

struct pack_arguments {
    struct operand operands[2];
    struct ready_rows rows[2]; /* null data: this operand is left alone */
    int32_t types[2];
    struct panel panel;
    struct gate gate;
};

struct finish_arguments {
    struct view sums; /* `splits` consecutive entries for each of the panel's batch entries */
    uint32_t splits;
    struct gate gate;
    struct epilogue epilogue;
};

struct reference_arguments {
    struct operand operands[2];
    bool counts_differences; /* 1-bit XOR */
    struct gate gate;
    struct epilogue epilogue;
};

struct clear_arguments {
    uint32_t *data;
    uint32_t words;
};

struct survey_arguments {
    struct operand operands[2];
    uint32_t batches[2]; /* 0: no UE8M0 scales */
    struct scale_range *ranges;
};

struct sums_arguments {
    struct operand operand;
    struct vector sums;
    uint32_t batches;
};

struct counts_arguments {
    struct ready_rows rows[2];
    int32_t *counts[2];
    struct panel panel;
};

/* A problem in the kernels' terms: axes x and y in place of A and B, and views in place of orders.
 */
#pragma once

#include "../kernels/arguments.h"
#include "problem_shape.h"

struct terms {
    struct operand operands[2];
    struct epilogue epilogue;               /* its panel is the whole problem */
    bool counts_differences;                /* 1-bit XOR */
    bool needs_finish;                      /* the epilogue has parts that the main loops lack */
    struct sums_arguments operand_gradient; /* of BGRADA and BGRADB; else its sums have no data */
};

void terms_of(const struct problem *problem, struct terms *terms);

/* UE8M0 and UE4M3 scales are multiplied into the operand; FP32 ones into partial sums. */
static inline bool has_byte_scales(const struct operand *o) {
    return scales_are_bytes(o->scales.mode);
}

static inline bool has_fp32_scales(const struct operand *o) {
    return o->scales.mode == SCALE_VEC128 || o->scales.mode == SCALE_BLK128;
}

static inline bool is_shuffled(const struct view *v) {
    return v->order == ORDER_COL4_4R2_8C || v->order == ORDER_COL32_2R_4R4;
}

/* Whether one matrix serves the whole batch. */
static inline bool is_shared(const struct view *v) {
    return !v->indirect && v->batch_step == 0;
}

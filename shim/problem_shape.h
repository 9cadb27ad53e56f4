/* Which memory a problem uses, and how much. Except for stored_shape() and what problem_check()
 * itself needs, the answers hold only for a problem that has passed that check. */
#pragma once

#include "problem.h"

enum role { ROLE_A, ROLE_B, ROLE_C, ROLE_D, ROLE_AUX, ROLE_COUNT };

struct stored_shape {
    int64_t rows, columns; /* before op() */
    int64_t lines;         /* the columns, rows or 32-column tiles that lie ld elements apart */
    int64_t least_ld;      /* the elements in each of them */
};

const struct matrix *problem_matrix(const struct problem *problem, enum role role);
struct stored_shape stored_shape(const struct problem *problem, enum role role);

/* From a matrix's first element to its last: in one batch entry, and in a whole strided batch. */
int64_t entry_bytes(const struct problem *problem, enum role role);
int64_t strided_bytes(const struct problem *problem, enum role role);

/* How far apart block scales lie, counted in scales. All zero for the other modes. */
struct scale_steps {
    int64_t outer; /* to the next 128 outer indices; in SCALE_VEC128, to the next one */
    int64_t inner; /* to the next 128 inner indices; for byte scales, to the next 4 blocks */
    int64_t entry;
};

/* For a matrix of `outers` by `inners`, with blocks along the latter. */
struct scale_steps scale_steps(int mode, int64_t outers, int64_t inners);

/* The scales of a matrix for the whole batch, were they in this mode. */
int64_t scale_bytes(const struct problem *problem, enum role role, int mode);

/* The elements of one batch entry's bias or bias gradient; 0 if the epilogue has none. */
int64_t bias_length(const struct problem *problem);

/* The elements of one batch entry's alpha or beta, where that is on the device. */
static inline int64_t scalar_length(const struct problem *problem) {
    return problem->pointer_mode == POINTER_DEVICE ? 1 : problem->m;
}

static inline bool is_scaled(struct scale scale) {
    return scale.data || scale.mode != SCALE_SCALAR;
}

static inline bool scales_are_bytes(int mode) {
    return mode == SCALE_VEC16_UE4M3 || mode == SCALE_VEC32_UE8M0;
}

static inline bool aux_is_mask(const struct problem *problem) {
    return problem->epilogue & (EPILOGUE_RELU | EPILOGUE_BIT_DRELU);
}

static inline bool order_is_tiled(int order) {
    return order != ORDER_COL && order != ORDER_ROW;
}

static inline bool is_fp8(int type) {
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

static inline bool alpha_is_on_device(const struct problem *problem) {
    return problem->pointer_mode != POINTER_HOST;
}

static inline bool beta_is_on_device(const struct problem *problem) {
    return problem->pointer_mode == POINTER_DEVICE ||
           problem->pointer_mode == POINTER_DEVICE_VECTOR;
}

static inline bool may_read_c(const struct problem *problem) {
    return beta_is_on_device(problem) ||
           (problem->pointer_mode != POINTER_ALPHA_VECTOR_BETA_ZERO && problem->beta.value != 0);
}

static inline bool has_aux(const struct problem *problem) {
    return problem->epilogue & EPILOGUE_BIT_AUX;
}

static inline bool writes_aux(const struct problem *problem) {
    return has_aux(problem) && (problem->epilogue & (EPILOGUE_RELU | EPILOGUE_GELU));
}

static inline bool writes_bias(const struct problem *problem) {
    return problem->epilogue & (EPILOGUE_BIT_BGRAD | EPILOGUE_BGRADA | EPILOGUE_BGRADB);
}

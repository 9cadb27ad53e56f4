#include "problem_shape.h"

#include "rounding.h"

const struct matrix *problem_matrix(const struct problem *problem, enum role role) {
    const struct matrix *const matrices[] = {&problem->a, &problem->b, &problem->c, &problem->d,
                                             &problem->aux};
    return matrices[role];
}

struct stored_shape stored_shape(const struct problem *problem, enum role role) {
    const struct matrix *matrix = problem_matrix(problem, role);
    const int64_t height = role == ROLE_B ? problem->k : problem->m;
    const int64_t width = role == ROLE_A ? problem->k : problem->n;
    const int64_t rows = matrix->op == OP_N ? height : width;
    const int64_t columns = matrix->op == OP_N ? width : height;

    if (matrix->order == ORDER_COL)
        return (struct stored_shape){rows, columns, columns, rows};
    if (matrix->order == ORDER_ROW)
        return (struct stored_shape){rows, columns, rows, columns};
    const int64_t tile_rows = matrix->order == ORDER_COL32         ? 1
                              : matrix->order == ORDER_COL4_4R2_8C ? 8
                                                                   : 32;
    return (struct stored_shape){rows, columns, divide_up(columns, 32),
                                 32 * tile_rows * divide_up(rows, tile_rows)};
}

static int64_t bytes_of_entries(const struct problem *problem, enum role role, int64_t entries) {
    const struct matrix *matrix = problem_matrix(problem, role);
    const struct stored_shape shape = stored_shape(problem, role);
    if (entries == 0 || shape.rows == 0 || shape.columns == 0)
        return 0;
    const int64_t elements =
        (entries - 1) * matrix->stride + (shape.lines - 1) * matrix->ld + shape.least_ld;
    return divide_up(elements * type_bits(matrix->type), 8);
}

int64_t entry_bytes(const struct problem *problem, enum role role) {
    return bytes_of_entries(problem, role, 1);
}

int64_t strided_bytes(const struct problem *problem, enum role role) {
    return bytes_of_entries(problem, role, problem->batch);
}

struct scale_steps scale_steps(int mode, int64_t outers, int64_t inners) {
    struct scale_steps steps = {0};
    switch (mode) {
    case SCALE_VEC16_UE4M3: steps.outer = 512 * divide_up(inners, 64), steps.inner = 512; break;
    case SCALE_VEC32_UE8M0: steps.outer = 512 * divide_up(inners, 128), steps.inner = 512; break;
    case SCALE_BLK128: steps.outer = 4 * divide_up(inners, 512), steps.inner = 1; break;
    case SCALE_VEC128: return (struct scale_steps){1, outers, outers * divide_up(inners, 128)};
    }
    steps.entry = steps.outer * divide_up(outers, 128);
    return steps;
}

int64_t scale_bytes(const struct problem *problem, enum role role, int mode) {
    const struct matrix *matrix = problem_matrix(problem, role);
    const bool shared = matrix->batch_mode == BATCH_STRIDED && matrix->stride == 0;
    const int64_t entries = shared ? 1 : problem->batch;
    /* Blocks run along k in A and B, and along m in the others. */
    const int64_t outer = role == ROLE_A ? problem->m : problem->n;
    const int64_t inner = role == ROLE_A || role == ROLE_B ? problem->k : problem->m;
    const int64_t float_bytes = sizeof(float);

    switch (mode) {
    case SCALE_SCALAR: return float_bytes;
    case SCALE_OUTER: return outer * float_bytes;
    case SCALE_PER_BATCH: return problem->batch * float_bytes;
    default:
        return entries * scale_steps(mode, outer, inner).entry *
               (scales_are_bytes(mode) ? 1 : float_bytes);
    }
}

int64_t bias_length(const struct problem *problem) {
    if (problem->epilogue == EPILOGUE_BGRADB)
        return problem->n;
    return (problem->epilogue & EPILOGUE_BIAS) || writes_bias(problem) ? problem->m : 0;
}

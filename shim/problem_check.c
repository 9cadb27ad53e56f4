/* The checks run in order, and each relies on those before it. */
#include "problem_check.h"

#include "problem_names.h"
#include "problem_shape.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* Far past any memory, and small enough that an offset counted in bits cannot overflow. */
#define MOST_ELEMENTS ((int64_t)1 << 48)

bool object(struct objection *why, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    return false;
}

#define REQUIRE(condition, verdict, ...)                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            object(why, __VA_ARGS__);                                                              \
            return verdict;                                                                        \
        }                                                                                          \
    } while (0)
#define INVALID_UNLESS(condition, ...) REQUIRE(condition, VERDICT_INVALID, __VA_ARGS__)
#define UNSUPPORTED_UNLESS(condition, ...) REQUIRE(condition, VERDICT_UNSUPPORTED, __VA_ARGS__)

#define CHECK(call)                                                                                \
    do {                                                                                           \
        const enum verdict verdict = (call);                                                       \
        if (verdict != VERDICT_VALID)                                                              \
            return verdict;                                                                        \
    } while (0)

/* An objection calls an argument by its key in the log line. */
static const struct {
    const char *name, *key, *ld;
} roles[ROLE_COUNT] = {
    {"A", "a", "lda"}, {"B", "b", "ldb"},        {"C", "c", "ldc"},
    {"D", "d", "ldd"}, {"aux", "aux", "aux_ld"},
};

static bool is_used(const struct problem *problem, enum role role) {
    return role == ROLE_C ? may_read_c(problem) : role != ROLE_AUX || has_aux(problem);
}

static bool is_wide(int type) {
    return type_bits(type) >= 16;
}

static bool is_output(int type) {
    return is_wide(type) || is_fp8(type) || type == TYPE_I8 || type == TYPE_E2M1;
}

/* ---- Single values ---- */

static enum verdict check_size(const char *key, int64_t size, struct objection *why) {
    INVALID_UNLESS(size >= 0, "%s is %" PRId64 ", which is negative", key, size);
    UNSUPPORTED_UNLESS(size <= INT32_MAX, "%s is %" PRId64 ", above 2^31 - 1", key, size);
    return VERDICT_VALID;
}

/* A later cuBLAS may give the value a meaning, so it is not called an error. */
static enum verdict check_known(const char *key, const char *suffix, const struct name *names,
                                int value, struct objection *why) {
    UNSUPPORTED_UNLESS(name_of(names, value), "%s%s is %d, which we do not implement", key, suffix,
                       value);
    return VERDICT_VALID;
}

static enum verdict check_values(const struct problem *problem, struct objection *why) {
    CHECK(check_size("m", problem->m, why));
    CHECK(check_size("n", problem->n, why));
    CHECK(check_size("k", problem->k, why));
    CHECK(check_size("batch", problem->batch, why));
    CHECK(check_size("sm_count_target", problem->sm_count_target, why));
    CHECK(check_known("compute", "", compute_names, problem->compute, why));
    CHECK(check_known("scalars", "", type_names, problem->scalar_type, why));
    CHECK(check_known("pointer_mode", "", pointer_mode_names, problem->pointer_mode, why));
    CHECK(check_known("epilogue", "", epilogue_names, problem->epilogue, why));
    CHECK(check_known("d_out_scale", "", scale_mode_names, problem->d_out_scale.mode, why));

    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct matrix *matrix = problem_matrix(problem, role);
        const char *key = roles[role].key;
        if (!is_used(problem, role))
            continue;
        INVALID_UNLESS(name_of(op_names, matrix->op), "trans%s is %d, not N, T or C", key,
                       matrix->op);
        UNSUPPORTED_UNLESS(role <= ROLE_B || matrix->op == OP_N, "trans%s must be N", key);
        CHECK(check_known(key, "", type_names, matrix->type, why));
        CHECK(check_known(key, "_order", order_names, matrix->order, why));
        CHECK(check_known(key, "_batch", batch_mode_names, matrix->batch_mode, why));
        CHECK(check_known(key, "_scale", scale_mode_names, matrix->scale.mode, why));
    }
    return VERDICT_VALID;
}

/* ---- Types, scales and epilogues that go together ---- */

static bool can_multiply(int compute, int a, int b) {
    if (compute == COMPUTE_XOR_POPC || compute == COMPUTE_AND_POPC)
        return a == TYPE_B1 && b == TYPE_B1;
    if (a == TYPE_B1 || b == TYPE_B1 || a == TYPE_I32 || b == TYPE_I32)
        return false;
    if (compute == COMPUTE_32I || compute == COMPUTE_32I_PEDANTIC)
        return type_is_integer(a) && type_is_integer(b);
    if (compute == COMPUTE_16F || compute == COMPUTE_16F_PEDANTIC)
        return a == TYPE_F16 && b == TYPE_F16;
    return (a == TYPE_F32) == (b == TYPE_F32);
}

static bool takes_scalars(int compute, int type) {
    switch (compute) {
    case COMPUTE_16F:
    case COMPUTE_16F_PEDANTIC: return type == TYPE_F16;
    case COMPUTE_32I:
    case COMPUTE_32I_PEDANTIC: return type == TYPE_I32 || type == TYPE_F32;
    case COMPUTE_XOR_POPC:
    case COMPUTE_AND_POPC: return type == TYPE_I32;
    default: return type == TYPE_F32;
    }
}

static enum verdict check_types(const struct problem *problem, struct objection *why) {
    const int scalars = problem->scalar_type;
    UNSUPPORTED_UNLESS(can_multiply(problem->compute, problem->a.type, problem->b.type),
                       "compute is %s, which cannot multiply %s by %s",
                       name_of(compute_names, problem->compute), type_name(problem->a.type),
                       type_name(problem->b.type));
    UNSUPPORTED_UNLESS(takes_scalars(problem->compute, scalars),
                       "scalars is %s, which compute %s does not take", type_name(scalars),
                       name_of(compute_names, problem->compute));

    for (enum role role = ROLE_C; role <= ROLE_D; role++) {
        const int type = problem_matrix(problem, role)->type;
        UNSUPPORTED_UNLESS(!is_used(problem, role) ||
                               (scalars == TYPE_F32 ? is_output(type) : type == scalars),
                           "%s is %s, which is no output type for %s scalars", roles[role].key,
                           type_name(type), type_name(scalars));
    }
    return VERDICT_VALID;
}

static enum verdict check_epilogue(const struct problem *problem, struct objection *why) {
    const int epilogue = problem->epilogue;
    const bool integer = problem->scalar_type == TYPE_I32;
    UNSUPPORTED_UNLESS(!integer || epilogue == EPILOGUE_DEFAULT || epilogue == EPILOGUE_RELU ||
                           epilogue == EPILOGUE_BIAS,
                       "epilogue is %s, which needs floating-point scalars",
                       name_of(epilogue_names, epilogue));
    UNSUPPORTED_UNLESS(!integer || !problem->d_amax, "d_amax needs floating-point scalars");

    const int bias = problem->bias.type;
    UNSUPPORTED_UNLESS(!bias_length(problem) || (integer ? bias == TYPE_I32 : is_wide(bias)),
                       "bias is %s, not %s", type_name(bias),
                       integer ? "i32" : "f32, f16, bf16 or i32");

    const int aux = problem->aux.type;
    const bool is_mask = aux_is_mask(problem);
    UNSUPPORTED_UNLESS(!has_aux(problem) ||
                           (is_mask ? aux == TYPE_B1 : is_output(aux) && aux != TYPE_E2M1),
                       "aux is %s, which epilogue %s cannot use", type_name(aux),
                       name_of(epilogue_names, epilogue));

    const bool writes_values = writes_aux(problem) && !is_mask;
    INVALID_UNLESS(writes_values || (!is_scaled(problem->aux.scale) && !problem->aux_amax),
                   "%s is set, but epilogue %s writes no aux values",
                   problem->aux_amax ? "aux_amax" : "aux_scale", name_of(epilogue_names, epilogue));
    return VERDICT_VALID;
}

static enum verdict check_scales(const struct problem *problem, struct objection *why) {
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct scale scale = problem_matrix(problem, role)->scale;
        if (!is_used(problem, role) || !is_scaled(scale))
            continue;
        UNSUPPORTED_UNLESS(problem->scalar_type != TYPE_I32,
                           "%s_scale needs floating-point scalars", roles[role].key);
        UNSUPPORTED_UNLESS(role <= ROLE_B || scale.mode == SCALE_SCALAR ||
                               scale.mode == SCALE_PER_BATCH ||
                               (role == ROLE_C && scales_are_bytes(scale.mode)),
                           "%s_scale is %s, which we do not implement for %s", roles[role].key,
                           name_of(scale_mode_names, scale.mode), roles[role].name);
    }

    if (is_scaled(problem->d_out_scale)) {
        INVALID_UNLESS(scales_are_bytes(problem->d_out_scale.mode),
                       "d_out_scale is %s, not vec16_ue4m3 or vec32_ue8m0",
                       name_of(scale_mode_names, problem->d_out_scale.mode));
        INVALID_UNLESS(is_fp8(problem->d.type) || problem->d.type == TYPE_E2M1,
                       "d_out_scale is set, but D is %s, not FP8 or FP4",
                       type_name(problem->d.type));
    }
    return VERDICT_VALID;
}

/* ---- Layouts ---- */

static bool is_in_range(int64_t count, int64_t step) {
    int64_t elements;
    return !__builtin_mul_overflow(count, step, &elements) && elements <= MOST_ELEMENTS;
}

static enum verdict check_stride(const struct problem *problem, const char *key, int64_t stride,
                                 struct objection *why) {
    UNSUPPORTED_UNLESS(problem->batch <= 1 || stride >= 0,
                       "%s_stride is %" PRId64 ", which is negative", key, stride);
    UNSUPPORTED_UNLESS(problem->batch <= 1 || is_in_range(problem->batch, stride),
                       "%s_stride is %" PRId64 ", so the batch spans over 2^48 elements", key,
                       stride);
    return VERDICT_VALID;
}

/* Entries may interleave, as attention heads do, so a short stride alone proves nothing. */
static bool entries_overlap(const struct matrix *matrix, struct stored_shape shape, int64_t batch) {
    if (batch <= 1 || shape.rows == 0 || shape.columns == 0)
        return false;
    if (matrix->stride >= shape.least_ld && batch * matrix->stride <= matrix->ld)
        return false;
    for (int64_t entry = 1; entry < batch; entry++) {
        const int64_t line = entry * matrix->stride / matrix->ld;
        const int64_t start = entry * matrix->stride % matrix->ld;
        if (line >= shape.lines)
            break;
        const bool runs_into_next = start + shape.least_ld > matrix->ld && line + 1 < shape.lines;
        if (start < shape.least_ld || runs_into_next)
            return true;
    }
    return false;
}

static enum verdict check_layout(const struct problem *problem, enum role role,
                                 struct objection *why) {
    const struct matrix *matrix = problem_matrix(problem, role);
    const struct stored_shape shape = stored_shape(problem, role);
    const char *key = roles[role].key, *name = roles[role].name, *ld = roles[role].ld;

    const bool tiled = order_is_tiled(matrix->order);
    const bool can_be_tiled = role <= ROLE_B ? type_bits(matrix->type) == 8
                                             : matrix->type == TYPE_I8 || matrix->type == TYPE_I32;
    UNSUPPORTED_UNLESS(!tiled || can_be_tiled, "%s_order is %s, which cannot hold %s", key,
                       name_of(order_names, matrix->order), type_name(matrix->type));

    const bool broadcast = role == ROLE_C && matrix->ld == 0 && !tiled;
    INVALID_UNLESS(matrix->ld >= shape.least_ld || broadcast,
                   "%s is %" PRId64 ", below the %" PRId64 " %s of %s", ld, matrix->ld,
                   shape.least_ld,
                   tiled                        ? "elements in 32 columns"
                   : matrix->order == ORDER_COL ? "rows"
                                                : "columns",
                   name);
    UNSUPPORTED_UNLESS(is_in_range(shape.lines, matrix->ld),
                       "%s is %" PRId64 ", so %s spans over 2^48 elements", ld, matrix->ld, name);
    UNSUPPORTED_UNLESS(is_in_range(problem->batch, shape.rows * shape.columns),
                       "batch is %" PRId64 ", so %s has over 2^48 elements", problem->batch, name);
    if (matrix->batch_mode != BATCH_STRIDED)
        return VERDICT_VALID;

    CHECK(check_stride(problem, key, matrix->stride, why));
    const bool written = role == ROLE_D || (role == ROLE_AUX && writes_aux(problem));
    INVALID_UNLESS(!written || !entries_overlap(matrix, shape, problem->batch),
                   "%s_stride is %" PRId64 ", so the entries of %s overlap", key, matrix->stride,
                   name);
    return VERDICT_VALID;
}

static enum verdict check_layouts(const struct problem *problem, struct objection *why) {
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (is_used(problem, role))
            CHECK(check_layout(problem, role, why));

    if (has_aux(problem) && problem->aux.type == TYPE_B1) {
        INVALID_UNLESS(problem->aux.ld % 128 == 0,
                       "aux_ld is %" PRId64 ", not a multiple of 128 bits", problem->aux.ld);
        INVALID_UNLESS(problem->batch <= 1 || problem->aux.stride % 128 == 0,
                       "aux_stride is %" PRId64 ", not a multiple of 128 bits",
                       problem->aux.stride);
    }
    if (bias_length(problem)) {
        CHECK(check_stride(problem, "bias", problem->bias.stride, why));
        INVALID_UNLESS(!writes_bias(problem) || problem->batch <= 1 ||
                           problem->bias.stride >= bias_length(problem),
                       "bias_stride is %" PRId64 ", so the batch's gradients overlap",
                       problem->bias.stride);
    }
    if (alpha_is_on_device(problem))
        CHECK(check_stride(problem, "alpha", problem->alpha.batch_stride, why));
    if (beta_is_on_device(problem))
        CHECK(check_stride(problem, "beta", problem->beta.batch_stride, why));
    return VERDICT_VALID;
}

/* ---- Addresses ---- */

static enum verdict check_address(const char *key, const char *suffix, const void *address,
                                  int element_bits, struct objection *why) {
    const int bytes = (element_bits + 7) / 8;
    INVALID_UNLESS(address, "%s%s is a null pointer", key, suffix);
    INVALID_UNLESS((uintptr_t)address % bytes == 0, "%s%s is not aligned to its %d-byte elements",
                   key, suffix, bytes);
    return VERDICT_VALID;
}

static enum verdict check_scale_address(const char *key, struct scale scale,
                                        struct objection *why) {
    if (!is_scaled(scale))
        return VERDICT_VALID;
    return check_address(key, "_scale", scale.data, scales_are_bytes(scale.mode) ? 8 : 32, why);
}

/* In place, each element of D must replace the very element of C that it was made from. */
static bool c_is_laid_out_as_d(const struct problem *problem) {
    const struct matrix *c = &problem->c, *d = &problem->d;
    return type_bits(c->type) == type_bits(d->type) && c->order == d->order &&
           (c->ld == d->ld || stored_shape(problem, ROLE_D).lines == 1) &&
           (c->stride == d->stride || problem->batch == 1 || d->batch_mode != BATCH_STRIDED);
}

static enum verdict check_addresses(const struct problem *problem, struct objection *why) {
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct matrix *matrix = problem_matrix(problem, role);
        if (!is_used(problem, role) || entry_bytes(problem, role) == 0)
            continue;
        const int bits = matrix->batch_mode == BATCH_STRIDED ? type_bits(matrix->type) : 64;
        CHECK(check_address(roles[role].key, "", matrix->data, bits, why));
        CHECK(check_scale_address(roles[role].key, matrix->scale, why));
    }
    CHECK(check_scale_address("d_out", problem->d_out_scale, why));

    const int scalar_bits = type_bits(problem->scalar_type);
    if (alpha_is_on_device(problem))
        CHECK(check_address("alpha", "", problem->alpha.device, scalar_bits, why));
    if (beta_is_on_device(problem))
        CHECK(check_address("beta", "", problem->beta.device, scalar_bits, why));
    if (bias_length(problem))
        CHECK(check_address("bias", "", problem->bias.data, type_bits(problem->bias.type), why));
    if (problem->d_amax)
        CHECK(check_address("d_amax", "", problem->d_amax, 32, why));
    if (problem->aux_amax)
        CHECK(check_address("aux_amax", "", problem->aux_amax, 32, why));
    if (problem->workspace_bytes)
        CHECK(check_address("workspace", "", problem->workspace, 8, why));

    /* A beta on the device may be 0, and PyTorch then passes D as a C of another type. */
    INVALID_UNLESS(!may_read_c(problem) || beta_is_on_device(problem) ||
                       problem->c.data != problem->d.data || c_is_laid_out_as_d(problem),
                   "c is at the address of D, but is laid out differently");
    return VERDICT_VALID;
}

enum verdict problem_check(const struct problem *problem, bool has_data, struct objection *why) {
    why->text[0] = '\0';
    CHECK(check_values(problem, why));
    CHECK(check_types(problem, why));
    CHECK(check_epilogue(problem, why));
    CHECK(check_scales(problem, why));
    CHECK(check_layouts(problem, why));
    /* An empty D may still have a bias gradient. */
    const bool has_gradient = writes_bias(problem) && bias_length(problem) > 0;
    const bool is_empty =
        problem->batch == 0 || ((problem->m == 0 || problem->n == 0) && !has_gradient);
    return has_data && !is_empty ? check_addresses(problem, why) : VERDICT_VALID;
}

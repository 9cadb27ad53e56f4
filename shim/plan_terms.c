#include "plan_terms.h"

#include "rounding.h"

#include <string.h>

/* `u_is_row` says which index of the stored matrix is the view's first. */
static struct view view_of(const struct problem *p, const struct matrix *x, bool u_is_row) {
    const bool plain = !order_is_tiled(x->order);
    const int64_t tiled_line_step = x->order == ORDER_COL4_4R2_8C ? 4 : 32;
    return (struct view){
        .data = x->data,
        .line_step = plain ? x->ld : tiled_line_step,
        .tile_step = plain ? 32 : x->ld,
        .batch_step = p->batch > 1 ? x->stride : 0,
        .type = x->type,
        .bits = type_bits(x->type),
        .order = x->order,
        .swapped = u_is_row != (x->order == ORDER_COL),
        .indirect = x->batch_mode == BATCH_POINTER_ARRAY,
    };
}

/* For `rows` rows of `length` elements. Modes that are not block modes give no scales. */
static struct block_scales blocks_of(struct scale scale, const struct view *scaled, int64_t rows,
                                     int64_t length) {
    if (!scales_are_bytes(scale.mode) && scale.mode != SCALE_VEC128 && scale.mode != SCALE_BLK128)
        return (struct block_scales){0};
    const struct scale_steps steps = scale_steps(scale.mode, rows, length);
    return (struct block_scales){.data = (void *)scale.data,
                                 .batch_step = is_shared(scaled) ? 0 : steps.entry,
                                 .row_step = steps.outer,
                                 .block_step = steps.inner,
                                 .mode = scale.mode};
}

/* The other modes. */
static struct vector vector_of(struct scale scale, enum axis outer_axis) {
    struct vector v = make_vector(scale.data, 0, TYPE_F32, AXIS_NONE);
    switch (scale.mode) {
    case SCALE_SCALAR: break;
    case SCALE_PER_BATCH: v.batch_step = 1; break;
    case SCALE_OUTER: v.axis = outer_axis; break;
    default: v.data = NULL;
    }
    return v;
}

static struct operand operand_of(const struct problem *p, enum role role) {
    const struct matrix *x = problem_matrix(p, role);
    struct operand o = {
        .view = view_of(p, x, (role == ROLE_B) == (x->op == OP_N)),
        .rows = role == ROLE_A ? p->m : p->n,
        .k = p->k,
    };
    o.scales = blocks_of(x->scale, &o.view, o.rows, o.k);
    return o;
}

static uint32_t scalar_bits(const struct problem *p, double value) {
    const float single = (float)value;
    uint32_t bits = 0;
    memcpy(&bits, &single, sizeof bits);
    return p->scalar_type == TYPE_I32 ? (uint32_t)(int32_t)value : bits;
}

static struct vector device_scalar(const struct problem *p, const struct scalar *s,
                                   enum axis m_axis) {
    const enum axis axis = p->pointer_mode == POINTER_DEVICE ? AXIS_NONE : m_axis;
    return make_vector(s->device, s->batch_stride, p->scalar_type, axis);
}

static enum activation activation_of(int epilogue) {
    return epilogue & EPILOGUE_RELU        ? ACTIVATION_RELU
           : epilogue & EPILOGUE_GELU      ? ACTIVATION_GELU
           : epilogue & EPILOGUE_BIT_DRELU ? ACTIVATION_DRELU
           : epilogue & EPILOGUE_BIT_DGELU ? ACTIVATION_DGELU
                                           : ACTIVATION_NONE;
}

static bool has_ragged_tiles(const struct view *v) {
    return order_is_tiled(v->order) &&
           (v->indirect || ((uintptr_t)v->data | v->tile_step | v->batch_step) % 16);
}

static bool is_rare(const struct problem *p) {
    const struct view c = view_of(p, &p->c, true), d = view_of(p, &p->d, true);
    const bool rare_c = is_shuffled(&c) || c.bits < 8 || c.swapped != d.swapped ||
                        blocks_of(p->c.scale, &c, 1, 1).data;
    return has_aux(p) || p->d_out_scale.data || d.bits < 8 || is_shuffled(&d) ||
           has_ragged_tiles(&d) || (may_read_c(p) && rare_c);
}

static bool suits_plain_stores(const struct epilogue *e) {
    const struct view *d = &e->d;
    const int64_t steps = (d->line_step | d->tile_step | d->batch_step) * d->bits / 8;
    return (d->type == TYPE_I32 ? e->integer_math : d->bits >= 16) && !d->indirect &&
           ((uintptr_t)d->data | steps) % 16 == 0;
}

/* `ignores_product`: alpha is known to be 0, or k is, and A's and B's scales may not exist. */
static struct epilogue epilogue_of(const struct problem *p, enum axis m_axis,
                                   bool ignores_product) {
    const enum axis n_axis = m_axis == AXIS_X ? AXIS_Y : AXIS_X;
    const struct vector bias = make_vector(p->bias.data, p->bias.stride, p->bias.type, m_axis);
    struct epilogue e = {
        .panel = {.batches = p->batch},
        .d = view_of(p, &p->d, m_axis == AXIS_X),
        .alpha = scalar_bits(p, alpha_is_on_device(p) ? 1 : p->alpha.value),
        .integer_math = p->scalar_type == TYPE_I32,
        .d_scale = vector_of(p->d.scale, AXIS_NONE),
        .activation = activation_of(p->epilogue),
        .amax = p->d_amax,
    };
    e.panel.count[m_axis] = p->m;
    e.panel.count[n_axis] = p->n;
    if (alpha_is_on_device(p))
        e.factors[FACTOR_ALPHA] = device_scalar(p, &p->alpha, m_axis);
    if (!ignores_product) {
        e.factors[FACTOR_A_SCALE] = vector_of(p->a.scale, m_axis);
        e.factors[FACTOR_B_SCALE] = vector_of(p->b.scale, n_axis);
    }
    if (may_read_c(p)) {
        e.c = view_of(p, &p->c, m_axis == AXIS_X);
        e.c_scale = vector_of(p->c.scale, AXIS_NONE);
        e.c_blocks = blocks_of(p->c.scale, &e.c, p->n, p->m);
        e.beta = scalar_bits(p, beta_is_on_device(p) ? 1 : p->beta.value);
        if (beta_is_on_device(p))
            e.device_beta = device_scalar(p, &p->beta, m_axis);
    }
    if (p->epilogue & EPILOGUE_BIAS)
        e.bias = bias;
    if (p->epilogue & EPILOGUE_BIT_BGRAD)
        e.gradient = bias;
    if (has_aux(p)) {
        e.aux = view_of(p, &p->aux, true);
        e.aux_scale = vector_of(p->aux.scale, AXIS_NONE);
        e.aux_amax = writes_aux(p) ? p->aux_amax : NULL;
    }
    if (p->d_out_scale.data)
        e.d_blocks = blocks_of(p->d_out_scale, &e.d, p->n, p->m);

    const bool only_weighs =
        !is_rare(p) && !e.c.data && !e.d_scale.data && !e.amax && e.activation == ACTIVATION_NONE;
    e.is_plain = only_weighs && suits_plain_stores(&e);
    e.scales_only = only_weighs && !e.bias.data;
    for (int i = 0; i < FACTOR_COUNT; i++)
        e.scales_only &= !is_vector(e.factors[i]);
    return e;
}

void terms_of(const struct problem *p, struct terms *t) {
    const bool rare = is_rare(p);
    const bool ignores_product = p->k == 0 || (!alpha_is_on_device(p) && p->alpha.value == 0);
    const enum axis m_axis = rare || p->d.order == ORDER_COL ? AXIS_X : AXIS_Y;
    const struct operand a = operand_of(p, ROLE_A), b = operand_of(p, ROLE_B);
    *t = (struct terms){
        .operands = {m_axis == AXIS_X ? a : b, m_axis == AXIS_X ? b : a},
        .epilogue = epilogue_of(p, m_axis, ignores_product),
        .counts_differences = p->compute == COMPUTE_XOR_POPC,
        .needs_finish = rare,
    };
    if (ignores_product)
        t->operands[AXIS_X].k = t->operands[AXIS_Y].k = 0;
    /* With no columns, D's own gradient is a sum of nothing, and no epilogue runs to write it. */
    const bool sums_nothing = p->epilogue & EPILOGUE_BIT_BGRAD && p->n == 0;
    if ((sums_nothing || p->epilogue & (EPILOGUE_BGRADA | EPILOGUE_BGRADB)) && bias_length(p) > 0 &&
        p->batch > 0)
        t->operand_gradient = (struct sums_arguments){
            .operand = sums_nothing                    ? (struct operand){.rows = p->m}
                       : p->epilogue & EPILOGUE_BGRADA ? a
                                                       : b,
            .sums = make_vector(p->bias.data, p->bias.stride, p->bias.type, AXIS_NONE),
            .batches = p->batch,
        };
}

#include "plan_operands.h"

enum { LONGEST_ROW_BYTES = 1 << 30 }; /* kernels count a row's bytes in 32 bits */

static bool is_aligned(int64_t elements, int type) {
    return elements * type_bits(type) % 128 == 0;
}

static bool has_aligned_lines(const struct view *v) {
    return !v->indirect && !order_is_tiled(v->order) && (uintptr_t)v->data % 16 == 0 &&
           is_aligned(v->line_step, v->type) && is_aligned(v->batch_step, v->type) &&
           bytes_of(larger(v->line_step, v->batch_step), v->type) < (int64_t)1 << 40;
}

/* It is in aligned lines of the instruction's type, with nothing to multiply in. */
static bool needs_no_change(const struct operand *o, const struct form *form, int axis) {
    const int type = form->types[axis];
    return o->view.type == type && type != TYPE_F32 &&
           (form->takes_scales || !has_byte_scales(o)) && has_aligned_lines(&o->view);
}

/* Rows may end inside a chunk only for TMA, which fills it with zeros. */
bool is_ready(const struct operand *o, const struct form *form, int axis, enum source loop) {
    const int end_bits = loop == SOURCE_wgmma ? 8 : 128;
    return needs_no_change(o, form, axis) && !o->view.swapped &&
           (int64_t)o->k * o->view.bits % end_bits == 0;
}

enum intake intake_for(const struct operand operands[2], const struct form *form, int abilities) {
    const struct operand *x = &operands[AXIS_X], *y = &operands[AXIS_Y];
    const struct view *v = &x->view;
    if (!(abilities & HAS_WGMMA) || has_fp32_scales(x) || has_fp32_scales(y))
        return X_READY;
    if (v->swapped)
        return v->bits == 8 && needs_no_change(x, form, AXIS_X) ? X_TURNED : X_READY;
    const bool has_usual_scales =
        (uintptr_t)x->scales.data % 4 == 0 && (v->bits == 4 || x->scales.mode != SCALE_VEC16_UE4M3);
    return form->types[AXIS_X] == TYPE_BF16 && v->bits <= 8 && !type_is_integer(v->type) &&
                   has_aligned_lines(v) && (int64_t)x->k * v->bits % 8 == 0 && has_usual_scales
               ? X_WIDENED
               : X_READY;
}

const char *obstacle_in(const struct operand *o, const struct form *form, int axis) {
    const struct view *v = &o->view;
    if (v->order == ORDER_COL4_4R2_8C &&
        (v->indirect || ((uintptr_t)v->data | v->tile_step | v->batch_step) % 4))
        return "a COL4_4R2_8C matrix is not known to be aligned to 4 bytes";
    if (is_gated(o, form) && (uintptr_t)o->scales.data % 16)
        return "UE8M0 scales are not aligned to 16 bytes";
    return bytes_of(o->k, form->types[axis]) > LONGEST_ROW_BYTES
               ? "a row of an operand is over 1 GiB"
               : NULL;
}

/* The most rows of the small operand with which the skinny kernel beats the other main loops. */
static unsigned skinny_limit(const struct operand operands[2], enum axis large_axis,
                             double entries_per_sm, int abilities, const struct form *form) {
    /* Elements of the large operand for each SM. */
    enum { LEAST_SHARE = 1 << 15, LEAST_UNALIGNED_SHARE = 1 << 17 };
    const struct operand *large = &operands[large_axis];
    const int small_axis = 1 - (int)large_axis;
    if (!(abilities & HAS_WGMMA))
        return is_ready(large, form, large_axis, SOURCE_mma) ? SKINNY_TILE : 2 * SKINNY_TILE;

    const enum intake intake =
        large_axis == AXIS_X ? intake_for(operands, form, abilities) : X_READY;
    const double share = (double)large->rows * large->k * entries_per_sm;
    if (is_ready(large, form, large_axis, SOURCE_wgmma) || intake != X_READY)
        return 0;
    /* It must widen FP8, and it saves little where a small pack is launched anyway. */
    const bool aligned = has_aligned_lines(&large->view);
    if ((large->view.bits == 8 && is_fp8(form->types[large_axis])) ||
        (share < (aligned ? LEAST_SHARE : LEAST_UNALIGNED_SHARE) &&
         !is_ready(&operands[small_axis], form, small_axis, SOURCE_wgmma)))
        return 0;
    return aligned ? 2 * SKINNY_TILE : SKINNY_TILE;
}

bool suits_skinny(const struct operand operands[2], enum axis large_axis, double entries_per_sm,
                  int abilities, struct form *form) {
    const struct operand *large = &operands[large_axis], *small = &operands[1 - large_axis];
    const int bits = type_bits(large->view.type);
    struct form own;
    if (small->rows > skinny_limit(operands, large_axis, entries_per_sm, abilities, form) ||
        !(abilities & HAS_INT8) || !exact_form(operands, abilities & (HAS_INT8 | HAS_BF16), &own) ||
        own.types[large_axis] == TYPE_F32 || bits < 4 || (bits == 4 && large->view.swapped) ||
        order_is_tiled(large->view.order) || (uintptr_t)large->scales.data % 4 ||
        has_fp32_scales(large) || has_fp32_scales(small) || obstacle_in(large, &own, large_axis) ||
        obstacle_in(small, &own, 1 - large_axis))
        return false;
    *form = own;
    return true;
}

/* Which kernels can read an operand, and which of them as it lies. */
#pragma once

#include "instruction.h"
#include "kernel_table.h"
#include "rounding.h"

static inline int64_t bytes_of(int64_t elements, int type) {
    return divide_up(elements * type_bits(type), 8);
}

static inline bool is_gated(const struct operand *o, const struct form *form) {
    return o->scales.mode == SCALE_VEC32_UE8M0 && !form->takes_scales;
}

/* Why the tensor-core kernels cannot read the operand; null if they can. */
const char *obstacle_in(const struct operand *o, const struct form *form, int axis);

/* Whether that main loop can take the operand as it lies. */
bool is_ready(const struct operand *o, const struct form *form, int axis, enum source loop);

/* How a wgmma kernel could take, as it lies, an x operand that is not ready; else X_READY. */
enum intake intake_for(const struct operand operands[2], const struct form *form, int abilities);

/* Whether the skinny kernel is the better way to run `form`, and if so, its own form. */
bool suits_skinny(const struct operand operands[2], enum axis large_axis, double entries_per_sm,
                  int abilities, struct form *form);

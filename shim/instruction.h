/* Which tensor-core instruction takes a pair of operands exactly. */
#pragma once

#include "plan_terms.h"

struct form {
    int types[2];      /* TYPE_F32 stands for TF32 */
    bool takes_scales; /* the instruction applies byte-sized scales; else they are multiplied in */
};

/* The fastest form that these abilities allow, if there is one. UE8M0 scales that are multiplied
 * in are taken to be within the BF16 tier. */
bool exact_form(const struct operand operands[2], int abilities, struct form *form);

/* Likewise for the FP8 tier, whose limits go into the gate. */
bool folded_form(const struct operand operands[2], struct form *form, struct gate *gate);

/* `first` is the axis of the operand that the instruction takes first. For 1-bit operands this is
 * the operation that is wanted if the GPU has it, and else the other. */
enum instruction instruction_for(const struct terms *terms, const struct form *form,
                                 enum axis first, int abilities);

/* How many products an INT32 sum can take, whatever the data. */
int64_t longest_integer_sum(const struct operand operands[2]);

/* Which tensor-core types hold a pair of operands exactly. TYPE_F32 stands for TF32. */
#pragma once

#include "plan_terms.h"

/* The fastest such types, if there are any. UE8M0 scales are taken to be within the BF16 tier. */
bool exact_types(const struct operand operands[2], bool has_fp8, int types[2]);

/* Likewise for the FP8 tier, whose limits go into the gate. */
bool folded_types(const struct operand operands[2], int types[2], struct gate *gate);

enum instruction instruction_for(int first_type, int second_type);

/* How many products an INT32 sum can take, whatever the data. */
int64_t longest_integer_sum(const struct operand operands[2]);

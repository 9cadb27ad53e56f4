/* TCSHIM_AB_DUMP: the operands and results of a disagreement, as NumPy files. */
#pragma once

#include "ab_outputs.h"
#include "ab_record.h"

/* A result that was not computed has no memory. */
struct ab_results {
    struct outputs cublas, shim, reference;
};

/* Saves one batch entry, for the first few disagreements of a process. */
void ab_dump(const struct problem *problem, const struct ab_results *results, int64_t entry,
             const struct ab_record *record);

/* Our own full validation. cuBLAS's descriptors store any value, so nothing is taken on trust. */
#pragma once

#include "problem.h"

enum verdict {
    VERDICT_VALID,
    VERDICT_INVALID,     /* the caller's error */
    VERDICT_UNSUPPORTED, /* it may mean something, but we do not implement it */
};

struct objection {
    char text[160]; /* names the argument: "lda is 3, below the 4 rows of A" */
};

/* Puts the reason in `why` and returns false. */
__attribute__((format(printf, 2, 3))) bool object(struct objection *why, const char *format, ...);

/* With `has_data` false, as at the heuristic, the matrices and scalars have no addresses yet. */
enum verdict problem_check(const struct problem *problem, bool has_data, struct objection *why);

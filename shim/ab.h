/* TCSHIM_AB=1: a rehearsal of each call on both paths, before it is routed as usual. */
#pragma once

#include "problem.h"

struct ab_call {
    const char *entry;             /* "cublasGemmEx" */
    const struct problem *problem; /* it has passed problem_check() */

    /* Makes the original call on the real cuBLAS and returns its status. It may be used twice. */
    int (*forward)(void *context);
    void *context;

    const char *rule; /* the name of the rule that claims the call, or null */
    bool fatal;       /* cuBLAS may crash or hang on it, so `forward` is never used */
    bool claimed;     /* in this mode the call is ours even if cuBLAS accepts it */
    bool rescued;     /* in this mode the call is ours if cuBLAS refuses it */
    bool fast;        /* TCSHIM_MODE=fast would claim it */
};

/* Runs both paths, judges them and puts every output back as it was. It waits for the stream,
 * unless that is being captured. */
void ab_compare(const struct ab_call *call);

/* Counts a call that cannot be compared. `problem` is null if it could not be decoded. */
void ab_skip(const char *entry, const struct problem *problem, const char *why);

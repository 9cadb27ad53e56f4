/* Decides whether cuBLAS or our kernels get a call, and sees it through. */
#pragma once

#include "cublas.h"
#include "device.h"
#include "hot.h"
#include "problem_check.h"
#include "route_refusals.h"
#include "rules.h"

struct call;

/* What only an entry point knows how to do. */
struct call_methods {
    bool lt;
    bool is_query; /* it asks whether the problem can be run, and has no data */

    /* Fills in a zeroed problem. False, with the reason, if that cannot express the call. */
    bool (*decode)(struct call *call, struct objection *why);

    /* Makes the call on the real cuBLAS and returns its status. */
    int (*forward)(struct call *call);

    /* After a refusal: true if that was of the caller's own choice of algorithm, and cuBLAS has
     * another. Autotuners rely on such refusals. May be null. */
    bool (*has_other_algorithm)(struct call *call, const struct device *device);

    /* For a call that `decode` took. May be null: then no refusal is remembered. */
    void (*list_particulars)(const struct call *call, struct particulars *list);
};

struct call {
    const struct call_methods *methods;
    const struct target *target;
    const void *arguments;
    bool has_token; /* the caller passed our own algorithm */

    struct problem *problem; /* during route() */

    /* The answer to a query. */
    bool is_ours;
    size_t workspace_needed;
};

/* Whether the outline that rules.h describes is enough to show that cuBLAS gets the first try, and
 * that a success needs nothing written down. */
static inline bool is_ordinary(const struct cublas *library, const struct problem *outline) {
    return !UNLIKELY(!library->is_named || library->examines_all) &&
           !rules_suspect(library->rules_in_play, outline) &&
           !refusal_is_possible(library, outline);
}

/* Returns the status for the caller. */
int route(struct call *call);

/* Decides whether cuBLAS or our kernels get a call, and sees it through. */
#pragma once

#include "device.h"
#include "entries.h"
#include "problem_check.h"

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
};

struct call {
    const struct call_methods *methods;
    const struct target *target;
    const void *arguments;
    struct problem *problem; /* at first the outline that rules.h describes; the rest is unset */
    bool has_token;          /* the caller passed our own algorithm */

    /* The answer to a query. */
    bool is_ours;
    size_t workspace_needed;
};

/* Returns the status for the caller. */
int route(struct call *call);

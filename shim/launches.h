/* A plan as the list of its launches. Like planning, this needs no GPU. */
#pragma once

#include "plan.h"

struct launch {
    enum kernel kernel;
    uint32_t grid[3], threads, shared_bytes;
    uint32_t cluster[2]; /* its blocks along x and y; zeros if there is none */
    bool writes_results; /* else only scratch */
    union {
        struct gemm_arguments gemm;
        struct skinny_arguments skinny;
        struct pack_arguments pack;
        struct finish_arguments finish;
        struct reference_arguments reference;
        struct survey_arguments survey;
        struct sums_arguments sums;
        struct counts_arguments counts;
        struct clear_arguments clear;
    } arguments;
};

/* Returns 0, or an error, which ends the list. */
typedef int launch_taker(const struct launch *launch, void *context);

/* `scratch` has plan->scratch_bytes, aligned to 256. Returns what `take` last did. */
int for_each_launch(const struct plan *plan, char *scratch, launch_taker *take, void *context);

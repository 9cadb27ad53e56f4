/* A GPU, a cuBLAS and kernels that compute on the host, for the tests of A/B and the command. */
#pragma once

#include "problem.h"

struct stand_in_gpu {
    double microseconds; /* the clock that events read; only the stand-ins advance it */
    int capturing, faulted;
    int allocations_left; /* negative: no limit */
    int held;             /* allocations, events, contexts and capture modes not given back */
    int unsafe_calls;
};

extern struct stand_in_gpu stand_in_gpu __attribute__((visibility("default")));

/* Sums the first `terms` products, and then applies scales, beta, a bias and ReLU. */
void host_gemm(const struct problem *problem, int64_t terms);

/* Random data in GPU memory for a problem that was read from a log. */
#pragma once

#include "../shim/problem.h"

struct operands {
    void *allocations[32];
    int count;
    int result;
    uint64_t random_state;
};

/* Replaces the problem's placeholder addresses, keeping their alignment, and adds those that a line
 * logged at the heuristic lacks. The data is the same on every run. Returns a driver result. */
int operands_make(struct operands *operands, struct problem *problem, bool c_is_d);
void operands_free(struct operands *operands);

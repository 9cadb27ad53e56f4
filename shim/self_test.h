/* On a GPU that the kernels have not been run on, each first proves itself on a small problem. */
#pragma once

#include "gpu.h"

/* Null if the plan's main loop agrees with the reference kernel on operands of this problem's kind;
 * else what went wrong. The first call for each kind waits on a stream of its own. */
const char *self_test(struct gpu *gpu, const struct device *device, const struct problem *problem,
                      const struct plan *plan);

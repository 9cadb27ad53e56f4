/* Device memory for the length of one call, in the order of its stream. */
#pragma once

#include "gpu.h"

struct scratch {
    char *data;
    bool pooled;
};

/* False if there is no such memory to be had. */
bool scratch_take(struct gpu *gpu, void *stream, size_t bytes, struct scratch *scratch);

/* After the call's last launch. */
void scratch_return(const struct scratch *scratch, void *stream);

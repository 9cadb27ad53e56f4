/* The CUDA context that a call works in, with our kernels loaded into it on first need. */
#pragma once

#include "device.h"
#include "launches.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_DEVICES = 64 };

/* One record for each context. Contexts give no notice of their end, so records are kept. */
struct gpu {
    void *context;
    unsigned long long context_id;
    int ordinal;
    const struct device *device;
    struct gpu *next;

    pthread_mutex_t lock; /* for loading */
    void *modules[SOURCE_COUNT];
    _Atomic(void *) functions[KERNEL_COUNT];
};

/* What gpu_leave() puts back. */
struct visit {
    struct gpu *gpu;
    bool pushed_context;
    int capture_mode;
};

/* Null if there is no driver or GPU. It creates no context. */
const struct device *gpu_device(void *stream);

/* Makes the stream's context current, and allows calls that a capture in progress would forbid.
 * Returns a driver error, or 0, after which gpu_leave() must follow. */
int gpu_enter(void *stream, struct visit *visit);
void gpu_leave(struct visit *visit);

int gpu_launch(struct gpu *gpu, const struct launch *launch, void *stream);

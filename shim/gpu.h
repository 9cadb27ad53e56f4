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
    void *marker; /* before CUDA 12, contexts have no id: that of this allocation stands in */
    int ordinal;
    const struct device *device;
    struct gpu *next;

    pthread_mutex_t lock; /* for loading */
    void *modules[FAMILY_COUNT][SOURCE_COUNT];
    _Atomic(void *) functions[FAMILY_COUNT][KERNEL_COUNT];
    atomic_bool loaded[FAMILY_COUNT];
    int image_errors[FAMILY_COUNT];

    atomic_int abandoned_arenas; /* see scratch.c */
};

/* What gpu_leave() puts back. */
struct visit {
    struct gpu *gpu;
    bool pushed_context;
    int capture_mode;
};

/* Null if there is no driver or GPU. It creates no context. */
const struct device *gpu_device(void *stream);

/* Takes the current context as cuBLAS does, or finds one, and allows calls that a capture in
 * progress would forbid. It needs a driver. Returns a driver error, or 0, after which gpu_leave()
 * must follow. */
int gpu_enter(void *stream, bool may_create_context, struct visit *visit);
void gpu_leave(struct visit *visit);

/* Whether the driver will never load such code. */
bool is_image_error(int error);

/* The first family, from `family` down, whose kernels this build has and this driver loads. With
 * FAMILY_NONE, `error` is the driver's last objection. */
enum family gpu_usable_family(struct gpu *gpu, enum family family, int *error);

int gpu_launch(struct gpu *gpu, enum family family, const struct launch *launch, void *stream);

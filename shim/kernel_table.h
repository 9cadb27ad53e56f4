/* The host's list of the kernels in kernels/catalog.h. */
#pragma once

#include "../kernels/catalog.h"

enum kernel {
#define X(name, ...) KERNEL_##name,
    FOR_EACH_WGMMA_KERNEL(X) FOR_EACH_MMA_KERNEL(X) FOR_EACH_OTHER_KERNEL(X)
#undef X
        KERNEL_COUNT,
};

/* Each source file is one module. */
#define FOR_EACH_PORTABLE_SOURCE(X) X(mma) X(pack) X(skinny) X(finish) X(reductions)

enum source {
    SOURCE_wgmma,
#define X(name) SOURCE_##name,
    FOR_EACH_PORTABLE_SOURCE(X)
#undef X
        SOURCE_COUNT,
};

struct kernel_entry {
    const char *name;
    enum source source;
    int height, width; /* of the tile: along y, and along x */
    enum summing summing;
};

extern const struct kernel_entry kernel_table[KERNEL_COUNT];

/* The host's list of the kernels in kernels/catalog.h. */
#pragma once

#include "../kernels/arguments.h"
#include "../kernels/catalog.h"

enum kernel {
#define X(name, ...) KERNEL_##name,
    FOR_EACH_WGMMA_KERNEL(X) FOR_EACH_MMA_KERNEL(X) FOR_EACH_OTHER_KERNEL(X)
#undef X
        KERNEL_COUNT,
};

/* Each source file is one module. */
enum source {
    SOURCE_wgmma,
    SOURCE_mma,
    SOURCE_pack,
    SOURCE_skinny,
    SOURCE_finish,
    SOURCE_reductions,
    SOURCE_COUNT
};

struct kernel_entry {
    const char *name;
    enum source source;
    int height, width; /* of the tile */
    enum summing summing;
    int needs; /* abilities */
    enum intake intake;
};

extern const struct kernel_entry kernel_table[KERNEL_COUNT];

/* The axis that a tile's height goes along. */
static inline enum axis down_for(enum intake intake) {
    return intake == X_READY ? AXIS_Y : AXIS_X;
}

static inline enum source main_loop_of(enum family family) {
    return traits_of(family).abilities & HAS_WGMMA ? SOURCE_wgmma : SOURCE_mma;
}

/* A family is a set of kernels, named after the GPU whose instructions and limits it keeps to. */
#pragma once

#include "types.h"

/* All have FP16. */
enum ability {
    HAS_INT8 = 1 << 0, /* and mma.sync's usual fragments, on which the skinny kernel is built */
    HAS_INT4 = 1 << 1,
    HAS_XOR = 1 << 2,
    HAS_AND = 1 << 3,
    HAS_BF16 = 1 << 4, /* and TF32 */
    HAS_FP8 = 1 << 5,
    HAS_SHORT_FP8_SUMS = 1 << 6,
    HAS_BLOCK_SCALES = 1 << 7, /* and FP4 */
    HAS_ASYNC_COPY = 1 << 8,
    HAS_WGMMA = 1 << 9,

    /* From sm_90 on, INT4 and XOR instructions are slow subroutines. */
    SINCE_AMPERE = HAS_INT8 | HAS_AND | HAS_BF16 | HAS_ASYNC_COPY,
};

/* X(NAME, name, KiB of shared memory for a block, the family to fall back on, abilities) */
#define FOR_EACH_FAMILY(X)                                                                         \
    X(SM70, sm70, 96, NONE, 0)                                                                     \
    X(SM75, sm75, 64, NONE, HAS_INT8 | HAS_INT4 | HAS_XOR)                                         \
    X(SM86, sm86, 99, NONE, SINCE_AMPERE | HAS_INT4 | HAS_XOR)                                     \
    X(SM89, sm89, 99, SM86, SINCE_AMPERE | HAS_INT4 | HAS_XOR | HAS_FP8 | HAS_SHORT_FP8_SUMS)      \
    X(SM90, sm90, 227, PORTABLE, SINCE_AMPERE | HAS_FP8 | HAS_SHORT_FP8_SUMS | HAS_WGMMA)          \
    X(SM120, sm120, 99, PORTABLE, SINCE_AMPERE | HAS_FP8 | HAS_BLOCK_SCALES)                       \
    X(PORTABLE, portable, 99, NONE, SINCE_AMPERE)

enum family {
    FAMILY_NONE,
#define X(NAME, ...) FAMILY_##NAME,
    FOR_EACH_FAMILY(X)
#undef X
        FAMILY_COUNT,
};

struct family_traits {
    int shared_bytes;
    enum family fallback;
    int abilities;
};

SHARED_FUNCTION struct family_traits traits_of(enum family family) {
    const struct family_traits all[] = {{0, FAMILY_NONE, 0},
#define X(NAME, name, kib, fallback, abilities) {(kib)*1024, FAMILY_##fallback, (abilities)},
                                        FOR_EACH_FAMILY(X)
#undef X
    };
    return all[family];
}

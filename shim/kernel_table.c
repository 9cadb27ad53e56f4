#include "kernel_table.h"

#define WGMMA(name, ...) {#name, SOURCE_wgmma, __VA_ARGS__, HAS_WGMMA},
#define MMA(name, ...) {#name, SOURCE_mma, __VA_ARGS__},
#define OTHER(name, source) {#name, SOURCE_##source, 0, 0, SUM_DIRECT, 0},

const struct kernel_entry kernel_table[KERNEL_COUNT] = {
    FOR_EACH_WGMMA_KERNEL(WGMMA) FOR_EACH_MMA_KERNEL(MMA) FOR_EACH_OTHER_KERNEL(OTHER)};

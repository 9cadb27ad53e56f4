#include "kernel_table.h"

#define WGMMA(name, height, width, summing, intake)                                                \
    {#name, SOURCE_wgmma, height, width, summing, HAS_WGMMA, intake},
#define MMA(name, ...) {#name, SOURCE_mma, __VA_ARGS__, X_READY},
#define OTHER(name, source) {#name, SOURCE_##source, 0, 0, SUM_DIRECT, 0, X_READY},

const struct kernel_entry kernel_table[KERNEL_COUNT] = {
    FOR_EACH_WGMMA_KERNEL(WGMMA) FOR_EACH_MMA_KERNEL(MMA) FOR_EACH_OTHER_KERNEL(OTHER)};

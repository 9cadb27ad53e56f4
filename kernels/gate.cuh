/* Which tier the data's UE8M0 scales allow. See struct gate. */
#pragma once

#include "formats.cuh"

/* Any narrow value times a scale with these codes is zero or a normal BF16 number. */
constexpr uint32_t LOWEST_BF16_SCALE = 17, HIGHEST_BF16_SCALE = 239;

/* In the FP8 tier, an operand is 2^fold_exponent times smaller than it should be. */
DEVICE int fold_exponent(const gate &g, int axis) {
    const int highest = g.top[axis] ? g.ranges[axis].highest : 0;
    return highest ? highest - 127 - g.top[axis] : 0;
}

DEVICE int exact_tier(const gate &g) {
    constexpr int FOLD_LIMIT = 45; /* keeps the factor that undoes both folds well inside FP32 */
    int tier = g.has_fp8_tier ? TIER_FP8 : TIER_BF16;
    for (int axis = 0; axis < 2; axis++) {
        const int highest = g.ranges[axis].highest, lowest = 255 - g.ranges[axis].lowest_complement;
        if (lowest < LOWEST_BF16_SCALE || highest > HIGHEST_BF16_SCALE)
            return TIER_REFERENCE;
        if (highest - lowest > g.span[axis] || abs(fold_exponent(g, axis)) > FOLD_LIMIT)
            tier = TIER_BF16;
    }
    return tier;
}

/* Waits for the kernels before this one, then says whether this one is to run. */
DEVICE bool await_gate(const gate &g) {
    await_earlier_kernels();
    return !g.ranges || exact_tier(g) == g.tier;
}

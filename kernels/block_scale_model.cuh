/* For the test library alone: sm_120's block-scaled mma.sync in ordinary instructions, so that the
 * rest of that family runs on other GPUs. It follows the PTX manual's layouts, with both byte and
 * thread selectors 0, and shares nothing with the code that loads the registers. */
#pragma once

#include "formats.cuh"

struct ModelledShape {
    int a_type, b_type, bits, block;
    bool ue4m3_scales;
};

/* One lane's sum `c`, from every lane's registers. */
__device__ __noinline__ float model_sum(ModelledShape shape, int c, float sum, uint4 a, uint2 b,
                                        uint32_t a_scales, uint32_t b_scales) {
    const int group = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2 + c % 2;
    const bool lower_rows = c >= 2;
    const uint32_t row_scales = __shfl_sync(WHOLE_WARP, a_scales, 4 * group + lower_rows);
    const uint32_t column_scales = __shfl_sync(WHOLE_WARP, b_scales, 4 * column);
    const SmallFloat a_format(shape.a_type), b_format(shape.b_type);
    const int per_register = 32 / shape.bits, mask = (1 << shape.bits) - 1;

    double total = sum;
    for (int run = 0; run < 8; run++) {
        const int holder = run % 4, block = run * per_register / shape.block;
        const uint32_t a_own = run < 4 ? (lower_rows ? a.y : a.x) : (lower_rows ? a.w : a.z);
        const uint32_t a_run = __shfl_sync(WHOLE_WARP, a_own, 4 * group + holder);
        const uint32_t b_run = __shfl_sync(WHOLE_WARP, run < 4 ? b.x : b.y, 4 * column + holder);
        const auto scale = [&](uint32_t scales) -> double {
            const uint32_t code = scales >> 8 * block & 0xff;
            return shape.ue4m3_scales ? decode_ue4m3(code) : decode_ue8m0(code);
        };
        double products = 0;
        for (int shift = 0; shift < 32; shift += shape.bits)
            products +=
                a_format.decode(a_run >> shift & mask) * b_format.decode(b_run >> shift & mask);
        total += products * scale(row_scales) * scale(column_scales);
    }
    return total;
}

template <int INSTRUCTION>
DEVICE void block_scaled_mma(uint32_t *sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                             uint32_t a_scales, uint32_t b_scales) {
    constexpr ModelledShape SHAPE =
        INSTRUCTION == INSTRUCTION_E4M3_E4M3   ? ModelledShape{TYPE_E4M3, TYPE_E4M3, 8, 32, false}
        : INSTRUCTION == INSTRUCTION_E4M3_E5M2 ? ModelledShape{TYPE_E4M3, TYPE_E5M2, 8, 32, false}
        : INSTRUCTION == INSTRUCTION_E5M2_E4M3 ? ModelledShape{TYPE_E5M2, TYPE_E4M3, 8, 32, false}
        : INSTRUCTION == INSTRUCTION_E5M2_E5M2 ? ModelledShape{TYPE_E5M2, TYPE_E5M2, 8, 32, false}
        : INSTRUCTION == INSTRUCTION_MXFP4     ? ModelledShape{TYPE_E2M1, TYPE_E2M1, 4, 32, false}
                                               : ModelledShape{TYPE_E2M1, TYPE_E2M1, 4, 16, true};
    UNROLL
    for (int c = 0; c < 4; c++)
        sums[c] =
            bits_as<uint32_t>(model_sum(SHAPE, c, bits_as<float>(sums[c]), {a[0], a[1], a[2], a[3]},
                                        {b0, b1}, a_scales, b_scales));
}

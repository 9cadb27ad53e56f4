/* mma.sync from sm_75 on. In bytes, every type has the same fragments: 16 rows by 8 columns, over
 * 32 bytes of k. Turing gets there with two or four smaller instructions. */
#pragma once

#include "ptx.cuh"

// clang-format off
#define SUMS_4 "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
#define WHEN(which) if constexpr (INSTRUCTION == INSTRUCTION_##which)

#if __CUDA_ARCH__ >= 800
#define FLOAT_MMA(which, k, types)                                                                 \
    WHEN(which) asm volatile("mma.sync.aligned.m16n8k" #k ".row.col." types                        \
                             " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"    \
                             : SUMS_4 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#define INTEGER_MMA(which, k, turing_k, types) FLOAT_MMA(which, k, types)
#else
#define INTEGER_MMA(which, k, turing_k, types)                                                     \
    UNROLL for (int i = 0; i < 4; i++)                                                             \
        WHEN(which) asm volatile("mma.sync.aligned.m8n8k" #turing_k ".row.col." types              \
                                 " {%0, %1}, {%2}, {%3}, {%0, %1};"                                \
                                 : "+r"(sums[i % 2 * 2]), "+r"(sums[i % 2 * 2 + 1])                \
                                 : "r"(a[i]), "r"(i < 2 ? b0 : b1));
#endif

/* sums += a * b */
template <int INSTRUCTION>
DEVICE void mma(uint32_t *sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    INTEGER_MMA(S8_S8,  32,  16,  "s32.s8.s8.s32")
    INTEGER_MMA(S8_U8,  32,  16,  "s32.s8.u8.s32")
    INTEGER_MMA(U8_S8,  32,  16,  "s32.u8.s8.s32")
    INTEGER_MMA(U8_U8,  32,  16,  "s32.u8.u8.s32")
    INTEGER_MMA(S4_S4,  64,  32,  "s32.s4.s4.s32")
    INTEGER_MMA(S4_U4,  64,  32,  "s32.s4.u4.s32")
    INTEGER_MMA(U4_S4,  64,  32,  "s32.u4.s4.s32")
    INTEGER_MMA(U4_U4,  64,  32,  "s32.u4.u4.s32")
    INTEGER_MMA(B1_XOR, 256, 128, "s32.b1.b1.s32.xor.popc")
#if __CUDA_ARCH__ >= 800
    INTEGER_MMA(B1_AND, 256, 128, "s32.b1.b1.s32.and.popc")
    FLOAT_MMA(F16,       16, "f32.f16.f16.f32")
    FLOAT_MMA(BF16,      16, "f32.bf16.bf16.f32")
    FLOAT_MMA(TF32,      8,  "f32.tf32.tf32.f32")
    FLOAT_MMA(E4M3_E4M3, 32, "f32.e4m3.e4m3.f32")
    FLOAT_MMA(E4M3_E5M2, 32, "f32.e4m3.e5m2.f32")
    FLOAT_MMA(E5M2_E4M3, 32, "f32.e5m2.e4m3.f32")
    FLOAT_MMA(E5M2_E5M2, 32, "f32.e5m2.e5m2.f32")
#else
    UNROLL for (int i = 0; i < 2; i++)
        WHEN(F16) asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
                               " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                               : SUMS_4 : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i ? b1 : b0));
#endif
}

#ifdef TCSHIM_TESTING
#include "block_scale_model.cuh"
#else
#define BLOCK_SCALED_MMA(which, k, kind, blocks, types, scale_type)                                \
    WHEN(which) asm volatile("mma.sync.aligned.m16n8k" #k ".row.col.kind::" kind                   \
                             ".block_scale.scale_vec::" #blocks "X.f32." types ".f32." scale_type  \
                             " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3},"    \
                             " %10, {0, 0}, %11, {0, 0};"                                          \
                             : SUMS_4 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0),       \
                               "r"(b1), "r"(a_scales), "r"(b_scales));

/* On sm_120. The scales are in the low bytes: in each lane, those of row lane / 4 + 8 * (lane % 2)
 * and of column lane / 4. */
template <int INSTRUCTION>
DEVICE void block_scaled_mma(uint32_t *sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                             uint32_t a_scales, uint32_t b_scales) {
    BLOCK_SCALED_MMA(E4M3_E4M3, 32, "mxf8f6f4", 1, "e4m3.e4m3", "ue8m0")
    BLOCK_SCALED_MMA(E4M3_E5M2, 32, "mxf8f6f4", 1, "e4m3.e5m2", "ue8m0")
    BLOCK_SCALED_MMA(E5M2_E4M3, 32, "mxf8f6f4", 1, "e5m2.e4m3", "ue8m0")
    BLOCK_SCALED_MMA(E5M2_E5M2, 32, "mxf8f6f4", 1, "e5m2.e5m2", "ue8m0")
    BLOCK_SCALED_MMA(MXFP4,     64, "mxf4",     2, "e2m1.e2m1", "ue8m0")
    BLOCK_SCALED_MMA(NVFP4,     64, "mxf4nvf4", 4, "e2m1.e2m1", "ue4m3")
}
#endif
// clang-format on

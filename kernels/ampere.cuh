/* mma.sync, ldmatrix and cp.async, as they are from sm_80 on. */
#pragma once

#include "ptx.cuh"

/* Copies the first `bytes` of 16, and fills the rest with zeros. */
DEVICE void copy_async(uint32_t to, const void *from, uint32_t bytes) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(bytes)
                 : "memory");
}

DEVICE void copies_commit() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int STILL_RUNNING>
DEVICE void copies_wait() {
    asm volatile("cp.async.wait_group %0;" ::"n"(STILL_RUNNING) : "memory");
}

/* Four squares of 8 rows by 16 bytes. Lane 8q + j names row j of square q. */
DEVICE void load_matrices(uint32_t (&w)[4], uint32_t row_address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "r"(row_address)
                 : "memory");
}

#define MMA(which, name)                                                                           \
    if constexpr (INSTRUCTION == INSTRUCTION_##which)                                              \
        asm volatile("mma.sync.aligned.m16n8" name                                                 \
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
                     : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                  \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));

/* sums += a * b: 16 rows by 8 columns, over 32 bytes of k. In bytes, all types have one layout. */
template <int INSTRUCTION>
DEVICE void mma(uint32_t *sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    MMA(S8_S8, "k32.row.col.s32.s8.s8.s32")
    MMA(S8_U8, "k32.row.col.s32.s8.u8.s32")
    MMA(U8_S8, "k32.row.col.s32.u8.s8.s32")
    MMA(U8_U8, "k32.row.col.s32.u8.u8.s32")
    MMA(B1, "k256.row.col.s32.b1.b1.s32.and.popc")
    MMA(F16, "k16.row.col.f32.f16.f16.f32")
    MMA(BF16, "k16.row.col.f32.bf16.bf16.f32")
    MMA(TF32, "k8.row.col.f32.tf32.tf32.f32")
}

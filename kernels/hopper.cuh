/* Hopper's barriers, clusters, TMA and wgmma. Shared memory is named by 32-bit addresses. */
#pragma once

#include "ptx.cuh"

struct alignas(64) TensorMap {
    uint64_t opaque[16];
};

DEVICE void barrier_init(uint32_t barrier, uint32_t arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

DEVICE void barrier_wait(uint32_t barrier, uint32_t phase) {
    asm volatile("{\n"
                 ".reg .pred done;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra again;\n"
                 "}" ::"r"(barrier),
                 "r"(phase)
                 : "memory");
}

DEVICE void barrier_expect_bytes(uint32_t barrier, uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/* Arrives at the barrier of that address in block `rank` of the cluster. */
DEVICE void barrier_arrive_at(uint32_t barrier, uint32_t rank, bool enabled) {
    asm volatile("{\n"
                 ".reg .pred enabled;\n"
                 ".reg .b32 remote;\n"
                 "setp.ne.b32 enabled, %2, 0;\n"
                 "mapa.shared::cluster.u32 remote, %0, %1;\n"
                 "@enabled mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
                 "}" ::"r"(barrier),
                 "r"(rank), "r"(int(enabled))
                 : "memory");
}

DEVICE void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

DEVICE void cluster_sync() {
    asm volatile("barrier.cluster.arrive.relaxed;\n"
                 "barrier.cluster.wait;" ::
                     : "memory");
}

/* Two warpgroups meet at a numbered barrier; only one of them waits. */
DEVICE void wait_for_turn(uint32_t number) {
    asm volatile("bar.sync %0, 256;" ::"r"(number) : "memory");
}

DEVICE void give_turn(uint32_t number) {
    asm volatile("bar.arrive %0, 256;" ::"r"(number) : "memory");
}

template <int COUNT>
DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT>
DEVICE void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

DEVICE void tma_prefetch(const TensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/* Loads one box, and with `to_both` into both blocks of the cluster. */
DEVICE void tma_load(const TensorMap &map, uint32_t byte, uint32_t row, uint32_t batch, uint32_t to,
                     uint32_t barrier, bool to_both) {
#define TMA_LOAD "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define TMA_OPERANDS "r"(to), "l"(&map), "r"(byte), "r"(row), "r"(batch), "r"(barrier)
    if (to_both)
        asm volatile(TMA_LOAD
                     ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::TMA_OPERANDS,
                     "h"(uint16_t(3))
                     : "memory");
    else
        asm volatile(TMA_LOAD " [%0], [%1, {%2, %3, %4}], [%5];" ::TMA_OPERANDS : "memory");
}

/* Describes rows of 128 bytes in the 128-byte swizzle. Its low bits count units of 16 bytes. */
DEVICE uint64_t wgmma_descriptor(uint32_t address) {
    constexpr uint64_t LAYOUT = 1ull << 62 | uint64_t(8 * 128 / 16) << 32 | 1 << 16;
    return LAYOUT | (address & 0x3ffff) / 16;
}

DEVICE void wgmma_begin() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int STILL_RUNNING>
DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(STILL_RUNNING) : "memory");
}

/* Stops the compiler from moving reads of the sums above the wait for them. */
template <int COUNT>
DEVICE void pin(uint32_t (&sums)[COUNT]) {
    UNROLL
    for (uint32_t &sum : sums)
        asm volatile("" : "+r"(sum)::"memory");
}

// clang-format off
/* The names of the first 16 to 128 sums, which follow three other operands, and their bindings. */
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define NAMES_32 "%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18"
#define NAMES_64 NAMES_32 ",%19" TEN(2) ",%30,%31,%32,%33,%34"
#define NAMES_128 NAMES_64 ",%35,%36,%37,%38,%39" TEN(4) TEN(5) ",%60,%61,%62,%63,%64,%65,%66"
#define NAMES_192 NAMES_128 ",%67,%68,%69" TEN(7) TEN(8) ",%90,%91,%92,%93,%94,%95,%96,%97,%98"
#define NAMES_256 NAMES_192 ",%99" TEN(10) TEN(11) TEN(12) ",%130"
#define FOUR(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])
#define SUMS_32(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUMS_64(i) SUMS_32(i), SUMS_32(i + 16)
#define SUMS_128(i) SUMS_64(i), SUMS_64(i + 32)
#define SUMS_192(i) SUMS_128(i), SUMS_64(i + 64)
#define SUMS_256(i) SUMS_128(i), SUMS_128(i + 64)

#define WGMMA_OF_WIDTH(N, name, options)                                                           \
    if constexpr (WIDTH == N)                                                                      \
        asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %2, 0;\n"                               \
                     "wgmma.mma_async.sync.aligned.m64n" #N name                                   \
                     " {" NAMES_##N "}, %0, %1, add" options ";\n}"                                \
                     : "+l"(y), "+l"(x), "+r"(add), SUMS_##N(0));
#define WGMMA(which, name, options)                                                                \
    if constexpr (INSTRUCTION == INSTRUCTION_##which) {                                            \
        WGMMA_OF_WIDTH(32, name, options) WGMMA_OF_WIDTH(64, name, options)                        \
        WGMMA_OF_WIDTH(128, name, options) WGMMA_OF_WIDTH(192, name, options)                      \
        WGMMA_OF_WIDTH(256, name, options)                                                         \
    }

/* sums = y * x, plus the old sums if `add`: 64 rows by WIDTH columns, over 32 bytes of k. */
template <int INSTRUCTION, int WIDTH>
DEVICE void wgmma(uint32_t (&sums)[WIDTH / 2], uint64_t y, uint64_t x, uint32_t add) {
    WGMMA(S8_S8,     "k32.s32.s8.s8",           "")
    WGMMA(S8_U8,     "k32.s32.s8.u8",           "")
    WGMMA(U8_S8,     "k32.s32.u8.s8",           "")
    WGMMA(U8_U8,     "k32.s32.u8.u8",           "")
    WGMMA(B1_AND,    "k256.s32.b1.b1.and.popc", "")
    WGMMA(F16,       "k16.f32.f16.f16",         ", 1, 1, 0, 0")
    WGMMA(BF16,      "k16.f32.bf16.bf16",       ", 1, 1, 0, 0")
    WGMMA(TF32,      "k8.f32.tf32.tf32",        ", 1, 1")
    WGMMA(E4M3_E4M3, "k32.f32.e4m3.e4m3",       ", 1, 1")
    WGMMA(E4M3_E5M2, "k32.f32.e4m3.e5m2",       ", 1, 1")
    WGMMA(E5M2_E4M3, "k32.f32.e5m2.e4m3",       ", 1, 1")
    WGMMA(E5M2_E5M2, "k32.f32.e5m2.e5m2",       ", 1, 1")
}
// clang-format on

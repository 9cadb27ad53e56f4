/* Hopper's barriers, clusters, TMA and wgmma. Shared memory is named by 32-bit addresses. */
#pragma once

#include "ptx.cuh"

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

/* Also orders what the blocks have written to each other. */
DEVICE void cluster_exchange() {
    asm volatile("barrier.cluster.arrive;\n"
                 "barrier.cluster.wait;" ::
                     : "memory");
}

/* Stores four words at that address in block `rank` of the cluster. */
DEVICE void store_at(uint32_t address, uint32_t rank, const uint32_t *w) {
    asm volatile("{\n"
                 ".reg .b32 remote;\n"
                 "mapa.shared::cluster.u32 remote, %0, %1;\n"
                 "st.shared::cluster.v4.b32 [remote], {%2, %3, %4, %5};\n"
                 "}" ::"r"(address),
                 "r"(rank), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3])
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

DEVICE void tma_prefetch(const tensor_map &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/* Loads one box, and with `to_both` into both blocks of the cluster. */
DEVICE void tma_load(const tensor_map &map, uint32_t byte, uint32_t row, uint32_t batch,
                     uint32_t to, uint32_t barrier, bool to_both) {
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

/* The same for data that is wanted once, and is not to push code or other data out of L2. */
DEVICE void tma_load_once(const tensor_map &map, uint32_t byte, uint32_t row, uint32_t batch,
                          uint32_t to, uint32_t barrier) {
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    asm volatile(TMA_LOAD ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6;" ::TMA_OPERANDS,
                 "l"(policy)
                 : "memory");
}

/* Describes rows of 128 bytes in the 128-byte swizzle. Its low bits count units of 16 bytes. */
DEVICE uint64_t wgmma_descriptor(uint32_t address) {
    constexpr uint64_t LAYOUT = 1ull << 62 | uint64_t(8 * 128 / 16) << 32 | 1 << 16;
    return LAYOUT | (address & 0x3ffff) / 16;
}

/* This warp's fragments for 32 values of k, from lines of 128 one-byte rows in the 128-byte
 * swizzle. The instruction's rows g and g + 8 become rows 2g and 2g + 1 of the 16 in `chunk`.
 *
 * ldmatrix transposes pairs of bytes, and so gives a lane two values of k for two rows. Half of the
 * lanes take their two pairs of lines in the other order, which puts the eight in different banks.
 */
DEVICE void load_turned(uint32_t (&fragments)[4], uint32_t lines, uint32_t chunk) {
    const uint32_t lane = lane_index();
    const uint32_t k = lane / 16 * 16 + lane % 8 / 2 * 4 + (lane / 8 ^ lane / 4) % 2 * 2 + lane % 2;
    uint32_t w[4];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "r"(lines + k * 128 + (chunk ^ k % 8) * 16)
                 : "memory");
    const uint32_t even = lane & 2 ? 0x2064 : 0x6420, odd = even + 0x1111;
    UNROLL
    for (int i = 0; i < 4; i++)
        fragments[i] = permute(w[i / 2 * 2], w[i / 2 * 2 + 1], i % 2 ? odd : even);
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
/* The names of the first 8 to 128 sums, which follow six other operands, and their bindings. */
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define NAMES_16 "%6,%7,%8,%9,%10,%11,%12,%13"
#define NAMES_32 NAMES_16 ",%14,%15,%16,%17,%18,%19,%20,%21"
#define NAMES_64 NAMES_32 ",%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37"
#define NAMES_128 NAMES_64 ",%38,%39" TEN(4) TEN(5) TEN(6)
#define NAMES_192 NAMES_128 TEN(7) TEN(8) TEN(9) ",%100,%101"
#define NAMES_256 NAMES_192 ",%102,%103,%104,%105,%106,%107,%108,%109" TEN(11) TEN(12) ",%130,%131,%132,%133"
#define FOUR(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])
#define SUMS_16(i) FOUR(i), FOUR(i + 4)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 8)
#define SUMS_64(i) SUMS_32(i), SUMS_32(i + 16)
#define SUMS_128(i) SUMS_64(i), SUMS_64(i + 32)
#define SUMS_192(i) SUMS_128(i), SUMS_64(i + 64)
#define SUMS_256(i) SUMS_128(i), SUMS_128(i + 64)

#define WGMMA_WITH(N, name, options, a_names, ...)                                                 \
    asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %1, 0;\n"                                   \
                 "wgmma.mma_async.sync.aligned.m64n" #N name                                       \
                 " {" NAMES_##N "}, " a_names ", %0, add" options ";\n}"                           \
                 : "+l"(b), "+r"(add), __VA_ARGS__, SUMS_##N(0))
#define WGMMA_OF_WIDTH(N, name, signs, each)                                                       \
    if constexpr (WIDTH == N && sizeof a > sizeof b)                                               \
        WGMMA_WITH(N, name, signs each, "{%2, %3, %4, %5}",                                        \
                   "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3]));                                \
    else if constexpr (WIDTH == N)                                                                 \
        WGMMA_WITH(N, name, signs each each, "%2",                                                 \
                   "+l"(a), "=r"(unused), "=r"(unused), "=r"(unused));
/* After the name come the operands' signs, and an option for each one in shared memory. */
#define WGMMA(which, ...)                                                                          \
    if constexpr (INSTRUCTION == INSTRUCTION_##which) {                                            \
        WGMMA_OF_WIDTH(16, __VA_ARGS__) WGMMA_OF_WIDTH(32, __VA_ARGS__)                            \
        WGMMA_OF_WIDTH(64, __VA_ARGS__) WGMMA_OF_WIDTH(128, __VA_ARGS__)                           \
        WGMMA_OF_WIDTH(192, __VA_ARGS__) WGMMA_OF_WIDTH(256, __VA_ARGS__)                          \
    }

/* sums = a * b, plus the old sums if `add`: 64 rows by WIDTH columns, over 32 bytes of k. `b` is a
 * descriptor. So is `a`, or it may be four words of mma.sync's fragments. */
template <int INSTRUCTION, int WIDTH, typename A>
DEVICE void wgmma(uint32_t (&sums)[WIDTH / 2], A &&a, uint64_t b, uint32_t add) {
    [[maybe_unused]] uint32_t unused;
    WGMMA(S8_S8,     "k32.s32.s8.s8",           "",       "")
    WGMMA(S8_U8,     "k32.s32.s8.u8",           "",       "")
    WGMMA(U8_S8,     "k32.s32.u8.s8",           "",       "")
    WGMMA(U8_U8,     "k32.s32.u8.u8",           "",       "")
    WGMMA(B1_AND,    "k256.s32.b1.b1.and.popc", "",       "")
    WGMMA(F16,       "k16.f32.f16.f16",         ", 1, 1", ", 0")
    WGMMA(BF16,      "k16.f32.bf16.bf16",       ", 1, 1", ", 0")
    WGMMA(TF32,      "k8.f32.tf32.tf32",        ", 1, 1", "")
    WGMMA(E4M3_E4M3, "k32.f32.e4m3.e4m3",       ", 1, 1", "")
    WGMMA(E4M3_E5M2, "k32.f32.e4m3.e5m2",       ", 1, 1", "")
    WGMMA(E5M2_E4M3, "k32.f32.e5m2.e4m3",       ", 1, 1", "")
    WGMMA(E5M2_E5M2, "k32.f32.e5m2.e5m2",       ", 1, 1", "")
}
// clang-format on

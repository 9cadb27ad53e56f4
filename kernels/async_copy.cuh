/* cp.async, from global to shared memory. Before sm_80 the copy is an ordinary one. */
#pragma once

#include "ptx.cuh"

/* Copies the first `bytes` of SIZE, and fills the rest with zeros. */
template <int SIZE>
DEVICE void copy_now(void *to, const void *from, uint32_t bytes) {
    using Chunk = Either<SIZE == 16, uint4, uint32_t>;
    *static_cast<Chunk *>(to) = bytes == SIZE ? *static_cast<const Chunk *>(from) : Chunk{};
    ROLLED
    for (uint32_t i = 0; i < bytes % SIZE; i++)
        static_cast<char *>(to)[i] = static_cast<const char *>(from)[i];
}

/* The same. Unless `bytes` is 0, compute-sanitizer wants all of SIZE to be in the allocation. */
template <int SIZE>
DEVICE void copy_async(void *to, const void *from, uint32_t bytes) {
#if __CUDA_ARCH__ >= 800
#define COPY_OPERANDS "r"(shared_address(to)), "l"(from), "r"(bytes), "n"(SIZE)
    if constexpr (SIZE == 16)
        asm volatile("cp.async.cg.shared.global" PREFETCH_HINT
                     " [%0], [%1], %3, %2;" ::COPY_OPERANDS
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::COPY_OPERANDS : "memory");
#else
    copy_now<SIZE>(to, from, bytes);
#endif
}

DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int STILL_RUNNING>
DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(STILL_RUNNING) : "memory");
#endif
}

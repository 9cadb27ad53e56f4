/* Small things that every kernel uses. */
#pragma once

#include "arguments.h"
#include "catalog.h"

#define DEVICE __device__ __forceinline__
/* Also compiled for the host, where the tests try every code. */
#define PORTABLE __host__ __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define KERNEL(name, threads, blocks_per_sm)                                                       \
    extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm) name
#define TOOLKIT (100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__)
#if TOOLKIT >= 1107
#define ARGUMENT const __grid_constant__
#else
#define ARGUMENT const
#endif
#if TOOLKIT >= 1103
#define UNREACHABLE __builtin_unreachable()
#else
#define UNREACHABLE __builtin_assume(false)
#endif
#if TOOLKIT >= 1104 && __CUDA_ARCH__ >= 750
#define PREFETCH_HINT ".L2::128B"
#else
#define PREFETCH_HINT ""
#endif

constexpr uint32_t WHOLE_WARP = 0xffffffff;

template <int VALUE>
struct Constant {
    static constexpr int value = VALUE;
};

/* The standard library's, which NVRTC lacks. */
template <bool FIRST, typename A, typename B>
struct Selection {
    using Type = A;
};
template <typename A, typename B>
struct Selection<false, A, B> {
    using Type = B;
};
template <bool FIRST, typename A, typename B>
using Either = typename Selection<FIRST, A, B>::Type;

/* Calls `body` with the one of CHOICES that equals `value`, as a compile-time constant. */
template <int FIRST, int... CHOICES, typename Body>
DEVICE void choose(int value, Body body) {
    if constexpr (sizeof...(CHOICES) == 0)
        body(Constant<FIRST>{});
    else if (value == FIRST)
        body(Constant<FIRST>{});
    else
        choose<CHOICES...>(value, body);
}

template <typename To, typename From>
PORTABLE To bits_as(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* Two sums as the tensor cores left them, in INT32 or FP32. */
DEVICE uint32_t add_sums(uint32_t a, uint32_t b, bool integers) {
    return integers ? a + b : bits_as<uint32_t>(bits_as<float>(a) + bits_as<float>(b));
}

PORTABLE constexpr uint32_t divide_up(uint32_t count, uint32_t unit) {
    return (count + unit - 1) / unit;
}

/* The value, with what the compiler knows of it forgotten. Work on it then stays where it is
 * written: it is neither turned into something else nor moved ahead of a loop. */
PORTABLE uint32_t opaque(uint32_t value) {
#ifdef __CUDA_ARCH__
    asm volatile("" : "+r"(value));
#endif
    return value;
}

DEVICE uint32_t lane_index() {
    return threadIdx.x % 32;
}

/* The shuffle tells the compiler that the value is the same across the warp. */
DEVICE uint32_t warp_index() {
    return __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0);
}

/* Combines `value` within each group of `lanes` neighbours. */
template <typename T, typename Combine>
DEVICE T across_lanes(int lanes, T value, Combine combine) {
    for (int distance = 1; distance < lanes; distance *= 2)
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

template <typename T>
DEVICE T highest_across(int lanes, T value) {
    return across_lanes(lanes, value, [](T a, T b) { return max(a, b); });
}

DEVICE uint32_t shared_address(const void *pointer) {
    return __cvta_generic_to_shared(pointer);
}

/* The same pointer, by way of a shuffle. On sm_90 the assembler would otherwise work it out again
 * from a special register at each use. */
DEVICE char *pinned(char *shared) {
    return static_cast<char *>(
        __cvta_shared_to_generic(__shfl_sync(WHOLE_WARP, shared_address(shared), 0)));
}

/* Each nibble of `selector` picks one of the eight bytes, or with 8 added, eight copies of its
 * sign. __byte_perm() lacks the latter. */
PORTABLE uint32_t permute(uint32_t low, uint32_t high, uint32_t selector) {
    uint32_t result = 0;
#ifdef __CUDA_ARCH__
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
#else
    for (int i = 0; i < 4; i++, selector >>= 4) {
        const uint8_t byte = (selector & 4 ? high : low) >> 8 * (selector & 3);
        result |= uint32_t(selector & 8 ? byte / 128 * 255 : byte) << 8 * i;
    }
#endif
    return result;
}

/* On sm_90 a kernel may start while the one before it still runs. It touches no global memory
 * before this call, after which the next kernel may start in its turn. */
DEVICE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;\n"
                 "griddepcontrol.launch_dependents;" ::
                     : "memory");
#endif
}

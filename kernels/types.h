/* The vocabulary that host and kernels share. Every value is the one that cuBLAS uses. */
#pragma once

#include "../include/tcshim.h"

/* X(NAME, name, cudaDataType, storage bits, exponent bits, fraction bits, is signed).
 * An integer has no exponent, and its "fraction" is its bits without the sign. */
#define FOR_EACH_TYPE(X)                                                                           \
    X(F32, f32, 0, 32, 8, 23, 1)                                                                   \
    X(F16, f16, 2, 16, 5, 10, 1)                                                                   \
    X(BF16, bf16, 14, 16, 8, 7, 1)                                                                 \
    X(E4M3, e4m3, 28, 8, 4, 3, 1)                                                                  \
    X(E5M2, e5m2, 29, 8, 5, 2, 1)                                                                  \
    X(E2M3, e2m3, 31, 8, 2, 3, 1)                                                                  \
    X(E3M2, e3m2, 32, 8, 3, 2, 1)                                                                  \
    X(E2M1, e2m1, 33, 4, 2, 1, 1)                                                                  \
    X(I32, i32, 10, 32, 0, 31, 1)                                                                  \
    X(I8, i8, 3, 8, 0, 7, 1)                                                                       \
    X(U8, u8, 8, 8, 0, 8, 0)                                                                       \
    X(I4, i4, 16, 4, 0, 3, 1)                                                                      \
    X(U4, u4, 18, 4, 0, 4, 0)                                                                      \
    X(B1, b1, TCSHIM_R_1U, 1, 0, 1, 0)

enum type {
#define X(NAME, name, code, ...) TYPE_##NAME = (code),
    FOR_EACH_TYPE(X)
#undef X
};

struct format {
    int bits, exponent_bits, fraction_bits, is_signed;
};

#ifdef __CUDACC__
#define SHARED_FUNCTION __host__ __device__ constexpr
#else
#define SHARED_FUNCTION static inline
#endif

/* All zero for a type that we do not know. */
SHARED_FUNCTION struct format format_of(int type) {
    switch (type) {
#define X(NAME, name, code, ...)                                                                   \
    case TYPE_##NAME: {                                                                            \
        const struct format format = {__VA_ARGS__};                                                \
        return format;                                                                             \
    }
        FOR_EACH_TYPE(X)
#undef X
    default: {
        const struct format unknown = {0, 0, 0, 0};
        return unknown;
    }
    }
}

SHARED_FUNCTION int type_bits(int type) {
    return format_of(type).bits;
}

SHARED_FUNCTION int type_is_integer(int type) {
    return format_of(type).bits != 0 && format_of(type).exponent_bits == 0;
}

enum order { ORDER_COL, ORDER_ROW, ORDER_COL32, ORDER_COL4_4R2_8C, ORDER_COL32_2R_4R4 };

enum scale_mode {
    SCALE_SCALAR,
    SCALE_VEC16_UE4M3,
    SCALE_VEC32_UE8M0,
    SCALE_OUTER,
    SCALE_VEC128,
    SCALE_BLK128,
    SCALE_PER_BATCH,
};

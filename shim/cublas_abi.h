/* The parts of cuBLAS's interface that we use, as cublas_api.h and cublasLt.h define them. They are
 * the same in each version that cublas_majors.h lists. */
#pragma once

#include "problem.h"

#define FOR_EACH_STATUS(X)                                                                         \
    X(SUCCESS, 0)                                                                                  \
    X(NOT_INITIALIZED, 1)                                                                          \
    X(ALLOC_FAILED, 3)                                                                             \
    X(INVALID_VALUE, 7)                                                                            \
    X(ARCH_MISMATCH, 8)                                                                            \
    X(MAPPING_ERROR, 11)                                                                           \
    X(EXECUTION_FAILED, 13)                                                                        \
    X(INTERNAL_ERROR, 14)                                                                          \
    X(NOT_SUPPORTED, 15)                                                                           \
    X(LICENSE_ERROR, 16)

enum status {
#define X(NAME, value) STATUS_##NAME = (value),
    FOR_EACH_STATUS(X)
#undef X
};

/* Null for a value that is no status. */
static inline const char *status_name(int status) {
    switch (status) {
#define X(NAME, value)                                                                             \
    case STATUS_##NAME: return #NAME;
        FOR_EACH_STATUS(X)
#undef X
    default: return NULL;
    }
}

static inline bool is_refusal(int status) {
    return status == STATUS_INVALID_VALUE || status == STATUS_ARCH_MISMATCH ||
           status == STATUS_NOT_SUPPORTED;
}

enum { MATH_TENSOR_OP = 1, MATH_PEDANTIC = 2, MATH_TF32 = 3, MATH_BASE_MASK = 3 };

enum gemm_algorithm {
    GEMM_DEFAULT = -1,
    GEMM_ALGO23 = 23,
    GEMM_DEFAULT_TENSOR_OP = 99,
    GEMM_ALGO15_TENSOR_OP = 115,
    GEMM_AUTOTUNE = 999,
};

enum matmul_attribute {
    MATMUL_COMPUTE_TYPE = 0,
    MATMUL_SCALE_TYPE = 1,
    MATMUL_POINTER_MODE = 2,
    MATMUL_TRANSA = 3,
    MATMUL_TRANSB = 4,
    MATMUL_TRANSC = 5,
    MATMUL_FILL_MODE = 6,
    MATMUL_EPILOGUE = 7,
    MATMUL_BIAS_POINTER = 8,
    MATMUL_BIAS_BATCH_STRIDE = 10,
    MATMUL_AUX_POINTER = 11,
    MATMUL_AUX_LD = 12,
    MATMUL_AUX_BATCH_STRIDE = 13,
    MATMUL_ALPHA_VECTOR_BATCH_STRIDE = 14,
    MATMUL_SM_COUNT_TARGET = 15,
    MATMUL_A_SCALE_POINTER = 17,
    MATMUL_B_SCALE_POINTER = 18,
    MATMUL_C_SCALE_POINTER = 19,
    MATMUL_D_SCALE_POINTER = 20,
    MATMUL_AMAX_D_POINTER = 21,
    MATMUL_AUX_DATA_TYPE = 22,
    MATMUL_AUX_SCALE_POINTER = 23,
    MATMUL_AUX_AMAX_POINTER = 24,
    MATMUL_FAST_ACCUM = 25,
    MATMUL_BIAS_DATA_TYPE = 26,
    MATMUL_ATOMIC_SYNC_NUM_CHUNKS_D_ROWS = 27,
    MATMUL_ATOMIC_SYNC_NUM_CHUNKS_D_COLS = 28,
    MATMUL_ATOMIC_SYNC_IN_COUNTERS_POINTER = 29,
    MATMUL_ATOMIC_SYNC_OUT_COUNTERS_POINTER = 30,
    MATMUL_A_SCALE_MODE = 31,
    MATMUL_B_SCALE_MODE = 32,
    MATMUL_C_SCALE_MODE = 33,
    MATMUL_D_SCALE_MODE = 34,
    MATMUL_AUX_SCALE_MODE = 35,
    MATMUL_D_OUT_SCALE_POINTER = 36,
    MATMUL_D_OUT_SCALE_MODE = 37,
    MATMUL_ALPHA_BATCH_STRIDE = 39,
    MATMUL_BETA_BATCH_STRIDE = 40,
};

enum layout_attribute {
    LAYOUT_TYPE,
    LAYOUT_ORDER,
    LAYOUT_ROWS,
    LAYOUT_COLS,
    LAYOUT_LD,
    LAYOUT_BATCH_COUNT,
    LAYOUT_STRIDED_BATCH_OFFSET,
    LAYOUT_PLANE_OFFSET,
    LAYOUT_BATCH_MODE,
};

enum preference_attribute {
    PREFERENCE_SEARCH_MODE = 0,
    PREFERENCE_MAX_WORKSPACE_BYTES = 1,
    PREFERENCE_MIN_ALIGNMENT_A_BYTES = 5, /* B, C and D follow */
    PREFERENCE_IMPL_MASK = 12,
};

enum { DEFAULT_ALIGNMENT = 256, TYPE_UNSET = -1 };

struct algorithm {
    uint64_t words[8];
};

struct heuristic_result {
    struct algorithm algorithm;
    size_t workspace_bytes;
    int32_t state;
    float waves;
    int32_t reserved[4];
};

/* The type of the bias when the caller names none. */
static inline int32_t default_bias_type(const struct problem *p) {
    if (p->c.type == TYPE_F16 || p->c.type == TYPE_BF16)
        return p->c.type;
    const struct format a = format_of(p->a.type);
    if (a.exponent_bits && a.bits <= 8 && p->c.type == TYPE_F32)
        return TYPE_BF16;
    if (p->d.type == TYPE_I8)
        return TYPE_F32;
    return p->scalar_type == TYPE_I32 ? TYPE_I32 : p->d.type;
}

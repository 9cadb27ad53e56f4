/* The libcublas that goes with ab_stand_in_lt.c. */
#include "ab_stand_ins.h"

#include <stdlib.h>

int stand_in_matmul(struct problem *problem, const void *alpha, const void *beta);

int cublasGetProperty(int part, int *value) {
    *value = (const int[]){13, 1, 0}[part];
    return 0;
}

/* A handle is its pointer mode. */
int cublasCreate_v2(int **handle) {
    *handle = calloc(1, sizeof **handle);
    return 0;
}

int cublasSetPointerMode_v2(int *handle, int mode) {
    *handle = mode;
    return 0;
}

int cublasGetPointerMode_v2(const int *handle, int *mode) {
    *mode = *handle;
    return 0;
}

int cublasGetStream_v2(const int *handle, void **stream) {
    *stream = NULL;
    return !handle;
}

int cublasGetMathMode(const int *handle, int *mode) {
    *mode = 0;
    return !handle;
}

#define MATRIX(x, transposition, mode)                                                             \
    { x, ld##x, x##_stride, x##_type, .op = transposition, .batch_mode = mode }
#define DEFINE(name, size, STRIDE, BATCH, mode)                                                    \
    int name(const int *handle, int transa, int transb, size m, size n, size k, void *alpha,       \
             void *a, int a_type, size lda, STRIDE##_PARAMETER(int64_t a_stride) void *b,          \
             int b_type, size ldb, STRIDE##_PARAMETER(int64_t b_stride) void *beta, void *c,       \
             int c_type, size ldc,                                                                 \
             STRIDE##_PARAMETER(int64_t c_stride) BATCH##_PARAMETER(size batch) int compute) {     \
        STRIDE##_DEFAULT(a_stride = 0, b_stride = 0, c_stride = 0)                                 \
            BATCH##_DEFAULT(batch = 1) struct problem problem = {m,                                \
                                                                 n,                                \
                                                                 k,                                \
                                                                 batch,                            \
                                                                 MATRIX(a, transa, mode),          \
                                                                 MATRIX(b, transb, mode),          \
                                                                 MATRIX(c, OP_N, mode),            \
                                                                 MATRIX(c, OP_N, mode),            \
                                                                 .pointer_mode = *handle};         \
        problem.scalar_type = compute == COMPUTE_32I   ? TYPE_I32                                  \
                              : compute == COMPUTE_16F ? TYPE_F16                                  \
                                                       : TYPE_F32;                                 \
        return stand_in_matmul(&problem, alpha, beta);                                             \
    }
#define WITH_PARAMETER(parameter) parameter,
#define WITH_DEFAULT(...)
#define WITHOUT_PARAMETER(parameter)
#define WITHOUT_DEFAULT(...) const int64_t __VA_ARGS__;
#define BOTH_WIDTHS(name, ...)                                                                     \
    DEFINE(name, int, __VA_ARGS__) DEFINE(name##_64, int64_t, __VA_ARGS__)

BOTH_WIDTHS(cublasGemmEx, WITHOUT, WITHOUT, BATCH_STRIDED)
BOTH_WIDTHS(cublasGemmBatchedEx, WITHOUT, WITH, BATCH_POINTER_ARRAY)
BOTH_WIDTHS(cublasGemmStridedBatchedEx, WITH, WITH, BATCH_STRIDED)

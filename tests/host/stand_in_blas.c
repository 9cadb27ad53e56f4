/* The libcublas that goes with stand_in_lt.c. Like the real one, it calls cublasLtMatmul. */
#include <stddef.h>
#include <stdint.h>

int cublasLtGetProperty(int part, int *value);
int cublasLtMatrixLayoutCreate(void **made, int type, uint64_t rows, uint64_t columns, int64_t ld);
int cublasLtMatrixLayoutDestroy(void *layout);
int cublasLtMatmul(void *, void *, const void *, const void *, void *, const void *, void *,
                   const void *, const void *, void *, void *, void *, const void *, void *, size_t,
                   void *);

enum { NOT_INITIALIZED = 1, INVALID_VALUE = 7, HALF = 2 };

/* Callers make their own. */
struct handle {
    void *stream;
    int pointer_mode, math_mode;
};

int cublasGetProperty(int part, int *value) {
    return cublasLtGetProperty(part, value);
}

int cublasGetStream_v2(const struct handle *handle, void **stream) {
    *stream = handle->stream;
    return 0;
}

int cublasGetPointerMode_v2(const struct handle *handle, int *mode) {
    *mode = handle->pointer_mode;
    return 0;
}

int cublasGetMathMode(const struct handle *handle, int *mode) {
    *mode = handle->math_mode;
    return 0;
}

/* One for all handles. */
int stand_in_sm_count_target;

int cublasGetSmCountTarget(const struct handle *handle, int *target) {
    (void)handle;
    *target = stand_in_sm_count_target;
    return 0;
}

static int gemm(void *handle, int64_t m, int a_type, void *c) {
    if (!handle || m < 0)
        return handle ? INVALID_VALUE : NOT_INITIALIZED;
    void *a_layout;
    cublasLtMatrixLayoutCreate(&a_layout, a_type, 1, 1, 1);
    const int status = cublasLtMatmul(handle, NULL, NULL, NULL, a_layout, NULL, NULL, NULL, NULL,
                                      NULL, c, NULL, NULL, NULL, 0, NULL);
    cublasLtMatrixLayoutDestroy(a_layout);
    return status;
}

/* Each parameter list stops at C, the last that matters here. */
#define UNUSED __attribute__((unused))
#define DEFINE(name, size, TYPE, STRIDE, a_type_value)                                             \
    int name(void *handle, UNUSED int transa, UNUSED int transb, size m, UNUSED size n,            \
             UNUSED size k, UNUSED void *alpha, UNUSED void *a, TYPE(a_type) UNUSED size lda,      \
             STRIDE(a_stride) UNUSED void *b, TYPE(b_type) UNUSED size ldb,                        \
             STRIDE(b_stride) UNUSED void *beta, void *c) {                                        \
        return gemm(handle, m, a_type_value, c);                                                   \
    }
#define BOTH_WIDTHS(name, ...)                                                                     \
    DEFINE(name, int, __VA_ARGS__) DEFINE(name##_64, int64_t, __VA_ARGS__)
#define TYPED(name) UNUSED int name,
#define STRIDED(name) UNUSED int64_t name,
#define NO(name)

BOTH_WIDTHS(cublasGemmEx, TYPED, NO, a_type)
BOTH_WIDTHS(cublasGemmBatchedEx, TYPED, NO, a_type)
BOTH_WIDTHS(cublasGemmStridedBatchedEx, TYPED, STRIDED, a_type)
BOTH_WIDTHS(cublasSgemmEx, TYPED, NO, a_type)
BOTH_WIDTHS(cublasHgemm, NO, NO, HALF)
BOTH_WIDTHS(cublasHgemmBatched, NO, NO, HALF)
BOTH_WIDTHS(cublasHgemmStridedBatched, NO, STRIDED, HALF)

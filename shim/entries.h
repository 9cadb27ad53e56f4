/* Every cuBLAS function that we stand in for. bind_exports.c makes the exported symbols from this
 * list; each packs its arguments into a struct and calls the handler of its kind. */
#pragma once

#include "cublas_abi.h"

/* X(name, kind, the kind's own columns...) */
#define FOR_EACH_ENTRY(X)                                                                          \
    GEMM_ENTRIES(X, cublasGemmEx, EX, SINGLE)                                                      \
    GEMM_ENTRIES(X, cublasGemmStridedBatchedEx, EX, STRIDED)                                       \
    GEMM_ENTRIES(X, cublasGemmBatchedEx, EX, ARRAYS)                                               \
    GEMM_ENTRIES(X, cublasSgemmEx, FLOAT_EX, SINGLE)                                               \
    GEMM_ENTRIES(X, cublasHgemm, HALF, SINGLE)                                                     \
    GEMM_ENTRIES(X, cublasHgemmStridedBatched, HALF, STRIDED)                                      \
    GEMM_ENTRIES(X, cublasHgemmBatched, HALF, ARRAYS)                                              \
    X(cublasLtMatmul, matmul, )                                                                    \
    QUERY_ENTRIES(X, cublasLtMatmulAlgoGetHeuristic, heuristic)                                    \
    QUERY_ENTRIES(X, cublasLtMatmulAlgoCheck, check)                                               \
    X(cublasLtMatmulAlgoCapGetAttribute, get_capability, )                                         \
    X(cublasLtMatmulAlgoConfigGetAttribute, get_config, )                                          \
    X(cublasLtMatmulAlgoConfigSetAttribute, set_config, )

#define GEMM_ENTRIES(X, name, typing, batching)                                                    \
    X(name, gemm, int, typing, batching)                                                           \
    X(name##_64, gemm, int64_t, typing, batching)

#define QUERY_ENTRIES(X, name, kind)                                                               \
    X(name, kind, ANY)                                                                             \
    X(name##ForStream, kind, GIVEN)

enum entry {
#define X(name, ...) ENTRY_##name,
    FOR_EACH_ENTRY(X)
#undef X
        ENTRY_COUNT
};

/* The parameters of each kind, in order. P(type, name) is one that the caller passes, and
 * F(name, value) one that the function's name fixes. */

/* clang-format off */
#define PARAMETERS_gemm(P, F, size, typing, batching)                                              \
    P(void *, handle) P(int, transa) P(int, transb) P(size, m) P(size, n) P(size, k)               \
    P(const void *, alpha)                                                                         \
    P(void *, a) TYPE_OF_##typing(P, F, a_type) P(size, lda) STRIDE_OF_##batching(P, a_stride)     \
    P(void *, b) TYPE_OF_##typing(P, F, b_type) P(size, ldb) STRIDE_OF_##batching(P, b_stride)     \
    P(const void *, beta)                                                                          \
    P(void *, c) TYPE_OF_##typing(P, F, c_type) P(size, ldc) STRIDE_OF_##batching(P, c_stride)     \
    BATCH_OF_##batching(P, F, size) COMPUTE_OF_##typing(P, F)

#define TYPE_OF_EX(P, F, name)       P(int, name)
#define TYPE_OF_FLOAT_EX(P, F, name) P(int, name)
#define TYPE_OF_HALF(P, F, name)     F(name, TYPE_F16)

#define COMPUTE_OF_EX(P, F)       P(int, compute) P(int, algorithm)
#define COMPUTE_OF_FLOAT_EX(P, F) F(compute, COMPUTE_32F) F(compute_is_implied, true)
#define COMPUTE_OF_HALF(P, F)     F(compute, COMPUTE_16F) F(compute_is_implied, true)

#define STRIDE_OF_SINGLE(P, name)
#define STRIDE_OF_STRIDED(P, name) P(int64_t, name)
#define STRIDE_OF_ARRAYS(P, name)

#define BATCH_OF_SINGLE(P, F, size)  F(batch, 1)
#define BATCH_OF_STRIDED(P, F, size) P(size, batch)
#define BATCH_OF_ARRAYS(P, F, size)  P(size, batch) F(batch_mode, BATCH_POINTER_ARRAY)

#define PARAMETERS_matmul(P, ...)                                                                  \
    P(void *, handle) P(void *, operation) P(const void *, alpha)                                  \
    P(void *, a) P(void *, a_layout) P(void *, b) P(void *, b_layout) P(const void *, beta)        \
    P(void *, c) P(void *, c_layout) P(void *, d) P(void *, d_layout)                              \
    P(const struct algorithm *, algorithm)                                                         \
    P(void *, workspace) P(size_t, workspace_bytes) P(void *, stream)

#define DESCRIPTORS(P)                                                                             \
    P(void *, handle) P(void *, operation)                                                         \
    P(void *, a_layout) P(void *, b_layout) P(void *, c_layout) P(void *, d_layout)

#define STREAM_ANY(P)
#define STREAM_GIVEN(P) P(void *, stream)

#define PARAMETERS_heuristic(P, F, stream)                                                         \
    DESCRIPTORS(P) P(void *, preference)                                                           \
    P(int, wanted) P(struct heuristic_result *, results) P(int *, found) STREAM_##stream(P)

#define PARAMETERS_check(P, F, stream)                                                             \
    DESCRIPTORS(P) P(const struct algorithm *, algorithm) P(struct heuristic_result *, result)     \
    STREAM_##stream(P)

#define PARAMETERS_set_config(P, ...)                                                              \
    P(const struct algorithm *, algorithm) P(int, attribute) P(void *, buffer) P(size_t, bytes)

#define PARAMETERS_get_config(P, ...)     PARAMETERS_set_config(P, ) P(size_t *, written)
#define PARAMETERS_get_capability(P, ...) PARAMETERS_get_config(P, )

#define FIELD(type, name) type name;
struct gemm_arguments {
    PARAMETERS_gemm(FIELD, , int64_t, EX, STRIDED)
    int batch_mode;
    bool compute_is_implied; /* and there is no `algorithm` */
};
struct matmul_arguments         { PARAMETERS_matmul(FIELD, ) };
struct heuristic_arguments      { PARAMETERS_heuristic(FIELD, , GIVEN) };
struct check_arguments          { PARAMETERS_check(FIELD, , GIVEN) };
struct get_capability_arguments { PARAMETERS_get_capability(FIELD, ) };
struct get_config_arguments     { PARAMETERS_get_config(FIELD, ) };
struct set_config_arguments     { PARAMETERS_set_config(FIELD, ) };
#undef FIELD
/* clang-format on */

/* The function that the caller would have reached without us. */
struct target {
    struct cublas *library;
    const char *name;
    void *function;
    int (*call)(void *function, const void *arguments);
    const int *answer; /* its status, if it has had this call already; else null */
};

static inline int call_target(const struct target *target, const void *arguments) {
    return target->answer ? *target->answer : target->call(target->function, arguments);
}

/* An empty list is a refusal too. */
static inline int heuristic_outcome(const struct heuristic_arguments *in, int status) {
    return status == STATUS_SUCCESS && in->found && *in->found == 0 ? STATUS_NOT_SUPPORTED : status;
}

/* An ordinary call, as route.h defines it, goes to cuBLAS first and reaches its handler only if
 * that fails. */

/* entry_gemm.c */
bool is_ordinary_gemm(const struct cublas *, const struct gemm_arguments *);
int enter_gemm(const struct target *, const struct gemm_arguments *);

/* entry_lt.c */
bool is_ordinary_matmul(const struct cublas *, const struct matmul_arguments *);
bool is_ordinary_heuristic(const struct cublas *, const struct heuristic_arguments *);
int enter_matmul(const struct target *, const struct matmul_arguments *);
int enter_heuristic(const struct target *, const struct heuristic_arguments *);
int enter_check(const struct target *, const struct check_arguments *);

/* entry_token.c */
int enter_get_capability(const struct target *, const struct get_capability_arguments *);
int enter_get_config(const struct target *, const struct get_config_arguments *);
int enter_set_config(const struct target *, const struct set_config_arguments *);

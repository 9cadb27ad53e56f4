/* One GEMM through any entry point, as a program that knows nothing of the shim. */
#pragma once

#include "../../../include/tcshim.h"
#include "../../../shim/rounding.h"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(condition) require(condition, #condition, 0, __FILE__, __LINE__)
#define CHECK(call) check((int)(call), #call, __FILE__, __LINE__)

#define SET(kind, object, attribute, type, value)                                                  \
    CHECK(cublasLt##kind##SetAttribute(object, attribute, &(type){value}, sizeof(type)))

static inline void require(bool holds, const char *text, int status, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: %s failed (%d)\n", file, line, text, status);
    exit(EXIT_FAILURE);
}

static inline void check(int status, const char *text, const char *file, int line) {
    require(status == 0, text, status, file, line);
}

/* CUDA_R_4F_E2M1, which library_types.h has from CUDA 12.8 on. */
#define R_4F_E2M1 ((cudaDataType)33)

enum entry { LT, LT_DIRECT, EX, EX_64, STRIDED, BATCHED, SGEMM_EX, HGEMM, HGEMM_STRIDED };

/* D = op(A) op(B), or D += op(A) op(B). No matrix is padded, and D's entries follow each other. */
struct gemm {
    enum entry entry;
    cudaDataType a_type, b_type, d_type;
    cublasComputeType_t compute;
    bool transa, transb, accumulates;
    cublasLtOrder_t a_order, b_order; /* for cuBLASLt: COL, or one of the tiled orders */
    int64_t m, n, k, batch, a_stride, b_stride;
    void *a, *b, *d;
    /* For cuBLASLt: sets any further attributes. May be null. */
    void (*describe)(cublasLtMatmulDesc_t operation, const struct gemm *gemm);
};

/* What one thread needs to make calls. */
struct lane {
    cudaStream_t stream;
    cublasHandle_t handle;
    cublasLtHandle_t lt;
    void *workspace; /* for cuBLASLt */
    size_t workspace_bytes;
};

struct lane open_lane(cudaStream_t stream);
void close_lane(const struct lane *lane);
cudaStream_t new_stream(void);
void *allocate(size_t bytes);
int64_t free_gpu_bytes(void);

int bits_of(cudaDataType type);
size_t bytes_of(cudaDataType type, int64_t count);

/* Of a matrix as it is stored, with the padding that completes its tiles. */
int64_t elements_of(cublasLtOrder_t order, int64_t rows, int64_t columns);

/* The bits of a small whole number: 0 to 2, or any that INT32 or FP32 holds. */
uint32_t code_of(cudaDataType type, int value);

/* Sets every element on the GPU to `value`, and waits. */
void fill(void *data, cudaDataType type, int64_t count, int value);

/* The same numbers for the same seed on every machine. */
int64_t random_below(uint64_t *seed, int64_t limit);

cublasStatus_t multiply(const struct lane *lane, const struct gemm *gemm);

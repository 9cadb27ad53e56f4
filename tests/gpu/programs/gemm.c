#include "gemm.h"

/* cublas_api.h declares these for C++ alone. Their scalars and matrices are FP16. */
cublasStatus_t cublasHgemm(cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n,
                           int k, const void *alpha, const void *a, int lda, const void *b, int ldb,
                           const void *beta, void *c, int ldc);
cublasStatus_t cublasHgemmStridedBatched(cublasHandle_t, cublasOperation_t, cublasOperation_t,
                                         int m, int n, int k, const void *alpha, const void *a,
                                         int lda, long long a_stride, const void *b, int ldb,
                                         long long b_stride, const void *beta, void *c, int ldc,
                                         long long c_stride, int batch);

struct lane open_lane(cudaStream_t stream) {
    struct lane lane = {.stream = stream};
    CHECK(cublasCreate(&lane.handle));
    CHECK(cublasSetStream(lane.handle, stream));
    CHECK(cublasLtCreate(&lane.lt));
    return lane;
}

void close_lane(const struct lane *lane) {
    CHECK(cublasLtDestroy(lane->lt));
    CHECK(cublasDestroy(lane->handle));
}

cudaStream_t new_stream(void) {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void *allocate(size_t bytes) {
    void *data;
    CHECK(cudaMalloc(&data, bytes));
    return data;
}

int64_t free_gpu_bytes(void) {
    size_t available, total;
    CHECK(cudaMemGetInfo(&available, &total));
    return (int64_t)available;
}

int bits_of(cudaDataType type) {
    switch ((int)type) {
    case CUDA_R_32F:
    case CUDA_R_32I: return 32;
    case CUDA_R_16F:
    case CUDA_R_16BF: return 16;
    case CUDA_R_4I:
    case R_4F_E2M1: return 4;
    case TCSHIM_R_1U: return 1;
    default: return 8;
    }
}

size_t bytes_of(cudaDataType type, int64_t count) {
    return divide_up(count * bits_of(type), 8);
}

static int64_t ld_of(cublasLtOrder_t order, int64_t rows) {
    const int64_t tile_rows = order == CUBLASLT_ORDER_COL32_2R_4R4  ? 32
                              : order == CUBLASLT_ORDER_COL4_4R2_8C ? 8
                                                                    : 1;
    return order == CUBLASLT_ORDER_COL ? rows : 32 * round_up(rows, tile_rows);
}

int64_t elements_of(cublasLtOrder_t order, int64_t rows, int64_t columns) {
    return ld_of(order, rows) * (order == CUBLASLT_ORDER_COL ? columns : divide_up(columns, 32));
}

uint32_t code_of(cudaDataType type, int value) {
    const union {
        float number;
        uint32_t bits;
    } single = {(float)value};
    switch ((int)type) {
    case CUDA_R_32F: return single.bits;
    case CUDA_R_16BF: return single.bits >> 16;
    case CUDA_R_16F: return (uint32_t[]){0, 0x3c00, 0x4000}[value];
    case CUDA_R_8F_E4M3: return (uint32_t[]){0, 0x38, 0x40}[value];
    case R_4F_E2M1: return 2 * value;
    default: return value;
    }
}

void fill(void *data, cudaDataType type, int64_t count, int value) {
    uint32_t word = code_of(type, value);
    for (int bits = bits_of(type); bits < 32; bits *= 2)
        word |= word << bits;
    uint32_t words[1 << 16];
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = word;
    const size_t bytes = bytes_of(type, count);
    CHECK(cudaMemcpy(data, words, bytes < sizeof words ? bytes : sizeof words,
                     cudaMemcpyHostToDevice));
    for (size_t done = sizeof words; done < bytes; done *= 2)
        CHECK(cudaMemcpy((char *)data + done, data, done < bytes - done ? done : bytes - done,
                         cudaMemcpyDeviceToDevice));
    CHECK(cudaDeviceSynchronize());
}

int64_t random_below(uint64_t *seed, int64_t limit) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)(*seed >> 33) % limit;
}

static cudaDataType scalar_type_of(const struct gemm *g) {
    if (g->d_type == CUDA_R_32I)
        return CUDA_R_32I;
    return g->compute == CUBLAS_COMPUTE_16F ? CUDA_R_16F : CUDA_R_32F;
}

static cublasLtMatrixLayout_t layout_of(cudaDataType type, cublasLtOrder_t order, bool transposed,
                                        int64_t rows, int64_t columns, int64_t batch,
                                        int64_t stride) {
    const int64_t stored_rows = transposed ? columns : rows;
    cublasLtMatrixLayout_t layout;
    CHECK(cublasLtMatrixLayoutCreate(&layout, type, stored_rows, transposed ? rows : columns,
                                     ld_of(order, stored_rows)));
    SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_ORDER, int32_t, order);
    SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, batch);
    SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, stride);
    return layout;
}

static cublasStatus_t matmul(const struct lane *lane, const struct gemm *g, const void *alpha,
                             const void *beta) {
    cublasLtMatmulDesc_t operation;
    CHECK(cublasLtMatmulDescCreate(&operation, g->compute, scalar_type_of(g)));
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t, g->transa);
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t, g->transb);
    if (g->describe)
        g->describe(operation, g);
    cublasLtMatrixLayout_t a =
        layout_of(g->a_type, g->a_order, g->transa, g->m, g->k, g->batch, g->a_stride);
    cublasLtMatrixLayout_t b =
        layout_of(g->b_type, g->b_order, g->transb, g->k, g->n, g->batch, g->b_stride);
    cublasLtMatrixLayout_t d =
        layout_of(g->d_type, CUBLASLT_ORDER_COL, false, g->m, g->n, g->batch, g->m * g->n);

    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    cublasLtMatmulHeuristicResult_t choice;
    if (g->entry == LT) {
        int found = 0;
        cublasLtMatmulPreference_t wishes;
        CHECK(cublasLtMatmulPreferenceCreate(&wishes));
        SET(MatmulPreference, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
            lane->workspace_bytes);
        status = cublasLtMatmulAlgoGetHeuristic(lane->lt, operation, a, b, d, d, wishes, 1, &choice,
                                                &found);
        status = status || found ? status : CUBLAS_STATUS_NOT_SUPPORTED;
        CHECK(cublasLtMatmulPreferenceDestroy(wishes));
    }
    if (status == CUBLAS_STATUS_SUCCESS)
        status = cublasLtMatmul(lane->lt, operation, alpha, g->a, a, g->b, b, beta, g->d, d, g->d,
                                d, g->entry == LT ? &choice.algo : NULL, lane->workspace,
                                lane->workspace_bytes, lane->stream);
    CHECK(cublasLtMatrixLayoutDestroy(a) || cublasLtMatrixLayoutDestroy(b) ||
          cublasLtMatrixLayoutDestroy(d) || cublasLtMatmulDescDestroy(operation));
    return status;
}

/* The entries of A, then those of B, then those of D. The caller frees them. */
static void **upload_pointers(const struct lane *lane, const struct gemm *g) {
    void *host[3 * g->batch], **device;
    for (int64_t i = 0; i < g->batch; i++) {
        host[i] = (char *)g->a + bytes_of(g->a_type, i * g->a_stride);
        host[g->batch + i] = (char *)g->b + bytes_of(g->b_type, i * g->b_stride);
        host[2 * g->batch + i] = (char *)g->d + bytes_of(g->d_type, i * g->m * g->n);
    }
    CHECK(cudaMallocAsync((void **)&device, sizeof host, lane->stream));
    CHECK(cudaMemcpyAsync(device, host, sizeof host, cudaMemcpyHostToDevice, lane->stream));
    return device;
}

cublasStatus_t multiply(const struct lane *lane, const struct gemm *g) {
    const union {
        uint32_t bits;
        float single;
    } alpha = {code_of(scalar_type_of(g), 1)}, beta = {code_of(scalar_type_of(g), g->accumulates)};
    const int64_t lda = g->transa ? g->k : g->m, ldb = g->transb ? g->n : g->k;
#define SHAPE lane->handle, g->transa, g->transb, g->m, g->n, g->k

    switch (g->entry) {
    case EX:
        return cublasGemmEx(SHAPE, &alpha, g->a, g->a_type, lda, g->b, g->b_type, ldb, &beta, g->d,
                            g->d_type, g->m, g->compute, CUBLAS_GEMM_DEFAULT);
    case EX_64:
        return cublasGemmEx_64(SHAPE, &alpha, g->a, g->a_type, lda, g->b, g->b_type, ldb, &beta,
                               g->d, g->d_type, g->m, g->compute, CUBLAS_GEMM_DEFAULT);
    case STRIDED:
        return cublasGemmStridedBatchedEx(SHAPE, &alpha, g->a, g->a_type, lda, g->a_stride, g->b,
                                          g->b_type, ldb, g->b_stride, &beta, g->d, g->d_type, g->m,
                                          g->m * g->n, g->batch, g->compute, CUBLAS_GEMM_DEFAULT);
    case BATCHED: {
        void **pointers = upload_pointers(lane, g);
        const void *const *inputs = (const void *const *)pointers;
        const cublasStatus_t status = cublasGemmBatchedEx(
            SHAPE, &alpha, inputs, g->a_type, lda, inputs + g->batch, g->b_type, ldb, &beta,
            pointers + 2 * g->batch, g->d_type, g->m, g->batch, g->compute, CUBLAS_GEMM_DEFAULT);
        CHECK(cudaFreeAsync(pointers, lane->stream));
        return status;
    }
    case SGEMM_EX:
        return cublasSgemmEx(SHAPE, &alpha.single, g->a, g->a_type, lda, g->b, g->b_type, ldb,
                             &beta.single, g->d, g->d_type, g->m);
    case HGEMM: return cublasHgemm(SHAPE, &alpha, g->a, lda, g->b, ldb, &beta, g->d, g->m);
    case HGEMM_STRIDED:
        return cublasHgemmStridedBatched(SHAPE, &alpha, g->a, lda, g->a_stride, g->b, ldb,
                                         g->b_stride, &beta, g->d, g->m, g->m * g->n, g->batch);
    default: return matmul(lane, g, &alpha, &beta);
    }
}

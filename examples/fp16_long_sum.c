/* Multiplies FP16 ones, 64 x 11528 by 11528 x 64, so that every element is 11528. On an H100 the
 * cuBLAS of CUDA 13.0 drops the end of each sum, returns 11520 and reports success. */
#include "example.h"

#include <cublasLt.h>
#include <stdint.h>

enum { N = 64, K = 11528, FP16_ONE = 0x3c00, WORKSPACE_BYTES = 32 << 20 };

static uint16_t ones[N * K];
static float c[N * N];

static cublasLtMatrixLayout_t row_major(cudaDataType type, int rows, int columns) {
    const int32_t order = CUBLASLT_ORDER_ROW;
    cublasLtMatrixLayout_t layout;
    CUBLAS(cublasLtMatrixLayoutCreate, &layout, type, rows, columns, columns);
    CUBLAS(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_ORDER, &order,
           sizeof order);
    return layout;
}

int main(void) {
    require_gpu();
    for (int i = 0; i < N * K; i++)
        ones[i] = FP16_ONE;
    void *gpu_a = copy_to_gpu(ones, sizeof ones);
    void *gpu_b = copy_to_gpu(ones, sizeof ones);
    void *gpu_c = copy_to_gpu(c, sizeof c);
    void *workspace;
    CUDA(cudaMalloc(&workspace, WORKSPACE_BYTES));

    const float alpha = 1, beta = 0;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixLayout_t layout_a = row_major(CUDA_R_16F, N, K);
    cublasLtMatrixLayout_t layout_b = row_major(CUDA_R_16F, K, N);
    cublasLtMatrixLayout_t layout_c = row_major(CUDA_R_32F, N, N);
    CUBLAS(cublasLtCreate, &handle);
    CUBLAS(cublasLtMatmulDescCreate, &matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    CUBLAS(cublasLtMatmul, handle, matmul, &alpha, gpu_a, layout_a, gpu_b, layout_b, &beta, gpu_c,
           layout_c, gpu_c, layout_c, NULL, workspace, WORKSPACE_BYTES, NULL);
    CUDA(cudaMemcpy(c, gpu_c, sizeof c, cudaMemcpyDeviceToHost));

    printf("the sum of %d ones is %g\n", K, c[0]);
    int wrong = 0;
    for (int i = 0; i < N * N; i++)
        wrong += c[i] != K;
    return report(wrong, N * N);
}

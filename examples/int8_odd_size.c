/* An INT8 product with k = 1001. cuBLAS refuses leading dimensions that are not multiples of 4. */
#include "example.h"

#include <stdint.h>

enum { M = 256, N = 128, K = 1001 };

static int8_t a[M][K], b[N][K];
static int32_t c[N][M];

int main(void) {
    require_gpu();
    for (int l = 0; l < K; l++) {
        for (int i = 0; i < M; i++)
            a[i][l] = (int8_t)(rand() % 256 - 128);
        for (int j = 0; j < N; j++)
            b[j][l] = (int8_t)(rand() % 256 - 128);
    }
    void *gpu_a = copy_to_gpu(a, sizeof a);
    void *gpu_b = copy_to_gpu(b, sizeof b);
    void *gpu_c = copy_to_gpu(c, sizeof c);

    const int32_t alpha = 1, beta = 0;
    cublasHandle_t handle;
    CUBLAS(cublasCreate, &handle);
    CUBLAS(cublasGemmEx, handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &alpha, gpu_a, CUDA_R_8I, K,
           gpu_b, CUDA_R_8I, K, &beta, gpu_c, CUDA_R_32I, M, CUBLAS_COMPUTE_32I,
           CUBLAS_GEMM_DEFAULT);
    CUDA(cudaMemcpy(c, gpu_c, sizeof c, cudaMemcpyDeviceToHost));

    int wrong = 0;
    for (int j = 0; j < N; j++) {
        for (int i = 0; i < M; i++) {
            int32_t sum = 0;
            for (int l = 0; l < K; l++)
                sum += a[i][l] * b[j][l];
            wrong += c[j][i] != sum;
        }
    }
    return report(wrong, M * N);
}

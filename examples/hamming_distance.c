/* The Hamming distance from each of 100 queries to each of 1000 binary codes, as one 1-bit GEMM.
 * cuBLAS has no such type, so this runs only under the shim. */
#include "example.h"

#include <stdint.h>
#include <tcshim.h>

enum { CODES = 1000, QUERIES = 100, BITS = 1024, BYTES = BITS / 8 };

static uint8_t codes[CODES][BYTES], queries[QUERIES][BYTES];
static int32_t distances[QUERIES][CODES];

int main(void) {
    require_gpu();
    for (int byte = 0; byte < BYTES; byte++) {
        for (int code = 0; code < CODES; code++)
            codes[code][byte] = (uint8_t)rand();
        for (int query = 0; query < QUERIES; query++)
            queries[query][byte] = (uint8_t)rand();
    }
    void *gpu_codes = copy_to_gpu(codes, sizeof codes);
    void *gpu_queries = copy_to_gpu(queries, sizeof queries);
    void *gpu_distances = copy_to_gpu(distances, sizeof distances);

    /* k and the leading dimensions of the inputs count bits. */
    const cudaDataType bit = (cudaDataType)TCSHIM_R_1U;
    const int32_t alpha = 1, beta = 0;
    cublasHandle_t handle;
    CUBLAS(cublasCreate, &handle);
    CUBLAS(cublasGemmEx, handle, CUBLAS_OP_T, CUBLAS_OP_N, CODES, QUERIES, BITS, &alpha, gpu_codes,
           bit, BITS, gpu_queries, bit, BITS, &beta, gpu_distances, CUDA_R_32I, CODES,
           (cublasComputeType_t)TCSHIM_COMPUTE_XOR_POPC, CUBLAS_GEMM_DEFAULT);
    CUDA(cudaMemcpy(distances, gpu_distances, sizeof distances, cudaMemcpyDeviceToHost));

    int wrong = 0;
    for (int query = 0; query < QUERIES; query++) {
        for (int code = 0; code < CODES; code++) {
            int distance = 0;
            for (int byte = 0; byte < BYTES; byte++)
                distance += __builtin_popcount(codes[code][byte] ^ queries[query][byte]);
            wrong += distances[query][code] != distance;
        }
    }
    return report(wrong, QUERIES * CODES);
}

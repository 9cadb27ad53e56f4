/* What the examples share: error checks and copies. */
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#define CUDA(call) check_cuda(call, #call)
#define CUBLAS(function, ...) check_cublas(function(__VA_ARGS__), #function)

static inline void check_cuda(cudaError_t error, const char *call) {
    if (error != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

static inline void check_cublas(cublasStatus_t status, const char *function) {
    if (status != CUBLAS_STATUS_SUCCESS) {
        fprintf(stderr, "REFUSED: %s returned status %d%s\n", function, status,
                status == CUBLAS_STATUS_NOT_SUPPORTED ? ", not supported" : "");
        exit(EXIT_FAILURE);
    }
}

/* Exit status 77 means "skipped" to demo.sh, as it does to most test drivers. */
static inline void require_gpu(void) {
    int count;
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error != cudaSuccess) {
        fprintf(stderr, "No usable NVIDIA GPU: %s\n", cudaGetErrorString(error));
        exit(77);
    }
}

static inline void *copy_to_gpu(const void *host, size_t bytes) {
    void *device;
    CUDA(cudaMalloc(&device, bytes));
    CUDA(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    return device;
}

/* Prints the verdict and returns the exit status. */
static inline int report(int wrong, int total) {
    if (wrong)
        printf("WRONG: %d of %d elements\n", wrong, total);
    else
        printf("right: all %d elements\n", total);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

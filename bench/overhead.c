/* What the shim costs a program that does not need it:
 *
 *     LD_PRELOAD=$PWD/build/libtcshim.so build/bench/overhead
 *
 * Each figure is a median over rounds that alternate between the two ways. The control calls cuBLAS
 * both ways, and so shows the noise. */
#include "bench.h"

#include <alloca.h>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/wait.h>

enum { ROUNDS = 301, CALLS_PER_ROUND = 100, SIZE = 64 };

/* cuBLAS's time depends on where its stack lies in a page, and the shim's frame moves it. Rounds go
 * through the places, so that no one pair of them decides the figure. */
__attribute__((noinline)) static double time_round(int round, double (*time_ns)(bool),
                                                   bool with_shim) {
    enum { PAGE_BYTES = 4096, STEP_BYTES = 37 * 16 };
    volatile char *gap = alloca(1 + round * STEP_BYTES % PAGE_BYTES);
    *gap = 0;
    const double each = time_ns(with_shim);
    *gap = 0;
    return each;
}

static void compare(const char *name, double (*time_ns)(bool with_shim)) {
    double plain[ROUNDS], added[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        const bool shim_first = round % 2;
        const double first = time_round(round, time_ns, shim_first);
        const double second = time_round(round, time_ns, !shim_first);
        plain[round] = shim_first ? second : first;
        added[round] = shim_first ? first - second : second - first;
    }
    printf("%-24s %9.0f ns without the shim, %+8.0f ns with it\n", name, median(plain, ROUNDS),
           median(added, ROUNDS));
}

static double time_start(bool with_shim) {
    char preload[4096];
    snprintf(preload, sizeof preload, "LD_PRELOAD=%s", with_shim ? getenv("LD_PRELOAD") : "");
    const double start = now_ns();
    pid_t child;
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL},
                      (char *[]){preload, NULL}));
    waitpid(child, NULL, 0);
    return now_ns() - start;
}

static cublasHandle_t handle;
static cublasLtMatmulDesc_t operation;
static cublasLtMatrixLayout_t input, output;
static void *a, *d;
static const void *one, *zero;

/* Without the shim and with it. */
static __typeof__(cublasGemmEx) *gemms[2];
static __typeof__(cublasLtMatmul) *matmuls[2];

static double finish_round(double start) {
    const double each = (now_ns() - start) / CALLS_PER_ROUND;
    CHECK(cudaDeviceSynchronize());
    return each;
}

static double time_gemm_ex(bool with_shim) {
    __typeof__(cublasGemmEx) *gemm = gemms[with_shim];
    const double start = now_ns();
    for (int i = 0; i < CALLS_PER_ROUND; i++)
        CHECK(gemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, SIZE, SIZE, SIZE, one, a, CUDA_R_16F, SIZE, a,
                   CUDA_R_16F, SIZE, zero, d, CUDA_R_32F, SIZE, CUBLAS_COMPUTE_32F,
                   CUBLAS_GEMM_DEFAULT));
    return finish_round(start);
}

static double time_matmul(bool with_shim) {
    __typeof__(cublasLtMatmul) *matmul = matmuls[with_shim];
    const double start = now_ns();
    for (int i = 0; i < CALLS_PER_ROUND; i++)
        CHECK(matmul((cublasLtHandle_t)handle, operation, one, a, input, a, input, zero, d, output,
                     d, output, NULL, NULL, 0, NULL));
    return finish_round(start);
}

static void compare_matmul(const char *name, cudaDataType input_type, cudaDataType output_type,
                           cublasComputeType_t compute) {
    const cublasOperation_t transpose = CUBLAS_OP_T;
    CHECK(cublasLtMatmulDescCreate(&operation, compute, output_type));
    CHECK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                         sizeof transpose));
    CHECK(cublasLtMatrixLayoutCreate(&input, input_type, SIZE, SIZE, SIZE));
    CHECK(cublasLtMatrixLayoutCreate(&output, output_type, SIZE, SIZE, SIZE));
    compare(name, time_matmul);
}

int main(void) {
    if (!getenv("LD_PRELOAD")) {
        fputs("Run this with libtcshim.so in LD_PRELOAD.\n", stderr);
        return 2;
    }
    compare("starting /bin/true", time_start);
    if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) {
        puts("There is no GPU, so no calls were timed.");
        return 0;
    }
    CHECK(cudaMalloc(&a, SIZE * SIZE * sizeof(float)));
    CHECK(cudaMalloc(&d, SIZE * SIZE * sizeof(float)));
    CHECK(cudaMemset(a, 0, SIZE * SIZE * sizeof(float)));

    static const float float_one = 1;
    static const int int_one = 1, all_zero = 0;
    zero = &all_zero;
    one = &float_one;
    gemms[false] = gemms[true] = real_function("libcublas", CUBLAS_VER_MAJOR, "cublasGemmEx");
    compare("control", time_gemm_ex);
    gemms[true] = cublasGemmEx;
    matmuls[false] = real_function("libcublasLt", CUBLAS_VER_MAJOR, "cublasLtMatmul");
    matmuls[true] = cublasLtMatmul;
    compare("cublasGemmEx, FP16", time_gemm_ex);
    compare_matmul("cublasLtMatmul, FP16", CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    one = &int_one;
    compare_matmul("cublasLtMatmul, INT8", CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
    return 0;
}

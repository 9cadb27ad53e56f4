/* The host time of an eager call that cuBLAS refuses and the shim runs:
 *
 *     build/tcshim run -- build/bench/rescue
 *
 * "Beyond them" is the call's time less that of as many launches of an empty kernel. Only a row's
 * first call is put to cuBLAS, and only the first row's loads our kernels. The other figures are
 * medians over rounds. */
#include "bench.h"

#include <cublasLt.h>
#include <cublas_v2.h>

/* Odd leading dimensions, which cuBLAS refuses in INT8. */
enum { M = 131, N = 67, K = 259, BATCH = 2 };
enum { ROUNDS = 301, CALLS_PER_ROUND = 50, BUFFER_BYTES = 1 << 22 };

static const int32_t one = 1, zero = 0;
static CUstream stream;
static cublasHandle_t handle;
static cublasLtMatmulDesc_t operation;
static cublasLtMatrixLayout_t a_layout, b_layout, d_layout;
static cublasLtMatmulPreference_t preference;
static cublasLtMatmulHeuristicResult_t choice;
static void *input, *d, *workspace, *input_array, *d_array;

/* ---- The calls ---- */

static int gemm_through(__typeof__(cublasGemmEx) *function) {
    return function(handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &one, input, CUDA_R_8I, K, input,
                    CUDA_R_8I, K, &zero, d, CUDA_R_32I, M, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT);
}

static int gemm(void) {
    return gemm_through(cublasGemmEx);
}

static __typeof__(cublasGemmEx) *real_gemm;

static int refusal(void) {
    return gemm_through(real_gemm) == CUBLAS_STATUS_SUCCESS;
}

static int gemm_strided(void) {
    return cublasGemmStridedBatchedEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &one, input,
                                      CUDA_R_8I, K, (long long)M * K, input, CUDA_R_8I, K,
                                      (long long)N * K, &zero, d, CUDA_R_32I, M, (long long)M * N,
                                      BATCH, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT);
}

static int gemm_batched(void) {
    return cublasGemmBatchedEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &one, input_array,
                               CUDA_R_8I, K, input_array, CUDA_R_8I, K, &zero, d_array, CUDA_R_32I,
                               M, BATCH, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT);
}

static int matmul_with(const cublasLtMatmulAlgo_t *algorithm, size_t workspace_bytes) {
    return cublasLtMatmul((cublasLtHandle_t)handle, operation, &one, input, a_layout, input,
                          b_layout, &zero, d, d_layout, d, d_layout, algorithm,
                          workspace_bytes ? workspace : NULL, workspace_bytes, stream);
}

static int bare_matmul(void) {
    return matmul_with(NULL, 0);
}

static int heuristic(void) {
    int found;
    return cublasLtMatmulAlgoGetHeuristic((cublasLtHandle_t)handle, operation, a_layout, b_layout,
                                          d_layout, d_layout, preference, 1, &choice, &found);
}

static int chosen_matmul(void) {
    return matmul_with(&choice.algo, BUFFER_BYTES);
}

static CUfunction empty_kernel;
static __typeof__(cuLaunchKernel) *launch_kernel;

static int empty_launch(void) {
    return launch_kernel(empty_kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

/* ---- Measuring ---- */

static double host_us(int (*call)(void), int calls) {
    const double start = now_ns();
    for (int i = 0; i < calls; i++)
        CHECK(call());
    const double each = (now_ns() - start) / 1e3 / calls;
    CU(cuStreamSynchronize, stream);
    return each;
}

static double usual_host_us(int (*call)(void)) {
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        times[round] = host_us(call, CALLS_PER_ROUND);
    return median(times, ROUNDS);
}

static size_t count_launches(int (*call)(void)) {
    CUgraph graph;
    size_t nodes;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    CHECK(call());
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphGetNodes, graph, NULL, &nodes);
    CU(cuGraphDestroy, graph);
    return nodes;
}

static void report(const char *name, int (*call)(void)) {
    const double first_us = host_us(call, 1);
    const size_t launches = count_launches(call);
    /* In turns, since the host's speed drifts. */
    double each[ROUNDS], beyond[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        each[round] = host_us(call, CALLS_PER_ROUND);
        beyond[round] = each[round] - (double)launches * host_us(empty_launch, CALLS_PER_ROUND);
    }
    printf("%-42s %10.2f %8.2f %9zu %16.2f\n", name, first_us / 1e3, median(each, ROUNDS), launches,
           median(beyond, ROUNDS));
}

/* ---- Setting up ---- */

static void *zeros(void) {
    CUdeviceptr memory;
    CU(cuMemAlloc, &memory, BUFFER_BYTES);
    CU(cuMemsetD32Async, memory, 0, BUFFER_BYTES / 4, stream);
    return (void *)memory;
}

static void *array_of_halves(char *buffer) {
    void *array = zeros(), *const halves[BATCH] = {buffer, buffer + BUFFER_BYTES / 2};
    CU(cuMemcpyAsync, (CUdeviceptr)array, (CUdeviceptr)halves, sizeof halves, stream);
    CU(cuStreamSynchronize, stream);
    return array;
}

static void set_up_gpu(void) {
    static const char ptx[] = ".version 6.0\n.target sm_70\n.address_size 64\n"
                              ".visible .entry empty() { ret; }\n";
    CUmodule module;
    stream = open_gpu();
    CU(cuModuleLoadData, &module, ptx);
    CU(cuModuleGetFunction, &empty_kernel, module, "empty");
    launch_kernel = DRIVER_FUNCTION(cuLaunchKernel);
    input = zeros();
    d = zeros();
    workspace = zeros();
    input_array = array_of_halves(input);
    d_array = array_of_halves(d);
}

static void set_up_cublas(void) {
    const cublasOperation_t transpose = CUBLAS_OP_T;
    const uint64_t workspace_bytes = BUFFER_BYTES;
    real_gemm = real_function("libcublas", CUBLAS_VER_MAJOR, "cublasGemmEx");
    CHECK(cublasCreate(&handle));
    CHECK(cublasSetStream(handle, stream));
    CHECK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32I, CUDA_R_32I));
    CHECK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                         sizeof transpose));
    CHECK(cublasLtMatrixLayoutCreate(&a_layout, CUDA_R_8I, K, M, K));
    CHECK(cublasLtMatrixLayoutCreate(&b_layout, CUDA_R_8I, K, N, K));
    CHECK(cublasLtMatrixLayoutCreate(&d_layout, CUDA_R_32I, M, N, M));
    CHECK(cublasLtMatmulPreferenceCreate(&preference));
    CHECK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &workspace_bytes, sizeof workspace_bytes));
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    set_up_gpu();
    set_up_cublas();
    printf("%-42s %10s %8s %9s %16s\n", "INT8 TN, 131x67x259", "first, ms", "each, us", "launches",
           "beyond them, us");
    report("cublasGemmEx", gemm);
    report("cublasGemmStridedBatchedEx", gemm_strided);
    report("cublasGemmBatchedEx", gemm_batched);
    report("cublasLtMatmul, no algorithm or workspace", bare_matmul);
    report("cublasLtMatmulAlgoGetHeuristic", heuristic);
    report("cublasLtMatmul, with its answer", chosen_matmul);
    printf("A launch takes %.2f us.\n", usual_host_us(empty_launch));
    printf("cuBLAS takes %.2f us to refuse cublasGemmEx.\n", usual_host_us(refusal));
    return 0;
}

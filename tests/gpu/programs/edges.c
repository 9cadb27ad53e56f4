/* edges [NUMBER...]: small problems that between them reach every kernel, or only those with these
 * numbers. Each operand fills an allocation to its last byte, for compute-sanitizer to guard. */
#include "gemm.h"

/* cublasLt.h has these from CUDA 12.9 on. */
enum { A_SCALE_MODE = 31, B_SCALE_MODE = 32, D_OUT_SCALE_POINTER = 36, D_OUT_SCALE_MODE = 37 };
enum { VEC16_UE4M3 = 1, VEC32_UE8M0 = 2, VEC128_32F = 4 };

/* On two SMs, the large tiles pay off at sizes that a sanitizer gets through quickly. */
static void use_two_sms(cublasLtMatmulDesc_t operation, const struct gemm *g) {
    (void)g;
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, int32_t, 2);
}

static void *filled(cudaDataType type, int64_t count, int value) {
    void *data = allocate(bytes_of(type, count));
    fill(data, type, count, value);
    return data;
}

static void *unit_scales(int mode, int64_t rows, int64_t k) {
    const int64_t blocks = divide_up(k, 128), tile_column = 512 * divide_up(rows, 128);
    return mode == VEC128_32F    ? filled(CUDA_R_32F, rows * blocks, 1)
           : mode == VEC32_UE8M0 ? filled(CUDA_R_8U, tile_column * blocks, 127)
                                 : filled(CUDA_R_8F_E4M3, tile_column * divide_up(k, 64), 1);
}

static void set_scales(cublasLtMatmulDesc_t operation, const struct gemm *g, int mode) {
    SET(MatmulDesc, operation, (int)A_SCALE_MODE, int32_t, mode);
    SET(MatmulDesc, operation, (int)B_SCALE_MODE, int32_t, mode);
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, void *,
        unit_scales(mode, g->m, g->k));
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, void *,
        unit_scales(mode, g->n, g->k));
}

static void use_fp32_scales(cublasLtMatmulDesc_t operation, const struct gemm *g) {
    set_scales(operation, g, VEC128_32F);
}

static void use_mx_scales(cublasLtMatmulDesc_t operation, const struct gemm *g) {
    set_scales(operation, g, VEC32_UE8M0);
}

static void use_mx_scales_on_two_sms(cublasLtMatmulDesc_t operation, const struct gemm *g) {
    use_mx_scales(operation, g);
    use_two_sms(operation, g);
}

static void use_nvfp4_scales_on_two_sms(cublasLtMatmulDesc_t operation, const struct gemm *g) {
    set_scales(operation, g, VEC16_UE4M3);
    use_two_sms(operation, g);
}

static void sum_a(cublasLtMatmulDesc_t operation, const struct gemm *g) {
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, int32_t, CUBLASLT_EPILOGUE_BGRADA);
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, void *, allocate(4 * g->m));
}

static void keep_relu_mask(cublasLtMatmulDesc_t operation, const struct gemm *g) {
    const int64_t ld = round_up(g->m, 128);
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, int32_t, CUBLASLT_EPILOGUE_RELU_AUX);
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t, ld);
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, void *,
        allocate(ld / 8 * g->n));
}

static void quantise_d(cublasLtMatmulDesc_t operation, const struct gemm *g) {
    SET(MatmulDesc, operation, (int)D_OUT_SCALE_MODE, int32_t, VEC16_UE4M3);
    SET(MatmulDesc, operation, (int)D_OUT_SCALE_POINTER, void *,
        unit_scales(VEC16_UE4M3, g->n, g->m));
}

#define INTO_INT32(type, compute) LT_DIRECT, type, type, CUDA_R_32I, compute
#define INTO_FP32(type, compute) LT_DIRECT, type, type, CUDA_R_32F, compute

static const struct gemm kinds[] = {
    {INTO_INT32(CUDA_R_8I, CUBLAS_COMPUTE_32I), .transa = true, .describe = use_two_sms},
    {INTO_INT32(CUDA_R_8I, CUBLAS_COMPUTE_32I), .transb = true},
    {INTO_INT32(CUDA_R_4I, CUBLAS_COMPUTE_32I), .transa = true},
    {INTO_INT32(TCSHIM_R_1U, TCSHIM_COMPUTE_XOR_POPC), .transa = true},
    {INTO_FP32(CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F), .transa = true, .describe = use_two_sms},
    {INTO_FP32(CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F), .describe = use_fp32_scales},
    {INTO_FP32(CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F), .transa = true, .describe = use_mx_scales},
    {INTO_INT32(CUDA_R_8I, CUBLAS_COMPUTE_32I), .describe = use_two_sms},
    {INTO_FP32(CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F), .describe = use_two_sms},
    {INTO_FP32(CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F), .transa = true,
     .describe = use_mx_scales_on_two_sms},
    {INTO_FP32(R_4F_E2M1, CUBLAS_COMPUTE_32F), .transa = true,
     .describe = use_nvfp4_scales_on_two_sms},
    {INTO_FP32(CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32), .transb = true},
    {INTO_FP32(CUDA_R_16F, CUBLAS_COMPUTE_32F), .describe = sum_a},
    {INTO_FP32(CUDA_R_16BF, CUBLAS_COMPUTE_32F_PEDANTIC), .transb = true},
    {INTO_FP32(CUDA_R_16BF, CUBLAS_COMPUTE_32F), .describe = keep_relu_mask},
    {INTO_INT32(CUDA_R_8I, CUBLAS_COMPUTE_32I), .batch = 3},
    {INTO_INT32(CUDA_R_8I, CUBLAS_COMPUTE_32I), .transb = true, .a_order = CUBLASLT_ORDER_COL32,
     .b_order = CUBLASLT_ORDER_COL4_4R2_8C},
    {INTO_INT32(CUDA_R_8I, CUBLAS_COMPUTE_32I), .transb = true, .a_order = CUBLASLT_ORDER_COL32,
     .b_order = CUBLASLT_ORDER_COL32_2R_4R4},
    {LT_DIRECT, CUDA_R_8F_E4M3, CUDA_R_8F_E4M3, R_4F_E2M1, CUBLAS_COMPUTE_32F, .transa = true,
     .describe = quantise_d},
};

static const int64_t shapes[][3] = {
    {131, 67, 259},   {67, 5, 259},      {9, 7, 9001},     {1031, 3, 259},    {1031, 3, 288},
    {31, 65, 144},    {63, 67, 272},     {127, 67, 272},   {255, 67, 272},    {255, 127, 528},
    {255, 255, 528},  {511, 63, 1040},   {511, 127, 1040}, {511, 255, 1040},  {127, 511, 1040},
    {511, 511, 2064}, {1023, 1023, 272}, {127, 1023, 272}, {127, 2047, 1040}, {63, 127, 528},
    {127, 767, 144},  {191, 383, 272},   {240, 31, 272},   {112, 127, 272},   {496, 255, 1040},
    {511, 31, 1056},
};

/* Each element of D is k. Its block's scale brings that to FP4's largest code. */
static void check_result(const struct gemm *g, int64_t count) {
    const int bits = bits_of(g->d_type);
    const uint32_t wanted = g->d_type == R_4F_E2M1 ? 7 : code_of(g->d_type, g->k);
    uint32_t *d = malloc(4 * count);
    CHECK(cudaMemcpy(d, g->d, bytes_of(g->d_type, count), cudaMemcpyDeviceToHost));
    for (int64_t at = 0; at < count * bits; at += bits)
        REQUIRE((d[at / 32] >> at % 32 & ~0U >> (32 - bits)) == wanted);
    free(d);
}

/* A is ones and B is ones, or zeros under XOR. */
static void run(const struct lane *lane, size_t number) {
    struct gemm g = kinds[number % COUNT(kinds)];
    const int64_t *shape = shapes[number / COUNT(kinds)];
    g.m = shape[0];
    g.n = shape[1];
    g.k = shape[2];
    g.batch = g.batch ?: 1;
    g.a_stride = elements_of(g.a_order, g.m, g.k);
    g.b_stride = elements_of(g.b_order, g.n, g.k);
    const int64_t count = g.batch * g.m * g.n;
    g.a = filled(g.a_type, g.batch * g.a_stride, 1);
    g.b = filled(g.b_type, g.batch * g.b_stride, g.compute != TCSHIM_COMPUTE_XOR_POPC);
    /* FP4 is stored by atomics on whole words. */
    g.d = filled(g.d_type, round_up(count, 32 / bits_of(g.d_type)), 0);
    CHECK(multiply(lane, &g));
    check_result(&g, count);
}

int main(int count, char **arguments) {
    struct lane lane = {0};
    CHECK(cudaFree(NULL));
    CHECK(cublasLtCreate(&lane.lt));
    printf("kinds=%zu\n", COUNT(kinds));
    for (int i = 1; i < count; i++)
        run(&lane, atoi(arguments[i]));
    for (size_t number = 0; count == 1 && number < COUNT(kinds) * COUNT(shapes); number++)
        run(&lane, number);
    return 0;
}

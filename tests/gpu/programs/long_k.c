/* long_k SHAPES SEED: looks for sums that lose their end. A is all ones and B is zero but for its
 * last k, so every element of D is exactly 1 in any type. Prints each shape that fails. */
#include "gemm.h"

enum { MOST_ROWS = 1024, MOST_K = 70000, MOST_BATCH = 3, MOST_WORKSPACE = 32 << 20 };

static const struct kind {
    const char *name;
    cudaDataType in, out;
    cublasComputeType_t compute;
    enum entry first, last;
} kinds[] = {
    {"f16>f32", CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, LT, SGEMM_EX},
    {"f16>f16", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, LT, SGEMM_EX},
    {"bf16>f32", CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, LT, SGEMM_EX},
    {"bf16>bf16", CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, LT, SGEMM_EX},
    {"half", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, LT, BATCHED},
    {"half", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, HGEMM, HGEMM_STRIDED},
    {"e4m3>f32", CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F, LT, LT_DIRECT},
    {"e4m3>bf16", CUDA_R_8F_E4M3, CUDA_R_16BF, CUBLAS_COMPUTE_32F, LT, EX},
    {"tf32", CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, LT, BATCHED},
};

static uint64_t seed;

static int64_t below(int64_t limit) {
    return random_below(&seed, limit);
}

/* Mostly whole stages for each of some splits, and a remainder below the number of splits. */
static int64_t draw_k(int64_t stage) {
    const int64_t aligned = stage / 8, splits = 2 + below(below(4) ? 131 : 320);
    const int64_t whole = splits * stage * (1 + below(MOST_K / (splits * (stage + 1))));
    switch (below(8)) {
    case 0: return 1024 + below(MOST_K - 1024);
    case 1: return 1024 + below(MOST_K - 1024) / aligned * aligned;
    case 2:
    case 3: return whole + below(splits) / aligned * aligned;
    default: return whole + (splits > aligned ? aligned * (1 + below(splits > stage ? 3 : 1)) : 0);
    }
}

static int64_t draw_rows(void) {
    return 16 * (1 + below(below(4) ? 8 : below(8) ? 20 : MOST_ROWS / 16));
}

static struct gemm draw(const struct kind *kind) {
    struct gemm g = {.a_type = kind->in, .b_type = kind->in, .d_type = kind->out, .batch = 1};
    g.compute = kind->compute;
    g.entry = kind->first + below(kind->last - kind->first + 1);
    /* cuBLAS runs FP8 only as TN. */
    g.transa = bits_of(kind->in) == 8 || below(2);
    g.transb = bits_of(kind->in) != 8 && below(2);
    g.m = draw_rows();
    g.n = below(8) ? draw_rows() : 1 + below(64);
    g.k = draw_k(1024 / bits_of(kind->in));
    if (g.entry == STRIDED || g.entry == BATCHED || g.entry == HGEMM_STRIDED ||
        (g.entry == LT && !below(4)))
        g.batch += below(MOST_BATCH);
    return g;
}

/* Makes B's last k ones, for the length of one call. */
static cublasStatus_t multiply_by_last_k(const struct lane *lane, const struct gemm *g) {
    const size_t size = bytes_of(g->b_type, 1), pitch = g->transb ? size : g->k * size;
    char *last = (char *)g->b + (g->k - 1) * size * (g->transb ? g->n : 1);
    CHECK(cudaMemcpy2DAsync(last, pitch, g->a, size, size, g->n, cudaMemcpyDeviceToDevice,
                            lane->stream));
    const cublasStatus_t status = multiply(lane, g);
    CHECK(cudaMemset2DAsync(last, pitch, 0, size, g->n, lane->stream));
    return status;
}

static bool is_right(const struct lane *lane, const struct gemm *g, char *host) {
    const size_t size = bytes_of(g->d_type, 1), bytes = size * g->m * g->n * g->batch;
    CHECK(cudaMemsetAsync(g->d, 0xff, bytes, lane->stream));
    const cublasStatus_t status = multiply_by_last_k(lane, g);
    CHECK(cudaMemcpyAsync(host, g->d, bytes, cudaMemcpyDeviceToHost, lane->stream));
    CHECK(cudaStreamSynchronize(lane->stream));
    const uint32_t one = code_of(g->d_type, 1);
    if (status != CUBLAS_STATUS_SUCCESS)
        printf("status=%d ", status);
    return !status && !memcmp(host, &one, size) && !memcmp(host, host + size, bytes - size);
}

int main(int count, char **arguments) {
    REQUIRE(count == 3);
    const int shapes = atoi(arguments[1]);
    seed = atoi(arguments[2]);
    const size_t input_bytes = (size_t)4 * MOST_ROWS * (MOST_K + 1024);
    const size_t output_bytes = (size_t)4 * MOST_ROWS * MOST_ROWS * MOST_BATCH;
    void *a = allocate(input_bytes), *b = allocate(input_bytes), *d = allocate(output_bytes), *host;
    CHECK(cudaMallocHost(&host, output_bytes));
    CHECK(cudaMemset(b, 0, input_bytes));
    struct lane lane = open_lane(new_stream());
    lane.workspace = allocate(MOST_WORKSPACE);

    int done = 0, failed = 0;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        fill(a, kinds[i].in, (int64_t)MOST_ROWS * (MOST_K + 1024), 1);
        for (; done < shapes * (int)(i + 1) / (int)COUNT(kinds); done++) {
            struct gemm g = draw(&kinds[i]);
            g.a = a;
            g.b = b;
            g.d = d;
            lane.workspace_bytes = MOST_WORKSPACE >> (below(2) ? 0 : below(6));
            if (is_right(&lane, &g, host))
                continue;
            failed++;
            printf("%s entry=%d op=%c%c m=%ld n=%ld k=%ld batch=%ld workspace=%zu\n", kinds[i].name,
                   g.entry, "NT"[g.transa], "NT"[g.transb], g.m, g.n, g.k, g.batch,
                   lane.workspace_bytes);
        }
    }
    printf("%d of %d shapes failed\n", failed, done);
    return failed > 0;
}

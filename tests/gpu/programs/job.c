#include "job.h"

#define INTEGERS(type) type, type, CUDA_R_32I, CUBLAS_COMPUTE_32I
#define FLOATS(a, b) a, b, CUDA_R_32F, CUBLAS_COMPUTE_32F

/* Every one needs scratch memory, to pack an operand or to split k. */
static const struct gemm kinds[JOB_KINDS] = {
    {EX, INTEGERS(CUDA_R_8U), .m = 131, .n = 67, .k = 259, .batch = 1},
    {LT_DIRECT, INTEGERS(CUDA_R_4I), .transb = true, .m = 70, .n = 150, .k = 98, .batch = 1},
    {LT, FLOATS(CUDA_R_16F, CUDA_R_16BF), .transa = true, .m = 67, .n = 75, .k = 93, .batch = 1},
    {EX, INTEGERS(CUDA_R_8I), .transa = true, .m = 75, .n = 81, .k = 131, .batch = 1},
    {LT, INTEGERS(CUDA_R_8I), .m = 301, .n = 5, .k = 259, .batch = 1},
    {STRIDED, INTEGERS(CUDA_R_8I), .transb = true, .m = 67, .n = 69, .k = 35, .batch = 3},
    {LT, FLOATS(CUDA_R_8F_E4M3, CUDA_R_8F_E4M3), .m = 131, .n = 67, .k = 75, .batch = 1},
    {EX_64, INTEGERS(CUDA_R_8U), .transa = true, .m = 9, .n = 7, .k = 9001, .batch = 1},
};

/* Draws numbers from 0 to 2, and puts them on the GPU. */
static uint8_t *draw(cudaDataType type, int64_t count, uint64_t *seed, void **device) {
    const size_t bytes = bytes_of(type, count);
    uint8_t *values = calloc(count, 1);
    uint32_t *words = calloc(bytes / 4 + 1, 4);
    for (int64_t i = 0, bit = 0; i < count; i++, bit += bits_of(type)) {
        values[i] = random_below(seed, 3);
        words[bit / 32] |= code_of(type, values[i]) << bit % 32;
    }
    *device = allocate(bytes);
    CHECK(cudaMemcpy(*device, words, bytes, cudaMemcpyHostToDevice));
    free(words);
    return values;
}

static int32_t dot(const struct gemm *g, const uint8_t *a, const uint8_t *b, int64_t i, int64_t j) {
    int32_t sum = 0;
    for (int64_t l = 0; l < g->k; l++)
        sum +=
            a[g->transa ? l + i * g->k : i + l * g->m] * b[g->transb ? j + l * g->n : l + j * g->k];
    return sum;
}

struct job new_job(int number) {
    struct gemm g = kinds[number % JOB_KINDS];
    g.accumulates = true;
    g.a_stride = g.m * g.k;
    g.b_stride = g.n * g.k;
    uint64_t seed = number;
    uint8_t *a = draw(g.a_type, g.batch * g.a_stride, &seed, &g.a);
    uint8_t *b = draw(g.b_type, g.batch * g.b_stride, &seed, &g.b);
    const int64_t count = g.batch * g.m * g.n;
    int32_t *product = malloc(4 * count);
    for (int64_t at = 0; at < count; at++) {
        const int64_t entry = at / (g.m * g.n);
        product[at] =
            dot(&g, a + entry * g.a_stride, b + entry * g.b_stride, at % g.m, at / g.m % g.n);
    }
    free(a);
    free(b);
    g.d = allocate(4 * count);
    CHECK(cudaMemset(g.d, 0, 4 * count));
    CHECK(cudaStreamSynchronize(NULL));
    return (struct job){g, product};
}

void run_job(const struct lane *lane, const struct job *job) {
    CHECK(multiply(lane, &job->gemm));
}

void check_job(cudaStream_t stream, const struct job *job, int runs) {
    const struct gemm *g = &job->gemm;
    const int64_t count = g->batch * g->m * g->n;
    uint32_t d[count];
    CHECK(cudaMemcpyAsync(d, g->d, sizeof d, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    for (int64_t at = 0; at < count; at++) {
        const uint32_t right = code_of(g->d_type, runs * job->product[at]);
        if (d[at] == right)
            continue;
        fprintf(stderr, "m=%ld n=%ld k=%ld, %d runs: element %ld is %#x, not %#x\n", g->m, g->n,
                g->k, runs, at, d[at], right);
        exit(EXIT_FAILURE);
    }
}

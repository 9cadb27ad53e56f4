/* Operands past 2^31 elements, and sizes past the limits of a grid. A and B are ones but for a 2 in
 * their very last place. Prints the GPU memory that each call took. */
#include "gemm.h"

enum { WINDOW = 1 << 20 };

#define BYTES STRIDED, CUDA_R_8U, CUDA_R_8U, CUDA_R_32F, CUBLAS_COMPUTE_32F

static const struct gemm problems[] = {
    /* An input of over 4 GiB: as it lies, packed in panels, and read by the skinny kernel. */
    {BYTES, .transa = true, .m = 131112, .n = 72, .k = 32800, .batch = 1},
    {BYTES, .m = 170003, .n = 72, .k = 32801, .batch = 1},
    {BYTES, .transa = true, .transb = true, .m = 72, .n = 131113, .k = 32801, .batch = 1},
    {BYTES, .m = 131113, .n = 4, .k = 32801, .batch = 1},
    {BYTES, .m = 1031, .n = 72, .k = 1031, .batch = 4100},
    /* An output of over 2^31 elements. */
    {BYTES, .m = 46349, .n = 46351, .k = 24, .batch = 1},
    /* Over 65535 batch entries or tiles. */
    {BYTES, .m = 9, .n = 5, .k = 33, .batch = 140001},
    {BYTES, .transa = true, .m = 72, .n = 72, .k = 32, .batch = 70001},
    {BYTES, .m = 40000003, .n = 3, .k = 5, .batch = 1},
    {BYTES, .m = 65, .n = 17000003, .k = 8, .batch = 1},
    {BYTES, .m = 3, .n = 40000003, .k = 5, .batch = 1},
    {BYTES, .transa = true, .m = 8, .n = 8, .k = 16000003, .batch = 1},
};

static void *new_input(int64_t count) {
    char *data = allocate(count);
    CHECK(cudaMemset(data, 1, count - 1));
    CHECK(cudaMemset(data + count - 1, 2, 1));
    return data;
}

static void check_window(const struct gemm *g, int64_t first, int64_t count) {
    static float d[WINDOW];
    CHECK(cudaMemcpy(d, (float *)g->d + first, 4 * count, cudaMemcpyDeviceToHost));
    for (int64_t at = first; at < first + count; at++) {
        const bool in_last_entry = at >= (g->batch - 1) * g->m * g->n;
        const int a = 1 + (in_last_entry && at % g->m == g->m - 1);
        const int b = 1 + (in_last_entry && at / g->m % g->n == g->n - 1);
        REQUIRE(d[at - first] == (float)(g->k - 1 + a * b));
    }
}

/* Both ends element by element, and all of it by its least and largest element. */
static void check_output(const struct lane *lane, const struct gemm *g, int64_t count) {
    const int64_t window = count < WINDOW ? count : WINDOW, piece = 1 << 30;
    check_window(g, 0, window);
    check_window(g, count - window, window);
    for (int64_t first = 0; first < count; first += piece) {
        const int length = count - first < piece ? count - first : piece;
        int least, largest;
        CHECK(cublasIsamin(lane->handle, length, (float *)g->d + first, 1, &least));
        CHECK(cublasIsamax(lane->handle, length, (float *)g->d + first, 1, &largest));
        check_window(g, first + least - 1, 1);
        check_window(g, first + largest - 1, 1);
    }
}

int main(void) {
    const struct lane lane = open_lane(NULL);
    if (free_gpu_bytes() < (int64_t)10 << 30) {
        puts("too little memory");
        return 0;
    }
    for (size_t i = 0; i < COUNT(problems); i++) {
        struct gemm g = problems[i];
        const int64_t count = g.batch * g.m * g.n;
        g.a_stride = g.m * g.k;
        g.b_stride = g.n * g.k;
        g.a = new_input(g.batch * g.a_stride);
        g.b = new_input(g.batch * g.b_stride);
        g.d = allocate(4 * count);
        CHECK(cudaMemset(g.d, 0, 4 * count));

        /* A pool gives memory back only when the program waits. */
        const int64_t before = free_gpu_bytes();
        CHECK(multiply(&lane, &g));
        printf("took=%ld\n", before - free_gpu_bytes());
        check_output(&lane, &g, count);
        CHECK(cudaFree(g.a) || cudaFree(g.b) || cudaFree(g.d));
    }
    return 0;
}

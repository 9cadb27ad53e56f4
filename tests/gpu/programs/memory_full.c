/* Rescued calls with the GPU's memory nearly full, then full, then free again. */
#include "job.h"

enum { JOBS = 3, MOST_BLOCKS = 4096, ROOM_FOR_CODE = 24 << 20 };

static void *blocks[MOST_BLOCKS];
static int block_count;

static void take_all_memory(void) {
    for (size_t bytes = (size_t)1 << 36; bytes >= 1 << 16; bytes /= 2)
        while (block_count < MOST_BLOCKS && cudaMalloc(&blocks[block_count], bytes) == cudaSuccess)
            block_count++;
    REQUIRE(cudaGetLastError() == cudaErrorMemoryAllocation);
}

static void run_and_check(const struct lane *lane, const struct job jobs[JOBS], const char *phase) {
    static int runs;
    runs++;
    fprintf(stderr, "memory is %s\n", phase);
    for (int i = 0; i < JOBS; i++) {
        run_job(lane, &jobs[i]);
        check_job(lane->stream, &jobs[i], runs);
    }
}

int main(void) {
    const struct lane lane = open_lane(new_stream());
    const struct job jobs[JOBS] = {new_job(0), new_job(1), new_job(2)};

    /* The driver cannot load any program's kernels into no memory at all. */
    void *room = allocate(ROOM_FOR_CODE);
    take_all_memory();
    CHECK(cudaFree(room));
    run_and_check(&lane, jobs, "nearly full");

    take_all_memory();
    run_and_check(&lane, jobs, "full");

    while (block_count)
        CHECK(cudaFree(blocks[--block_count]));
    run_and_check(&lane, jobs, "free");
    return 0;
}

/* Many threads make rescued calls, each on a stream and handles of its own. Prints the host and GPU
 * memory in use after each round. */
#include "job.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 16, ROUNDS = 5, RUNS_A_ROUND = 157, WORKSPACE_BYTES = 1 << 20 };

static pthread_barrier_t barrier;

static void print_memory(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    printf("host_used=%ld gpu_free=%ld\n", pages * getpagesize(), free_gpu_bytes());
}

static void *work(void *argument) {
    const int thread = *(const int *)argument;
    struct lane lane = open_lane(new_stream());
    if (thread % 2) {
        lane.workspace = allocate(WORKSPACE_BYTES);
        lane.workspace_bytes = WORKSPACE_BYTES;
    }
    struct job jobs[JOB_KINDS];
    for (int i = 0; i < JOB_KINDS; i++)
        jobs[i] = new_job(thread * (JOB_KINDS + 1) + i);

    pthread_barrier_wait(&barrier); /* so that the first calls race */
    for (int round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < RUNS_A_ROUND * JOB_KINDS; i++)
            run_job(&lane, &jobs[i % JOB_KINDS]);
        for (int i = 0; i < JOB_KINDS; i++)
            check_job(lane.stream, &jobs[i], round * RUNS_A_ROUND);
        pthread_barrier_wait(&barrier);
        if (thread == 0)
            print_memory();
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    int numbers[THREADS];
    CHECK(pthread_barrier_init(&barrier, NULL, THREADS));
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK(pthread_create(&threads[i], NULL, work, &numbers[i]));
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL));
    return 0;
}

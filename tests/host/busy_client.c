/* busy_client SCENARIO: drives the whole host side, on stand_in_driver.c and the stand-in cuBLAS.
 * Every scenario ends with the thread's CUDA state as it was, or aborts. */
#include "cublas_abi.h"
#include "problem.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int gemm_function(void *, int, int, int, int, int, const void *, const void *, int, int,
                          const void *, int, int, const void *, void *, int, int, int, int);
gemm_function cublasGemmEx;
int cublasLtMatmulDescCreate(void **, int, int), cublasLtMatmulDescDestroy(void *);
int cublasLtMatrixLayoutCreate(void **, int, uint64_t, uint64_t, int64_t);
int cublasLtMatrixLayoutDestroy(void *);
int cublasLtMatmulPreferenceCreate(void **), cublasLtMatmulPreferenceDestroy(void *);
int cublasLtMatmulAlgoGetHeuristic(void *, void *, void *, void *, void *, void *, void *, int,
                                   struct heuristic_result *, int *);
int cublasLtMatmul(void *, void *, const void *, const void *, void *, const void *, void *,
                   const void *, const void *, void *, void *, void *, const void *, void *, size_t,
                   void *);

int cuCtxPushCurrent_v2(void *), cuCtxPopCurrent_v2(void), cuDevicePrimaryCtxReset_v2(void);
int cuStreamCreate(void **), cuStreamDestroy_v2(void *);
int cuStreamBeginCapture_v2(void *), cuStreamEndCapture(void *, void **), cuGraphDestroy(void *);
extern atomic_long stand_in_bytes_held, stand_in_launches, stand_in_module_loads;
extern __thread int stand_in_capture_mode, stand_in_context_depth;

enum { THREADS = 8, CALLS_A_THREAD = 250, LARGEST = 511 };

/* As in stand_in_blas.c, and the operands after it. */
struct caller {
    void *stream;
    int pointer_mode, math_mode;
    _Alignas(16) char inputs[LARGEST * LARGEST], output[4 * LARGEST * LARGEST];
};

/* The thread is left with no context, as one that has only been handed a stream. */
static struct caller *new_caller(void) {
    struct caller *caller = calloc(1, sizeof *caller);
    cuCtxPushCurrent_v2(caller);
    cuStreamCreate(&caller->stream);
    cuCtxPopCurrent_v2();
    return caller;
}

static void free_caller(struct caller *caller) {
    assert(stand_in_capture_mode == 0 && stand_in_context_depth == 0);
    cuStreamDestroy_v2(caller->stream);
    free(caller);
}

/* NN, so that our kernels need scratch. The stand-in refuses INT8 and accepts FP16. */
static int call(gemm_function *function, struct caller *caller, int type, int m, int n, int k) {
    const int32_t one = 1, zero = 0;
    const bool is_int8 = type == TYPE_I8;
    return function(caller, OP_N, OP_N, m, n, k, &one, caller->inputs, type, m, caller->inputs,
                    type, k, &zero, caller->output, is_int8 ? TYPE_I32 : TYPE_F32, m,
                    is_int8 ? COMPUTE_32I : COMPUTE_32F, GEMM_DEFAULT);
}

static int rescued(struct caller *caller, int size) {
    return call(cublasGemmEx, caller, TYPE_I8, size, size, size);
}

static int rescued_through_lt(struct caller *caller, int size) {
    void *operation, *in, *out, *wishes;
    cublasLtMatmulDescCreate(&operation, COMPUTE_32I, TYPE_I32);
    cublasLtMatrixLayoutCreate(&in, TYPE_I8, size, size, size);
    cublasLtMatrixLayoutCreate(&out, TYPE_I32, size, size, size);
    cublasLtMatmulPreferenceCreate(&wishes);
    struct heuristic_result choice;
    const int32_t one = 1, zero = 0;
    int found, status = cublasLtMatmulAlgoGetHeuristic(caller, operation, in, in, out, out, wishes,
                                                       1, &choice, &found);
    if (status == STATUS_SUCCESS)
        status = cublasLtMatmul(caller, operation, &one, caller->inputs, in, caller->inputs, in,
                                &zero, caller->output, out, caller->output, out, &choice.algorithm,
                                NULL, 0, caller->stream);
    cublasLtMatmulPreferenceDestroy(wishes);
    cublasLtMatrixLayoutDestroy(in);
    cublasLtMatrixLayoutDestroy(out);
    cublasLtMatmulDescDestroy(operation);
    return status;
}

static void *captured(struct caller *caller, int first_size, int last_size) {
    void *graph;
    cuStreamBeginCapture_v2(caller->stream);
    for (int size = first_size; size <= last_size; size++)
        assert(rescued(caller, size) == STATUS_SUCCESS);
    cuStreamEndCapture(caller->stream, &graph);
    return graph;
}

static atomic_int threads_started;

/* No two calls have one shape, so that the log's tables fill up. */
static void *make_every_kind_of_call(void *barrier) {
    struct caller *caller = new_caller();
    const int thread = threads_started++;
    pthread_barrier_wait(barrier);
    gemm_function *looked_up = dlsym(RTLD_DEFAULT, "cublasGemmEx");
    for (int i = 1; i <= CALLS_A_THREAD; i++) {
        assert(call(looked_up, caller, TYPE_I8, 1 + thread, 1 + i % 16, 1 + i / 16) == 0);
        assert(call(cublasGemmEx, caller, TYPE_F16, 8, 8, 64) == STATUS_SUCCESS);
        assert(call(cublasGemmEx, caller, TYPE_I8, -i, 8, 8) == STATUS_INVALID_VALUE);
        assert(rescued_through_lt(caller, 9) == STATUS_SUCCESS);
        if (i % 10 == 0)
            cuGraphDestroy(captured(caller, 70, 71));
    }
    free_caller(caller);
    return NULL;
}

/* CUDA fails in the child of a process that uses it. The call must come back all the same. */
static void fork_and_call(struct caller *caller) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(rescued(caller, 9) == STATUS_NOT_SUPPORTED ? 0 : 1);
    }
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static void run_threads(struct caller *caller, int forks) {
    pthread_t threads[THREADS];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, make_every_kind_of_call, &barrier);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < forks; i++)
        fork_and_call(caller);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert(rescued(caller, 9) == STATUS_SUCCESS);
}

static void threads(struct caller *caller) {
    run_threads(caller, 0);
}

static void forks(struct caller *caller) {
    run_threads(caller, 50);
}

static void three_calls(struct caller *caller) {
    for (int i = 0; i < 3; i++)
        printf("status=%d\n", rescued(caller, LARGEST));
    printf("status=%d\n", call(cublasGemmEx, caller, TYPE_F16, 8, 8, 64));
}

static void reset(struct caller *caller) {
    assert(rescued(caller, 99) == STATUS_SUCCESS);
    cuDevicePrimaryCtxReset_v2();
    assert(rescued(caller, 99) == STATUS_SUCCESS);
}

static void graphs(struct caller *caller) {
    void *largest_call = captured(caller, LARGEST, LARGEST);
    const long for_one = stand_in_bytes_held;
    void *growing_calls = captured(caller, 1, LARGEST);
    const long for_both = stand_in_bytes_held;
    assert(rescued(caller, 99) == STATUS_SUCCESS);
    printf("for_one=%ld for_many=%ld lost=%ld\n", for_one, for_both - for_one,
           for_both - stand_in_bytes_held);
    cuGraphDestroy(largest_call);
    cuGraphDestroy(growing_calls);
    assert(rescued(caller, 99) == STATUS_SUCCESS);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(struct caller *);
    } scenarios[] = {{"threads", threads},
                     {"forks", forks},
                     {"three_calls", three_calls},
                     {"reset", reset},
                     {"graphs", graphs}};
    struct caller *caller = new_caller();
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(arguments[1], scenarios[i].name) == 0)
            scenarios[i].run(caller);
    free_caller(caller);
    printf("held=%ld launches=%ld loads=%ld\n", stand_in_bytes_held, stand_in_launches,
           stand_in_module_loads);
    return 0;
}

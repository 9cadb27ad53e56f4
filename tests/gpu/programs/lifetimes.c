/* lifetimes SCENARIO: rescued calls while contexts, threads, processes and graphs come and go. */
#include "job.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

/* One job of each kind on one lane. */
struct workload {
    struct lane lane;
    struct job jobs[JOB_KINDS];
};

static struct workload new_workload(cudaStream_t stream) {
    static _Atomic int made;
    struct workload w = {.lane = open_lane(stream)};
    const int first = JOB_KINDS * made++;
    for (int i = 0; i < JOB_KINDS; i++)
        w.jobs[i] = new_job(first + i);
    return w;
}

static void run_all(const struct workload *w) {
    for (int i = 0; i < JOB_KINDS; i++)
        run_job(&w->lane, &w->jobs[i]);
}

static void check_all(const struct workload *w, int runs) {
    for (int i = 0; i < JOB_KINDS; i++)
        check_job(w->lane.stream, &w->jobs[i], runs);
}

static cudaGraph_t capture(const struct workload *w) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(w->lane.stream, cudaStreamCaptureModeGlobal));
    run_all(w);
    CHECK(cudaStreamEndCapture(w->lane.stream, &graph));
    return graph;
}

/* The graph is destroyed: the executable must keep alive all that it needs. */
static cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

/* Leaves a graph alive, and so its scratch memory. */
static void work_and_leave_a_graph(void) {
    const struct workload w = new_workload(new_stream());
    run_all(&w);
    CHECK(cudaGraphLaunch(instantiate(capture(&w)), w.lane.stream));
    check_all(&w, 2);
    close_lane(&w.lane);
}

static void contexts(void) {
    CHECK(cudaFree(NULL));
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context[2], *current;
    int (*create)(void **, unsigned, int) = dlsym(driver, "cuCtxCreate_v2");
    int (*destroy)(void *) = dlsym(driver, "cuCtxDestroy_v2");
    int (*set_current)(void *) = dlsym(driver, "cuCtxSetCurrent");
    int (*get_current)(void **) = dlsym(driver, "cuCtxGetCurrent");

    struct workload w[2];
    CHECK(get_current(&context[0]));
    w[0] = new_workload(new_stream());
    /* A new context tends to get the address of the one before it. */
    for (int generation = 1; generation <= 2; generation++) {
        CHECK(create(&context[1], 0, 0));
        w[1] = new_workload(new_stream());
        for (int turn = 0; turn < 4; turn++) {
            CHECK(set_current(context[turn % 2]));
            run_all(&w[turn % 2]);
            REQUIRE(!get_current(&current) && current == context[turn % 2]);
        }
        check_all(&w[1], 2);
        close_lane(&w[1].lane);
        CHECK(destroy(context[1]));
        CHECK(set_current(context[0]));
        check_all(&w[0], 2 * generation);
    }
}

static void reset(void) {
    work_and_leave_a_graph();
    CHECK(cudaDeviceReset());
    work_and_leave_a_graph();
}

/* The GEMM may be the thread's first CUDA call, so that it has no context yet. */
static void *work_in_thread(void *workload) {
    for (int i = 0; i < 20; i++)
        run_all(workload);
    check_all(workload, 20);
    return NULL;
}

static void default_streams(void) {
    struct workload w[] = {new_workload(cudaStreamPerThread), new_workload(cudaStreamPerThread),
                           new_workload(NULL), new_workload(new_stream())};
    pthread_t threads[COUNT(w)];
    for (size_t i = 0; i < COUNT(w); i++)
        CHECK(pthread_create(&threads[i], NULL, work_in_thread, &w[i]));
    for (size_t i = 0; i < COUNT(w); i++)
        CHECK(pthread_join(threads[i], NULL));
}

static void wait_for_success(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* CUDA works in a child only if the parent had not started it. */
static void forks(void) {
    const pid_t early = fork();
    const struct workload w = new_workload(new_stream());
    run_all(&w);
    const pid_t late = fork();
    if (late == 0)
        _exit(0);
    run_all(&w);
    check_all(&w, 2);
    wait_for_success(late);
    if (early != 0)
        wait_for_success(early);
}

static void exit_in_flight(void) {
    const struct workload w = new_workload(new_stream());
    cudaGraphExec_t executable = instantiate(capture(&w));
    for (int i = 0; i < 100; i++)
        CHECK(cudaGraphLaunch(executable, w.lane.stream));
    run_all(&w);
    CHECK(cudaGraphExecDestroy(executable));
}

/* All are captured on one stream, as frameworks do, and each is replayed on its own. */
static void concurrent_graphs(void) {
    enum { GRAPHS = 4, REPLAYS = 50 };
    cudaStream_t capturing = new_stream();
    struct workload w[GRAPHS];
    cudaGraphExec_t executables[GRAPHS];
    for (int i = 0; i < GRAPHS; i++) {
        w[i] = new_workload(capturing);
        executables[i] = instantiate(capture(&w[i]));
        w[i].lane.stream = new_stream();
    }
    for (int i = 0; i < GRAPHS * REPLAYS; i++)
        CHECK(cudaGraphLaunch(executables[i % GRAPHS], w[i % GRAPHS].lane.stream));
    for (int i = 0; i < GRAPHS; i++)
        check_all(&w[i], REPLAYS);
}

/* Calls in between would take over any scratch memory that was given up too soon. */
static void nested_graphs(void) {
    const struct workload w = new_workload(new_stream()), other = new_workload(new_stream());
    for (int round = 1; round <= 5; round++) {
        cudaGraph_t original = capture(&w), clone, parent;
        cudaGraphNode_t first, second;
        CHECK(cudaGraphClone(&clone, original));
        CHECK(cudaGraphDestroy(original));
        CHECK(cudaGraphCreate(&parent, 0));
        CHECK(cudaGraphAddChildGraphNode(&first, parent, NULL, 0, clone));
        CHECK(cudaGraphAddChildGraphNode(&second, parent, &first, 1, clone));
        CHECK(cudaGraphDestroy(clone));
        cudaGraphExec_t executable = instantiate(parent);

        run_all(&other);
        cudaGraphExec_t rival = instantiate(capture(&other));
        CHECK(cudaGraphLaunch(rival, other.lane.stream));
        CHECK(cudaGraphLaunch(executable, w.lane.stream));
        CHECK(cudaGraphExecDestroy(executable));
        CHECK(cudaGraphExecDestroy(rival));
        run_all(&other);
        check_all(&w, 2 * round);
        check_all(&other, 3 * round);
    }
}

int main(int count, char **arguments) {
#define SCENARIO(name)                                                                             \
    { #name, name }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(contexts),      SCENARIO(reset),          SCENARIO(default_streams),
        SCENARIO(forks),         SCENARIO(exit_in_flight), SCENARIO(concurrent_graphs),
        SCENARIO(nested_graphs),
    };
    for (size_t i = 0; count == 2 && i < COUNT(scenarios); i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    fputs("no such scenario\n", stderr);
    return EXIT_FAILURE;
}

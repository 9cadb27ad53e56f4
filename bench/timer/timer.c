/* Times GEMM calls on the GPU:
 *
 *     timer GRAPH_MICROSECONDS [PEER.so] < log
 *
 * Each line of input is a problem in the log's format, and gets one line of key=value pairs in
 * answer. The calls go to cuBLAS's public functions, so LD_PRELOAD decides whose kernels run; with
 * a peer, they go to its peer_gemm().
 *
 * A call's time is the median over replays of a CUDA graph of about the given length. The graph's
 * calls take turns with copies of A, B, C and D, so that none finds its operands in L2. */
#include "../../shim/cublas_abi.h"
#include "../../shim/problem_shape.h"
#include "../../shim/rules.h"
#include "../../tools/client.h"
#include "../../tools/operands.h"
#include "../../tools/request.h"
#include "../bench.h"

#include <unistd.h>

enum {
    WARM_UPS = 2,
    SAMPLES = 7,
    MOST_COPIES = 128, /* so only operands of under 1/128 of L2 stay there */
    MOST_CALLS = 256,
    COPY_ALIGNMENT = 256,
    SECONDS_UNTIL_HUNG = 10,
};

static CUstream stream;
static CUevent events[WARM_UPS + SAMPLES + 1];
static int (*peer_gemm)(const struct problem *);
static struct circumstances fast_mode = {.mode = MODE_FAST};

static int attribute(CUdevice_attribute which) {
    int value;
    CU(cuDeviceGetAttribute, &value, which, 0);
    return value;
}

/* ---- Operands ---- */

struct rotation {
    struct request first;
    int copies;
    int64_t steps[ROLE_AUX]; /* the bytes from one copy to the next */
};

static struct matrix *matrix_of(struct problem *problem, enum role role) {
    return (struct matrix *)problem_matrix(problem, role);
}

/* The copies are made as one batch. Returns a driver result. */
static int make_rotation(struct rotation *rotation, struct operands *operands) {
    struct problem *p = &rotation->first.problem;
    int64_t bytes = 0;
    for (enum role role = ROLE_A; role <= ROLE_D; role++) {
        const int64_t step = (entry_bytes(p, role) / COPY_ALIGNMENT + 1) * COPY_ALIGNMENT;
        rotation->steps[role] = step;
        matrix_of(p, role)->stride = step * 8 / type_bits(matrix_of(p, role)->type);
        bytes += role == ROLE_C ? 0 : step;
    }
    const int64_t copies = 2 * (int64_t)attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) / bytes + 1;
    p->batch = rotation->copies = copies < MOST_COPIES ? (int)copies : MOST_COPIES;
    const int result = operands_make(operands, p, !is_lt_call(rotation->first.call));
    p->batch = 1;
    p->a.stride = p->b.stride = p->c.stride = p->d.stride = 0;
    p->stream = stream;
    return result;
}

static struct reply call(const struct rotation *rotation, int turn) {
    struct problem p = rotation->first.problem;
    for (enum role role = ROLE_A; role <= ROLE_D; role++) {
        struct matrix *matrix = matrix_of(&p, role);
        if (matrix->data)
            matrix->data = (char *)matrix->data + turn % rotation->copies * rotation->steps[role];
    }
    struct reply reply = {0};
    if (peer_gemm)
        reply.status = peer_gemm(&p);
    else
        client_call(rotation->first.call, &p, &reply);
    return reply;
}

/* ---- Timing ---- */

static double microseconds_after(int event) {
    float milliseconds;
    CU(cuEventElapsedTime, &milliseconds, events[event], events[event + 1]);
    return 1e3 * milliseconds;
}

static int calls_for_graph(const struct rotation *rotation, double graph_us) {
    CU(cuEventRecord, events[0], stream);
    CHECK(call(rotation, 0).status);
    CU(cuEventRecord, events[1], stream);
    CU(cuStreamSynchronize, stream);
    const double round_us = microseconds_after(0) * rotation->copies;
    int rounds = 1;
    while (rounds * round_us < graph_us && (rounds + 1) * rotation->copies <= MOST_CALLS)
        rounds++;
    return rounds * rotation->copies;
}

static double time_in_graph(const struct rotation *rotation, int calls) {
    CUgraph graph;
    CUgraphExec executable;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    for (int turn = 0; turn < calls; turn++)
        CHECK(call(rotation, turn).status);
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);

    /* With every replay queued at once, the GPU does not wait for the host. */
    CU(cuEventRecord, events[0], stream);
    for (int i = 1; i <= WARM_UPS + SAMPLES; i++) {
        CU(cuGraphLaunch, executable, stream);
        CU(cuEventRecord, events[i], stream);
    }
    CU(cuStreamSynchronize, stream);
    CU(cuGraphExecDestroy, executable);
    CU(cuGraphDestroy, graph);

    double times[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        times[i] = microseconds_after(WARM_UPS + i) / calls;
    return median(times, SAMPLES);
}

/* ---- Questions and answers ---- */

static void measure(struct rotation *rotation, double graph_us) {
    struct operands operands = {0};
    CHECK(make_rotation(rotation, &operands));
    const struct reply reply = call(rotation, 0);
    if (*reply.failure || is_refusal(reply.status))
        printf("outcome=refused");
    else if (reply.status != STATUS_SUCCESS)
        printf("outcome=%s", status_name(reply.status) ?: "failed");
    else
        printf("outcome=timed us=%.3f",
               time_in_graph(rotation, calls_for_graph(rotation, graph_us)));

    fast_mode.lt = is_lt_call(rotation->first.call);
    const struct rule *rule = rule_claiming(&rotation->first.problem, &fast_mode);
    printf(" fast_rule=%s\n", rule ? rule->name : "");
    operands_free(&operands);
}

static bool parse(char *line, struct request *request, struct objection *why) {
    if (!request_parse(line, request, why) || !request_can_run(request, why))
        return false;
    snprintf(why->text, sizeof why->text, "batches cannot be timed");
    return request->problem.batch == 1 && request->problem.d.batch_mode == BATCH_STRIDED;
}

static void start(const char *peer) {
    stream = open_gpu();
    for (size_t i = 0; i < sizeof events / sizeof(CUevent); i++)
        CU(cuEventCreate, &events[i], CU_EVENT_DEFAULT);

    struct greeting greeting = {0};
    client_load(NULL, 0, &greeting);
    if (!*greeting.failure)
        client_create_handles(&greeting);
    void *library = peer ? dlopen(peer, RTLD_NOW) : NULL;
    peer_gemm = library ? (int (*)(const struct problem *))dlsym(library, "peer_gemm") : NULL;
    if (*greeting.failure || (peer && !peer_gemm)) {
        fprintf(stderr, "%s\n", *greeting.failure ? greeting.failure : dlerror());
        exit(EXIT_FAILURE);
    }

    const int *version = greeting.lt.version;
    fast_mode.release = CUBLAS_RELEASE(version[0], version[1], version[2]);
    fast_mode.capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    CU(cuDeviceGetName, greeting.gpu, sizeof greeting.gpu, 0);
    printf("outcome=ready gpu=\"%s\" cublas=%d.%d.%d\n", greeting.gpu, version[0], version[1],
           version[2]);
}

int main(int argc, char **argv) {
    const double graph_us = argc == 2 || argc == 3 ? strtod(argv[1], NULL) : 0;
    if (graph_us <= 0) {
        fputs("usage: timer GRAPH_MICROSECONDS [PEER.so] < log\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    start(argv[2]);

    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) >= 0; alarm(0)) {
        struct rotation rotation;
        struct objection why;
        alarm(SECONDS_UNTIL_HUNG);
        if (parse(line, &rotation.first, &why)) {
            measure(&rotation, graph_us);
        } else {
            fprintf(stderr, "%s\n", why.text);
            puts("outcome=invalid");
        }
    }
    free(line);
    return EXIT_SUCCESS;
}

/* The stand-in driver, with an L2 cache and graphs. A graph holds only the time that it takes. */
#define cuDeviceGetAttribute plain_attribute
#include "ab_stand_in_cuda.c" /* NOLINT(bugprone-suspicious-include) */
#undef cuDeviceGetAttribute

enum { ATTRIBUTE_L2_BYTES = 38, L2_BYTES = 1 << 16 };

static double capture_start;

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = L2_BYTES;
    return attribute == ATTRIBUTE_L2_BYTES ? 0 : plain_attribute(value, attribute, device);
}

int cuStreamCreate(void **stream, unsigned flags) {
    *stream = &capture_start;
    return flags == DRIVER_STREAM_NON_BLOCKING ? 0 : INVALID_VALUE;
}

int cuStreamBeginCapture_v2(void *stream) {
    stand_in_gpu.capturing = 1;
    capture_start = stand_in_gpu.microseconds;
    return stream ? 0 : INVALID_VALUE;
}

static int new_graph(double **graph, double microseconds) {
    *graph = malloc(sizeof **graph);
    **graph = microseconds;
    return 0;
}

int cuStreamEndCapture(void *stream, double **graph) {
    stand_in_gpu.capturing = 0;
    return stream ? new_graph(graph, stand_in_gpu.microseconds - capture_start) : INVALID_VALUE;
}

int cuGraphInstantiateWithFlags(double **executable, const double *graph) {
    return new_graph(executable, *graph);
}

/* Every fourth replay is disturbed. */
int cuGraphLaunch(const double *executable) {
    static int launches;
    stand_in_gpu.microseconds += *executable * (++launches % 4 ? 1 : 3);
    return 0;
}

int cuGraphDestroy(double *graph) {
    free(graph);
    return 0;
}

int cuGraphExecDestroy(double *executable) __attribute__((alias("cuGraphDestroy")));

/* CUDA 13's name. */
int cuEventElapsedTime_v2(float *milliseconds, void *start, void *end)
    __attribute__((alias("cuEventElapsedTime")));

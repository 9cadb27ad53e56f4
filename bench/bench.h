/* What the benchmarks share. */
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call) check_status((int)(call), #call)

/* Makes a driver call, under the versioned name that cuda.h gives it. Not linking the driver lets
 * the benchmarks build on a machine without one. */
#define CU(name, ...) check_status(DRIVER_FUNCTION(name)(__VA_ARGS__), #name)
#define DRIVER_FUNCTION(name) ((__typeof__(name) *)driver_symbol(TEXT(name)))
#define TEXT(word) #word

static inline void check_status(int status, const char *call) {
    if (status != 0) {
        fprintf(stderr, "%s failed with status %d\n", call, status);
        exit(EXIT_FAILURE);
    }
}

static inline void *driver_symbol(const char *name) {
    static void *library;
    library = library ?: dlopen("libcuda.so.1", RTLD_LAZY);
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol) {
        fprintf(stderr, "This benchmark needs an NVIDIA driver: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return symbol;
}

/* Makes the first GPU current, and returns a new stream on it. */
static inline CUstream open_gpu(void) {
    CUcontext context;
    CUstream stream;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxPushCurrent, context);
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

/* cuBLAS's own function: the shim hooks dlsym but not dlvsym. */
static inline void *real_function(const char *library, int major, const char *name) {
    char soname[64];
    snprintf(soname, sizeof soname, "%s.so.%d", library, major);
    return dlvsym(dlopen(soname, RTLD_LAZY), name, soname);
}

static inline double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static inline int ascending(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static inline double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

/* A libcuda.so.1 whose GPU is the host: its memory is malloc's, and its work is done at once. */
#include "ab_stand_ins.h"
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, ILLEGAL_ADDRESS = 700 };

struct stand_in_gpu stand_in_gpu = {.allocations_left = -1};
static __thread int capture_mode, context_depth;

/* These calls would break a capture of the stream, or a global one in any other thread. */
static void note_unsafe_call(void) {
    stand_in_gpu.unsafe_calls +=
        stand_in_gpu.capturing || capture_mode != DRIVER_CAPTURE_MODE_RELAXED;
}

int cuInit(unsigned flags) {
    return flags || getenv("STAND_IN_NO_GPU") ? NO_DEVICE : 0;
}

int cuDriverGetVersion(int *version) {
    *version = 13020;
    return 0;
}

int cuGetErrorName(int error, const char **name) {
    *name = error == OUT_OF_MEMORY     ? "CUDA_ERROR_OUT_OF_MEMORY"
            : error == NO_DEVICE       ? "CUDA_ERROR_NO_DEVICE"
            : error == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                       : NULL;
    return 0;
}

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "Host GPU %d", device);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == DRIVER_ATTRIBUTE_MAJOR ? 9 : 0;
    return device;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    *context = &stand_in_gpu;
    return device;
}

int cuCtxGetCurrent(void **context) {
    *context = context_depth ? &stand_in_gpu : NULL;
    return 0;
}

/* The default stream belongs to the thread's context, and a new thread has none. */
int cuStreamGetCtx(void *stream, void **context) {
    return stream || context_depth ? cuDevicePrimaryCtxRetain(context, 0) : DRIVER_INVALID_CONTEXT;
}

int cuCtxGetDevice(int *device) {
    *device = 0;
    return context_depth ? 0 : DRIVER_INVALID_CONTEXT;
}

int cuCtxGetId(void *context, unsigned long long *id) {
    *id = (uintptr_t)context;
    return 0;
}

int cuCtxPushCurrent_v2(void *context) {
    stand_in_gpu.held++;
    context_depth++;
    return context ? 0 : INVALID_VALUE;
}

int cuCtxPopCurrent_v2(void **context) {
    stand_in_gpu.held--;
    context_depth--;
    return cuDevicePrimaryCtxRetain(context, 0);
}

int cuStreamIsCapturing(void *stream, int *status) {
    (void)stream;
    *status = stand_in_gpu.capturing;
    return 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
    const int previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    stand_in_gpu.held += capture_mode - previous;
    return 0;
}

int cuStreamSynchronize(void *stream) {
    (void)stream;
    note_unsafe_call();
    return stand_in_gpu.faulted ? ILLEGAL_ADDRESS : 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
    if (bytes == 0)
        return INVALID_VALUE;
    if (stand_in_gpu.allocations_left == 0 || bytes > 1 << 30 || posix_memalign(memory, 256, bytes))
        return OUT_OF_MEMORY;
    memset(*memory, 0xa5, bytes);
    stand_in_gpu.allocations_left--;
    stand_in_gpu.held++;
    return 0;
}

int cuMemFree_v2(void *memory) {
    free(memory);
    stand_in_gpu.held--;
    return 0;
}

int cuMemAllocAsync(void **memory, size_t bytes, void *stream) {
    (void)stream;
    note_unsafe_call();
    return cuMemAlloc_v2(memory, bytes);
}

int cuMemFreeAsync(void *memory, void *stream) {
    (void)stream;
    return cuMemFree_v2(memory);
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream) {
    (void)stream;
    note_unsafe_call();
    memcpy(to, from, bytes);
    return 0;
}

int cuMemcpy3DAsync_v2(const struct driver_copy *copy, void *stream) {
    const struct driver_copy_end *to = &copy->to, *from = &copy->from;
    if (copy->depth != 1 || to->pitch < copy->width || from->pitch < copy->width ||
        to->pitch > INT32_MAX || from->pitch > INT32_MAX)
        return INVALID_VALUE;
    for (size_t y = 0; y < copy->height; y++)
        cuMemcpyAsync((char *)to->address + y * to->pitch, (char *)from->address + y * from->pitch,
                      copy->width, stream);
    return 0;
}

int cuEventCreate(void **event, unsigned flags) {
    *event = malloc(sizeof(double));
    stand_in_gpu.held++;
    return (int)flags;
}

int cuEventDestroy_v2(void *event) {
    return cuMemFree_v2(event);
}

int cuEventRecord(void *event, void *stream) {
    (void)stream;
    note_unsafe_call();
    *(double *)event = stand_in_gpu.microseconds;
    return 0;
}

int cuEventElapsedTime(float *milliseconds, void *start, void *end) {
    *milliseconds = (float)((*(double *)end - *(double *)start) / 1000);
    return 0;
}

/* An H100's driver that runs no kernel, but keeps the books: contexts, memory and captures. It is
 * linked ahead of ab_stand_in_cuda.c, whose copies and events it keeps. It takes no lock, since one
 * would hide our races from ThreadSanitizer. A call that breaks the driver's rules aborts.
 *
 * STAND_IN_FAILS="cuModuleLoadData 222 3": that call gives that error, after so many successes.
 * STAND_IN_MEMORY: the bytes that the GPU has. */
#include "driver.h"

#include <assert.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_INITIALIZED = 3, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, MOST_OBJECTS = 64 };

struct user_object {
    void *data;
    void (*destroy)(void *);
};

struct graph {
    uint64_t capture;
    int object_count;
    struct user_object *objects[MOST_OBJECTS];
};

struct stream {
    struct graph *capturing;
};

atomic_long stand_in_bytes_held, stand_in_launches, stand_in_module_loads;
__thread int stand_in_capture_mode, stand_in_context_depth;

/* The id of the one context. It also serves as the handle of each module and function in it. */
static atomic_ulong generation = 1;
static bool is_forked;

static void note_fork(void) {
    is_forked = true;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

static int planned_error(const char *call) {
    static atomic_int calls;
    const char *plan = getenv("STAND_IN_FAILS");
    char name[64];
    int error, successes = 0;
    if (!plan || sscanf(plan, "%63s %d %d", name, &error, &successes) < 2 ||
        strcmp(name, call) != 0)
        return 0;
    return calls++ < successes ? 0 : error;
}

#define ENTER(needs_context)                                                                       \
    const int error = is_forked                                    ? NOT_INITIALIZED               \
                      : (needs_context) && !stand_in_context_depth ? INVALID_CONTEXT               \
                                                                   : planned_error(__func__);      \
    if (error)                                                                                     \
    return error

/* Most calls only hand out a value. */
#define GIVES(name, needs_context, parameters, value)                                              \
    int name parameters {                                                                          \
        ENTER(needs_context);                                                                      \
        *out = (value);                                                                            \
        return 0;                                                                                  \
    }
#define DOES(name, parameters, deed)                                                               \
    int name parameters {                                                                          \
        ENTER(false);                                                                              \
        deed;                                                                                      \
        return 0;                                                                                  \
    }

static struct graph *capture_of(const struct stream *stream) {
    return stream ? stream->capturing : NULL;
}

static void require_relaxed_mode(void) {
    assert(stand_in_capture_mode == DRIVER_CAPTURE_MODE_RELAXED);
}

/* ---- The device and its context ---- */

GIVES(cuDeviceGetAttribute, false, (int *out, int attribute),
      attribute == DRIVER_ATTRIBUTE_MAJOR      ? 9
      : attribute == DRIVER_ATTRIBUTE_SM_COUNT ? 132
                                               : 0)
GIVES(cuDevicePrimaryCtxRetain, false, (void **out), &generation)
GIVES(cuCtxGetCurrent, false, (void **out), stand_in_context_depth ? &generation : NULL)
GIVES(cuCtxGetDevice, true, (int *out), 0)
GIVES(cuCtxGetId, !context, (void *context, unsigned long long *out), generation)
GIVES(cuStreamGetCtx, !stream, (void *stream, void **out), &generation)
DOES(cuCtxPushCurrent_v2, (void *context), assert(context); stand_in_context_depth++)
DOES(cuCtxPopCurrent_v2, (void), assert(stand_in_context_depth); stand_in_context_depth--)
DOES(cuDevicePrimaryCtxReset_v2, (void), generation++)

/* ---- Kernels ---- */

int cuModuleLoadData(void **module) {
    stand_in_module_loads++;
    require_relaxed_mode();
    ENTER(true);
    *module = (void *)generation;
    return 0;
}

GIVES(cuModuleGetFunction, true, (void **out, void *module), module)
DOES(cuFuncSetAttribute, (void), )
DOES(cuTensorMapEncodeTiled, (void *map), assert((uintptr_t)map % 64 == 0))

static int launch(const void *function) {
    if (function != (void *)generation)
        return INVALID_HANDLE;
    stand_in_launches++;
    return 0;
}

int cuLaunchKernel(const void *function) {
    ENTER(true);
    return launch(function);
}

int cuLaunchKernelEx(const struct driver_launch *shape, const void *function) {
    ENTER(true);
    assert(shape->grid[0] && shape->grid[1] - 1 < 65535 && shape->grid[2] - 1 < 65535);
    return launch(function);
}

/* ---- Memory ---- */

static int allocate(void **memory, size_t bytes) {
    const char *limit = getenv("STAND_IN_MEMORY");
    if ((limit && stand_in_bytes_held + (long)bytes > atol(limit)) ||
        posix_memalign(memory, 256, bytes))
        return DRIVER_OUT_OF_MEMORY;
    stand_in_bytes_held += (long)malloc_usable_size(*memory);
    return 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
    require_relaxed_mode();
    ENTER(true);
    return allocate(memory, bytes);
}

int cuMemAllocAsync(void **memory, size_t bytes, void *stream) {
    assert(!capture_of(stream));
    ENTER(!stream);
    return allocate(memory, bytes);
}

int cuMemAllocFromPoolAsync(void **memory, size_t bytes, void *pool, void *stream) {
    assert(pool);
    return cuMemAllocAsync(memory, bytes, stream);
}

DOES(cuMemFree_v2, (void *memory), stand_in_bytes_held -= (long)malloc_usable_size(memory);
     free(memory))
DOES(cuMemFreeAsync, (void *memory, void *stream), assert(!capture_of(stream));
     cuMemFree_v2(memory))
GIVES(cuMemPoolCreate, false, (void **out), &generation)
DOES(cuMemPoolSetAttribute, (void), )
DOES(cuEventDestroy_v2, (void *event), free(event))

/* ---- Streams and graphs ---- */

GIVES(cuStreamCreate, true, (void **out), calloc(1, sizeof(struct stream)))
DOES(cuStreamDestroy_v2, (void *stream), free(stream))
DOES(cuStreamSynchronize, (void *stream), assert(!capture_of(stream)))
GIVES(cuStreamIsCapturing, !stream, (void *stream, int *out), capture_of(stream) != NULL)

int cuThreadExchangeStreamCaptureMode(int *mode) {
    const int previous = stand_in_capture_mode;
    stand_in_capture_mode = *mode;
    *mode = previous;
    return 0;
}

int cuStreamBeginCapture_v2(struct stream *stream) {
    static _Atomic uint64_t captures;
    stream->capturing = calloc(1, sizeof *stream->capturing);
    stream->capturing->capture = ++captures;
    return 0;
}

int cuStreamGetCaptureInfo_v2(const struct stream *stream, int *status, uint64_t *id,
                              void **graph) {
    ENTER(!stream);
    *graph = capture_of(stream);
    *status = *graph != NULL;
    *id = *graph ? stream->capturing->capture : 0;
    return 0;
}

int cuStreamEndCapture(struct stream *stream, struct graph **graph) {
    *graph = stream->capturing;
    stream->capturing = NULL;
    return 0;
}

int cuUserObjectCreate(struct user_object **object, void *data, void (*destroy)(void *)) {
    ENTER(true);
    *object = malloc(sizeof **object);
    **object = (struct user_object){data, destroy};
    return 0;
}

DOES(cuUserObjectRelease, (struct user_object * object), object->destroy(object->data);
     free(object))
DOES(cuGraphRetainUserObject, (struct graph * graph, struct user_object *object),
     assert(graph->object_count < MOST_OBJECTS);
     graph->objects[graph->object_count++] = object)

int cuGraphDestroy(struct graph *graph) {
    for (int i = 0; i < graph->object_count; i++)
        cuUserObjectRelease(graph->objects[i]);
    free(graph);
    return 0;
}

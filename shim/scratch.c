#include "scratch.h"

#include "driver.h"
#include "rounding.h"
#include "settings.h"

#include <stdlib.h>

/* Allocation nodes would stop a graph from being cloned or nested. So the calls that one stream
 * records in one capture share a plain allocation, which the graph holds on to. */
struct arena {
    struct gpu *gpu;
    uint64_t capture;
    pthread_t thread; /* the per-thread default stream has one handle for many streams */
    void *stream, *data;
    size_t bytes;
    atomic_bool abandoned; /* by the last graph that used it */
    struct arena *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arena *arenas; /* newest first */

/* The driver calls this, and it may not call the driver. */
static void abandon(void *data) {
    struct arena *arena = data;
    arena->gpu->abandoned_arenas++;
    arena->abandoned = true;
}

/* On a stream of their own: cuMemFree would wait for the whole device. */
static void free_abandoned(struct gpu *gpu) {
    const struct driver *cu = driver();
    void *stream = NULL;
    pthread_mutex_lock(&lock);
    for (struct arena **link = &arenas, *arena; (arena = *link);) {
        if (arena->gpu != gpu || !arena->abandoned ||
            (!stream && cu->cuStreamCreate(&stream, DRIVER_STREAM_NON_BLOCKING))) {
            link = &arena->next;
            continue;
        }
        cu->cuMemFreeAsync(arena->data, stream);
        *link = arena->next;
        free(arena);
        gpu->abandoned_arenas--;
    }
    pthread_mutex_unlock(&lock);
    if (stream) {
        cu->cuStreamSynchronize(stream);
        cu->cuStreamDestroy_v2(stream);
    }
}

static void *new_arena(struct arena wanted, void *graph) {
    const struct driver *cu = driver();
    struct arena *arena = malloc(sizeof *arena);
    if (!arena || cu->cuMemAlloc_v2(&wanted.data, wanted.bytes)) {
        free(arena);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    wanted.next = arenas;
    *arena = wanted;
    arenas = arena;
    pthread_mutex_unlock(&lock);

    void *holder = NULL;
    if (cu->cuUserObjectCreate(&holder, arena, abandon, 1, DRIVER_USER_OBJECT_NO_DESTRUCTOR_SYNC)) {
        abandon(arena);
        return NULL;
    }
    if (cu->cuGraphRetainUserObject(graph, holder, 1, DRIVER_GRAPH_USER_OBJECT_MOVE)) {
        cu->cuUserObjectRelease(holder, 1);
        return NULL;
    }
    return wanted.data;
}

static void *from_arena(struct gpu *gpu, void *stream, size_t bytes) {
    const struct driver *cu = driver();
    struct arena wanted = {.gpu = gpu, .thread = pthread_self(), .stream = stream, .bytes = bytes};
    int status = 0;
    void *graph = NULL, *data = NULL;
    if (!cu->cuStreamGetCaptureInfo_v2 ||
        cu->cuStreamGetCaptureInfo_v2(stream, &status, &wanted.capture, &graph, NULL, NULL) ||
        !graph)
        return NULL;

    pthread_mutex_lock(&lock);
    const struct arena *last = arenas;
    while (last && (last->capture != wanted.capture || last->stream != stream ||
                    !pthread_equal(last->thread, wanted.thread) || last->abandoned))
        last = last->next;
    if (last && last->bytes >= bytes)
        data = last->data;
    /* Outgrown arenas stay with the graph. Doubling keeps them, together, below the newest. */
    else if (last && 2 * last->bytes > bytes)
        wanted.bytes = smaller(2 * (int64_t)last->bytes, (int64_t)settings()->scratch_bytes);
    pthread_mutex_unlock(&lock);
    return data ? data : new_arena(wanted, graph);
}

/* Pools belong to devices, and outlive a reset of their contexts. */
static void *pool_of(int ordinal) {
    static _Atomic(void *) pools[MOST_DEVICES];
    const struct driver *cu = driver();
    if (pools[ordinal] || !cu->cuMemPoolCreate)
        return pools[ordinal];
    const struct driver_pool_properties properties = {
        .allocation_type = DRIVER_ALLOCATION_PINNED,
        .location_type = DRIVER_LOCATION_DEVICE,
        .location_id = ordinal,
    };
    uint64_t kept_bytes = settings()->scratch_bytes;
    void *pool = NULL;
    pthread_mutex_lock(&lock);
    if (!pools[ordinal] && !cu->cuMemPoolCreate(&pool, &properties)) {
        cu->cuMemPoolSetAttribute(pool, DRIVER_POOL_RELEASE_THRESHOLD, &kept_bytes);
        pools[ordinal] = pool;
    }
    pthread_mutex_unlock(&lock);
    return pools[ordinal];
}

bool scratch_take(struct gpu *gpu, void *stream, size_t bytes, struct scratch *scratch) {
    const struct driver *cu = driver();
    if (gpu->abandoned_arenas)
        free_abandoned(gpu);
    int status = DRIVER_CAPTURE_STATUS_NONE;
    if (cu->cuStreamIsCapturing(stream, &status))
        return false;

    void *data = NULL, *pool = NULL;
    if (status != DRIVER_CAPTURE_STATUS_NONE)
        data = from_arena(gpu, stream, bytes);
    else if (!(pool = pool_of(gpu->ordinal)) ||
             cu->cuMemAllocFromPoolAsync(&data, bytes, pool, stream))
        return false;
    *scratch = (struct scratch){data, pool};
    return data;
}

void scratch_return(const struct scratch *scratch, void *stream) {
    if (scratch->pooled)
        driver()->cuMemFreeAsync(scratch->data, stream);
}

/* The part of the CUDA driver API that we call, found at run time. It is declared here because no
 * one cuda.h has it all on every toolkit that we build with; a test holds it to the real header. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    DRIVER_SUCCESS = 0,
    DRIVER_OUT_OF_MEMORY = 2,
    DRIVER_INVALID_IMAGE = 200,
    DRIVER_INVALID_CONTEXT = 201,
    DRIVER_NO_BINARY_FOR_GPU = 209,
    DRIVER_INVALID_PTX = 218,
    DRIVER_UNSUPPORTED_PTX_VERSION = 222,
    DRIVER_POINTER_BUFFER_ID = 7,
    DRIVER_STREAM_NON_BLOCKING = 1,
    DRIVER_ATTRIBUTE_SM_COUNT = 16,
    DRIVER_ATTRIBUTE_MAJOR = 75,
    DRIVER_ATTRIBUTE_MINOR = 76,

    DRIVER_FUNCTION_DYNAMIC_SHARED_BYTES = 8,
    DRIVER_CAPTURE_STATUS_NONE = 0,
    DRIVER_CAPTURE_MODE_RELAXED = 2,
    DRIVER_ALLOCATION_PINNED = 1,
    DRIVER_LOCATION_DEVICE = 1,
    DRIVER_POOL_RELEASE_THRESHOLD = 4,
    DRIVER_USER_OBJECT_NO_DESTRUCTOR_SYNC = 1,
    DRIVER_GRAPH_USER_OBJECT_MOVE = 1,
    DRIVER_LAUNCH_CLUSTER_DIMENSION = 4,
    DRIVER_LAUNCH_PROGRAMMATIC_SERIALIZATION = 6,
    DRIVER_TENSOR_MAP_UINT8 = 0,
    DRIVER_TENSOR_MAP_SWIZZLE_128B = 3,
    DRIVER_TENSOR_MAP_L2_PROMOTION_256B = 3,
};

struct driver_pool_properties {
    int allocation_type, handle_types, location_type, location_id;
    void *win32_security_attributes;
    size_t max_size;
    unsigned char reserved[56];
};

struct driver_launch_attribute {
    int id;
    _Alignas(8) unsigned value[16];
};

struct driver_launch {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    struct driver_launch_attribute *attributes;
    unsigned attribute_count;
};

enum { DRIVER_MEMORY_UNIFIED = 4 };

struct driver_copy_end {
    size_t x, y, z, level;
    int memory_type;
    void *host, *address, *array, *reserved;
    size_t pitch, height;
};

struct driver_copy {
    struct driver_copy_end from, to;
    size_t width, height, depth;
};

/* X(exported name, parameters). Each returns a CUresult. */
#define FOR_EACH_REQUIRED_DRIVER_CALL(X)                                                           \
    X(cuDriverGetVersion, (int *version))                                                          \
    X(cuGetErrorName, (int error, const char **name))                                              \
    X(cuDeviceGetName, (char *name, int length, int device))                                       \
    X(cuDeviceGetAttribute, (int *value, int attribute, int device))                               \
    X(cuDevicePrimaryCtxRetain, (void **context, int device))                                      \
    X(cuCtxGetCurrent, (void **context))                                                           \
    X(cuCtxGetDevice, (int *device))                                                               \
    X(cuCtxPushCurrent_v2, (void *context))                                                        \
    X(cuCtxPopCurrent_v2, (void **context))                                                        \
    X(cuStreamGetCtx, (void *stream, void **context))                                              \
    X(cuStreamIsCapturing, (void *stream, int *status))                                            \
    X(cuThreadExchangeStreamCaptureMode, (int *mode))                                              \
    X(cuModuleLoadData, (void **module, const void *image))                                        \
    X(cuModuleGetFunction, (void **function, void *module, const char *name))                      \
    X(cuFuncSetAttribute, (void *function, int attribute, int value))                              \
    X(cuLaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,          \
                       unsigned block_x, unsigned block_y, unsigned block_z,                       \
                       unsigned shared_bytes, void *stream, void **arguments, void **extra))       \
    X(cuMemAlloc_v2, (void **memory, size_t bytes))                                                \
    X(cuMemFree_v2, (void *memory))

/* May be null on a driver older than the release in the comment. */
#define FOR_EACH_OPTIONAL_DRIVER_CALL(X)                                                           \
    /* 11.2 */                                                                                     \
    X(cuStreamCreate, (void **stream, unsigned flags))                                             \
    X(cuStreamDestroy_v2, (void *stream))                                                          \
    X(cuPointerGetAttribute, (void *value, int attribute, void *pointer))                          \
    X(cuMemPoolCreate, (void **pool, const struct driver_pool_properties *properties))             \
    X(cuMemPoolSetAttribute, (void *pool, int attribute, void *value))                             \
    X(cuMemAllocFromPoolAsync, (void **memory, size_t bytes, void *pool, void *stream))            \
    X(cuMemFreeAsync, (void *memory, void *stream))                                                \
    /* 11.2, for A/B, the self-test and the command: all are there if the first is */              \
    X(cuMemAllocAsync, (void **memory, size_t bytes, void *stream))                                \
    X(cuMemcpyAsync, (void *to, const void *from, size_t bytes, void *stream))                     \
    X(cuMemcpy3DAsync_v2, (const struct driver_copy *copy, void *stream))                          \
    X(cuStreamSynchronize, (void *stream))                                                         \
    X(cuEventCreate, (void **event, unsigned flags))                                               \
    X(cuEventRecord, (void *event, void *stream))                                                  \
    X(cuEventElapsedTime, (float *milliseconds, void *start, void *end))                           \
    X(cuEventDestroy_v2, (void *event))                                                            \
    X(cuInit, (unsigned flags))                                                                    \
    /* 11.3 */                                                                                     \
    X(cuStreamGetCaptureInfo_v2, (void *stream, int *status, uint64_t *id, void **graph,           \
                                  const void **dependencies, size_t *dependency_count))            \
    X(cuUserObjectCreate,                                                                          \
      (void **object, void *data, void (*destroy)(void *), unsigned references, unsigned flags))   \
    X(cuUserObjectRelease, (void *object, unsigned references))                                    \
    X(cuGraphRetainUserObject, (void *graph, void *object, unsigned references, unsigned flags))   \
    /* 12.0 */                                                                                     \
    X(cuCtxGetId, (void *context, unsigned long long *id))                                         \
    X(cuLaunchKernelEx,                                                                            \
      (const struct driver_launch *launch, void *function, void **arguments, void **extra))        \
    X(cuTensorMapEncodeTiled,                                                                      \
      (void *map, int type, uint32_t rank, const void *data, const uint64_t *extents,              \
       const uint64_t *strides, const uint32_t *box, const uint32_t *element_strides,              \
       int interleave, int swizzle, int l2_promotion, int fill))

struct driver {
#define X(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    FOR_EACH_REQUIRED_DRIVER_CALL(X)
    FOR_EACH_OPTIONAL_DRIVER_CALL(X)
#undef X
};

/* Null if this machine has no libcuda.so.1, or it lacks a required call. */
const struct driver *driver(void);

/* "CUDA_ERROR_OUT_OF_MEMORY". */
const char *driver_error_name(int error);

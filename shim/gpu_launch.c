#include "driver.h"
#include "gpu.h"
#include "settings.h"

/* kernels/images.S embeds these. */
#define X(name) extern const char image_##name[], image_sm86_##name[];
X(wgmma) FOR_EACH_PORTABLE_SOURCE(X)
#undef X

static const void *image_of(enum source source) {
#ifdef TCSHIM_TESTING
#define X(name) [SOURCE_##name] = image_sm86_##name,
    static const void *const sm86_images[SOURCE_COUNT] = {FOR_EACH_PORTABLE_SOURCE(X)};
#undef X
    if (settings()->family == FAMILY_SM86)
        return sm86_images[source];
#endif
#define X(name) [SOURCE_##name] = image_##name,
    static const void *const images[SOURCE_COUNT] = {X(wgmma) FOR_EACH_PORTABLE_SOURCE(X)};
#undef X
    return images[source];
}

static int load(struct gpu *gpu, enum kernel kernel) {
    const struct driver *cu = driver();
    const struct kernel_entry *entry = &kernel_table[kernel];
    void **module = &gpu->modules[entry->source], *function = NULL;
    pthread_mutex_lock(&gpu->lock);
    int error = *module ? DRIVER_SUCCESS : cu->cuModuleLoadData(module, image_of(entry->source));
    if (!error)
        error = cu->cuModuleGetFunction(&function, *module, entry->name);
    if (!error && (entry->source == SOURCE_wgmma || entry->source == SOURCE_mma))
        error = cu->cuFuncSetAttribute(function, DRIVER_FUNCTION_DYNAMIC_SHARED_BYTES, gpu->device->shared_bytes);
    if (!error)
        gpu->functions[kernel] = function;
    pthread_mutex_unlock(&gpu->lock);
    return error;
}

struct tensor_map {
    _Alignas(128) char opaque[128];
};

/* Ready rows of any type as bytes, in boxes of one stage, or of half of it for a pair's share. */
static int encode_map(const struct launch *launch, int axis, struct tensor_map *map) {
    const struct gemm_arguments *args = &launch->arguments.gemm;
    const struct ready_rows *rows = &args->rows[axis];
    const uint32_t stage_rows = axis == AXIS_X ? (uint32_t)kernel_table[launch->kernel].width : args->y_rows;
    const uint64_t extents[] = {rows->bytes, args->panel.count[axis], rows->batch_step ? args->panel.batches : 1};
    const uint64_t strides[] = {rows->row_step, rows->batch_step ? rows->batch_step : rows->row_step};
    const uint32_t box[] = {WGMMA_STEP_BYTES, stage_rows >> (args->shared_axis == axis), 1};
    return driver()->cuTensorMapEncodeTiled(map, DRIVER_TENSOR_MAP_UINT8, 3, rows->data, extents, strides, box,
                                            (const uint32_t[]){1, 1, 1}, 0, DRIVER_TENSOR_MAP_SWIZZLE_128B,
                                            DRIVER_TENSOR_MAP_L2_PROMOTION_256B, 0);
}

static int launch_on_hopper(const struct gpu *gpu, const struct launch *launch, void *stream) {
    enum { FIRST_DRIVER_TO_CAPTURE_OVERLAP = 12030 };
    struct tensor_map maps[2];
    for (int axis = 0; axis < 2 && kernel_table[launch->kernel].source == SOURCE_wgmma; axis++) {
        const int error = encode_map(launch, axis, &maps[axis]);
        if (error)
            return error;
    }
    struct driver_launch_attribute attributes[] = {
        {DRIVER_LAUNCH_PROGRAMMATIC_SERIALIZATION, {gpu->device->driver_version >= FIRST_DRIVER_TO_CAPTURE_OVERLAP}},
        {DRIVER_LAUNCH_CLUSTER_DIMENSION, {launch->cluster_blocks, 1, 1}},
    };
    const struct driver_launch configuration = {
        {launch->grid[0], launch->grid[1], launch->grid[2]}, {launch->threads, 1, 1}, launch->shared_bytes,
        stream, attributes, launch->cluster_blocks > 1 ? 2 : 1};
    void *arguments[] = {(void *)&launch->arguments, &maps[AXIS_X], &maps[AXIS_Y]};
    return driver()->cuLaunchKernelEx(&configuration, gpu->functions[launch->kernel], arguments, NULL);
}

int gpu_launch(struct gpu *gpu, const struct launch *launch, void *stream) {
    if (launch->kernel == KERNEL_CLEAR)
        return driver()->cuMemsetD32Async(launch->arguments.clear.data, 0, launch->arguments.clear.words, stream);
    const int error = gpu->functions[launch->kernel] ? DRIVER_SUCCESS : load(gpu, launch->kernel);
    if (error)
        return error;
    if (gpu->device->family == FAMILY_SM90)
        return launch_on_hopper(gpu, launch, stream);
    return driver()->cuLaunchKernel(gpu->functions[launch->kernel], launch->grid[0], launch->grid[1], launch->grid[2],
                                    launch->threads, 1, 1, launch->shared_bytes, stream,
                                    (void *[]){(void *)&launch->arguments}, NULL);
}

#include "driver.h"
#include "gpu.h"
#include "images.h"
#include "settings.h"

/* A block that starts early goes to the first SM with room, so a small grid would crowd onto the
 * few SMs that the kernel before it leaves first. Asking for this much gives each block its own. */
enum { SPREADING_BYTES = 115 * 1024 };

static int load_module(struct gpu *gpu, enum family family, enum source source) {
    void **module = &gpu->modules[family][source];
    const void *image = image_of(family, source);
    return *module ? DRIVER_SUCCESS
           : image ? driver()->cuModuleLoadData(module, image)
                   : DRIVER_NO_BINARY_FOR_GPU;
}

bool is_image_error(int error) {
    return error == DRIVER_INVALID_IMAGE || error == DRIVER_NO_BINARY_FOR_GPU ||
           error == DRIVER_INVALID_PTX || error == DRIVER_UNSUPPORTED_PTX_VERSION;
}

enum family gpu_usable_family(struct gpu *gpu, enum family family, int *error) {
    *error = DRIVER_NO_BINARY_FOR_GPU;
    for (; family != FAMILY_NONE && !gpu->loaded[family]; family = traits_of(family).fallback) {
        pthread_mutex_lock(&gpu->lock);
        *error = gpu->image_errors[family] ? gpu->image_errors[family]
                                           : load_module(gpu, family, main_loop_of(family));
        gpu->loaded[family] = !*error;
        gpu->image_errors[family] = is_image_error(*error) ? *error : DRIVER_SUCCESS;
        pthread_mutex_unlock(&gpu->lock);
        if (!is_image_error(*error))
            return *error ? FAMILY_NONE : family;
    }
    return family;
}

static int load_function(struct gpu *gpu, enum family family, enum kernel kernel) {
    const struct driver *cu = driver();
    const struct kernel_entry *entry = &kernel_table[kernel];
    void *function = NULL;
    pthread_mutex_lock(&gpu->lock);
    int error = load_module(gpu, family, entry->source);
    if (!error)
        error =
            cu->cuModuleGetFunction(&function, gpu->modules[family][entry->source], entry->name);
    const bool is_main_loop = entry->source == main_loop_of(family) || kernel == KERNEL_skinny;
    if (!error && (is_main_loop || family == FAMILY_SM90))
        error =
            cu->cuFuncSetAttribute(function, DRIVER_FUNCTION_DYNAMIC_SHARED_BYTES,
                                   is_main_loop ? traits_of(family).shared_bytes : SPREADING_BYTES);
    if (!error)
        gpu->functions[family][kernel] = function;
    pthread_mutex_unlock(&gpu->lock);
    return error;
}

/* Ready rows of any type as bytes, in boxes of `lines`. */
static int encode_map(const struct gemm_arguments *args, int axis, uint32_t lines,
                      struct tensor_map *map) {
    const struct ready_rows *rows = &args->rows[axis];
    const uint32_t count = args->panel.count[axis];
    const uint64_t extents[] = {rows->turned ? count : rows->bytes,
                                rows->turned ? rows->bytes : count,
                                rows->batch_step ? args->panel.batches : 1};
    const uint64_t strides[] = {rows->row_step,
                                rows->batch_step ? rows->batch_step : rows->row_step};
    const uint32_t box[] = {WGMMA_STEP_BYTES, lines, 1};
    return driver()->cuTensorMapEncodeTiled(map, DRIVER_TENSOR_MAP_UINT8, 3, rows->data, extents,
                                            strides, box, (const uint32_t[]){1, 1, 1}, 0,
                                            DRIVER_TENSOR_MAP_SWIZZLE_128B,
                                            DRIVER_TENSOR_MAP_L2_PROMOTION_256B, 0);
}

/* A box is one stage's, or half of it for a pair's share. A turned operand's is one warpgroup's. */
static int encode_maps(const struct launch *launch, int axis, struct tensor_maps *maps) {
    const struct gemm_arguments *args = &launch->arguments.gemm;
    const struct kernel_entry *kernel = &kernel_table[launch->kernel];
    const bool turned = args->rows[axis].turned;
    const uint32_t in_stage = turned                                  ? WGMMA_STEP_BYTES
                              : axis == (int)down_for(kernel->intake) ? args->height
                                                                      : (uint32_t)kernel->width;
    const uint32_t lines = in_stage >> (args->shared_axis == axis);
    const uint32_t at_edge = turned ? 0 : args->panel.count[axis] % lines;
    const int error = encode_map(args, axis, lines, &maps->whole[axis]);
    maps->edge[axis] = maps->whole[axis];
    return error || !at_edge ? error : encode_map(args, axis, at_edge, &maps->edge[axis]);
}

static int launch_on_hopper(const struct gpu *gpu, const struct launch *launch, void *stream) {
    enum { FIRST_DRIVER_TO_CAPTURE_OVERLAP = 12030 };
    _Alignas(128) struct tensor_maps maps;
    for (int axis = 0; axis < 2 && kernel_table[launch->kernel].source == SOURCE_wgmma; axis++) {
        const int error = encode_maps(launch, axis, &maps);
        if (error)
            return error;
    }
    struct driver_launch_attribute attributes[] = {
        {DRIVER_LAUNCH_PROGRAMMATIC_SERIALIZATION,
         {gpu->device->driver_version >= FIRST_DRIVER_TO_CAPTURE_OVERLAP}},
        {DRIVER_LAUNCH_CLUSTER_DIMENSION, {launch->cluster[0], launch->cluster[1], 1}},
    };
    const int64_t blocks = (int64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    const bool spreads = launch->shared_bytes == 0 && blocks <= gpu->device->sm_count;
    const struct driver_launch configuration = {{launch->grid[0], launch->grid[1], launch->grid[2]},
                                                {launch->threads, 1, 1},
                                                spreads ? SPREADING_BYTES : launch->shared_bytes,
                                                stream,
                                                attributes,
                                                launch->cluster[0] * launch->cluster[1] > 1 ? 2
                                                                                            : 1};
    void *arguments[] = {(void *)&launch->arguments, &maps};
    return driver()->cuLaunchKernelEx(&configuration, gpu->functions[FAMILY_SM90][launch->kernel],
                                      arguments, NULL);
}

int gpu_launch(struct gpu *gpu, enum family family, const struct launch *launch, void *stream) {
    const int error = gpu->functions[family][launch->kernel]
                          ? DRIVER_SUCCESS
                          : load_function(gpu, family, launch->kernel);
    if (error)
        return error;
    if (family == FAMILY_SM90)
        return launch_on_hopper(gpu, launch, stream);
#ifdef TCSHIM_TESTING
    struct launch faulty = *launch;
    if (family == settings()->faulty_family && kernel_table[launch->kernel].source == SOURCE_mma) {
        faulty.arguments.gemm.grid.steps--;
        launch = &faulty;
    }
#endif
    return driver()->cuLaunchKernel(gpu->functions[family][launch->kernel], launch->grid[0],
                                    launch->grid[1], launch->grid[2], launch->threads, 1, 1,
                                    launch->shared_bytes, stream,
                                    (void *[]){(void *)&launch->arguments}, NULL);
}

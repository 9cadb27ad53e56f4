#include "cublas.h"

#include "decode.h"
#include "loader.h"
#include "rules.h"

#include <stdlib.h>
#include <string.h>

const char *const entry_names[ENTRY_COUNT] = {
#define X(name, ...) #name,
    FOR_EACH_ENTRY(X)
#undef X
};

/* The packing of cublasGetVersion() changed within version 11; the three parts never have. */
static int read_release(int (*get_property)(int part, int *value)) {
    int parts[3] = {0};
    for (int i = 0; get_property && i < 3; i++)
        get_property(i, &parts[i]);
    return CUBLAS_RELEASE(parts[0], parts[1], parts[2]);
}

static void survey(struct attributes *attributes, const void *fresh) {
    attribute_getter *const get = attributes->get;
    for (int id = 0; id < ATTRIBUTE_IDS; id++) {
        size_t bytes = 0;
        if (get(fresh, id, NULL, 0, &bytes) == STATUS_SUCCESS && bytes <= sizeof(uint64_t) &&
            get(fresh, id, &attributes->defaults[id], bytes, &bytes) == STATUS_SUCCESS)
            attributes->of[id].bytes = bytes;
        attributes->ids |= (uint64_t)(attributes->of[id].bytes != 0) << id;
        attributes->of[id].offset = NOWHERE;
    }
}

/* No cublasLt.h has declared a smaller descriptor, so we look for fields no further than that. */
enum { LEAST_DESCRIPTOR_BYTES = 64, ROOMY_DESCRIPTOR_BYTES = 1024 };

typedef int attribute_setter(void *descriptor, int id, const void *buffer, size_t bytes);

/* Where the value turns up once it is set, if the getter then gives it back unchanged. */
static size_t offset_of_value(const struct attributes *attributes, attribute_setter *set,
                              char *descriptor, int id, uint64_t value) {
    size_t bytes = attributes->of[id].bytes;
    uint64_t read = 0;
    if (set(descriptor, id, &value, bytes) != STATUS_SUCCESS)
        return NOWHERE;
    attributes->get(descriptor, id, &read, bytes, &(size_t){0});
    const char *place = memmem(descriptor, LEAST_DESCRIPTOR_BYTES, &value, bytes);
    set(descriptor, id, &attributes->defaults[id], bytes);
    return place && memcmp(&read, &value, bytes) == 0 ? place - descriptor : NOWHERE;
}

/* The getters are most of what a forwarded call would cost. So we watch where this very library
 * puts each attribute in a descriptor of our own, with two values that differ in every bit. */
static void locate(struct attributes *attributes, attribute_setter *set, void *descriptor) {
    const uint64_t value = 0x1827364554637281;
    for (int id = 0; id < ATTRIBUTE_IDS; id++) {
        if (attributes->of[id].bytes < sizeof(int32_t))
            continue;
        const size_t offset = offset_of_value(attributes, set, descriptor, id, value);
        if (offset == offset_of_value(attributes, set, descriptor, id, ~value))
            attributes->of[id].offset = offset;
    }
}

static void locate_attributes(struct cublas *library) {
    void *const handle = library->handle;
    int (*init_operation)(void *, size_t, int, int) =
        loader_symbol(handle, "cublasLtMatmulDescInit_internal");
    int (*init_layout)(void *, size_t, int, uint64_t, uint64_t, int64_t) =
        loader_symbol(handle, "cublasLtMatrixLayoutInit_internal");
    attribute_setter *set_operation = loader_symbol(handle, "cublasLtMatmulDescSetAttribute");
    attribute_setter *set_layout = loader_symbol(handle, "cublasLtMatrixLayoutSetAttribute");
    if (!init_operation || !init_layout || !set_operation || !set_layout)
        return;
    uint64_t own[ROOMY_DESCRIPTOR_BYTES / sizeof(uint64_t)] = {0};
    if (init_operation(own, sizeof own, COMPUTE_32F, TYPE_F32) == STATUS_SUCCESS)
        locate(&library->operation, set_operation, own);
    if (init_layout(own, sizeof own, TYPE_F32, 1, 1, 1) == STATUS_SUCCESS)
        locate(&library->layout, set_layout, own);
}

static void *need(struct cublas *library, const char *name) {
    void *function = loader_symbol(library->handle, name);
    library->is_partial |= !function;
    return function;
}

/* False if memory ran out. */
static bool describe_lt(struct cublas *library) {
    library->release = read_release(need(library, "cublasLtGetProperty"));
    library->operation.get = need(library, "cublasLtMatmulDescGetAttribute");
    library->layout.get = need(library, "cublasLtMatrixLayoutGetAttribute");
    library->preference.get = need(library, "cublasLtMatmulPreferenceGetAttribute");
    library->create_preference = need(library, "cublasLtMatmulPreferenceCreate");
    library->set_preference = need(library, "cublasLtMatmulPreferenceSetAttribute");
    library->destroy_preference = need(library, "cublasLtMatmulPreferenceDestroy");
    library->get_heuristic = need(library, "cublasLtMatmulAlgoGetHeuristic");
    int (*create_operation)(void **, int, int) = need(library, "cublasLtMatmulDescCreate");
    int (*destroy_operation)(void *) = need(library, "cublasLtMatmulDescDestroy");
    int (*create_layout)(void **, int, uint64_t, uint64_t, int64_t) =
        need(library, "cublasLtMatrixLayoutCreate");
    int (*destroy_layout)(void *) = need(library, "cublasLtMatrixLayoutDestroy");
    if (library->is_partial)
        return true;

    void *fresh;
    if (create_operation(&fresh, COMPUTE_32F, TYPE_F32) != STATUS_SUCCESS)
        return false;
    survey(&library->operation, fresh);
    destroy_operation(fresh);
    if (create_layout(&fresh, TYPE_F32, 1, 1, 1) != STATUS_SUCCESS)
        return false;
    survey(&library->layout, fresh);
    destroy_layout(fresh);
    if (library->create_preference(&fresh) != STATUS_SUCCESS)
        return false;
    survey(&library->preference, fresh);
    library->destroy_preference(fresh);
    locate_attributes(library);
    library->can_peek = decode_lt_can_peek(library);
    return true;
}

static void describe_blas(struct cublas *library) {
    library->release = read_release(need(library, "cublasGetProperty"));
    library->get_stream = need(library, "cublasGetStream_v2");
    library->get_pointer_mode = need(library, "cublasGetPointerMode_v2");
    library->get_math_mode = need(library, "cublasGetMathMode");

    /* All that a handle tells of how cuBLAS will choose a kernel. */
    static const char *const getters[HANDLE_SETTINGS] = {
        "cublasGetMathMode", "cublasGetAtomicsMode", "cublasGetSmCountTarget",
        "cublasGetEmulationStrategy"};
    for (int i = 0; i < HANDLE_SETTINGS; i++)
        library->get_setting[i] = loader_symbol(library->handle, getters[i]);
}

struct cublas *cublas_describe(void *handle, bool lt) {
    struct cublas *library = calloc(1, sizeof *library);
    if (!library)
        return NULL;
    library->handle = handle;
    library->file = loader_file(handle);
    for (int entry = 0; entry < ENTRY_COUNT; entry++)
        library->entries[entry] = loader_symbol(handle, entry_names[entry]);

    if (!lt) {
        describe_blas(library);
    } else if (!describe_lt(library)) {
        free(library);
        return NULL;
    }
    const struct settings *set = settings();
    library->examines_all = set->ab || set->log == LOG_CALL || set->mode == MODE_FORCE;
    if (set->mode != MODE_NATIVE)
        library->rules_in_play =
            rules_in_play(&(struct circumstances){set->mode, library->release, .lt = lt});
    return library;
}

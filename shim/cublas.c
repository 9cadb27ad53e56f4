#include "cublas.h"

#include "loader.h"
#include "rules.h"

#include <stdlib.h>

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
            attributes->bytes[id] = bytes;
    }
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
    library->get_preference = need(library, "cublasLtMatmulPreferenceGetAttribute");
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
    return true;
}

static void describe_blas(struct cublas *library) {
    library->release = read_release(need(library, "cublasGetProperty"));
    library->get_stream = need(library, "cublasGetStream_v2");
    library->get_pointer_mode = need(library, "cublasGetPointerMode_v2");
    library->get_math_mode = need(library, "cublasGetMathMode");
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
    library->rules_in_play =
        rules_in_play(&(struct circumstances){settings()->mode, library->release, .lt = lt});
    return library;
}

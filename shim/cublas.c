#include "cublas.h"

#include "loader.h"
#include "rules.h"

#include <link.h>
#include <stdlib.h>

const char *const entry_names[ENTRY_COUNT] = {
#define X(name, ...) #name,
    FOR_EACH_ENTRY(X)
#undef X
};

/* The packing of cublasGetVersion() changed within version 11; the three parts never have. */
static int read_release(int (*get_property)(int part, int *value)) {
    int parts[3] = {0};
    for (int i = 0; i < 3; i++)
        get_property(i, &parts[i]);
    return CUBLAS_RELEASE(parts[0], parts[1], parts[2]);
}

static void survey(struct attributes *attributes, attribute_getter *get, const void *fresh) {
    attributes->get = get;
    for (int id = 0; id < ATTRIBUTE_IDS; id++) {
        size_t bytes = 0;
        if (get(fresh, id, NULL, 0, &bytes) == STATUS_SUCCESS && bytes <= sizeof(uint64_t) &&
            get(fresh, id, &attributes->defaults[id], bytes, &bytes) == STATUS_SUCCESS)
            attributes->bytes[id] = bytes;
    }
}

static bool describe_lt(struct cublas *library) {
    void *const handle = library->handle;
    library->release = read_release(loader_symbol(handle, "cublasLtGetProperty"));
    library->get_preference = loader_symbol(handle, "cublasLtMatmulPreferenceGetAttribute");
    library->create_preference = loader_symbol(handle, "cublasLtMatmulPreferenceCreate");
    library->set_preference = loader_symbol(handle, "cublasLtMatmulPreferenceSetAttribute");
    library->destroy_preference = loader_symbol(handle, "cublasLtMatmulPreferenceDestroy");

    int (*create_operation)(void **, int, int) = loader_symbol(handle, "cublasLtMatmulDescCreate");
    int (*destroy_operation)(void *) = loader_symbol(handle, "cublasLtMatmulDescDestroy");
    void *fresh;
    if (create_operation(&fresh, COMPUTE_32F, TYPE_F32) != STATUS_SUCCESS)
        return false;
    survey(&library->operation, loader_symbol(handle, "cublasLtMatmulDescGetAttribute"), fresh);
    destroy_operation(fresh);

    int (*create_layout)(void **, int, uint64_t, uint64_t, int64_t) =
        loader_symbol(handle, "cublasLtMatrixLayoutCreate");
    int (*destroy_layout)(void *) = loader_symbol(handle, "cublasLtMatrixLayoutDestroy");
    if (create_layout(&fresh, TYPE_F32, 1, 1, 1) != STATUS_SUCCESS)
        return false;
    survey(&library->layout, loader_symbol(handle, "cublasLtMatrixLayoutGetAttribute"), fresh);
    destroy_layout(fresh);
    return true;
}

static void describe_blas(struct cublas *library) {
    library->release = read_release(loader_symbol(library->handle, "cublasGetProperty"));
    library->get_stream = loader_symbol(library->handle, "cublasGetStream_v2");
    library->get_pointer_mode = loader_symbol(library->handle, "cublasGetPointerMode_v2");
    library->get_math_mode = loader_symbol(library->handle, "cublasGetMathMode");
}

struct cublas *cublas_describe(void *handle, bool lt) {
    struct cublas *library = calloc(1, sizeof *library);
    if (!library)
        return NULL;
    struct link_map *object;
    dlinfo(handle, RTLD_DI_LINKMAP, &object);
    library->handle = handle;
    library->file = object->l_name;
    for (int entry = 0; entry < ENTRY_COUNT; entry++)
        library->entries[entry] = loader_symbol(handle, entry_names[entry]);

    if (!lt) {
        describe_blas(library);
    } else if (!describe_lt(library)) {
        free(library);
        return NULL;
    }
    return library;
}

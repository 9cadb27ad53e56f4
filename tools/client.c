#include "client.h"

#include "../shim/cublas_abi.h"
#include "../shim/cublas_majors.h"
#include "../shim/problem_shape.h"
#include "../shim/values.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

static void *cublas, *cublas_handle, *lt, *lt_handle;

/* Calls a function that returns a status. Its parameters have the types in the parentheses. */
#define CALL(library, name, parameters, ...) ((int(*) parameters)dlsym(library, name))(__VA_ARGS__)

/* ---- Loading ---- */

static void *open_release(const char *name, int major, int flags) {
    char soname[32];
    snprintf(soname, sizeof soname, "%s.so.%d", name, major);
    return dlopen(soname, RTLD_LAZY | flags);
}

static void describe(void *library, const char *get_property, struct library *description) {
    struct link_map *map;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0 ||
        !realpath(map->l_name, description->path))
        return;
    for (int part = 0; part < 3; part++)
        CALL(library, get_property, (int, int *), part, &description->version[part]);
}

void client_load(char *const files[], int file_count, struct greeting *greeting) {
    for (int i = 0; i < file_count; i++)
        if (!dlopen(files[i], RTLD_LAZY))
            snprintf(greeting->failure, sizeof greeting->failure, "%s", dlerror());

    /* libcublas goes first: which libcublasLt it brings in is part of what doctor reports. */
    for (int major = NEWEST_MAJOR; major > NEWEST_MAJOR - MAJORS && !lt; major--) {
        cublas = open_release("libcublas", major, file_count ? RTLD_NOLOAD : 0);
        lt = open_release("libcublasLt", major, file_count ? RTLD_NOLOAD : 0);
    }
    describe(cublas, "cublasGetProperty", &greeting->cublas);
    describe(lt, "cublasLtGetProperty", &greeting->lt);
    if (!lt && !*greeting->failure)
        snprintf(greeting->failure, sizeof greeting->failure, "%s",
                 file_count ? "that file is not cuBLAS 11, 12 or 13"
                            : "no cuBLAS 11, 12 or 13 is on the library path");
}

void client_create_handles(struct greeting *greeting) {
    int status = CALL(lt, "cublasLtCreate", (void **), &lt_handle);
    if (status == STATUS_SUCCESS && cublas)
        status = CALL(cublas, "cublasCreate_v2", (void **), &cublas_handle);
    if (status != STATUS_SUCCESS)
        snprintf(greeting->failure, sizeof greeting->failure, "cuBLAS does not start: %s",
                 status_name(status) ?: "an unknown status");
}

/* ---- alpha and beta ---- */

union scalar_bits {
    int32_t i32;
    float f32;
    uint16_t f16;
};

static uint16_t nearest_f16(double value) {
    uint16_t best = 0;
    for (uint32_t code = 1; code <= UINT16_MAX; code++)
        if (fabs(value_of_code(TYPE_F16, code) - value) <
            fabs(value_of_code(TYPE_F16, best) - value))
            best = code;
    return best;
}

static const void *scalar_argument(const struct scalar *scalar, bool on_device, int type,
                                   union scalar_bits *bits) {
    if (type == TYPE_I32)
        bits->i32 = fabs(scalar->value) <= INT32_MAX ? (int32_t)scalar->value : INT32_MIN;
    else if (type == TYPE_F16)
        bits->f16 = nearest_f16(scalar->value);
    else
        bits->f32 = (float)scalar->value;
    return on_device ? scalar->device : bits;
}

/* ---- cublasGemmEx and its kin ---- */

#define GEMM(Size, name)                                                                           \
    CALL(cublas, name,                                                                             \
         (void *, int, int, Size, Size, Size, const void *, void *, int, Size, void *, int, Size,  \
          const void *, void *, int, Size, int, int),                                              \
         cublas_handle, a->op, b->op, p->m, p->n, p->k, alpha, a->data, a->type, a->ld, b->data,   \
         b->type, b->ld, beta, d->data, d->type, d->ld, p->compute, GEMM_DEFAULT)

#define GEMM_BATCHED(Size, name)                                                                   \
    CALL(cublas, name,                                                                             \
         (void *, int, int, Size, Size, Size, const void *, void *, int, Size, void *, int, Size,  \
          const void *, void *, int, Size, Size, int, int),                                        \
         cublas_handle, a->op, b->op, p->m, p->n, p->k, alpha, a->data, a->type, a->ld, b->data,   \
         b->type, b->ld, beta, d->data, d->type, d->ld, p->batch, p->compute, GEMM_DEFAULT)

#define GEMM_STRIDED(Size, name)                                                                   \
    CALL(cublas, name,                                                                             \
         (void *, int, int, Size, Size, Size, const void *, void *, int, Size, int64_t, void *,    \
          int, Size, int64_t, const void *, void *, int, Size, int64_t, Size, int, int),           \
         cublas_handle, a->op, b->op, p->m, p->n, p->k, alpha, a->data, a->type, a->ld, a->stride, \
         b->data, b->type, b->ld, b->stride, beta, d->data, d->type, d->ld, d->stride, p->batch,   \
         p->compute, GEMM_DEFAULT)

static void call_gemm(const char *call, const struct problem *p, const void *alpha,
                      const void *beta, struct reply *reply) {
    const struct matrix *a = &p->a, *b = &p->b, *d = &p->d;
    const bool has_pointers = d->batch_mode == BATCH_POINTER_ARRAY;
    const bool is_strided = !has_pointers && (p->batch != 1 || strstr(call, "Strided"));
    const bool is_64 =
        strstr(call, "_64") || a->ld > INT32_MAX || b->ld > INT32_MAX || d->ld > INT32_MAX;
    char name[48];
    snprintf(name, sizeof name, "cublasGemm%sEx%s",
             has_pointers ? "Batched"
             : is_strided ? "StridedBatched"
                          : "",
             is_64 ? "_64" : "");
    if (!cublas || !dlsym(cublas, name)) {
        snprintf(reply->failure, sizeof reply->failure, "%s is not loaded", name);
        return;
    }

    CALL(cublas, "cublasSetPointerMode_v2", (void *, int), cublas_handle, p->pointer_mode);
    if (p->stream) {
        CALL(cublas, "cublasSetStream_v2", (void *, void *), cublas_handle, p->stream);
        if (p->workspace)
            CALL(cublas, "cublasSetWorkspace_v2", (void *, void *, size_t), cublas_handle,
                 p->workspace, p->workspace_bytes);
    }
    if (has_pointers)
        reply->status = is_64 ? GEMM_BATCHED(int64_t, name) : GEMM_BATCHED(int, name);
    else if (is_strided)
        reply->status = is_64 ? GEMM_STRIDED(int64_t, name) : GEMM_STRIDED(int, name);
    else
        reply->status = is_64 ? GEMM(int64_t, name) : GEMM(int, name);
}

/* ---- cublasLtMatmul ---- */

struct attribute {
    int id;
    size_t bytes;
    int64_t value, usual; /* the usual value is not set, so an old cuBLAS need not know the id */
};

static void set_attributes(const char *setter, void *object, const struct attribute *attributes,
                           size_t count, struct reply *reply) {
    for (const struct attribute *a = attributes; a < attributes + count; a++)
        if (a->value != a->usual && CALL(lt, setter, (void *, int, const void *, size_t), object,
                                         a->id, &a->value, a->bytes) != STATUS_SUCCESS)
            snprintf(reply->failure, sizeof reply->failure, "this %s has no attribute %d", setter,
                     a->id);
}

static void *create_layout(const struct problem *p, enum role role, struct reply *reply) {
    const struct matrix *matrix = problem_matrix(p, role);
    const struct stored_shape shape = stored_shape(p, role);
    const struct attribute attributes[] = {
        {LAYOUT_ORDER, 4, matrix->order, ORDER_COL},
        {LAYOUT_BATCH_COUNT, 4, p->batch, 1},
        {LAYOUT_STRIDED_BATCH_OFFSET, 8, matrix->stride, 0},
        {LAYOUT_BATCH_MODE, 4, matrix->batch_mode, BATCH_STRIDED},
    };
    void *layout = NULL;
    CALL(lt, "cublasLtMatrixLayoutCreate", (void **, int, uint64_t, uint64_t, int64_t), &layout,
         matrix->type, shape.rows, shape.columns, matrix->ld);
    set_attributes("cublasLtMatrixLayoutSetAttribute", layout, attributes,
                   sizeof attributes / sizeof *attributes, reply);
    return layout;
}

static void *create_descriptor(const struct problem *p, struct reply *reply) {
    const bool alpha_is_vector = p->pointer_mode > POINTER_DEVICE;
    const bool aux_has_values = has_aux(p) && p->aux.type != TYPE_B1;
    const struct attribute attributes[] = {
        {MATMUL_POINTER_MODE, 4, p->pointer_mode, POINTER_HOST},
        {MATMUL_TRANSA, 4, p->a.op, OP_N},
        {MATMUL_TRANSB, 4, p->b.op, OP_N},
        {MATMUL_EPILOGUE, 4, p->epilogue, EPILOGUE_DEFAULT},
        {MATMUL_BIAS_POINTER, 8, bias_length(p) ? (intptr_t)p->bias.data : 0, 0},
        {MATMUL_BIAS_BATCH_STRIDE, 8, p->bias.stride, 0},
        {MATMUL_BIAS_DATA_TYPE, 4, p->bias.type,
         bias_length(p) ? default_bias_type(p) : p->bias.type},
        {MATMUL_AUX_POINTER, 8, has_aux(p) ? (intptr_t)p->aux.data : 0, 0},
        {MATMUL_AUX_LD, 8, p->aux.ld, 0},
        {MATMUL_AUX_BATCH_STRIDE, 8, p->aux.stride, 0},
        {MATMUL_AUX_DATA_TYPE, 4, p->aux.type, aux_has_values ? p->d.type : p->aux.type},
        {alpha_is_vector ? MATMUL_ALPHA_VECTOR_BATCH_STRIDE : MATMUL_ALPHA_BATCH_STRIDE, 8,
         p->alpha.batch_stride, 0},
        {MATMUL_BETA_BATCH_STRIDE, 8, p->beta.batch_stride, 0},
        {MATMUL_SM_COUNT_TARGET, 4, p->sm_count_target, 0},
        {MATMUL_FAST_ACCUM, 1, p->fast_accumulation, false},
        {MATMUL_AMAX_D_POINTER, 8, (intptr_t)p->d_amax, 0},
        {MATMUL_AUX_AMAX_POINTER, 8, (intptr_t)p->aux_amax, 0},
#define SCALE(NAME, scale)                                                                         \
    {MATMUL_##NAME##_SCALE_POINTER, 8, (intptr_t)(scale).data, 0},                                 \
        {MATMUL_##NAME##_SCALE_MODE, 4, (scale).mode, SCALE_SCALAR}
        SCALE(A, p->a.scale),
        SCALE(B, p->b.scale),
        SCALE(C, p->c.scale),
        SCALE(D, p->d.scale),
        SCALE(AUX, p->aux.scale),
        SCALE(D_OUT, p->d_out_scale),
#undef SCALE
    };
    void *descriptor = NULL;
    CALL(lt, "cublasLtMatmulDescCreate", (void **, int, int), &descriptor, p->compute,
         p->scalar_type);
    set_attributes("cublasLtMatmulDescSetAttribute", descriptor, attributes,
                   sizeof attributes / sizeof *attributes, reply);
    return descriptor;
}

/* With no algorithm, cuBLAS takes its heuristic's first choice, as most programs do. */
static void call_lt(const struct problem *p, const void *alpha, const void *beta,
                    struct reply *reply) {
    void *descriptor = create_descriptor(p, reply), *layouts[ROLE_AUX];
    for (enum role role = ROLE_A; role <= ROLE_D; role++)
        layouts[role] = create_layout(p, role, reply);
    if (!*reply->failure)
        reply->status =
            CALL(lt, "cublasLtMatmul",
                 (void *, void *, const void *, void *, void *, void *, void *, const void *,
                  void *, void *, void *, void *, void *, void *, size_t, void *),
                 lt_handle, descriptor, alpha, p->a.data, layouts[ROLE_A], p->b.data,
                 layouts[ROLE_B], beta, p->c.data, layouts[ROLE_C], p->d.data, layouts[ROLE_D],
                 NULL, p->workspace, p->workspace_bytes, p->stream);
    for (enum role role = ROLE_A; role <= ROLE_D; role++)
        CALL(lt, "cublasLtMatrixLayoutDestroy", (void *), layouts[role]);
    CALL(lt, "cublasLtMatmulDescDestroy", (void *), descriptor);
}

void client_call(const char *call, const struct problem *p, struct reply *reply) {
    union scalar_bits bits[2];
    const void *alpha = scalar_argument(&p->alpha, alpha_is_on_device(p), p->scalar_type, &bits[0]);
    const void *beta = scalar_argument(&p->beta, beta_is_on_device(p), p->scalar_type, &bits[1]);
    if (is_lt_call(call))
        call_lt(p, alpha, beta, reply);
    else
        call_gemm(call, p, alpha, beta, reply);
}

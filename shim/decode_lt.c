/* cuBLASLt's descriptors are opaque and may change between calls: we read them every time, as their
 * own library has shown us. */
#include "decode.h"

#include "hot.h"
#include "problem_shape.h"

#include <inttypes.h>
#include <string.h>

#define BIT(id) (UINT64_C(1) << (id))
#define BITS(first, last) (BIT((last) + 1) - BIT(first))

/* The attributes that this file reads. Any other must have its default value. */
static const uint64_t understood_in_operation =
    BITS(MATMUL_COMPUTE_TYPE, MATMUL_TRANSB) | BITS(MATMUL_EPILOGUE, MATMUL_BIAS_POINTER) |
    BITS(MATMUL_BIAS_BATCH_STRIDE, MATMUL_SM_COUNT_TARGET) |
    BITS(MATMUL_A_SCALE_POINTER, MATMUL_BIAS_DATA_TYPE) |
    BITS(MATMUL_A_SCALE_MODE, MATMUL_D_OUT_SCALE_MODE);
static const uint64_t understood_in_layout =
    BITS(LAYOUT_TYPE, LAYOUT_STRIDED_BATCH_OFFSET) | BIT(LAYOUT_BATCH_MODE);

static const char *const operation_names[ATTRIBUTE_IDS] = {
#define NAME(id) [MATMUL_##id] = #id
    NAME(TRANSC),
    NAME(FILL_MODE),
    NAME(ATOMIC_SYNC_NUM_CHUNKS_D_ROWS),
    NAME(ATOMIC_SYNC_NUM_CHUNKS_D_COLS),
    NAME(ATOMIC_SYNC_IN_COUNTERS_POINTER),
    NAME(ATOMIC_SYNC_OUT_COUNTERS_POINTER),
    NAME(ALPHA_BATCH_STRIDE),
    NAME(BETA_BATCH_STRIDE),
#undef NAME
};
static const char *const layout_names[ATTRIBUTE_IDS] = {[LAYOUT_PLANE_OFFSET] = "PLANE_OFFSET"};

struct descriptor {
    const struct attributes *attributes;
    const void *address;
};

static inline bool is_plain_field(struct descriptor from, int id, size_t bytes) {
    return from.attributes->of[id].bytes == bytes && from.attributes->of[id].offset != NOWHERE;
}

static inline void peek(struct descriptor from, int id, void *field, size_t bytes) {
    memcpy(field, (const char *)from.address + from.attributes->of[id].offset, bytes);
}
#define PEEK(from, id, field) peek(from, id, &(field), sizeof(__typeof__(field)))

/* Leaves `field` alone if the release, or a descriptor made with older headers, lacks the id. */
HOT __attribute__((noinline)) static void get(struct descriptor from, int id, void *field,
                                              size_t bytes) {
    size_t written;
    if (UNLIKELY(!from.address || from.attributes->of[id].bytes != bytes))
        return;
    if (!is_plain_field(from, id, bytes))
        from.attributes->get(from.address, id, field, bytes, &written);
    else if (bytes == sizeof(int32_t))
        peek(from, id, field, sizeof(int32_t));
    else
        peek(from, id, field, bytes);
}
#define GET(from, id, field) get(from, id, &(field), sizeof(__typeof__(field)))

struct descriptors {
    struct descriptor operation, a, b, c, d;
};

static inline struct descriptors descriptors_of(const struct cublas *library,
                                                const struct matmul_arguments *in) {
    return (struct descriptors){
        .operation = {&library->operation, in->operation},
        .a = {&library->layout, in->a_layout},
        .b = {&library->layout, in->b_layout},
        .c = {&library->layout, in->c_layout ? in->c_layout : in->d_layout},
        .d = {&library->layout, in->d_layout},
    };
}

/* ---- The outline ---- */

HOT static bool read_scalars(struct descriptor operation, const struct matmul_arguments *in,
                             bool has_data, struct problem *p, struct objection *why) {
    GET(operation, MATMUL_POINTER_MODE, p->pointer_mode);
    return !has_data || decode_scalars(p, in->alpha, in->beta, why);
}

HOT static void read_screened_scales(struct descriptor operation, struct problem *p) {
    GET(operation, MATMUL_A_SCALE_MODE, p->a.scale.mode);
    GET(operation, MATMUL_B_SCALE_MODE, p->b.scale.mode);
    GET(operation, MATMUL_C_SCALE_POINTER, p->c.scale.data);
}

/* The part of the outline that is read on every call, in order. */
#define FOR_EACH_COMMON_FIELD(X, from, p)                                                          \
    X(from.operation, MATMUL_COMPUTE_TYPE, p->compute);                                            \
    X(from.operation, MATMUL_SCALE_TYPE, p->scalar_type);                                          \
    X(from.operation, MATMUL_EPILOGUE, p->epilogue);                                               \
    X(from.operation, MATMUL_TRANSA, p->a.op);                                                     \
    X(from.d, LAYOUT_ROWS, p->m);                                                                  \
    X(from.d, LAYOUT_COLS, p->n);                                                                  \
    X(from.a, p->a.op == OP_N ? LAYOUT_COLS : LAYOUT_ROWS, p->k);                                  \
    X(from.a, LAYOUT_TYPE, p->a.type);                                                             \
    X(from.b, LAYOUT_TYPE, p->b.type);                                                             \
    X(from.d, LAYOUT_TYPE, p->d.type);                                                             \
    X(from.a, LAYOUT_LD, p->a.ld);                                                                 \
    X(from.b, LAYOUT_LD, p->b.ld);                                                                 \
    X(from.c, LAYOUT_LD, p->c.ld);                                                                 \
    X(from.d, LAYOUT_LD, p->d.ld)

bool decode_lt_can_peek(const struct cublas *library) {
    const struct descriptors from = descriptors_of(library, &(struct matmul_arguments){0});
    const struct problem *p = &(struct problem){0};
    bool can = true;
#define CHECK(from, id, field) can &= is_plain_field(from, id, sizeof(field))
    FOR_EACH_COMMON_FIELD(CHECK, from, p);
#undef CHECK
    return can;
}

/* A missing descriptor or attribute leaves -1 for a size, and else 0. */
__attribute__((noinline)) static void get_common_fields(const struct cublas *library,
                                                        const struct matmul_arguments *in,
                                                        struct problem *p) {
    const struct descriptors from = descriptors_of(library, in);
#define CLEAR(from, id, field) field = 0
    FOR_EACH_COMMON_FIELD(CLEAR, from, p);
#undef CLEAR
    p->m = p->n = p->k = -1;
    FOR_EACH_COMMON_FIELD(GET, from, p);
}

HOT void decode_lt_outline(const struct cublas *library, const struct matmul_arguments *in,
                           struct problem *p) {
    const struct descriptors from = descriptors_of(library, in);
    if (UNLIKELY(!library->can_peek || !in->operation || !in->a_layout || !in->b_layout ||
                 !in->d_layout)) {
        get_common_fields(library, in, p);
    } else {
        FOR_EACH_COMMON_FIELD(PEEK, from, p);
    }
    p->pointer_mode = p->a.scale.mode = p->b.scale.mode = 0;
    p->bias.stride = 0;
    p->c.scale.data = NULL;
    p->alpha = p->beta = (struct scalar){0};
    p->a.data = in->a;
    p->b.data = in->b;
    p->c.data = in->c;
    p->d.data = in->d;

    if (p->epilogue & EPILOGUE_BIAS)
        GET(from.operation, MATMUL_BIAS_BATCH_STRIDE, p->bias.stride);
    struct objection unused;
    if (UNLIKELY(p->scalar_type == TYPE_I32))
        read_scalars(from.operation, in, in->alpha || in->beta, p, &unused);
    else if (UNLIKELY(type_bits(p->a.type) <= 8))
        read_screened_scales(from.operation, p);
}

/* ---- The rest ---- */

static uint64_t value_of(struct descriptor from, int id) {
    uint64_t value = from.attributes->defaults[id];
    if (from.attributes->ids & BIT(id))
        get(from, id, &value, from.attributes->of[id].bytes);
    return value;
}

static bool has_only_understood(struct descriptor from, const char *owner, uint64_t understood,
                                const char *const names[], struct objection *why) {
    for (uint64_t ids = from.attributes->ids & ~understood; ids; ids &= ids - 1) {
        const int id = __builtin_ctzll(ids);
        if (value_of(from, id) != from.attributes->defaults[id])
            return names[id]
                       ? object(why, "%s sets %s, which we do not implement", owner, names[id])
                       : object(why, "%s sets attribute %d, which we do not implement", owner, id);
    }
    return true;
}

static void read_layout(struct descriptor layout, struct matrix *matrix) {
    GET(layout, LAYOUT_ORDER, matrix->order);
    GET(layout, LAYOUT_STRIDED_BATCH_OFFSET, matrix->stride);
    GET(layout, LAYOUT_BATCH_MODE, matrix->batch_mode);
}

/* `rows` and `columns` are those of op(matrix). */
static bool layout_fits(struct descriptor layout, const char *name, const struct matrix *matrix,
                        int64_t rows, int64_t columns, int64_t batch, struct objection *why) {
    if (!layout.address)
        return object(why, "the layout of %s is a null pointer", name);
    if (matrix->batch_mode > BATCH_POINTER_ARRAY)
        return object(why, "%s has batch mode %d, which we do not implement", name,
                      matrix->batch_mode);
    int64_t its_rows = 0, its_columns = 0;
    int32_t its_batch = 1;
    GET(layout, matrix->op == OP_N ? LAYOUT_ROWS : LAYOUT_COLS, its_rows);
    GET(layout, matrix->op == OP_N ? LAYOUT_COLS : LAYOUT_ROWS, its_columns);
    GET(layout, LAYOUT_BATCH_COUNT, its_batch);
    if (its_rows != rows || its_columns != columns)
        return object(why, "op(%s) is %" PRId64 " x %" PRId64 ", not %" PRId64 " x %" PRId64, name,
                      its_rows, its_columns, rows, columns);
    if (its_batch != batch)
        return object(why, "%s has a batch count of %d, but D has %" PRId64, name, its_batch,
                      batch);
    return has_only_understood(layout, name, understood_in_layout, layout_names, why);
}

static void read_scales(struct descriptor operation, struct problem *p) {
    read_screened_scales(operation, p);
    GET(operation, MATMUL_A_SCALE_POINTER, p->a.scale.data);
    GET(operation, MATMUL_B_SCALE_POINTER, p->b.scale.data);
    GET(operation, MATMUL_C_SCALE_MODE, p->c.scale.mode);
    GET(operation, MATMUL_D_SCALE_POINTER, p->d.scale.data);
    GET(operation, MATMUL_D_SCALE_MODE, p->d.scale.mode);
    GET(operation, MATMUL_D_OUT_SCALE_POINTER, p->d_out_scale.data);
    GET(operation, MATMUL_D_OUT_SCALE_MODE, p->d_out_scale.mode);
    GET(operation, MATMUL_AUX_SCALE_POINTER, p->aux.scale.data);
    GET(operation, MATMUL_AUX_SCALE_MODE, p->aux.scale.mode);
    GET(operation, MATMUL_AMAX_D_POINTER, p->d_amax);
    GET(operation, MATMUL_AUX_AMAX_POINTER, p->aux_amax);
}

static int32_t type_or(struct descriptor operation, int id, int32_t otherwise) {
    int32_t type = TYPE_UNSET;
    GET(operation, id, type);
    return type == TYPE_UNSET ? otherwise : type;
}

static void read_epilogue(struct descriptor operation, struct problem *p) {
    if (p->epilogue & EPILOGUE_BIAS || writes_bias(p)) {
        GET(operation, MATMUL_BIAS_POINTER, p->bias.data);
        GET(operation, MATMUL_BIAS_BATCH_STRIDE, p->bias.stride);
        p->bias.type = type_or(operation, MATMUL_BIAS_DATA_TYPE, default_bias_type(p));
    }
    if (has_aux(p)) {
        GET(operation, MATMUL_AUX_POINTER, p->aux.data);
        GET(operation, MATMUL_AUX_LD, p->aux.ld);
        GET(operation, MATMUL_AUX_BATCH_STRIDE, p->aux.stride);
        p->aux.type =
            aux_is_mask(p) ? TYPE_B1 : type_or(operation, MATMUL_AUX_DATA_TYPE, p->d.type);
    }
}

bool decode_lt(const struct cublas *library, const struct matmul_arguments *in, bool has_data,
               struct problem *p, struct objection *why) {
    const struct descriptors from = descriptors_of(library, in);
    decode_lt_outline(library, in, p);
    const bool has_scalars = read_scalars(from.operation, in, has_data, p, why);
    if (!has_data)
        p->alpha.value = 1;
    /* Outside the vector modes the stride means nothing, and some callers put a dummy there. */
    if (p->pointer_mode >= POINTER_DEVICE_VECTOR)
        GET(from.operation, MATMUL_ALPHA_VECTOR_BATCH_STRIDE, p->alpha.batch_stride);

    int8_t fast_accumulation = 0;
    int32_t batch = 1;
    GET(from.operation, MATMUL_TRANSB, p->b.op);
    GET(from.operation, MATMUL_SM_COUNT_TARGET, p->sm_count_target);
    GET(from.operation, MATMUL_FAST_ACCUM, fast_accumulation);
    GET(from.d, LAYOUT_BATCH_COUNT, batch);
    GET(from.c, LAYOUT_TYPE, p->c.type);
    p->fast_accumulation = fast_accumulation;
    p->batch = batch;
    read_layout(from.a, &p->a);
    read_layout(from.b, &p->b);
    read_layout(from.c, &p->c);
    read_layout(from.d, &p->d);
    read_scales(from.operation, p);
    read_epilogue(from.operation, p);
    p->workspace = in->workspace;
    p->workspace_bytes = in->workspace || !has_data ? in->workspace_bytes : 0;
    p->stream = in->stream;

    if (!in->handle || !in->operation)
        return object(why, "the %s is a null pointer", in->handle ? "operation" : "handle");
    return has_scalars && layout_fits(from.d, "D", &p->d, p->m, p->n, batch, why) &&
           layout_fits(from.a, "A", &p->a, p->m, p->k, batch, why) &&
           layout_fits(from.b, "B", &p->b, p->k, p->n, batch, why) &&
           layout_fits(from.c, "C", &p->c, p->m, p->n, batch, why) &&
           has_only_understood(from.operation, "the operation", understood_in_operation,
                               operation_names, why);
}

/* ---- Particulars ---- */

static void list_values(struct descriptor from, uint64_t ids, struct particulars *list) {
    for (; ids; ids &= ids - 1)
        add_particular(list, value_of(from, __builtin_ctzll(ids)));
}

/* cuBLAS may object to an attribute that the call does not use, or to a default spelt out. */
void decode_lt_particulars(const struct cublas *library, const struct matmul_arguments *in,
                           struct particulars *list) {
    const struct descriptor operation = descriptors_of(library, in).operation;
    add_particular(list, (uintptr_t)in->handle);
    add_particular(list, !in->c_layout);
    add_particular(list, in->workspace_bytes);
    add_particular(list, !in->beta);
    add_particular(list, alignment_of((void *)value_of(operation, MATMUL_BIAS_POINTER)));
    add_particular(list, alignment_of((void *)value_of(operation, MATMUL_AUX_POINTER)));
    list_values(operation,
                BIT(MATMUL_BIAS_BATCH_STRIDE) | BIT(MATMUL_BIAS_DATA_TYPE) |
                    BITS(MATMUL_AUX_LD, MATMUL_ALPHA_VECTOR_BATCH_STRIDE) |
                    BIT(MATMUL_AUX_DATA_TYPE) | BIT(MATMUL_FAST_ACCUM),
                list);
}

void decode_lt_preference(const struct cublas *library, const void *preference,
                          struct particulars *list) {
    list_values((struct descriptor){&library->preference, preference}, library->preference.ids,
                list);
}

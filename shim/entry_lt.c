/* cublasLtMatmul, and the two queries that come before it. */
#include "decode.h"
#include "entry_token.h"
#include "route.h"

#include <string.h>

enum { MATRICES = 4 };

/* ---- cublasLtMatmul ---- */

HOT bool is_ordinary_matmul(const struct cublas *library, const struct matmul_arguments *in) {
    struct problem outline;
    decode_lt_outline(library, in, &outline);
    return !UNLIKELY(is_token(in->algorithm)) && is_ordinary(library, &outline);
}

static bool decode_matmul(struct call *call, struct objection *why) {
    return decode_lt(call->target->library, call->arguments, true, call->problem, why);
}

static int forward_matmul(struct call *call) {
    if (!call->has_token)
        return call_target(call->target, call->arguments);
    struct matmul_arguments in = *(const struct matmul_arguments *)call->arguments;
    in.algorithm = NULL;
    return call_target(call->target, &in);
}

static bool has_other_algorithm(struct call *call, const struct device *device) {
    (void)device;
    const struct matmul_arguments *in = call->arguments;
    const struct cublas *library = call->target->library;
    void *preference;
    /* The heuristic has algorithms for INT8 that is off 4 bytes, but the matmul refuses each. */
    const bool is_hopeless =
        call->problem->a.type == TYPE_I8 && ((uintptr_t)in->a | (uintptr_t)in->b) % 4 != 0;
    if (!in->algorithm || is_hopeless || library->create_preference(&preference) != STATUS_SUCCESS)
        return false;

    const uint64_t workspace = call->problem->workspace_bytes;
    library->set_preference(preference, PREFERENCE_MAX_WORKSPACE_BYTES, &workspace,
                            sizeof workspace);
    const void *const data[MATRICES] = {in->a, in->b, in->c, in->d};
    for (int i = 0; i < MATRICES; i++) {
        const uint32_t alignment = data[i] ? alignment_of(data[i]) : DEFAULT_ALIGNMENT;
        library->set_preference(preference, PREFERENCE_MIN_ALIGNMENT_A_BYTES + i, &alignment,
                                sizeof alignment);
    }

    struct heuristic_result result;
    int found = 0;
    const int status = library->get_heuristic(in->handle, in->operation, in->a_layout, in->b_layout,
                                              in->c_layout ? in->c_layout : in->d_layout,
                                              in->d_layout, preference, 1, &result, &found);
    library->destroy_preference(preference);
    return status == STATUS_SUCCESS && found > 0 &&
           memcmp(&result.algorithm, in->algorithm, sizeof result.algorithm) != 0;
}

static void list_matmul_particulars(const struct call *call, struct particulars *list) {
    const struct matmul_arguments *in = call->arguments;
    decode_lt_particulars(call->target->library, in, list);
    for (size_t i = 0; in->algorithm && i < sizeof in->algorithm->words / sizeof(uint64_t); i++)
        add_particular(list, in->algorithm->words[i]);
}

int enter_matmul(const struct target *target, const struct matmul_arguments *in) {
    static const struct call_methods methods = {.lt = true,
                                                .decode = decode_matmul,
                                                .forward = forward_matmul,
                                                .has_other_algorithm = has_other_algorithm,
                                                .list_particulars = list_matmul_particulars};
    return route(&(struct call){&methods, target, in, .has_token = is_token(in->algorithm)});
}

/* ---- Queries ---- */

/* A query's descriptors, as a matmul with no data. */
#define MATMUL_OF(in)                                                                              \
    ((struct matmul_arguments){.handle = (in)->handle,                                             \
                               .operation = (in)->operation,                                       \
                               .a_layout = (in)->a_layout,                                         \
                               .b_layout = (in)->b_layout,                                         \
                               .c_layout = (in)->c_layout,                                         \
                               .d_layout = (in)->d_layout,                                         \
                               .stream = (in)->stream})

static struct heuristic_result offer(const struct call *call) {
    return (struct heuristic_result){.algorithm = make_token(call->workspace_needed),
                                     .workspace_bytes = call->workspace_needed,
                                     .state = STATUS_SUCCESS,
                                     .waves = 1};
}

HOT bool is_ordinary_heuristic(const struct cublas *library, const struct heuristic_arguments *in) {
    return is_ordinary_matmul(library, &MATMUL_OF(in));
}

struct heuristic_call {
    struct call call;
    int cublas_status;
};

#define PREFERRED(id, field)                                                                       \
    library->preference.get(in->preference, id, &(field), sizeof(field), &(size_t){0})

static bool decode_heuristic(struct call *call, struct objection *why) {
    const struct heuristic_arguments *in = call->arguments;
    const struct cublas *library = call->target->library;
    struct problem *p = call->problem;
    if (!decode_lt(library, &MATMUL_OF(in), false, p, why))
        return false;
    if (!in->preference || !in->results || !in->found)
        return object(why, "the preference or a place for the results is a null pointer");
    if (in->wanted < 1)
        return object(why, "%d algorithms are requested", in->wanted);

    /* In place of each address, the alignment that the caller promises. */
    struct matrix *const matrices[MATRICES] = {&p->a, &p->b, &p->c, &p->d};
    for (int i = 0; i < MATRICES; i++) {
        uint32_t alignment = DEFAULT_ALIGNMENT;
        PREFERRED(PREFERENCE_MIN_ALIGNMENT_A_BYTES + i, alignment);
        matrices[i]->data = (void *)(uintptr_t)alignment;
    }

    uint32_t search_mode = 0;
    uint64_t implementations = UINT64_MAX;
    PREFERRED(PREFERENCE_MAX_WORKSPACE_BYTES, p->workspace_bytes);
    PREFERRED(PREFERENCE_SEARCH_MODE, search_mode);
    PREFERRED(PREFERENCE_IMPL_MASK, implementations);
    if (search_mode != 0 || implementations != UINT64_MAX)
        return object(why, "the preference sets %s, which we do not implement",
                      search_mode ? "SEARCH_MODE" : "IMPL_MASK");
    return true;
}

static int forward_heuristic(struct call *call) {
    const struct heuristic_arguments *in = call->arguments;
    const int status = call_target(call->target, in);
    ((struct heuristic_call *)call)->cublas_status = status;
    return heuristic_outcome(in, status);
}

static void list_heuristic_particulars(const struct call *call, struct particulars *list) {
    const struct heuristic_arguments *in = call->arguments;
    const struct cublas *library = call->target->library;
    decode_lt_particulars(library, &MATMUL_OF(in), list);
    decode_lt_preference(library, in->preference, list);
    add_particular(list, in->wanted);
}

int enter_heuristic(const struct target *target, const struct heuristic_arguments *in) {
    static const struct call_methods methods = {.lt = true,
                                                .is_query = true,
                                                .decode = decode_heuristic,
                                                .forward = forward_heuristic,
                                                .list_particulars = list_heuristic_particulars};
    struct heuristic_call query = {.call = {&methods, target, .arguments = in}};
    route(&query.call);
    if (!query.call.is_ours)
        return query.cublas_status;
    in->results[0] = offer(&query.call);
    for (int i = 1; i < in->wanted; i++)
        in->results[i].state = STATUS_NOT_SUPPORTED;
    *in->found = 1;
    return STATUS_SUCCESS;
}

static bool decode_check(struct call *call, struct objection *why) {
    const struct check_arguments *in = call->arguments;
    const bool decoded =
        decode_lt(call->target->library, &MATMUL_OF(in), false, call->problem, why);
    call->problem->workspace_bytes = token_workspace(in->algorithm);
    return decoded;
}

static int refuse(struct call *call) {
    (void)call;
    return STATUS_NOT_SUPPORTED;
}

int enter_check(const struct target *target, const struct check_arguments *in) {
    if (!is_token(in->algorithm))
        return call_target(target, in);
    if (!in->result)
        return STATUS_INVALID_VALUE;
    static const struct call_methods methods = {
        .lt = true, .is_query = true, .decode = decode_check, .forward = refuse};
    struct call call = {&methods, target, in, .has_token = true};
    const int status = route(&call);
    if (call.is_ours) {
        /* cuBLAS leaves the result's algorithm alone. */
        const struct algorithm kept = in->result->algorithm;
        *in->result = offer(&call);
        in->result->algorithm = kept;
    }
    return status;
}

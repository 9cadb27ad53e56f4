/* The exported symbols and the wrappers that dlsym() hands out, all made from entries.h. */
#include "bind.h"
#include "cublas.h"
#include "cublas_majors.h"
#include "hot.h"
#include "loader.h"
#include "log_calls.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

struct binding wrapped_bindings[2][WRAPPED_COPIES];

#define LINKED(...) {.soname = SONAME(__VA_ARGS__)},
static struct binding linked_bindings[2][MAJORS] = {{FOR_EACH_MAJOR(LINKED, "libcublas")},
                                                    {FOR_EACH_MAJOR(LINKED, "libcublasLt")}};

/* libcublas itself calls cublasLtMatmul, and that call has been routed already. */
static __thread bool inside __attribute__((tls_model("initial-exec")));

static struct cublas *describe(struct binding *binding, bool lt) {
    void *handle =
        binding->soname ? loader_open(binding->soname, RTLD_LAZY | RTLD_NOLOAD) : binding->handle;
    struct cublas *described = handle ? cublas_describe(handle, lt) : NULL, *first = NULL;
    if (atomic_compare_exchange_strong(&binding->library, &first, described))
        return described;
    free(described);
    return first;
}

static bool find_function(struct target *target, struct binding *binding, bool lt,
                          enum entry entry) {
    target->library = binding->library;
    if (!target->library)
        target->library = describe(binding, lt);
    target->function = target->library ? target->library->entries[entry] : NULL;
    return target->function;
}

/* Which library has each kind. */
#define LIBRARY_gemm "libcublas"
#define LIBRARY_matmul "libcublasLt"
#define LIBRARY_heuristic "libcublasLt"
#define LIBRARY_check "libcublasLt"
#define LIBRARY_get_capability "libcublasLt"
#define LIBRARY_get_config "libcublasLt"
#define LIBRARY_set_config "libcublasLt"
#define IS_LT(kind) (sizeof LIBRARY_##kind == sizeof "libcublasLt")

/* A kind's parameters as a declaration, as a call, and into and out of its struct. */
#define DECLARED(type, name) , type name
#define PASSED(type, name) , name
#define STORED(type, name) , .name = name
#define FIXED(name, value) , .name = value
#define LOADED(type, name) , (type)arguments->name
#define SKIPPED(name, value)
#define AFTER_COMMA(nothing, ...) __VA_ARGS__
#define WITHOUT_FIRST_COMMA(...) AFTER_COMMA(__VA_ARGS__)
#define LIST(P, F, kind, ...) WITHOUT_FIRST_COMMA(PARAMETERS_##kind(P, F, __VA_ARGS__))
#define DECLARATION(...) LIST(DECLARED, SKIPPED, __VA_ARGS__)
#define CALL(...) LIST(PASSED, SKIPPED, __VA_ARGS__)

/* For each entry: the way out to cuBLAS, and the way in to the handler of its kind. */
#define X(name, kind, ...)                                                                         \
    typedef int name##_function(DECLARATION(kind, __VA_ARGS__));                                   \
                                                                                                   \
    static inline int leave_##name(void *function, const void *packed) {                           \
        const struct kind##_arguments *arguments = packed;                                         \
        return ((name##_function *)function)(LIST(LOADED, SKIPPED, kind, __VA_ARGS__));            \
    }                                                                                              \
                                                                                                   \
    __attribute__((noinline)) static int handle_##name(                                            \
        struct binding *binding, const struct kind##_arguments *arguments, const int *answer) {    \
        struct target target = {NULL, #name, NULL, leave_##name, answer};                          \
        const int saved_errno = errno;                                                             \
        const bool nested = inside;                                                                \
        inside = true;                                                                             \
        int status = STATUS_NOT_INITIALIZED;                                                       \
        if (find_function(&target, binding, IS_LT(kind), ENTRY_##name))                            \
            status = nested || target.library->is_partial ? call_target(&target, arguments)        \
                                                          : enter_##kind(&target, arguments);      \
        inside = nested;                                                                           \
        errno = saved_errno;                                                                       \
        return status;                                                                             \
    }
FOR_EACH_ENTRY(X)
#undef X

/* A success of cuBLAS is the end of an ordinary call. Queries are not counted. */

static inline bool ends_work(const void *arguments, int status) {
    (void)arguments;
    if (UNLIKELY(status != STATUS_SUCCESS))
        return false;
    log_forwarded();
    return true;
}

static inline bool ends_heuristic(const struct heuristic_arguments *arguments, int status) {
    return heuristic_outcome(arguments, status) == STATUS_SUCCESS;
}

/* All that an ordinary call runs. cuBLAS drives our code out of the caches and branch predictors
 * each time, so the cost is in lines touched and jumps taken: every symbol has its own copy. */
#define SCREENED(name, kind, ends)                                                                 \
    const struct cublas *library = binding->library;                                               \
    if (UNLIKELY(!library || inside || !library->entries[ENTRY_##name] ||                          \
                 !is_ordinary_##kind(library, &arguments)))                                        \
        return handle_##name(binding, &arguments, NULL);                                           \
    inside = true;                                                                                 \
    const int status = leave_##name(library->entries[ENTRY_##name], &arguments);                   \
    inside = false;                                                                                \
    if (UNLIKELY(!ends(&arguments, status)))                                                       \
        return handle_##name(binding, &arguments, &(int){status});                                 \
    return STATUS_SUCCESS

#define UNSCREENED(name) return handle_##name(binding, &arguments, NULL)

#define WAY_OF_gemm(name) SCREENED(name, gemm, ends_work)
#define WAY_OF_matmul(name) SCREENED(name, matmul, ends_work)
#define WAY_OF_heuristic(name) SCREENED(name, heuristic, ends_heuristic)
#define WAY_OF_check UNSCREENED
#define WAY_OF_get_capability UNSCREENED
#define WAY_OF_get_config UNSCREENED
#define WAY_OF_set_config UNSCREENED

#define X(name, kind, ...)                                                                         \
    __attribute__((always_inline)) static inline int through_##name(                               \
        DECLARATION(kind, __VA_ARGS__), struct binding *binding) {                                 \
        const struct kind##_arguments arguments = {LIST(STORED, FIXED, kind, __VA_ARGS__)};        \
        WAY_OF_##kind(name);                                                                       \
    }
FOR_EACH_ENTRY(X)
#undef X

/* One @ makes the version not the default; exports.map hides the C name. */
#define EXPORT(function, symbol)                                                                   \
    __asm__(".symver " #function ", " symbol);                                                     \
    __attribute__((visibility("default"))) int function

#define VERSIONED(major, name, kind, ...)                                                          \
    EXPORT(linked_##major##_##name, #name "@" LIBRARY_##kind ".so." #major)                        \
    (DECLARATION(kind, __VA_ARGS__)) {                                                             \
        return through_##name(CALL(kind, __VA_ARGS__),                                             \
                              &linked_bindings[IS_LT(kind)][NEWEST_MAJOR - (major)]);              \
    }

#define UNVERSIONED(name, kind, ...)                                                               \
    EXPORT(unversioned_##name, #name "@TCSHIM_UNVERSIONED")(DECLARATION(kind, __VA_ARGS__)) {      \
        name##_function *function = bind_unversioned(ENTRY_##name, __builtin_return_address(0));   \
        return function ? function(CALL(kind, __VA_ARGS__)) : STATUS_NOT_INITIALIZED;              \
    }

#define WRAPPER(copy, name, kind, ...)                                                             \
    static int wrapper_##copy##_##name(DECLARATION(kind, __VA_ARGS__)) {                           \
        return through_##name(CALL(kind, __VA_ARGS__), &wrapped_bindings[IS_LT(kind)][copy]);      \
    }

#define FOR_EACH_COPY(Y, ...)                                                                      \
    Y(0, __VA_ARGS__)                                                                              \
    Y(1, __VA_ARGS__) Y(2, __VA_ARGS__) Y(3, __VA_ARGS__) Y(4, __VA_ARGS__) Y(5, __VA_ARGS__)
_Static_assert(WRAPPED_COPIES == 6, "FOR_EACH_COPY lists them");

#define X(...)                                                                                     \
    FOR_EACH_MAJOR(VERSIONED, __VA_ARGS__)                                                         \
    UNVERSIONED(__VA_ARGS__)                                                                       \
    FOR_EACH_COPY(WRAPPER, __VA_ARGS__)
FOR_EACH_ENTRY(X)
#undef X

void *const wrappers[ENTRY_COUNT][WRAPPED_COPIES] = {
#define WRAPPER_ADDRESS(copy, name) wrapper_##copy##_##name,
#define X(name, ...) {FOR_EACH_COPY(WRAPPER_ADDRESS, name)},
    FOR_EACH_ENTRY(X)
#undef X
};

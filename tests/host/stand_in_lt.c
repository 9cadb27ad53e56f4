/* A libcublasLt that needs no GPU. Like that of CUDA 11.2 on an RTX 3090, it refuses INT8.
 *
 * STAND_IN_RELEASE: the version that it reports, as 130100. STAND_IN_ACCEPTS: it refuses nothing.
 * stand_in_refusals counts the matmuls and heuristic queries that it has refused for their type. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef RELEASE
#define RELEASE 110301
#endif

enum { INVALID_VALUE = 7, NOT_SUPPORTED = 15, INT8 = 3, IDS = 48 };
enum { GOOD_ALGORITHM = 1, OTHER_GOOD_ALGORITHM = 2 };

/* The bytes of each attribute, by id. Id 44 plays one that a later release has added. */
static const char operation_sizes[] = "444444448088888408888848814448844444840880004";
static const char layout_sizes[] = "448884884";
static const char preference_sizes[] = "4804044444008";

struct descriptor {
    const char *sizes;
    uint64_t values[IDS];
};

static int create(void **made, struct descriptor contents) {
    *made = memcpy(malloc(sizeof contents), &contents, sizeof contents);
    return 0;
}

int cublasLtMatmulDescCreate(void **made, int compute, int scalars) {
    return create(made,
                  (struct descriptor){operation_sizes,
                                      {compute, scalars, [6] = 2, [7] = 1, [22] = -1, [26] = -1}});
}

int cublasLtMatrixLayoutCreate(void **made, int type, uint64_t rows, uint64_t columns, int64_t ld) {
    return create(made, (struct descriptor){layout_sizes, {type, 0, rows, columns, ld, 1}});
}

int cublasLtMatmulPreferenceCreate(void **made) {
    return create(made,
                  (struct descriptor){preference_sizes, {[5] = 256, 256, 256, 256, [12] = -1}});
}

static size_t size_of(const struct descriptor *descriptor, int id) {
    return (size_t)id < strlen(descriptor->sizes) ? descriptor->sizes[id] - '0' : 0;
}

static int get(const struct descriptor *from, int id, void *buffer, size_t bytes, size_t *written) {
    *written = size_of(from, id);
    if (!*written || (bytes && bytes != *written))
        return INVALID_VALUE;
    if (bytes)
        memcpy(buffer, &from->values[id], bytes);
    return 0;
}

static int set(struct descriptor *to, int id, const void *buffer, size_t bytes) {
    if (bytes != size_of(to, id))
        return INVALID_VALUE;
    memcpy(&to->values[id], buffer, bytes);
    return 0;
}

static int destroy(void *descriptor) {
    free(descriptor);
    return 0;
}

#define ACCESSORS(kind)                                                                            \
    __typeof__(get) cublasLt##kind##GetAttribute __attribute__((alias("get")));                    \
    __typeof__(set) cublasLt##kind##SetAttribute __attribute__((alias("set")));                    \
    __typeof__(destroy) cublasLt##kind##Destroy __attribute__((alias("destroy")));
ACCESSORS(MatmulDesc)
ACCESSORS(MatrixLayout)
ACCESSORS(MatmulPreference)

int cublasLtGetProperty(int part, int *value) {
    const char *text = getenv("STAND_IN_RELEASE");
    const int release = text ? atoi(text) : RELEASE;
    *value = part == 0 ? release / 10000 : part == 1 ? release / 100 % 100 : release % 100;
    return 0;
}

atomic_int stand_in_refusals;

static bool refuses(const struct descriptor *a_layout) {
    const bool refused = !a_layout || (a_layout->values[0] == INT8 && !getenv("STAND_IN_ACCEPTS"));
    stand_in_refusals += refused;
    return refused;
}

struct result {
    uint64_t algorithm[8], workspace, rest[3];
};

/* STAND_IN_EMPTY_LIST: it refuses with success and no results. */
int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, const struct descriptor *a_layout,
                                   void *b_layout, void *c_layout, void *d_layout, void *preference,
                                   int wanted, struct result *results, int *found) {
    (void)handle, (void)operation, (void)b_layout, (void)c_layout, (void)d_layout, (void)preference;
    if (wanted < 1)
        return INVALID_VALUE;
    *found = refuses(a_layout) ? 0 : wanted < 2 ? 1 : 2;
    for (int i = 0; i < *found; i++)
        results[i] = (struct result){.algorithm = {GOOD_ALGORITHM + i}};
    return *found || getenv("STAND_IN_EMPTY_LIST") ? 0 : NOT_SUPPORTED;
}

/* Any algorithm that does not look like its own ends the process. */
static bool is_good(const uint64_t *algorithm) {
    if (algorithm && *algorithm > 255)
        abort();
    return !algorithm || *algorithm == GOOD_ALGORITHM || *algorithm == OTHER_GOOD_ALGORITHM;
}

/* D is host memory in these tests, and whoever runs a call signs it. */
int cublasLtMatmul(void *handle, void *operation, const void *alpha, const void *a,
                   const struct descriptor *a_layout, const void *b, void *b_layout,
                   const void *beta, const void *c, void *c_layout, char *d, void *d_layout,
                   const uint64_t *algorithm, void *workspace, size_t workspace_bytes,
                   void *stream) {
    (void)handle, (void)operation, (void)alpha, (void)a, (void)b, (void)b_layout, (void)beta;
    (void)c, (void)c_layout, (void)d_layout, (void)workspace, (void)workspace_bytes, (void)stream;
    if (!is_good(algorithm) || refuses(a_layout))
        return NOT_SUPPORTED;
    sprintf(d, "cublas%d", RELEASE / 10000);
    return 0;
}

int cublasLtMatmulAlgoCheck(void *handle, void *operation, void *a_layout, void *b_layout,
                            void *c_layout, void *d_layout, const uint64_t *algorithm,
                            struct result *result) {
    (void)handle, (void)operation, (void)a_layout, (void)b_layout, (void)c_layout, (void)d_layout;
    (void)result;
    return is_good(algorithm) ? 0 : NOT_SUPPORTED;
}

/* These take a stream last, which makes no difference here. */
__typeof__(cublasLtMatmulAlgoGetHeuristic) cublasLtMatmulAlgoGetHeuristicForStream
    __attribute__((alias("cublasLtMatmulAlgoGetHeuristic")));
__typeof__(cublasLtMatmulAlgoCheck) cublasLtMatmulAlgoCheckForStream
    __attribute__((alias("cublasLtMatmulAlgoCheck")));

static int inspect(const uint64_t *algorithm) {
    return is_good(algorithm) ? NOT_SUPPORTED : INVALID_VALUE;
}
__typeof__(inspect) cublasLtMatmulAlgoCapGetAttribute __attribute__((alias("inspect")));
__typeof__(inspect) cublasLtMatmulAlgoConfigGetAttribute __attribute__((alias("inspect")));
__typeof__(inspect) cublasLtMatmulAlgoConfigSetAttribute __attribute__((alias("inspect")));

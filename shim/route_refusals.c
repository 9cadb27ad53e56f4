#include "route_refusals.h"

#include <string.h>

enum { SET_BITS = 6, WAYS = 8, OUTLINE_BITS = 14 };

/* A thread that finds a set busy goes without it, so a fork in mid-use does no harm. */
static struct set {
    atomic_bool is_busy;
    unsigned count; /* of all that were ever added: the oldest makes way */
    struct {
        uint32_t hash;
        int status;
    } ways[WAYS];
    struct question questions[WAYS];
} sets[1 << SET_BITS];

/* How many of the remembered calls have an outline that leads to each place. */
static atomic_ushort outlines[1 << OUTLINE_BITS];

/* The high bits are the good ones. No multiplication waits for another. */
static inline uint64_t hash_of(const void *words, size_t bytes) {
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t hash = 0;
    for (size_t offset = 0; offset < bytes; offset += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)words + offset, sizeof word);
        hash = (hash << 7 | hash >> 57) + word * golden;
    }
    return (hash ^ hash >> 32) * golden;
}

static atomic_ushort *count_of(const struct cublas *library, const struct problem *p) {
    const uint64_t words[] = {(uintptr_t)library, p->m,      p->n,    p->k,    p->a.op,
                              p->a.type,          p->d.type, p->a.ld, p->b.ld, p->d.ld};
    return &outlines[hash_of(words, sizeof words) >> (64 - OUTLINE_BITS)];
}

HOT bool refusal_has_outline(const struct cublas *library, const struct problem *outline) {
    return *count_of(library, outline);
}

/* ---- Questions ---- */

#define CLASSIFY(address) ((address) = (void *)(uintptr_t)alignment_of(address))

static void classify_matrix(struct matrix *matrix) {
    CLASSIFY(matrix->data);
    CLASSIFY(matrix->scale.data);
}

static void classify_scalar(struct scalar *scalar) {
    scalar->value = scalar->value == 0 ? 0 : scalar->value == 1 ? 1 : 2;
    CLASSIFY(scalar->device);
}

/* The problem is copied whole, so a field that is not named here still tells questions apart. */
void question_init(struct question *question, const struct target *target,
                   const struct device *device, const struct problem *problem) {
    question->library = target->library;
    question->entry = target->name;
    question->device = device;
    question->is_in_place = problem->c.data == problem->d.data;
    question->particulars.count = 0;

    struct problem *p = memcpy(&question->problem, problem, sizeof *problem);
    classify_matrix(&p->a);
    classify_matrix(&p->b);
    classify_matrix(&p->c);
    classify_matrix(&p->d);
    classify_matrix(&p->aux);
    classify_scalar(&p->alpha);
    classify_scalar(&p->beta);
    CLASSIFY(p->bias.data);
    CLASSIFY(p->d_out_scale.data);
    CLASSIFY(p->d_amax);
    CLASSIFY(p->aux_amax);
    CLASSIFY(p->workspace);
}

static size_t bytes_of(const struct question *question) {
    return offsetof(struct question, particulars.values) +
           question->particulars.count * sizeof *question->particulars.values;
}

/* ---- The memory ---- */

/* The question's set, which leave() must give back; or null. */
static struct set *enter(const struct question *question, uint32_t *hash) {
    if (question->particulars.count > MOST_PARTICULARS)
        return NULL;
    *hash = hash_of(question, bytes_of(question)) >> 32;
    struct set *set = &sets[*hash >> (32 - SET_BITS)];
    return atomic_exchange_explicit(&set->is_busy, true, memory_order_acquire) ? NULL : set;
}

static void leave(struct set *set) {
    atomic_store_explicit(&set->is_busy, false, memory_order_release);
}

static int status_in(const struct set *set, const struct question *question, uint32_t hash) {
    for (int way = 0; way < WAYS; way++)
        if (set->ways[way].hash == hash &&
            memcmp(&set->questions[way], question, bytes_of(question)) == 0)
            return set->ways[way].status;
    return STATUS_SUCCESS;
}

int refusal_recall(const struct question *question) {
    uint32_t hash;
    struct set *set = enter(question, &hash);
    if (!set)
        return STATUS_SUCCESS;
    const int status = status_in(set, question, hash);
    leave(set);
    return status;
}

void refusal_remember(const struct question *question, int status) {
    uint32_t hash;
    struct set *set = enter(question, &hash);
    if (!set)
        return;
    if (status_in(set, question, hash) == STATUS_SUCCESS) {
        const unsigned way = set->count++ % WAYS;
        struct question *kept = &set->questions[way];
        if (kept->library)
            --*count_of(kept->library, &kept->problem);
        memcpy(kept, question, bytes_of(question));
        set->ways[way].hash = hash;
        set->ways[way].status = status;
        ++*count_of(kept->library, &kept->problem);
        kept->library->refused_types |= refusal_type_bit(&kept->problem);
    }
    leave(set);
}

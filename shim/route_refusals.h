/* Calls that cuBLAS refused and we ran. A refusal takes cuBLAS longer than a launch, so a repeat
 * is not put to it again. The memory is bounded and never waits: what it misses is asked anew. */
#pragma once

#include "cublas.h"
#include "device.h"
#include "hot.h"

enum { MOST_PARTICULARS = 40 };

/* What cuBLAS sees of a call and a problem leaves out. With too many, nothing is remembered. */
struct particulars {
    uint64_t count, values[MOST_PARTICULARS];
};

static inline void add_particular(struct particulars *list, uint64_t value) {
    if (list->count < MOST_PARTICULARS)
        list->values[list->count] = value;
    list->count++;
}

/* All that cuBLAS asks of an address: at most DEFAULT_ALIGNMENT, and 0 for a null pointer. */
static inline uint32_t alignment_of(const void *address) {
    const uintptr_t bits = (uintptr_t)address | DEFAULT_ALIGNMENT;
    return address ? bits & -bits : 0;
}

/* Everything that can bear on cuBLAS's answer. */
struct question {
    struct cublas *library;
    const char *entry;
    const struct device *device;
    uint64_t is_in_place;
    struct problem problem; /* with classes in place of addresses and scalars */
    struct particulars particulars;
};

/* The list of particulars is left empty. */
void question_init(struct question *question, const struct target *target,
                   const struct device *device, const struct problem *problem);

void refusal_remember(const struct question *question, int status);

/* The status with which cuBLAS refused this very question, or else STATUS_SUCCESS. */
int refusal_recall(const struct question *question);

/* For refusal_is_possible() alone. */
bool refusal_has_outline(const struct cublas *library, const struct problem *outline);

static inline uint64_t refusal_type_bit(const struct problem *outline) {
    return UINT64_C(1) << (uint32_t)outline->a.type % 64;
}

/* False if no remembered call has the outline that rules.h describes. */
static inline bool refusal_is_possible(const struct cublas *library,
                                       const struct problem *outline) {
    return UNLIKELY(library->refused_types & refusal_type_bit(outline)) &&
           refusal_has_outline(library, outline);
}

/* What A/B found for one problem. The library appends these structs, as they are, to the file that
 * TCSHIM_AB_RESULTS names, and the tcshim command reads them there. */
#pragma once

#include "problem_line.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

/* In the order of the table. */
enum ab_verdict {
    AB_SHIM_WRONG,
    AB_BOTH_WRONG,
    AB_CUBLAS_WRONG,
    AB_UNSETTLED, /* the paths disagree, and the reference could not be run */
    AB_NOT_COMPARED,
    AB_CUBLAS_REFUSED, /* with this and the next, the shim agrees with the reference */
    AB_CUBLAS_NOT_TRIED,
    AB_AGREE,
    AB_VERDICT_COUNT
};

static inline bool is_disagreement(enum ab_verdict verdict) {
    return verdict <= AB_UNSETTLED;
}

static inline const char *verdict_name(enum ab_verdict verdict) {
    static const char *const names[AB_VERDICT_COUNT] = {
        "shim wrong",   "both wrong",     "cuBLAS wrong",     "unsettled",
        "not compared", "cuBLAS refused", "cuBLAS not tried", "agree"};
    return names[verdict];
}

struct ab_record {
    enum ab_verdict verdict;
    bool from_shim;      /* the program's result came from our kernels */
    bool received_wrong; /* and it was wrong, or may have been */
    bool fast_differs;   /* TCSHIM_MODE=fast would take the call away from cuBLAS */
    int64_t calls, elements, unequal, too_far;
    double largest_gap;
    double cublas_us, shim_us; /* 0: that path did not run */
    char rule[48];
    char detail[256];
    char call[48];
    char problem[PROBLEM_LINE_BYTES];
};

_Static_assert(sizeof(struct ab_record) <= PIPE_BUF, "one write must not mix with another");

#define AB_FORMAT "%-16s %11s %11s %9s %10s %10s"
#define AB_HEADINGS "verdict", "unequal", "too far", "max error", "cuBLAS us", "shim us"

struct ab_columns {
    char text[160];
};

/* The cells under AB_HEADINGS, with `verdict` in the first. */
static inline struct ab_columns ab_columns(const char *verdict, const struct ab_record *record) {
    char unequal[24] = "-", too_far[24] = "-", gap[16] = "-", cublas[16] = "-", shim[16] = "-";
    if (record->elements) {
        snprintf(unequal, sizeof unequal, "%" PRId64, record->unequal);
        snprintf(too_far, sizeof too_far, "%" PRId64, record->too_far);
        snprintf(gap, sizeof gap, "%.3g", record->largest_gap);
    }
    if (record->cublas_us > 0)
        snprintf(cublas, sizeof cublas, "%.1f", record->cublas_us);
    if (record->shim_us > 0)
        snprintf(shim, sizeof shim, "%.1f", record->shim_us);
    struct ab_columns columns;
    snprintf(columns.text, sizeof columns.text, AB_FORMAT, verdict, unequal, too_far, gap, cublas,
             shim);
    return columns;
}

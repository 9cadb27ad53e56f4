/* How far rounding alone can move an element of D or aux. docs/ab.md gives the reasoning. */
#pragma once

#include "ab_tensor.h"

struct bound {
    const struct problem *problem;
    struct ab_stream *stream;

    /* Partial sums are taken to reach this share of |row of op(A)| * |column of op(B)|. It starts
     * at what random signs give, and grows when a sum is found to swing further. */
    double coherence;

    /* The inputs are read only once two results differ by more than their own rounding. */
    bool is_open;
    struct reader a, b, alpha, bias;
    int64_t measured_entry;
    double *row_norms, *column_norms;
    bool all_whole_numbers;
};

struct element {
    int64_t entry, row, column;
};

void bound_start(struct bound *bound, struct ab_stream *stream, const struct problem *problem);
void bound_finish(struct bound *bound);

/* The error of a sum of k products, as a share of its largest partial sum. */
double summing_error(const struct problem *problem);

/* The error of the steps after the sum, as a share of what they work on. */
double finishing_error(const struct problem *problem, int output_type);

/* The error that an element may have from its inputs, before the output's scale. It is not finite
 * if they are not. */
double bound_at(struct bound *bound, struct element at, int output_type);

/* Adds up one element's products to see how far its partial sums really go. */
void bound_follow_sum(struct bound *bound, struct element at);

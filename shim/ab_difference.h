/* Compares two results of one problem, element by element. */
#pragma once

#include "ab_bound.h"
#include "ab_outputs.h"

struct difference {
    int64_t elements;
    int64_t unequal; /* elements whose values differ at all */
    int64_t too_far; /* those that differ by more than rounding explains */
    double largest;  /* the largest gap of all */

    /* The element that is too far by the largest gap, if there is one. */
    struct example {
        enum output output;
        struct element at;
        double x, y, gap;
    } worst;
};

struct difference find_difference(struct bound *bound, const struct outputs *x,
                                  const struct outputs *y);

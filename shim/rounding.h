/* Arithmetic on sizes. */
#pragma once

#include <stdint.h>

static inline int64_t divide_up(int64_t count, int64_t unit) {
    return (count + unit - 1) / unit;
}

static inline int64_t round_up(int64_t count, int64_t unit) {
    return divide_up(count, unit) * unit;
}

static inline int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Stored elements as numbers, on the host. */
#pragma once

#include "problem_shape.h"

#include <math.h>
#include <string.h>

/* For exponents from -1022 to 1023. */
static inline double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline int exponent_bias(struct format format) {
    return format.exponent_bits ? (1 << (format.exponent_bits - 1)) - 1 : 0;
}

static inline uint32_t code_at(const unsigned char *bytes, int bits, int64_t index) {
    if (bits < 8)
        return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
    uint32_t code = 0;
    memcpy(&code, bytes + index * (bits / 8), bits / 8);
    return code;
}

__attribute__((always_inline)) static inline double value_of_code(int type, uint32_t code) {
    const struct format format = format_of(type);
    const int magnitude_bits = format.exponent_bits + format.fraction_bits;
    const int negative = format.is_signed & code >> magnitude_bits;
    const int64_t unit = (int64_t)1 << format.fraction_bits;
    const int64_t fraction = code & (unit - 1);
    if (!format.exponent_bits)
        return (double)(fraction - negative * unit);

    /* E4M3 keeps one code for NaN and none for infinity. Narrower formats have neither. */
    const int top = (1 << format.exponent_bits) - 1;
    const int exponent = (int)(code >> format.fraction_bits) & top;
    const int sign = 1 - 2 * negative;
    if (exponent == top && format.exponent_bits > 4)
        return fraction ? NAN : sign * INFINITY;
    if (exponent == top && type == TYPE_E4M3 && fraction == unit - 1)
        return NAN;
    const int lowest = 1 - exponent_bias(format) - format.fraction_bits;
    return exponent ? (double)(sign * (unit + fraction)) * power_of_two(lowest + exponent - 1)
                    : (double)(sign * fraction) * power_of_two(lowest);
}

/* Decodes `count` consecutive elements, from element `first` of `bytes`. */
void decode_elements(int type, const unsigned char *bytes, int64_t first, int64_t count,
                     double *values);

/* The place of a stored element within its line, for the tiled orders. */
int64_t place_in_tiles(int order, int64_t row, int64_t column);

/* One batch entry's scales. */
struct scales {
    const unsigned char *bytes;
    int mode;
    struct scale_steps steps;
};

double scale_at(struct scales scales, int64_t outer, int64_t inner);

#include "ab_stand_ins.h"
#include "problem_shape.h"
#include "values.h"

static int64_t offset_of(const struct matrix *x, int64_t row, int64_t column) {
    const int64_t r = x->op == OP_N ? row : column, c = x->op == OP_N ? column : row;
    return x->order == ORDER_COL   ? r + c * x->ld
           : x->order == ORDER_ROW ? r * x->ld + c
                                   : c / 32 * x->ld + place_in_tiles(x->order, r, c);
}

static unsigned char *element(const struct matrix *x, int64_t entry, int64_t *offset) {
    if (x->batch_mode == BATCH_POINTER_ARRAY)
        return ((unsigned char **)x->data)[entry];
    *offset += entry * x->stride;
    return x->data;
}

static double value_at(int type, const void *bytes, int64_t index) {
    double value;
    decode_elements(type, bytes, index, 1, &value);
    return value;
}

static double load(const struct matrix *x, int64_t entry, int64_t row, int64_t column) {
    int64_t offset = offset_of(x, row, column);
    const unsigned char *bytes = element(x, entry, &offset);
    return value_at(x->type, bytes, offset);
}

/* The nearest code at or below the magnitude. */
static uint32_t encode(int type, double value) {
    const struct format format = format_of(type);
    if (!format.exponent_bits)
        return (uint32_t)(int64_t)(type != TYPE_I8 ? value
                                   : value > 127   ? 127
                                   : value < -128  ? -128
                                                   : value);
    const int magnitude_bits = format.exponent_bits + format.fraction_bits;
    uint32_t code = 0;
    for (int bit = magnitude_bits - 1; bit >= 0; bit--)
        if (value_of_code(type, code | 1U << bit) <= fabs(value))
            code |= 1U << bit;
    return code | (uint32_t)(value < 0) << magnitude_bits;
}

static void store(const struct matrix *x, int64_t entry, int64_t row, int64_t column,
                  double value) {
    int64_t offset = offset_of(x, row, column);
    unsigned char *bytes = element(x, entry, &offset);
    const uint32_t code = encode(x->type, value);
    const int bits = type_bits(x->type), shift = (int)(offset % 2) * 4;
    if (bits == 4)
        bytes[offset / 2] = (bytes[offset / 2] & 0xf0 >> shift) | code << shift;
    else
        memcpy(bytes + offset * bits / 8, &code, bits / 8);
}

static double scale(struct scale s, int64_t outers, int64_t inners, int64_t outer, int64_t inner) {
    const struct scales scales = {s.data, s.mode, scale_steps(s.mode, outers, inners)};
    return s.data ? scale_at(scales, outer, inner) : 1;
}

static double scalar(const struct problem *p, const struct scalar *x, int64_t row) {
    return x->device
               ? value_at(p->scalar_type, x->device, p->pointer_mode > POINTER_DEVICE ? row : 0)
               : x->value;
}

static double result(const struct problem *p, int64_t entry, int64_t i, int64_t j, int64_t terms) {
    double x = 0;
    for (int64_t l = 0; l < terms; l++)
        x += load(&p->a, entry, i, l) * scale(p->a.scale, p->m, p->k, i, l) *
             load(&p->b, entry, l, j) * scale(p->b.scale, p->n, p->k, j, l);
    x *= scalar(p, &p->alpha, i);
    if (may_read_c(p))
        x += scalar(p, &p->beta, i) * load(&p->c, entry, i, j);
    if (p->epilogue & EPILOGUE_BIAS)
        x += value_at(p->bias.type, p->bias.data, entry * p->bias.stride + i);
    return p->epilogue & EPILOGUE_RELU && x < 0 ? 0 : x;
}

/* Only a corner of a large D is computed: the rest stays as it was, on every path alike. */
void host_gemm(const struct problem *p, int64_t terms) {
    const int64_t side = (double)p->m * (double)p->n * (double)p->k > 1 << 20 ? 8 : INT32_MAX;
    for (int64_t entry = 0; entry < p->batch; entry++)
        for (int64_t j = 0; j < p->n && j < side; j++)
            for (int64_t i = 0; i < p->m && i < side; i++)
                store(&p->d, entry, i, j, result(p, entry, i, j, terms));
}

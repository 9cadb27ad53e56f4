#include "ab_bound.h"

#include "values.h"

#include <stdlib.h>

static double smaller(double x, double y) {
    return x < y ? x : y;
}

/* sqrt() would need libm. Newton's method, from a guess that halves the exponent. */
static double square_root(double x) {
    if (x == 0 || !isfinite(x))
        return x;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    double root = power_of_two(((int)(bits >> 52) - 1023) / 2);
    for (int step = 0; step < 5; step++)
        root = (root + x / root) / 2;
    return root;
}

/* ---- Rates of error ---- */

static bool may_use_fp8_instructions(int a, int b) {
    return type_bits(a) <= 8 && type_bits(b) <= 8 && !(type_is_integer(a) && type_is_integer(b));
}

/* Tensor cores cut each product off two bits below an FP32 accumulator's last place. */
static double accumulator_drift(const struct problem *problem) {
    return (double)(problem->k + 16) * 0x1p-25;
}

/* What comes on top where inputs or sums are held in fewer bits. */
static double short_format_error(const struct problem *problem) {
    const double k = (double)problem->k;
    if (may_use_fp8_instructions(problem->a.type, problem->b.type))
        /* Sums keep 13 bits, for 128 terms at a time or else all the way. */
        return (problem->fast_accumulation && k > 128 ? k : 128) * 0x1p-14;
    switch (problem->compute) {
    case COMPUTE_16F:
    case COMPUTE_16F_PEDANTIC: return square_root(k) * 0x1p-10;
    case COMPUTE_32F_FAST_16F:
    case COMPUTE_32F_FAST_TF32: return problem->a.type == TYPE_F32 ? 0x1p-9 : 0;
    case COMPUTE_32F_FAST_16BF: return problem->a.type == TYPE_F32 ? 0x1p-6 : 0;
    default: return 0;
    }
}

/* A result that is further off than this is wrong, whatever the cause. */
#define MOST_ERROR 0x1p-3

double summing_error(const struct problem *problem) {
    return smaller(accumulator_drift(problem) + short_format_error(problem), MOST_ERROR);
}

double finishing_error(const struct problem *problem, int output_type) {
    /* cuBLAS may add the parts of a split sum in a 16-bit output type. */
    const struct format format = format_of(output_type);
    const double rounding = format.bits == 16 ? 3 * power_of_two(-format.fraction_bits) : 0x1p-21;
    return rounding + (problem->epilogue & EPILOGUE_BIT_DGELU ? 0x1p-8 : 0);
}

/* ---- Sizes of sums ---- */

void bound_start(struct bound *bound, struct ab_stream *stream, const struct problem *problem) {
    *bound = (struct bound){
        .problem = problem,
        .stream = stream,
        .coherence = problem->k > 16 ? 4 / square_root((double)problem->k) : 1,
        .measured_entry = -1,
    };
}

void bound_finish(struct bound *bound) {
    reader_close(&bound->a);
    reader_close(&bound->b);
    reader_close(&bound->alpha);
    reader_close(&bound->bias);
    free(bound->row_norms);
    free(bound->column_norms);
}

static void open_inputs(struct bound *bound) {
    const struct problem *p = bound->problem;
    struct ab_stream *stream = bound->stream;
    bound->is_open = true;
    reader_open(&bound->a, stream, matrix_tensor(p, ROLE_A, p->a.scale));
    reader_open(&bound->b, stream, matrix_tensor(p, ROLE_B, p->b.scale));
    if (alpha_is_on_device(p))
        reader_open(&bound->alpha, stream, scalar_tensor(p, &p->alpha));
    if (p->epilogue & EPILOGUE_BIAS)
        reader_open(&bound->bias, stream, bias_tensor(p));
    bound->row_norms = ab_allocate(stream, p->m, sizeof(double));
    bound->column_norms = ab_allocate(stream, p->n, sizeof(double));
}

static bool is_whole(double value) {
    return fabs(value) < 0x1p24 && value == (int32_t)value;
}

/* Returns whether the operand holds only whole numbers. */
static bool measure_norms(struct reader *operand, int64_t entry, double *norms, int64_t count) {
    bool whole = true;
    memset(norms, 0, count * sizeof *norms);
    for (int64_t strip = 0; strip < operand->strips; strip++) {
        const double *values = read_strip(operand, entry, strip);
        if (operand->tensor.by_outer) {
            double sum = 0;
            for (int64_t i = 0; i < operand->strip_length; i++)
                sum += values[i] * values[i];
            norms[strip] = sum;
        } else {
            for (int64_t i = 0; i < operand->strip_length; i++)
                norms[i] += values[i] * values[i];
        }
        for (int64_t i = 0; whole && i < operand->strip_length; i++)
            whole = is_whole(values[i]);
    }
    for (int64_t i = 0; i < count; i++)
        norms[i] = square_root(norms[i]);
    return whole;
}

/* No partial sum of the element can exceed this, in any order. */
static double norm_product(struct bound *bound, struct element at) {
    if (!bound->is_open)
        open_inputs(bound);
    if (bound->stream->failure)
        return NAN;
    if (at.entry != bound->measured_entry) {
        const struct problem *p = bound->problem;
        const bool a_is_whole = measure_norms(&bound->a, at.entry, bound->row_norms, p->m);
        const bool b_is_whole = measure_norms(&bound->b, at.entry, bound->column_norms, p->n);
        bound->all_whole_numbers = a_is_whole && b_is_whole;
        bound->measured_entry = at.entry;
    }
    return bound->row_norms[at.row] * bound->column_norms[at.column];
}

static double vector_magnitude(struct reader *vector, struct element at, double otherwise) {
    if (!vector->tensor.entries)
        return fabs(otherwise);
    return fabs(read_element(vector, at.entry, 0, vector->strip_length == 1 ? 0 : at.row));
}

double bound_at(struct bound *bound, struct element at, int output_type) {
    const struct problem *problem = bound->problem;
    const double most = norm_product(bound, at);
    if (!isfinite(most))
        return most;

    const double sum =
        vector_magnitude(&bound->alpha, at, problem->alpha.value) * bound->coherence * most;
    const double bias = vector_magnitude(&bound->bias, at, 0);
    const bool fp32_is_exact = bound->all_whole_numbers && most < 0x1p24;
    const double summing =
        fp32_is_exact ? smaller(short_format_error(problem), MOST_ERROR) : summing_error(problem);
    /* GELU uses an approximate tanh, whose error dies away for large arguments. */
    const double gelu = problem->epilogue & EPILOGUE_GELU
                            ? 0x1p-8 * (may_read_c(problem) ? 1 : smaller(sum + bias, 1))
                            : 0;
    return summing * sum + finishing_error(problem, output_type) * (sum + bias) + gelu;
}

void bound_follow_sum(struct bound *bound, struct element at) {
    const double most = norm_product(bound, at);
    if (!(most > 0))
        return;
    double sum = 0, lowest = 0, highest = 0, squares = 0;
    for (int64_t l = 0; l < bound->problem->k; l++) {
        const double product = read_element(&bound->a, at.entry, at.row, l) *
                               read_element(&bound->b, at.entry, at.column, l);
        sum += product;
        squares += product * product;
        lowest = sum < lowest ? sum : lowest;
        highest = sum > highest ? sum : highest;
    }
    /* Any run of terms sums to at most the swing. The squares stand for other orders of adding. */
    const double coherence = smaller(1.5 * (highest - lowest + square_root(squares)) / most, 1);
    if (coherence > bound->coherence)
        bound->coherence = coherence;
}

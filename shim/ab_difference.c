#include "ab_difference.h"

#include "values.h"

/* One output of two results. */
struct comparison {
    struct bound *bound;
    struct difference *difference;
    enum output output;
    struct reader x, y;
    struct reader scaled; /* for the scale that the output was multiplied by */

    int type;
    double least_step, relative_step; /* of the type, with the error of finishing */
    double overflow;                  /* what an infinity counts as, beside a finite value */
    double largest_in_vector;

    int64_t off_by_one;
    struct example last_off_by_one;
};

static double larger(double x, double y) {
    return x > y ? x : y;
}

static void describe_type(struct comparison *c, int type) {
    const struct problem *problem = c->bound->problem;
    const struct format format = format_of(type);
    const int bias = exponent_bias(format);
    c->type = type;
    c->relative_step = finishing_error(problem, type);
    c->least_step = 1;
    if (type_is_integer(type))
        return;
    c->relative_step += power_of_two(-format.fraction_bits);
    c->overflow = power_of_two(bias + 1);
    /* Kernels may flush FP32's subnormals, and each part of a split sum may lose FP16's. */
    c->least_step = format.exponent_bits == 8 ? 0x1p-120
                                              : power_of_two(1 - bias - format.fraction_bits) *
                                                    (format.bits == 16 ? 4 : 1);
}

static double finite_or_overflow(const struct comparison *c, double value) {
    return !isinf(value) ? value : value > 0 ? c->overflow : -c->overflow;
}

static bool is_matrix(enum output output) {
    return output == OUTPUT_D || output == OUTPUT_AUX;
}

static bool is_rounding(struct comparison *c, struct example e) {
    const struct problem *problem = c->bound->problem;
    if (problem->scalar_type == TYPE_I32)
        return false;

    const double x = finite_or_overflow(c, e.x), y = finite_or_overflow(c, e.y);
    const double gap = isnan(x - y) ? INFINITY : fabs(x - y);
    const double block_scale = larger(read_scale(&c->x, e.at.entry, e.at.column, e.at.row),
                                      read_scale(&c->y, e.at.entry, e.at.column, e.at.row));
    const double size = isnan(x - y) ? 0 : larger(fabs(x), fabs(y));
    const double left = gap - c->relative_step * size - c->least_step * block_scale;
    if (left <= 0)
        return true;
    if (!is_matrix(c->output))
        return left <= (0x1p-5 + summing_error(problem)) * c->largest_in_vector;

    const double scale = fabs(read_scale(&c->scaled, e.at.entry, 0, 0));
    if (!(left > scale * bound_at(c->bound, e.at, c->type)))
        return true;
    /* Nothing is called wrong on an estimate alone. One proven element is enough. */
    if (c->difference->too_far)
        return false;
    bound_follow_sum(c->bound, e.at);
    return !(left > scale * bound_at(c->bound, e.at, c->type));
}

static void add_too_far(struct difference *difference, struct example e, int64_t count) {
    if (!difference->too_far || e.gap > difference->worst.gap)
        difference->worst = e;
    difference->too_far += count;
}

static void judge(struct comparison *c, struct example e) {
    if (isnan(e.x - e.y) && !isfinite(e.x) && !isfinite(e.y))
        return; /* the order of adding decides between NaN and infinity */
    e.gap = isnan(e.x - e.y) ? INFINITY : fabs(e.x - e.y);
    c->difference->unequal++;
    c->difference->largest = larger(c->difference->largest, e.gap);
    if (!is_rounding(c, e)) {
        add_too_far(c->difference, e, 1);
    } else if (c->type == TYPE_I8 || c->type == TYPE_B1) {
        c->off_by_one++;
        c->last_off_by_one = e;
    }
}

static void compare_strip(struct comparison *c, int64_t entry, int64_t strip) {
    if (strips_are_identical(&c->x, &c->y, entry, strip))
        return;
    const double *x = read_strip(&c->x, entry, strip), *y = read_strip(&c->y, entry, strip);
    const int64_t length = c->x.strip_length;

    c->largest_in_vector = 0;
    for (int64_t i = 0; !is_matrix(c->output) && i < length; i++)
        if (isfinite(x[i] - y[i]))
            c->largest_in_vector = larger(c->largest_in_vector, larger(fabs(x[i]), fabs(y[i])));

    const bool is_column = c->x.tensor.by_outer;
    for (int64_t i = 0; i < length; i++) {
        if (x[i] == y[i])
            continue;
        const struct element at = {entry, is_column ? i : strip, is_column ? strip : i};
        judge(c, (struct example){.output = c->output, .at = at, .x = x[i], .y = y[i]});
    }
}

static void compare_output(struct comparison *c, const struct tensor *x, const struct tensor *y) {
    const struct problem *problem = c->bound->problem;
    struct ab_stream *stream = c->bound->stream;
    describe_type(c, x->type);
    reader_open(&c->x, stream, *x);
    reader_open(&c->y, stream, *y);
    if (is_matrix(c->output)) {
        const enum role role = c->output == OUTPUT_D ? ROLE_D : ROLE_AUX;
        reader_open(&c->scaled, stream,
                    matrix_tensor(problem, role, problem_matrix(problem, role)->scale));
    }

    for (int64_t entry = 0; entry < x->entries; entry++)
        for (int64_t strip = 0; strip < c->x.strips && !stream->failure; strip++)
            compare_strip(c, entry, strip);

    /* Rounding can move any one small integer, but only where its value is next to a tie. */
    const int64_t elements = x->entries * c->x.strips * c->x.strip_length;
    if (c->off_by_one > 16 + elements / 16)
        add_too_far(c->difference, c->last_off_by_one, c->off_by_one);
    c->difference->elements += elements;

    reader_close(&c->x);
    reader_close(&c->y);
    reader_close(&c->scaled);
}

struct difference find_difference(struct bound *bound, const struct outputs *x,
                                  const struct outputs *y) {
    struct difference difference = {0};
    for (enum output output = 0; output < OUTPUT_D_SCALES; output++) {
        struct comparison comparison = {
            .bound = bound, .difference = &difference, .output = output};
        if (x->tensors[output].entries)
            compare_output(&comparison, &x->tensors[output], &y->tensors[output]);
    }
    return difference;
}

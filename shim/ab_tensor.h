/* Matrices and vectors in GPU memory: copying them, and reading them a few megabytes at a time. */
#pragma once

#include "problem_shape.h"

/* The caller's stream, and the first thing that went wrong while we used it. Work goes on after a
 * failure, on whatever values there are, and its findings are then thrown away. */
struct ab_stream {
    void *handle;
    const char *failure;
};

/* Notes a driver call's failure. True if there was none. */
bool ab_check(struct ab_stream *stream, int result);

/* calloc(), likewise. */
void *ab_allocate(struct ab_stream *stream, size_t count, size_t size);

/* An element is found by its outer and inner index. Those of A are (i, l), those of B (j, l), and
 * those of the others (j, i). Vectors have only an inner index. */
struct tensor {
    char *data;
    int type, order;
    int64_t ld, stride, entries; /* no entries: the problem has no such tensor */
    bool has_pointers;
    struct stored_shape shape;
    bool by_outer; /* whether each stored row or column has one outer index, or one inner */

    struct scale scale;
    int64_t scale_bytes, entry_scale_bytes;
};

struct tensor matrix_tensor(const struct problem *problem, enum role role, struct scale scale);
struct tensor vector_tensor(const void *data, int type, int64_t length, int64_t stride,
                            int64_t entries);
struct tensor bias_tensor(const struct problem *problem);
struct tensor scalar_tensor(const struct problem *problem, const struct scalar *on_device);

/* The same tensor with no padding, and the bytes that it would take. */
struct tensor packed_tensor(struct tensor tensor, size_t *bytes);

/* Touches no padding. Every line of both tensors must start on a byte. */
void copy_tensor(struct ab_stream *stream, const struct tensor *to, const struct tensor *from);

/* Reads a tensor as "strips": its stored columns, or its rows if it is in row order. */
struct reader {
    struct ab_stream *stream;
    struct tensor tensor;
    int64_t strips, strip_length;
    double *values;
    unsigned char *bytes, *scales;
    struct scale_steps scale_steps;
    int64_t most_lines, entry, first_line, end_line, first_element; /* of what is in `bytes` */
};

/* A reader must be closed even if it did not open. */
bool reader_open(struct reader *reader, struct ab_stream *stream, struct tensor tensor);
void reader_close(struct reader *reader);

/* Values come with their scales applied. A strip lasts until the next is read. */
const double *read_strip(struct reader *reader, int64_t entry, int64_t strip);
double read_element(struct reader *reader, int64_t entry, int64_t outer, int64_t inner);
double read_scale(const struct reader *reader, int64_t entry, int64_t outer, int64_t inner);

/* A quick test for two packed tensors of one shape. It may miss strips that are the same. */
bool strips_are_identical(struct reader *x, struct reader *y, int64_t entry, int64_t strip);

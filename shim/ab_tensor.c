#include "ab_tensor.h"

#include "driver.h"
#include "rounding.h"
#include "values.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 4 << 20 };

bool ab_check(struct ab_stream *stream, int result) {
    if (result != DRIVER_SUCCESS && !stream->failure)
        stream->failure = driver_error_name(result);
    return result == DRIVER_SUCCESS;
}

void *ab_allocate(struct ab_stream *stream, size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory && !stream->failure)
        stream->failure = "the host is out of memory";
    return memory;
}

static void download(struct ab_stream *stream, void *to, const void *from, size_t bytes) {
    if (bytes && ab_check(stream, driver()->cuMemcpyAsync(to, from, bytes, stream->handle)))
        ab_check(stream, driver()->cuStreamSynchronize(stream->handle));
}

/* ---- Describing ---- */

struct tensor matrix_tensor(const struct problem *problem, enum role role, struct scale scale) {
    const struct matrix *matrix = problem_matrix(problem, role);
    struct problem one_entry = *problem;
    one_entry.batch = 1;
    return (struct tensor){
        .data = matrix->data,
        .type = matrix->type,
        .order = matrix->order,
        .ld = matrix->ld,
        .stride = problem->batch > 1 ? matrix->stride : 0,
        .entries = problem->batch,
        .has_pointers = matrix->batch_mode == BATCH_POINTER_ARRAY,
        .shape = stored_shape(problem, role),
        .by_outer = (role != ROLE_A) ^ (matrix->op != OP_N) ^ (matrix->order == ORDER_ROW),
        .scale = scale,
        .scale_bytes = scale_bytes(problem, role, scale.mode),
        .entry_scale_bytes = scale_bytes(&one_entry, role, scale.mode),
    };
}

struct tensor vector_tensor(const void *data, int type, int64_t length, int64_t stride,
                            int64_t entries) {
    return (struct tensor){
        .data = (char *)data,
        .type = type,
        .order = ORDER_COL,
        .ld = length,
        .stride = stride,
        .entries = data && length ? entries : 0,
        .shape = {.rows = length, .columns = 1, .lines = 1, .least_ld = length},
        .by_outer = true,
    };
}

struct tensor bias_tensor(const struct problem *problem) {
    return vector_tensor(problem->bias.data, problem->bias.type, bias_length(problem),
                         problem->bias.stride, problem->batch);
}

struct tensor scalar_tensor(const struct problem *problem, const struct scalar *on_device) {
    return vector_tensor(on_device->device, problem->scalar_type, scalar_length(problem),
                         on_device->batch_stride, problem->batch);
}

static int64_t bytes_of(const struct tensor *tensor, int64_t elements) {
    return (elements * type_bits(tensor->type) + 7) / 8;
}

static int64_t elements_per_byte(const struct tensor *tensor) {
    const int bits = type_bits(tensor->type);
    return bits == 1 ? 8 : bits == 4 ? 2 : 1;
}

struct tensor packed_tensor(struct tensor tensor, size_t *bytes) {
    const int64_t step = elements_per_byte(&tensor);
    tensor.has_pointers = false;
    tensor.ld = round_up(tensor.shape.least_ld, step);
    tensor.stride = tensor.ld * tensor.shape.lines;
    *bytes = bytes_of(&tensor, tensor.stride * tensor.entries);
    return tensor;
}

/* A line starts this many elements past the address. */
struct place {
    char *address;
    int64_t elements;
};

static struct place find_line(struct ab_stream *stream, const struct tensor *tensor, int64_t entry,
                              int64_t line) {
    char *base = tensor->data;
    int64_t offset = line * tensor->ld;
    if (tensor->has_pointers)
        download(stream, &base, tensor->data + entry * sizeof base, sizeof base);
    else
        offset += entry * tensor->stride;
    const int64_t rest = offset % elements_per_byte(tensor);
    return (struct place){base + bytes_of(tensor, offset - rest), rest};
}

/* ---- Copying ---- */

static void copy_lines(struct ab_stream *stream, char *to, size_t to_pitch, char *from,
                       size_t from_pitch, size_t width, size_t lines) {
    if (lines == 1 || (to_pitch == width && from_pitch == width)) {
        ab_check(stream, driver()->cuMemcpyAsync(to, from, width * lines, stream->handle));
    } else if (to_pitch > INT32_MAX || from_pitch > INT32_MAX) { /* past the driver's limit */
        for (size_t i = 0; i < lines; i++)
            copy_lines(stream, to + i * to_pitch, width, from + i * from_pitch, width, width, 1);
    } else {
        /* The 2D copy may refuse pitches that cuMemAllocPitch did not choose. */
        struct driver_copy copy = {
            .from = {.address = from, .pitch = from_pitch, .height = lines},
            .to = {.address = to, .pitch = to_pitch, .height = lines},
            .width = width,
            .height = lines,
            .depth = 1,
        };
        copy.from.memory_type = copy.to.memory_type = DRIVER_MEMORY_UNIFIED;
        ab_check(stream, driver()->cuMemcpy3DAsync_v2(&copy, stream->handle));
    }
}

static bool is_one_run_of_lines(const struct tensor *tensor) {
    return !tensor->has_pointers && tensor->stride == tensor->shape.lines * tensor->ld;
}

void copy_tensor(struct ab_stream *stream, const struct tensor *to, const struct tensor *from) {
    const int64_t step = is_one_run_of_lines(to) && is_one_run_of_lines(from) ? to->entries : 1;
    for (int64_t entry = 0; entry < to->entries; entry += step)
        copy_lines(stream, find_line(stream, to, entry, 0).address, bytes_of(to, to->ld),
                   find_line(stream, from, entry, 0).address, bytes_of(from, from->ld),
                   bytes_of(to, to->shape.least_ld), step * to->shape.lines);
}

/* ---- Reading ---- */

static int64_t span_of_lines(const struct tensor *tensor, int64_t lines) {
    return (lines - 1) * tensor->ld + tensor->shape.least_ld;
}

bool reader_open(struct reader *reader, struct ab_stream *stream, struct tensor tensor) {
    const bool by_rows = tensor.order == ORDER_ROW;
    const int64_t lines_that_fit = 1 + CHUNK_BYTES / (1 + bytes_of(&tensor, tensor.ld));
    *reader = (struct reader){
        .stream = stream,
        .tensor = tensor,
        .strips = by_rows ? tensor.shape.rows : tensor.shape.columns,
        .strip_length = by_rows ? tensor.shape.columns : tensor.shape.rows,
        .most_lines = smaller(tensor.shape.lines, lines_that_fit),
    };
    const int64_t span = reader->most_lines ? span_of_lines(&tensor, reader->most_lines) : 0;
    reader->bytes = ab_allocate(stream, bytes_of(&tensor, span) + 1, 1);
    reader->values = ab_allocate(stream, reader->strip_length, sizeof(double));
    if (tensor.scale.data) {
        const int64_t outers = tensor.by_outer ? reader->strips : reader->strip_length;
        const int64_t inners = tensor.by_outer ? reader->strip_length : reader->strips;
        reader->scale_steps = scale_steps(tensor.scale.mode, outers, inners);
        reader->scales = ab_allocate(stream, tensor.scale_bytes, 1);
        if (reader->scales)
            download(stream, reader->scales, tensor.scale.data, tensor.scale_bytes);
    }
    return !stream->failure;
}

void reader_close(struct reader *reader) {
    free(reader->bytes);
    free(reader->values);
    free(reader->scales);
}

/* Brings in the line that holds a strip, and returns where in `bytes` it starts. */
static int64_t fetch(struct reader *reader, int64_t entry, int64_t strip) {
    const struct tensor *tensor = &reader->tensor;
    const int64_t line = order_is_tiled(tensor->order) ? strip / 32 : strip;
    if (entry != reader->entry || line < reader->first_line || line >= reader->end_line) {
        const int64_t left = tensor->shape.lines - line;
        const int64_t lines = smaller(left, reader->most_lines);
        const struct place place = find_line(reader->stream, tensor, entry, line);
        download(reader->stream, reader->bytes, place.address,
                 bytes_of(tensor, place.elements + span_of_lines(tensor, lines)));
        reader->entry = entry;
        reader->first_line = line;
        reader->end_line = line + lines;
        reader->first_element = place.elements;
    }
    return reader->first_element + (line - reader->first_line) * tensor->ld;
}

double read_scale(const struct reader *reader, int64_t entry, int64_t outer, int64_t inner) {
    const struct tensor *tensor = &reader->tensor;
    if (!reader->scales)
        return 1;
    const bool shared = tensor->scale_bytes == tensor->entry_scale_bytes;
    const unsigned char *bytes = reader->scales + (shared ? 0 : entry * tensor->entry_scale_bytes);
    return scale_at((struct scales){bytes, tensor->scale.mode, reader->scale_steps}, outer, inner);
}

static double stored_value(struct reader *reader, int64_t entry, int64_t strip, int64_t index) {
    const struct tensor *tensor = &reader->tensor;
    const int64_t place =
        order_is_tiled(tensor->order) ? place_in_tiles(tensor->order, index, strip) : index;
    double value;
    decode_elements(tensor->type, reader->bytes, fetch(reader, entry, strip) + place, 1, &value);
    return value;
}

double read_element(struct reader *reader, int64_t entry, int64_t outer, int64_t inner) {
    const double value = reader->tensor.by_outer ? stored_value(reader, entry, outer, inner)
                                                 : stored_value(reader, entry, inner, outer);
    return value * read_scale(reader, entry, outer, inner);
}

const double *read_strip(struct reader *reader, int64_t entry, int64_t strip) {
    const struct tensor *tensor = &reader->tensor;
    if (order_is_tiled(tensor->order))
        for (int64_t i = 0; i < reader->strip_length; i++)
            reader->values[i] = stored_value(reader, entry, strip, i);
    else if (reader->strip_length)
        decode_elements(tensor->type, reader->bytes, fetch(reader, entry, strip),
                        reader->strip_length, reader->values);
    for (int64_t i = 0; reader->scales && i < reader->strip_length; i++)
        reader->values[i] *= tensor->by_outer ? read_scale(reader, entry, strip, i)
                                              : read_scale(reader, entry, i, strip);
    return reader->values;
}

bool strips_are_identical(struct reader *x, struct reader *y, int64_t entry, int64_t strip) {
    const struct tensor *tensor = &x->tensor;
    if (order_is_tiled(tensor->order) || x->scales)
        return false;
    return memcmp(x->bytes + bytes_of(tensor, fetch(x, entry, strip)),
                  y->bytes + bytes_of(tensor, fetch(y, entry, strip)),
                  bytes_of(tensor, x->strip_length)) == 0;
}

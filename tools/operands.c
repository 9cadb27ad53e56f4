#include "operands.h"

#include "../shim/driver.h"
#include "../shim/problem_shape.h"
#include "../shim/rounding.h"
#include "../shim/values.h"

/* ---- Random values ---- */

/* `count` codes from `first` up, with or without a random sign bit. */
struct codes {
    int bits;
    uint32_t first, count, sign;
};

static const struct codes any_byte = {8, 0, 256, 0};

/* Positive numbers from 2^lowest up to 2^highest. */
static struct codes between(int type, int lowest, int highest) {
    const struct format format = format_of(type);
    return (struct codes){format.bits,
                          (uint32_t)(exponent_bias(format) + lowest) << format.fraction_bits,
                          (highest - lowest) << format.fraction_bits, 0};
}

/* Finite, of both signs, and near enough to 1 that long sums fit in FP16. */
static struct codes data_codes(int type) {
    const struct format format = format_of(type);
    if (type == TYPE_I32)
        return (struct codes){32, (uint32_t)-1000, 2001, 0};
    if (format.bits < 8 || !format.exponent_bits)
        return any_byte;
    if (format.exponent_bits < 4) /* FP6 */
        return (struct codes){8, 0, 64, 0};
    struct codes codes = between(type, -3, 1);
    codes.sign = 1U << (format.bits - 1);
    return codes;
}

static struct codes scale_codes(int mode, int exponent) {
    if (mode == SCALE_VEC32_UE8M0)
        return (struct codes){8, 127 - 2 + exponent, 3, 0};
    return mode == SCALE_VEC16_UE4M3 ? between(TYPE_E4M3, -3, 0)
                                     : between(TYPE_F32, exponent - 1, exponent + 1);
}

static struct codes scalar_codes(int type, int exponent) {
    /* cuBLASLt documents only 0 and 1 as INT32 scalars. */
    return type == TYPE_I32 ? (struct codes){32, 1, 1, 0} : between(type, exponent - 1, exponent);
}

/* Sums of integers are large. This power of two brings them within the narrow output types. */
static int taming_exponent(const struct problem *p) {
    if (!type_is_integer(p->a.type) && !type_is_integer(p->b.type))
        return 0;
    double size = alpha_is_on_device(p) ? 1 : fabs(p->alpha.value);
    size *= type_is_integer(p->a.type) ? power_of_two(format_of(p->a.type).fraction_bits - 1) : 1;
    size *= type_is_integer(p->b.type) ? power_of_two(format_of(p->b.type).fraction_bits - 1) : 1;
    for (int64_t k = p->k; k > 1; k /= 4)
        size *= 2;
    int exponent = 0;
    while (exponent > -40 && size * power_of_two(exponent) > 16)
        exponent--;
    return exponent;
}

/* SplitMix64. */
static uint64_t next_random(uint64_t *state) {
    uint64_t x = *state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* ---- GPU memory ---- */

static void copy(struct operands *operands, void *to, const void *from, size_t bytes) {
    if (operands->result == DRIVER_SUCCESS)
        operands->result = driver()->cuMemcpyAsync(to, from, bytes, NULL);
    if (operands->result == DRIVER_SUCCESS)
        operands->result = driver()->cuStreamSynchronize(NULL);
}

static char *allocate(struct operands *operands, const void *placeholder, size_t bytes) {
    const size_t offset = (uintptr_t)placeholder % 16;
    void *memory = NULL;
    if (operands->result == DRIVER_SUCCESS)
        operands->result = driver()->cuMemAlloc_v2(&memory, offset + bytes + (bytes == 0));
    if (operands->result != DRIVER_SUCCESS)
        return NULL;
    operands->allocations[operands->count++] = memory;
    return (char *)memory + offset;
}

/* Large buffers repeat one block. Its length is four times a prime, so that no near rows match. */
static void *random_buffer(struct operands *operands, const void *placeholder, size_t bytes,
                           struct codes codes) {
    static unsigned char block[4 * 100003];
    const size_t length = bytes < sizeof block ? bytes : sizeof block;
    for (size_t at = 0; at < length; at += codes.bits / 8) {
        const uint64_t random = next_random(&operands->random_state);
        const uint32_t code = (codes.first + (uint32_t)random % codes.count) |
                              ((uint32_t)(random >> 32) & codes.sign);
        memcpy(block + at, &code, codes.bits / 8);
    }
    char *buffer = allocate(operands, placeholder, bytes);
    if (buffer && length)
        copy(operands, buffer, block, length);
    for (size_t done = length; buffer && done < bytes; done *= 2)
        copy(operands, buffer + done, buffer, bytes - done < done ? bytes - done : done);
    return buffer;
}

static void make_matrix(struct operands *operands, struct problem *problem, enum role role) {
    struct matrix *matrix = (struct matrix *)problem_matrix(problem, role);
    const struct codes codes = data_codes(matrix->type);
    if (matrix->batch_mode == BATCH_STRIDED) {
        matrix->data = random_buffer(operands, matrix->data, strided_bytes(problem, role), codes);
        return;
    }
    const size_t step = round_up(entry_bytes(problem, role), 256);
    char *entries = random_buffer(operands, NULL, step * problem->batch, codes);
    char *array = allocate(operands, matrix->data, problem->batch * sizeof(void *));
    for (int64_t i = 0; array && i < problem->batch; i++)
        copy(operands, array + i * sizeof(void *), &(char *){entries + i * step}, sizeof(void *));
    matrix->data = array;
}

static void make_scale(struct operands *operands, const struct problem *problem, enum role role,
                       struct scale *scale, int exponent) {
    if (is_scaled(*scale))
        scale->data = random_buffer(operands, scale->data, scale_bytes(problem, role, scale->mode),
                                    scale_codes(scale->mode, exponent));
}

static size_t vector_bytes(const struct problem *problem, int type, int64_t length,
                           int64_t stride) {
    const int64_t last_entry = problem->batch > 1 ? (problem->batch - 1) * stride : 0;
    return (last_entry + length) * type_bits(type) / 8;
}

static void make_scalar(struct operands *operands, const struct problem *p, struct scalar *scalar,
                        int exponent) {
    const size_t bytes = vector_bytes(p, p->scalar_type, scalar_length(p), scalar->batch_stride);
    scalar->device =
        random_buffer(operands, scalar->device, bytes, scalar_codes(p->scalar_type, exponent));
}

static void make_c(struct operands *operands, struct problem *p, bool c_is_d) {
    struct matrix *c = &p->c;
    const struct matrix *d = &p->d;
    if (may_read_c(p) && !c_is_d) {
        make_matrix(operands, p, ROLE_C);
    } else {
        const bool is_like_d = c->type == d->type && c->ld == d->ld && c->stride == d->stride &&
                               c->order == d->order && c->batch_mode == d->batch_mode;
        c->data = is_like_d ? d->data : NULL;
    }
    make_scale(operands, p, ROLE_C, &c->scale, 0);
}

int operands_make(struct operands *operands, struct problem *p, bool c_is_d) {
    const int taming = taming_exponent(p);
    make_matrix(operands, p, ROLE_A);
    make_matrix(operands, p, ROLE_B);
    make_matrix(operands, p, ROLE_D);
    make_c(operands, p, c_is_d);
    if (has_aux(p))
        make_matrix(operands, p, ROLE_AUX);

    make_scale(operands, p, ROLE_A, &p->a.scale, alpha_is_on_device(p) ? 0 : taming);
    make_scale(operands, p, ROLE_B, &p->b.scale, 0);
    make_scale(operands, p, ROLE_D, &p->d.scale, 0);
    make_scale(operands, p, ROLE_D, &p->d_out_scale, 0);
    make_scale(operands, p, ROLE_AUX, &p->aux.scale, 0);
    if (alpha_is_on_device(p))
        make_scalar(operands, p, &p->alpha, p->scalar_type == TYPE_F32 ? taming : 0);
    if (beta_is_on_device(p))
        make_scalar(operands, p, &p->beta, 0);

    if (bias_length(p))
        p->bias.data = random_buffer(operands, p->bias.data,
                                     vector_bytes(p, p->bias.type, bias_length(p), p->bias.stride),
                                     data_codes(p->bias.type));
    if (p->d_amax)
        p->d_amax = (float *)allocate(operands, p->d_amax, sizeof(float));
    if (p->aux_amax)
        p->aux_amax = (float *)allocate(operands, p->aux_amax, sizeof(float));
    if (p->workspace_bytes)
        p->workspace = allocate(operands, NULL, p->workspace_bytes);
    return operands->result;
}

void operands_free(struct operands *operands) {
    while (operands->count)
        driver()->cuMemFree_v2(operands->allocations[--operands->count]);
}

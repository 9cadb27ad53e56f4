/* A libcublasLt that computes, with the descriptors of stand_in_lt.c and the faults of a real one.
 * It drops the end of some long sums, refuses odd INT8 and all below 8 bits, is slow on INT8 NN and
 * aborts on unlike scale modes. Four values of k have faults that no rule knows. */
#include "ab_stand_ins.h"

#define cublasLtMatmul signing_matmul
#include "stand_in_lt.c" /* NOLINT(bugprone-suspicious-include) */
#undef cublasLtMatmul

#include "problem_shape.h"
#include "values.h"

#include <unistd.h>

enum { K_THAT_IS_WRONG = 101, K_THAT_ABORTS = 102, K_THAT_HANGS = 103, K_THAT_FAULTS = 104 };

int cublasLtCreate(void **handle) {
    *handle = &stand_in_gpu;
    return 0;
}

int stand_in_matmul(struct problem *p, const void *alpha, const void *beta) {
    if (alpha_is_on_device(p))
        p->alpha.device = alpha;
    else
        decode_elements(p->scalar_type, alpha, 0, 1, &p->alpha.value);
    if (beta_is_on_device(p))
        p->beta.device = beta;
    else if (p->pointer_mode != POINTER_ALPHA_VECTOR_BETA_ZERO)
        decode_elements(p->scalar_type, beta, 0, 1, &p->beta.value);

    const bool is_int8 = p->a.type == TYPE_I8;
    if (p->k == K_THAT_ABORTS || p->a.scale.mode != p->b.scale.mode)
        abort();
    if (p->k == K_THAT_HANGS)
        pause();
    stand_in_gpu.faulted |= p->k == K_THAT_FAULTS;
    if (!type_bits(p->a.type))
        return 0;
    if (type_bits(p->a.type) < 8 || (is_int8 && p->a.ld % 4))
        return NOT_SUPPORTED;
    host_gemm(p, p->k == 11528 ? 11520 : p->k - (p->k == K_THAT_IS_WRONG));
    stand_in_gpu.microseconds += is_int8 && p->a.op == OP_N ? 2000 : 100;
    return 0;
}

static struct matrix matrix_of(const void *data, const struct descriptor *layout,
                               const uint64_t *operation, int index) {
    const uint64_t *v = layout->values;
    return (struct matrix){
        (void *)data,  (int64_t)v[4],
        (int64_t)v[6], (int32_t)v[0],
        (int32_t)v[1], index < 2 ? (int32_t)operation[3 + index] : OP_N,
        (int32_t)v[8], {(void *)operation[17 + index], (int32_t)operation[31 + index]}};
}

int cublasLtMatmul(void *handle, const struct descriptor *operation, const void *alpha,
                   const void *a, const struct descriptor *a_layout, const void *b,
                   const struct descriptor *b_layout, const void *beta, const void *c,
                   const struct descriptor *c_layout, void *d, const struct descriptor *d_layout) {
    const uint64_t *v = operation->values;
    const int32_t bias_type = (int32_t)v[26], d_type = (int32_t)d_layout->values[0];
    struct problem problem = {
        .m = (int64_t)d_layout->values[2],
        .n = (int64_t)d_layout->values[3],
        .k = (int64_t)a_layout->values[v[3] == OP_N ? 3 : 2],
        .batch = (int64_t)d_layout->values[5],
        .a = matrix_of(a, a_layout, v, 0),
        .b = matrix_of(b, b_layout, v, 1),
        .c = matrix_of(c, c_layout, v, 2),
        .d = matrix_of(d, d_layout, v, 3),
        .scalar_type = (int32_t)v[1],
        .pointer_mode = (int32_t)v[2],
        .epilogue = (int32_t)v[7],
        .bias = {(void *)v[8], (int64_t)v[10],
                 bias_type >= 0      ? bias_type
                 : d_type == TYPE_I8 ? TYPE_F32
                                     : d_type},
    };
    return handle ? stand_in_matmul(&problem, alpha, beta) : INVALID_VALUE;
}

/* cublasGemmEx and its kin. */
#include "decode.h"
#include "route.h"

static inline int32_t scalar_type_of(const struct gemm_arguments *in) {
    switch (in->compute) {
    case COMPUTE_16F:
    case COMPUTE_16F_PEDANTIC: return TYPE_F16;
    case COMPUTE_32I:
    case COMPUTE_32I_PEDANTIC:
    case COMPUTE_XOR_POPC:
    case COMPUTE_AND_POPC: return TYPE_I32;
    case COMPUTE_32F:
    case COMPUTE_32F_PEDANTIC:
    case COMPUTE_32F_FAST_16F:
    case COMPUTE_32F_FAST_16BF:
    case COMPUTE_32F_FAST_TF32: return TYPE_F32;
    default: return TYPE_UNSET;
    }
}

static int32_t compute_in_math_mode(const struct gemm_arguments *in, int math_mode) {
    const int mode = math_mode & MATH_BASE_MASK;
    if (mode == MATH_PEDANTIC && in->compute_is_implied)
        return in->compute == COMPUTE_16F ? COMPUTE_16F_PEDANTIC : COMPUTE_32F_PEDANTIC;
    if (in->compute != COMPUTE_32F || in->a_type != TYPE_F32)
        return in->compute;
    return mode == MATH_TF32        ? COMPUTE_32F_FAST_TF32
           : mode == MATH_TENSOR_OP ? COMPUTE_32F_FAST_16F
                                    : COMPUTE_32F;
}

static bool leaves_algorithm_open(const struct gemm_arguments *in) {
    return in->compute_is_implied || in->algorithm == GEMM_DEFAULT ||
           in->algorithm == GEMM_DEFAULT_TENSOR_OP || in->algorithm == GEMM_AUTOTUNE;
}

static bool names_an_algorithm(int algorithm) {
    return (algorithm > GEMM_DEFAULT && algorithm <= GEMM_ALGO23) ||
           (algorithm > GEMM_DEFAULT_TENSOR_OP && algorithm <= GEMM_ALGO15_TENSOR_OP);
}

static inline void read_outline(const struct gemm_arguments *in, struct problem *p) {
    p->m = in->m;
    p->n = in->n;
    p->k = in->k;
    p->a.data = in->a;
    p->b.data = in->b;
    p->c.data = p->d.data = in->c;
    p->a.ld = in->lda;
    p->b.ld = in->ldb;
    p->c.ld = p->d.ld = in->ldc;
    p->a.type = in->a_type;
    p->b.type = in->b_type;
    p->d.type = in->c_type;
    p->a.op = in->transa;
    p->a.scale.mode = p->b.scale.mode = SCALE_SCALAR;
    p->compute = in->compute;
    p->scalar_type = scalar_type_of(in);
    p->epilogue = EPILOGUE_DEFAULT;
    p->bias.stride = 0;
}

HOT bool is_ordinary_gemm(const struct cublas *library, const struct gemm_arguments *in) {
    struct problem outline;
    read_outline(in, &outline);
    return is_ordinary(library, &outline);
}

static void read_arguments(const struct gemm_arguments *in, struct problem *p) {
    read_outline(in, p);
    p->batch = in->batch;
    p->b.op = in->transb;
    p->c.type = in->c_type;
    p->a.stride = in->a_stride;
    p->b.stride = in->b_stride;
    p->c.stride = p->d.stride = in->c_stride;
    p->a.batch_mode = p->b.batch_mode = p->c.batch_mode = p->d.batch_mode = in->batch_mode;
}

static bool decode(struct call *call, struct objection *why) {
    const struct gemm_arguments *in = call->arguments;
    const struct cublas *library = call->target->library;
    struct problem *problem = call->problem;
    read_arguments(in, problem);
    int math_mode;
    if (!in->handle || library->get_stream(in->handle, &problem->stream) != STATUS_SUCCESS ||
        library->get_pointer_mode(in->handle, &problem->pointer_mode) != STATUS_SUCCESS ||
        library->get_math_mode(in->handle, &math_mode) != STATUS_SUCCESS)
        return object(why, "the handle is not initialised");
    problem->compute = compute_in_math_mode(in, math_mode);

    if (!decode_scalars(problem, in->alpha, in->beta, why))
        return false;
    if (!leaves_algorithm_open(in) && !names_an_algorithm(in->algorithm))
        return object(why, "algo is %d, which is no cublasGemmAlgo_t", in->algorithm);
    return true;
}

static int forward(struct call *call) {
    return call_target(call->target, call->arguments);
}

/* There is no asking cuBLAS, but from capability 8.0 on the choice has no effect. */
static bool has_other_algorithm(struct call *call, const struct device *device) {
    return !leaves_algorithm_open(call->arguments) && device && device->capability < 80;
}

static void list_particulars(const struct call *call, struct particulars *list) {
    const struct gemm_arguments *in = call->arguments;
    const struct cublas *library = call->target->library;
    add_particular(list, (uintptr_t)in->handle);
    add_particular(list, in->compute);
    add_particular(list, in->algorithm);
    for (int i = 0; i < HANDLE_SETTINGS; i++) {
        int value = 0;
        if (library->get_setting[i])
            library->get_setting[i](in->handle, &value);
        add_particular(list, value);
    }
}

int enter_gemm(const struct target *target, const struct gemm_arguments *in) {
    static const struct call_methods methods = {.decode = decode,
                                                .forward = forward,
                                                .has_other_algorithm = has_other_algorithm,
                                                .list_particulars = list_particulars};
    return route(&(struct call){&methods, target, .arguments = in});
}

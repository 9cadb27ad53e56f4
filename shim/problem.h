/* One GEMM call, whichever entry point it came through:
 *
 *     D = epilogue(alpha * op(A) * op(B) + beta * C),  op(A) m x k,  op(B) k x n
 *
 * Enumerated fields hold cuBLAS's own values as the caller gave them, so they may be unknown until
 * problem_check() has passed. */
#pragma once

#include "../kernels/types.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum op { OP_N, OP_T, OP_C };

enum compute {
    COMPUTE_16F = 64,
    COMPUTE_16F_PEDANTIC = 65,
    COMPUTE_32F = 68,
    COMPUTE_32F_PEDANTIC = 69,
    COMPUTE_32I = 72,
    COMPUTE_32I_PEDANTIC = 73,
    COMPUTE_32F_FAST_16F = 74,
    COMPUTE_32F_FAST_16BF = 75,
    COMPUTE_32F_FAST_TF32 = 77,
    COMPUTE_XOR_POPC = TCSHIM_COMPUTE_XOR_POPC,
    COMPUTE_AND_POPC = TCSHIM_COMPUTE_AND_POPC,
};

enum pointer_mode {
    POINTER_HOST,
    POINTER_DEVICE,
    POINTER_DEVICE_VECTOR,
    POINTER_ALPHA_VECTOR_BETA_ZERO,
    POINTER_ALPHA_VECTOR_BETA_HOST,
};

enum epilogue_kind {
    EPILOGUE_DEFAULT = 1,
    EPILOGUE_RELU = 2,
    EPILOGUE_BIAS = 4,
    EPILOGUE_RELU_BIAS = 6,
    EPILOGUE_GELU = 32,
    EPILOGUE_GELU_BIAS = 36,
    EPILOGUE_RELU_AUX = 130,
    EPILOGUE_RELU_AUX_BIAS = 134,
    EPILOGUE_DRELU = 136,
    EPILOGUE_DRELU_BGRAD = 152,
    EPILOGUE_GELU_AUX = 160,
    EPILOGUE_GELU_AUX_BIAS = 164,
    EPILOGUE_DGELU = 192,
    EPILOGUE_DGELU_BGRAD = 208,
    EPILOGUE_BGRADA = 256,
    EPILOGUE_BGRADB = 512,
};

/* The values above are sums of these bits and of RELU, BIAS, GELU, BGRADA and BGRADB. */
enum {
    EPILOGUE_BIT_DRELU = 8,
    EPILOGUE_BIT_BGRAD = 16,
    EPILOGUE_BIT_DGELU = 64,
    EPILOGUE_BIT_AUX = 128
};

enum batch_mode { BATCH_STRIDED, BATCH_POINTER_ARRAY };

struct scale {
    const void *data; /* on the device; null means 1 */
    int32_t mode;     /* enum scale_mode */
};

struct matrix {
    void *data;         /* with BATCH_POINTER_ARRAY, a device array of pointers */
    int64_t ld, stride; /* in elements; a stride of 0 shares one matrix across the batch */
    int32_t type, order, op, batch_mode;
    struct scale scale;
};

/* alpha or beta. */
struct scalar {
    double value;         /* read from the host; unused when `device` is set */
    const void *device;   /* one value, or one for each row of D, as the pointer mode says */
    int64_t batch_stride; /* in elements, of `device` */
};

struct problem {
    int64_t m, n, k, batch;
    struct matrix a, b, c, d;

    int32_t compute, scalar_type, pointer_mode;
    struct scalar alpha, beta;

    int32_t epilogue;
    struct {
        void *data; /* read by the BIAS epilogues, written by the BGRAD ones */
        int64_t stride;
        int32_t type; /* never cuBLAS's -1: the default has been resolved */
    } bias;
    struct matrix aux;        /* column order, m x n; TYPE_B1 for the ReLU mask */
    struct scale d_out_scale; /* written: the block scales of a quantised D */
    float *d_amax, *aux_amax;

    bool fast_accumulation;
    int32_t sm_count_target; /* 0: all of them */

    void *workspace;
    size_t workspace_bytes;
    void *stream;
};

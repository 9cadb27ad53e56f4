#include "problem_names.h"

#include "problem.h"

const struct name type_names[] = {
#define X(NAME, name, ...) {TYPE_##NAME, #name},
    FOR_EACH_TYPE(X)
#undef X
        {0, NULL},
};

const struct name op_names[] = {{OP_N, "N"}, {OP_T, "T"}, {OP_C, "C"}, {0, NULL}};

const struct name order_names[] = {
    {ORDER_COL, "col"},
    {ORDER_ROW, "row"},
    {ORDER_COL32, "col32"},
    {ORDER_COL4_4R2_8C, "col4_4r2_8c"},
    {ORDER_COL32_2R_4R4, "col32_2r_4r4"},
    {0, NULL},
};

const struct name batch_mode_names[] = {
    {BATCH_STRIDED, "strided"},
    {BATCH_POINTER_ARRAY, "pointers"},
    {0, NULL},
};

const struct name compute_names[] = {
    {COMPUTE_16F, "16f"},
    {COMPUTE_16F_PEDANTIC, "16f_pedantic"},
    {COMPUTE_32F, "32f"},
    {COMPUTE_32F_PEDANTIC, "32f_pedantic"},
    {COMPUTE_32I, "32i"},
    {COMPUTE_32I_PEDANTIC, "32i_pedantic"},
    {COMPUTE_32F_FAST_16F, "32f_fast_16f"},
    {COMPUTE_32F_FAST_16BF, "32f_fast_16bf"},
    {COMPUTE_32F_FAST_TF32, "32f_fast_tf32"},
    {COMPUTE_XOR_POPC, "xor_popc"},
    {COMPUTE_AND_POPC, "and_popc"},
    {0, NULL},
};

const struct name pointer_mode_names[] = {
    {POINTER_HOST, "host"},
    {POINTER_DEVICE, "device"},
    {POINTER_DEVICE_VECTOR, "device_vector"},
    {POINTER_ALPHA_VECTOR_BETA_ZERO, "alpha_vector_beta_zero"},
    {POINTER_ALPHA_VECTOR_BETA_HOST, "alpha_vector_beta_host"},
    {0, NULL},
};

const struct name scale_mode_names[] = {
    {SCALE_SCALAR, "scalar"},           {SCALE_VEC16_UE4M3, "vec16_ue4m3"},
    {SCALE_VEC32_UE8M0, "vec32_ue8m0"}, {SCALE_OUTER, "outer"},
    {SCALE_VEC128, "vec128"},           {SCALE_BLK128, "blk128"},
    {SCALE_PER_BATCH, "per_batch"},     {0, NULL},
};

const struct name epilogue_names[] = {
    {EPILOGUE_DEFAULT, "default"},
    {EPILOGUE_RELU, "relu"},
    {EPILOGUE_BIAS, "bias"},
    {EPILOGUE_RELU_BIAS, "relu_bias"},
    {EPILOGUE_GELU, "gelu"},
    {EPILOGUE_GELU_BIAS, "gelu_bias"},
    {EPILOGUE_RELU_AUX, "relu_aux"},
    {EPILOGUE_RELU_AUX_BIAS, "relu_aux_bias"},
    {EPILOGUE_DRELU, "drelu"},
    {EPILOGUE_DRELU_BGRAD, "drelu_bgrad"},
    {EPILOGUE_GELU_AUX, "gelu_aux"},
    {EPILOGUE_GELU_AUX_BIAS, "gelu_aux_bias"},
    {EPILOGUE_DGELU, "dgelu"},
    {EPILOGUE_DGELU_BGRAD, "dgelu_bgrad"},
    {EPILOGUE_BGRADA, "bgrada"},
    {EPILOGUE_BGRADB, "bgradb"},
    {0, NULL},
};

const char *name_of(const struct name *names, int64_t value) {
    while (names->word && names->value != value)
        names++;
    return names->word;
}

const char *type_name(int type) {
    const char *word = name_of(type_names, type);
    return word ? word : "unknown";
}

/* Each rule's tests, and then the table. docs/rules.md says the same in words. */
#include "cublas_abi.h"
#include "hot.h"
#include "problem_shape.h"
#include "rules.h"

/* ---- Vocabulary ---- */

static bool is_16_bit(int type) {
    return type == TYPE_F16 || type == TYPE_BF16;
}

static bool has_fp8_inputs(const struct problem *p) {
    return is_fp8(p->a.type) && is_fp8(p->b.type);
}

static bool has_inputs(const struct problem *p, int type) {
    return p->a.type == type && p->b.type == type;
}

static bool has_row_order_output(const struct problem *p) {
    return p->d.order == ORDER_ROW;
}

/* ---- Reproduced defects ---- */

static bool has_128_blocks(struct scale scale) {
    return scale.mode == SCALE_VEC128 || scale.mode == SCALE_BLK128;
}

static bool has_unlike_scale_modes(const struct problem *p) {
    return p->a.scale.mode != p->b.scale.mode && type_bits(p->a.type) <= 8 &&
           !(has_128_blocks(p->a.scale) && has_128_blocks(p->b.scale));
}

/* Types that we do not know, such as FP64, are cuBLAS's own business. */
static bool is_undocumented(const struct problem *p) {
    if (!type_bits(p->a.type) || !type_bits(p->b.type))
        return false;
    if (has_fp8_inputs(p))
        return p->a.scale.mode == SCALE_VEC16_UE4M3;
    if (p->a.type != p->b.type)
        return true;
    switch (p->a.type) {
    case TYPE_F32:
    case TYPE_F16:
    case TYPE_BF16: return false;
    case TYPE_I8: return p->a.scale.mode != SCALE_SCALAR;
    case TYPE_E2M1: return p->a.scale.mode != SCALE_VEC16_UE4M3;
    default: return true;
    }
}

static bool has_empty_output(const struct problem *p) {
    return p->m == 0 || p->n == 0;
}

static bool has_gelu_into_int8(const struct problem *p) {
    return p->d.type == TYPE_I8 && p->epilogue & EPILOGUE_GELU;
}

/* cuBLAS gives each of s splits floor(k / s) elements, rounded up to whole stages. If that needs no
 * rounding and s does not divide k, the last k % s elements belong to no split. It splits only a
 * long k, and only to find work for idle SMs. docs/rules.md has the sweep behind these bounds. */
static bool may_drop_end_of_k(const struct problem *p) {
    enum { LARGEST_TILE = 256, MOST_BLOCKS = 400, MOST_SPLITS = 160, SHORTEST_SPLIT = 512 };
    const int64_t stage = has_fp8_inputs(p) ? 128 : is_16_bit(p->a.type) ? 64 : 0;
    if (!stage || p->compute == COMPUTE_16F || p->k < 2 * (int64_t)SHORTEST_SPLIT ||
        p->k > INT32_MAX || p->m <= 0 || p->n <= 0)
        return false;
    const uint32_t k = p->k,
                   longest = k / SHORTEST_SPLIT < MOST_SPLITS ? k / SHORTEST_SPLIT : MOST_SPLITS;
    /* What is dropped is k % stage, or that and whole stages, and is less than s. */
    for (uint32_t dropped = k % stage ? k % stage : stage; dropped < longest; dropped += stage) {
        const int64_t filling =
            MOST_BLOCKS / ((p->m - 1) / LARGEST_TILE + 1) / ((p->n - 1) / LARGEST_TILE + 1);
        for (uint32_t splits = dropped + 1; splits <= longest && splits <= filling; splits++)
            if ((k - dropped) / (uint32_t)stage % splits == 0)
                return true;
    }
    return false;
}

/* A batch is never split. */
static bool may_be_split(const struct problem *p) {
    return p->batch == 1;
}

/* ---- Defects from NVIDIA's release notes and from users' reports ---- */

static bool has_fp8_with_c_scale(const struct problem *p) {
    return has_fp8_inputs(p) && p->c.scale.data;
}

static bool ld_overflows(const struct matrix *x) {
    return (double)x->ld * type_bits(x->type) / 8 > INT32_MAX;
}

static bool has_huge_ld(const struct problem *p) {
    return (p->a.ld | p->b.ld | p->c.ld | p->d.ld) > INT32_MAX / 4;
}

static bool has_ld_past_int32(const struct problem *p) {
    return ld_overflows(&p->a) || ld_overflows(&p->b) || ld_overflows(&p->c) || ld_overflows(&p->d);
}

static bool broadcasts_c(const struct problem *p) {
    return p->c.ld == 0;
}

static bool is_plain_scalar(const struct scalar *x) {
    return x->device || x->value == 0 || x->value == 1;
}

static bool has_int32_scaling(const struct problem *p) {
    return has_inputs(p, TYPE_I8) && p->d.type == TYPE_I32 &&
           !(is_plain_scalar(&p->alpha) && is_plain_scalar(&p->beta));
}

static bool has_int8_ld_off_4(const struct problem *p) {
    return has_inputs(p, TYPE_I8) && (p->a.ld | p->b.ld) % 4 != 0;
}

static bool has_pointer_array(const struct problem *p) {
    return p->a.batch_mode == BATCH_POINTER_ARRAY;
}

static bool has_int32_epilogue(const struct problem *p) {
    return has_inputs(p, TYPE_I8) && p->scalar_type == TYPE_I32 && p->epilogue != EPILOGUE_DEFAULT;
}

static bool has_fast_compute_on_narrow_inputs(const struct problem *p) {
    const bool fast = p->compute == COMPUTE_32F_FAST_16F || p->compute == COMPUTE_32F_FAST_16BF ||
                      p->compute == COMPUTE_32F_FAST_TF32;
    return fast && p->d.type == TYPE_F32 && p->a.type != TYPE_F32;
}

static bool has_nvfp4_ragged_m(const struct problem *p) {
    return has_inputs(p, TYPE_E2M1) && p->m % 64 != 0;
}

static bool has_fp4_output(const struct problem *p) {
    return p->d.type == TYPE_E2M1;
}

static bool has_d_scale(const struct problem *p) {
    return p->d.scale.data;
}

static bool is_huge_vector(const struct problem *p) {
    enum { LONGEST_RIGHT = 3145680 };
    return (p->m == 1 && p->n > LONGEST_RIGHT) || (p->n == 1 && p->m > LONGEST_RIGHT);
}

static bool is_vector_with_bias(const struct problem *p) {
    return (p->m == 1 || p->n == 1) && p->epilogue & EPILOGUE_BIAS;
}

static bool has_activation_and_bias_stride(const struct problem *p) {
    return p->bias.stride != 0 && p->epilogue & (EPILOGUE_RELU | EPILOGUE_GELU);
}

static bool is_batched(const struct problem *p) {
    return p->batch > 1;
}

static bool has_fp8_epilogue(const struct problem *p) {
    return has_fp8_inputs(p) && p->epilogue != EPILOGUE_DEFAULT;
}

static bool has_unusual_epilogue_type(const struct problem *p) {
    const bool odd_bias = p->epilogue & EPILOGUE_BIAS && p->bias.type != default_bias_type(p);
    const bool odd_aux =
        has_aux(p) && p->aux.type != TYPE_B1 && !is_fp8(p->d.type) && p->aux.type != p->d.type;
    return odd_bias || odd_aux;
}

static bool has_mixed_fp8(const struct problem *p) {
    return has_fp8_inputs(p) && p->a.type != p->b.type;
}

static bool has_fp8_gelu_in_place(const struct problem *p) {
    return has_fp8_inputs(p) && !is_fp8(p->d.type) && p->epilogue & EPILOGUE_GELU &&
           p->c.data == p->d.data;
}

static bool has_bias_gradient_with_k_1(const struct problem *p) {
    return writes_bias(p) && p->k == 1;
}

static bool has_huge_bias_gradient(const struct problem *p) {
    const double m = p->m, n = p->n, k = p->k;
    return writes_bias(p) && (m * n > INT32_MAX || m * k > INT32_MAX || n * k > INT32_MAX);
}

/* ---- Slow calls ---- */

/* Enough to repay our packing. cuBLAS's slow kernels take as long on a thin tile as on a full one.
 */
static bool is_large(const struct problem *p) {
    enum { TILE = 128 };
    return (double)(p->m > TILE ? p->m : TILE) * (p->n > TILE ? p->n : TILE) * p->k >= 1 << 30;
}

/* Whether the addresses and leading dimensions of A, B and D are all multiples of `bytes`. */
static bool is_aligned(const struct problem *p, unsigned bytes) {
    const struct matrix *const all[] = {&p->a, &p->b, &p->d};
    uint64_t together = 0;
    for (int i = 0; i < 3; i++)
        together |= (uintptr_t)all[i]->data | (uint64_t)all[i]->ld * type_bits(all[i]->type) / 8;
    return together % bytes == 0;
}

static bool has_sides_of(const struct problem *p, int least) {
    return p->m >= least && p->n >= least;
}

/* On thinner shapes, our pack takes longer than cuBLAS loses to a misaligned operand. */
enum { SIDE_TO_REALIGN = 384, SIDE_TO_REALIGN_ELEMENTS = 128 };

/* cuBLAS's slow INT8 kernels do not split k, so a long k is slow however small the output. It has
 * good ones for a vector. */
static bool is_large_or_long_int8(const struct problem *p) {
    return has_inputs(p, TYPE_I8) && (is_large(p) || p->k >= 1024) && has_sides_of(p, 2);
}

static bool has_both_along_k(const struct problem *p) {
    return p->a.order == (p->a.op == OP_N ? ORDER_ROW : ORDER_COL) &&
           p->b.order == (p->b.op == OP_N ? ORDER_COL : ORDER_ROW);
}

static bool has_slow_int8_layout(const struct problem *p) {
    if (p->k < 128) /* storing D takes most of the time, whatever the kernel */
        return false;
    const bool aligned = is_aligned(p, 16) && p->k % 16 == 0 && p->m % 16 == 0;
    return !has_both_along_k(p) || (!aligned && is_large(p) && has_sides_of(p, SIDE_TO_REALIGN));
}

static bool is_large_or_long_int8_to_fp32(const struct problem *p) {
    return is_large_or_long_int8(p) && p->d.type == TYPE_F32;
}

/* cuBLAS is quick on a small TN call with few columns. */
static bool is_not_small_thin_tn(const struct problem *p) {
    return is_large(p) || p->n > 16 || !has_both_along_k(p);
}

static bool is_large_unaligned_16_bit(const struct problem *p) {
    return is_16_bit(p->a.type) && is_large(p) && p->k >= 256 && !is_aligned(p, 16) &&
           has_sides_of(p, is_aligned(p, 4) ? SIDE_TO_REALIGN : SIDE_TO_REALIGN_ELEMENTS);
}

/* ---- The table. Fatal rules come first, so that no other hides one from A/B. ---- */

#define V CUBLAS_RELEASE
#define MEASURED "measured on an H100 with cuBLAS 13.1.0"

/* clang-format off */
const struct rule rules[] = {
    {"unlike-scales", RULE_FATAL, .lt_only = true,
     .screens = has_unlike_scale_modes,
     .reason = "cuBLAS may abort when A and B have unlike scale modes",
     .source = MEASURED, .reproduced = true},
    {"undocumented", RULE_FATAL,
     .screens = is_undocumented,
     .reason = "no cuBLAS documents these input types or scale modes",
     .source = "the cuBLAS manual"},
    {"fp8-c-scale", RULE_FATAL, {0, V(13, 3, 0)}, {90, 91}, .lt_only = true,
     .screens = has_fp8_with_c_scale, .confirms = may_read_c,
     .reason = "cuBLAS hangs if the scale of C is 0",
     .source = "NVIDIA CUB-9627"},
    {"huge-ld", RULE_FATAL, {V(12, 6, 3), V(13, 3, 0)}, {90, 111},
     .screens = has_huge_ld, .confirms = has_ld_past_int32,
     .reason = "cuBLAS may fault or be wrong with a leading dimension of 2 GiB",
     .source = "NVIDIA CUB-9572"},

    {"empty-output", RULE_WRONG, .lt_only = true,
     .screens = has_empty_output,
     .reason = "cuBLASLt fails on an empty output",
     .source = MEASURED, .reproduced = true},
    {"split-k-tail", RULE_WRONG, {V(12, 6, 3), V(13, 8, 0)}, {90, 120},
     .screens = may_drop_end_of_k, .confirms = may_be_split,
     .reason = "cuBLAS may drop the end of k",
     .source = "NVIDIA 6580689", .reproduced = true},
    {"int8-gelu", RULE_WRONG, .lt_only = true,
     .screens = has_gelu_into_int8,
     .reason = "cuBLAS rounds to INT8 before GELU",
     .source = MEASURED, .reproduced = true},
    {"int8-pointer-array", RULE_WRONG,
     .screens = has_int8_ld_off_4, .confirms = has_pointer_array,
     .reason = "cuBLAS may fail, not refuse, on a pointer array of INT8 with an odd leading dimension",
     .source = "measured on an H200 with cuBLAS 13.1.0", .reproduced = true},
    {"broadcast-c", RULE_WRONG, {0, V(13, 3, 0)}, .lt_only = true,
     .screens = broadcasts_c, .confirms = may_read_c,
     .reason = "cuBLAS may be wrong with ldc = 0",
     .source = "NVIDIA 5845724"},
    {"int8-scalars", RULE_WRONG, {0, V(13, 0, 2)}, .lt_only = true,
     .screens = has_int32_scaling,
     .reason = "cuBLAS may be wrong with an INT32 alpha or beta other than 0 and 1",
     .source = "NVIDIA CUB-8873"},
    {"int8-odd-ld", RULE_WRONG, {V(12, 1, 3), 0}, {80, 90}, .lt_only = true,
     .screens = has_int8_ld_off_4,
     .reason = "cuBLAS may be wrong when an INT8 leading dimension is no multiple of 4",
     .source = "PyTorch issue 107671"},
    {"int8-epilogue", RULE_WRONG, {0, V(13, 6, 0)}, {100, 110}, .lt_only = true,
     .screens = has_int32_epilogue,
     .reason = "cuBLAS accepts an epilogue that it lacks for INT32 scalars",
     .source = "NVIDIA CUB-10066"},
    {"fast-compute-inputs", RULE_WRONG, {0, V(13, 6, 0)}, .lt_only = true,
     .screens = has_fast_compute_on_narrow_inputs,
     .reason = "cuBLAS may read A and B as FP32",
     .source = "NVIDIA CUB-9942"},
    {"nvfp4-ragged-m", RULE_WRONG, {0, V(13, 3, 0)}, {103, 104}, .lt_only = true,
     .screens = has_nvfp4_ragged_m,
     .reason = "cuBLAS may be wrong on NVFP4 when m is no multiple of 64",
     .source = "NVIDIA CUB-9577"},
    {"nvfp4-d-scale", RULE_WRONG, {V(13, 4, 0), V(13, 4, 1)}, {100, 120}, .lt_only = true,
     .screens = has_fp4_output, .confirms = has_d_scale,
     .reason = "cuBLAS may ignore the scale of an NVFP4 output",
     .source = "NVIDIA 6059292"},
    {"huge-vector", RULE_WRONG, {V(13, 6, 0), V(13, 7, 0)}, {120, 122}, .lt_only = true,
     .screens = is_huge_vector, .confirms = may_read_c,
     .reason = "cuBLAS may be wrong on an output vector of over 3145680 elements",
     .source = "NVIDIA CUB-10445"},
    {"vector-bias", RULE_WRONG, {0, V(12, 8, 4)}, .lt_only = true,
     .screens = is_vector_with_bias,
     .reason = "cuBLAS may get the bias wrong when m or n is 1",
     .source = "NVIDIA 5104822"},
    {"batched-bias", RULE_WRONG, {V(11, 11, 0), 0}, {90, 91}, .lt_only = true,
     .screens = has_activation_and_bias_stride, .confirms = is_batched,
     .reason = "cuBLAS may give every batch the first bias",
     .source = "CUDA 12.2 release notes"},
    {"fp8-epilogue-type", RULE_WRONG, {0, V(12, 6, 3)}, .lt_only = true,
     .screens = has_fp8_epilogue, .confirms = has_unusual_epilogue_type,
     .reason = "cuBLAS ignores a bias or auxiliary type that it lacks",
     .source = "NVIDIA 4750343"},
    {"fp8-mixed-row-order", RULE_WRONG, {0, V(12, 6, 0)}, .lt_only = true,
     .screens = has_mixed_fp8, .confirms = has_row_order_output,
     .reason = "cuBLAS may be wrong on two FP8 types with a row-order output",
     .source = "NVIDIA 4640468"},
    {"fp8-gelu-in-place", RULE_WRONG, {0, V(12, 3, 4)}, .lt_only = true,
     .screens = has_fp8_gelu_in_place, .confirms = may_read_c,
     .reason = "cuBLAS may be wrong on FP8 with GELU when C is D",
     .source = "CUDA 12.3 Update 1 release notes"},
    {"bgrad-row-order", RULE_WRONG, {0, V(12, 8, 0)}, .lt_only = true,
     .screens = writes_bias, .confirms = has_row_order_output,
     .reason = "cuBLAS may get a bias gradient wrong with a row-order output",
     .source = "NVIDIA 4910924"},
    {"bgrad-k-1", RULE_WRONG, {0, V(12, 3, 4)}, .lt_only = true,
     .screens = has_bias_gradient_with_k_1,
     .reason = "cuBLAS may get a bias gradient wrong when k is 1",
     .source = "CUDA 12.3 Update 1 release notes"},
    {"bgrad-huge", RULE_WRONG, {0, V(11, 9, 2)}, .lt_only = true,
     .screens = has_huge_bias_gradient,
     .reason = "cuBLAS may get a bias gradient wrong past 2^31 elements",
     .source = "CUDA 11.6 Update 2 release notes"},

    {"slow-int8-layout", RULE_SLOW, .capabilities = {90, 91},
     .screens = is_large_or_long_int8, .confirms = has_slow_int8_layout,
     .reason = "cuBLAS is slow on INT8 that is not aligned TN",
     .source = MEASURED, .reproduced = true},
    {"slow-int8-to-fp32", RULE_SLOW, .capabilities = {90, 91},
     .screens = is_large_or_long_int8_to_fp32, .confirms = is_not_small_thin_tn,
     .reason = "cuBLAS is slow on INT8 to FP32",
     .source = MEASURED, .reproduced = true},
    {"slow-unaligned", RULE_SLOW, .capabilities = {90, 91},
     .screens = is_large_unaligned_16_bit,
     .reason = "cuBLAS is slow on FP16 and BF16 that are not aligned to 16 bytes",
     .source = MEASURED, .reproduced = true},
};
/* clang-format on */

const int rule_count = sizeof rules / sizeof *rules;
_Static_assert(sizeof rules / sizeof *rules <= 64, "rules.c keeps one bit for each rule");

/* With each index a constant, the compiler inlines every screen: a forwarded call then runs one
 * short stretch of code in place of an indirect call for each rule. */
#define SCREENS_1(i)                                                                               \
    UNLIKELY((i) < rule_count && in_play >> (i)&1 && rules[(i) % rule_count].screens(outline))
#define SCREENS_4(i) SCREENS_1(i) || SCREENS_1(i + 1) || SCREENS_1(i + 2) || SCREENS_1(i + 3)
#define SCREENS_16(i) SCREENS_4(i) || SCREENS_4(i + 4) || SCREENS_4(i + 8) || SCREENS_4(i + 12)

HOT __attribute__((flatten)) bool rules_suspect(uint64_t in_play, const struct problem *outline) {
    return SCREENS_16(0) || SCREENS_16(16) || SCREENS_16(32) || SCREENS_16(48);
}

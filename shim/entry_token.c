#include "entry_token.h"

#include "entries.h"

enum { WORKSPACE_WORD = sizeof token_mark / sizeof(uint64_t) };

struct algorithm make_token(size_t workspace_bytes) {
    struct algorithm token = {.words[WORKSPACE_WORD] = workspace_bytes};
    memcpy(token.words, token_mark, sizeof token_mark);
    return token;
}

size_t token_workspace(const struct algorithm *token) {
    return token->words[WORKSPACE_WORD];
}

struct attribute {
    int id;
    size_t bytes; /* 0 for an empty array */
    uint64_t value;
};

static const struct attribute configuration[] = {
    {0, 4, 0x7463}, /* ID: "tc", far from cuBLAS's own */
    {1, 4, 0},      /* TILE_ID: undefined */
    {2, 4, 1},      /* SPLITK_NUM */
    {3, 4, 0},      /* REDUCTION_SCHEME: none */
    {4, 4, 0},      /* CTA_SWIZZLING */
    {5, 4, 0},      /* CUSTOM_OPTION */
    {6, 4, 0},      /* STAGES_ID: undefined */
    {7, 2, 0},      /* INNER_SHAPE_ID: undefined */
    {8, 2, 0},      /* CLUSTER_SHAPE_ID: automatic */
    {-1, 0, 0},
};

static const struct attribute capabilities[] = {
    {0, 4, 0},      /* SPLITK_SUPPORT: not for the caller to choose */
    {1, 4, 0},      /* REDUCTION_SCHEME_MASK */
    {2, 4, 0},      /* CTA_SWIZZLING_SUPPORT */
    {3, 4, 1},      /* STRIDED_BATCH_SUPPORT */
    {4, 4, 1},      /* OUT_OF_PLACE_RESULT_SUPPORT */
    {5, 4, 0},      /* UPLO_SUPPORT */
    {6, 0, 0},      /* TILE_IDS */
    {7, 4, 0},      /* CUSTOM_OPTION_MAX */
    {10, 4, 1},     /* CUSTOM_MEMORY_ORDER */
    {11, 4, 0x1f},  /* POINTER_MODE_MASK: all five */
    {12, 4, 0x3ff}, /* EPILOGUE_MASK: all */
    {13, 0, 0},     /* STAGES_IDS */
    {14, 4, 0},     /* LD_NEGATIVE */
    {15, 8, 0},     /* NUMERICAL_IMPL_FLAGS: they depend on the problem */
    {16, 4, 1},     /* MIN_ALIGNMENT_A_BYTES */
    {17, 4, 1},     /* MIN_ALIGNMENT_B_BYTES */
    {18, 4, 1},     /* MIN_ALIGNMENT_C_BYTES */
    {19, 4, 1},     /* MIN_ALIGNMENT_D_BYTES */
    {21, 4, 1},     /* POINTER_ARRAY_BATCH_SUPPORT */
    {22, 4, 0},     /* FLOATING_POINT_EMULATION_SUPPORT */
    {-1, 0, 0},
};

static const struct attribute *find(const struct attribute *list, int id) {
    for (; list->id >= 0; list++)
        if (list->id == id)
            return list;
    return NULL;
}

/* As in cuBLAS, a size of 0 asks for the size, and any other must be exact. */
static int answer(const struct attribute *attribute, void *buffer, size_t bytes, size_t *written) {
    if (!attribute || (bytes ? !buffer : !written))
        return STATUS_INVALID_VALUE;
    if (bytes && attribute->bytes && bytes != attribute->bytes)
        return STATUS_INVALID_VALUE;
    if (bytes)
        memcpy(buffer, &attribute->value, attribute->bytes);
    if (written)
        *written = attribute->bytes;
    return STATUS_SUCCESS;
}

int enter_get_capability(const struct target *target, const struct get_capability_arguments *in) {
    if (!is_token(in->algorithm))
        return call_target(target, in);
    return answer(find(capabilities, in->attribute), in->buffer, in->bytes, in->written);
}

int enter_get_config(const struct target *target, const struct get_config_arguments *in) {
    if (!is_token(in->algorithm))
        return call_target(target, in);
    return answer(find(configuration, in->attribute), in->buffer, in->bytes, in->written);
}

/* The token has nothing to configure, and cuBLAS would write over its mark. */
int enter_set_config(const struct target *target, const struct set_config_arguments *in) {
    if (!is_token(in->algorithm))
        return call_target(target, in);
    const struct attribute *attribute = find(configuration, in->attribute);
    if (!attribute || !in->buffer || in->bytes != attribute->bytes)
        return STATUS_INVALID_VALUE;
    return memcmp(in->buffer, &attribute->value, in->bytes) ? STATUS_NOT_SUPPORTED : STATUS_SUCCESS;
}

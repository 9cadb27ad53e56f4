#include "values.h"

void decode_elements(int type, const unsigned char *bytes, int64_t first, int64_t count,
                     double *values) {
    /* A loop for each type, so that its format folds into constants. */
    switch (type) {
#define X(NAME, name, code, bits, ...)                                                             \
    case TYPE_##NAME:                                                                              \
        for (int64_t i = 0; i < count; i++)                                                        \
            values[i] = value_of_code(TYPE_##NAME, code_at(bytes, bits, first + i));               \
        break;
        FOR_EACH_TYPE(X)
#undef X
    }
}

int64_t place_in_tiles(int order, int64_t row, int64_t column) {
    const int64_t r = row, c = column % 32;
    switch (order) {
    case ORDER_COL4_4R2_8C:
        return 256 * (r / 8) + 128 * (r % 2) + 16 * (c / 4) + 4 * (r % 8 / 2) + c % 4;
    case ORDER_COL32_2R_4R4:
        return 1024 * (r / 32) + 32 * (8 * (r % 8 / 2) + 2 * (r % 32 / 8) + r % 2) + c;
    default: return 32 * r + c;
    }
}

static uint32_t byte_scale(struct scales scales, int64_t outer, int64_t block) {
    const struct scale_steps steps = scales.steps;
    return scales.bytes[outer / 128 * steps.outer + block / 4 * steps.inner + 16 * (outer % 32) +
                        4 * (outer % 128 / 32) + block % 4];
}

double scale_at(struct scales scales, int64_t outer, int64_t inner) {
    const struct scale_steps steps = scales.steps;
    int64_t index = 0;
    switch (scales.mode) {
    case SCALE_VEC16_UE4M3:
        return value_of_code(TYPE_E4M3, byte_scale(scales, outer, inner / 16) & 0x7f);
    case SCALE_VEC32_UE8M0: {
        const int code = (int)byte_scale(scales, outer, inner / 32);
        return code == 0xff ? NAN : power_of_two(code - 127);
    }
    case SCALE_OUTER: index = outer; break;
    case SCALE_VEC128: index = outer * steps.outer + inner / 128 * steps.inner; break;
    case SCALE_BLK128: index = outer / 128 * steps.outer + inner / 128 * steps.inner; break;
    }
    return value_of_code(TYPE_F32, code_at(scales.bytes, 32, index));
}

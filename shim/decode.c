#include "decode.h"

#include "hot.h"
#include "values.h"

#include <string.h>

static double host_value(const void *address, int type) {
    union {
        float f32;
        int32_t i32;
        uint16_t f16;
    } value;
    switch (type) {
    case TYPE_F32: memcpy(&value, address, sizeof value.f32); return value.f32;
    case TYPE_I32: memcpy(&value, address, sizeof value.i32); return value.i32;
    case TYPE_F16:
        memcpy(&value, address, sizeof value.f16);
        return value_of_code(TYPE_F16, value.f16);
    default: return 0; /* problem_check() turns the type down */
    }
}

static bool read_host(struct scalar *scalar, const char *name, const void *address, int type,
                      struct objection *why) {
    if (!address)
        return object(why, "%s is a null pointer", name);
    scalar->value = host_value(address, type);
    return true;
}

HOT bool decode_scalars(struct problem *problem, const void *alpha, const void *beta,
                        struct objection *why) {
    const int type = problem->scalar_type;
    switch (problem->pointer_mode) {
    case POINTER_HOST:
        return read_host(&problem->alpha, "alpha", alpha, type, why) &&
               read_host(&problem->beta, "beta", beta, type, why);
    case POINTER_ALPHA_VECTOR_BETA_HOST:
        problem->alpha.device = alpha;
        return read_host(&problem->beta, "beta", beta, type, why);
    case POINTER_ALPHA_VECTOR_BETA_ZERO: problem->alpha.device = alpha; return true;
    default:
        problem->alpha.device = alpha;
        problem->beta.device = beta;
        return true;
    }
}

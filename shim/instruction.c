#include "instruction.h"

#include <stddef.h>

/* A set of numbers: multiples of 2^lowest, no larger than 2^highest, with `precision` bits. */
struct reach {
    int precision, lowest, highest;
};

static struct reach reach_of(int type) {
    const struct format f = format_of(type);
    if (!f.exponent_bits)
        return (struct reach){f.fraction_bits, 0, f.fraction_bits};
    const int bias = (1 << (f.exponent_bits - 1)) - 1;
    const bool has_infinity = f.exponent_bits >= 5;
    return (struct reach){f.fraction_bits + 1, 1 - bias - f.fraction_bits, bias + 2 - has_infinity};
}

/* Whether a 16-bit type holds each element times its byte-sized scale. */
static bool holds(int type, const struct operand *o) {
    if (type_bits(o->view.type) > 8)
        return o->view.type == type && !has_byte_scales(o);
    if (o->scales.mode == SCALE_VEC32_UE8M0)
        return type == TYPE_BF16;
    struct reach values = reach_of(o->view.type);
    if (o->scales.mode == SCALE_VEC16_UE4M3) {
        const struct reach scales = reach_of(TYPE_E4M3);
        values.precision += scales.precision;
        values.lowest += scales.lowest;
        values.highest += scales.highest;
    }
    const struct reach room = reach_of(type);
    return values.precision <= room.precision && values.lowest >= room.lowest &&
           values.highest <= room.highest;
}

/* Each of these gives an operand's type in one class of instruction, or NO_TYPE. */
enum { NO_TYPE = -1 };
typedef int type_in_class(const struct operand *o);

static int as_int4(const struct operand *o) {
    return type_bits(o->view.type) == 4 ? o->view.type : NO_TYPE;
}

static int as_int8_or_bits(const struct operand *o) {
    return type_bits(o->view.type) == 4 ? TYPE_I8 : o->view.type;
}

/* INT4 would fit too, but its users do not expect sums of 13 bits. */
static int elements_as_fp8(const struct operand *o) {
    if (type_is_integer(o->view.type) || type_bits(o->view.type) > 8)
        return NO_TYPE;
    return o->view.type == TYPE_E5M2 ? TYPE_E5M2 : TYPE_E4M3;
}

static int as_fp8(const struct operand *o) {
    return has_byte_scales(o) ? NO_TYPE : elements_as_fp8(o);
}

/* The instruction takes its scales in aligned words. */
static bool has_no_scales_but(const struct operand *o, int mode) {
    return o->scales.mode == mode ? (uintptr_t)o->scales.data % 4 == 0
                                  : o->scales.mode == SCALE_SCALAR;
}

static int as_mxfp8(const struct operand *o) {
    return has_no_scales_but(o, SCALE_VEC32_UE8M0) ? elements_as_fp8(o) : NO_TYPE;
}

static int as_mxfp4(const struct operand *o) {
    return o->view.type == TYPE_E2M1 && has_no_scales_but(o, SCALE_VEC32_UE8M0) ? TYPE_E2M1
                                                                                : NO_TYPE;
}

static int as_nvfp4(const struct operand *o) {
    return o->view.type == TYPE_E2M1 && has_no_scales_but(o, SCALE_VEC16_UE4M3) ? TYPE_E2M1
                                                                                : NO_TYPE;
}

static int as_bf16(const struct operand *o) {
    return holds(TYPE_BF16, o) ? TYPE_BF16 : NO_TYPE;
}

static int as_f16(const struct operand *o) {
    return holds(TYPE_F16, o) ? TYPE_F16 : NO_TYPE;
}

/* Narrow types get there through BF16. */
static int as_tf32(const struct operand *o) {
    const bool fits = type_bits(o->view.type) > 8 ? !has_byte_scales(o) : holds(TYPE_BF16, o);
    return fits ? TYPE_F32 : NO_TYPE;
}

static int as_folded_fp8(const struct operand *o) {
    if (o->scales.mode != SCALE_VEC32_UE8M0)
        return as_fp8(o);
    if (o->view.type == TYPE_E2M1 || o->view.type == TYPE_E3M2)
        return TYPE_E5M2;
    return o->view.type == TYPE_E2M3 ? TYPE_E4M3 : NO_TYPE;
}

static bool both(type_in_class *type_of, const struct operand operands[2], struct form *form) {
    *form = (struct form){{type_of(&operands[AXIS_X]), type_of(&operands[AXIS_Y])}, false};
    return form->types[AXIS_X] != NO_TYPE && form->types[AXIS_Y] != NO_TYPE;
}

bool exact_form(const struct operand operands[2], int abilities, struct form *form) {
    /* Fastest first. Integer sums are exact, so integers take no floating-point instruction. */
    static const struct {
        type_in_class *type_of;
        int needs;
        bool integers;
    } classes[] = {
        {as_int4, HAS_INT4, true},           {as_int8_or_bits, HAS_INT8, true},
        {as_mxfp4, HAS_BLOCK_SCALES, false}, {as_nvfp4, HAS_BLOCK_SCALES, false},
        {as_mxfp8, HAS_BLOCK_SCALES, false}, {as_fp8, HAS_FP8, false},
        {as_bf16, HAS_BF16, false},          {as_f16, 0, false},
        {as_tf32, HAS_BF16, false},
    };
    const struct operand *x = &operands[AXIS_X], *y = &operands[AXIS_Y];
    const bool scaled = has_byte_scales(x) || has_byte_scales(y);
    const bool integers = type_is_integer(x->view.type) && type_is_integer(y->view.type) && !scaled;
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++) {
        if (classes[i].integers == integers && !(classes[i].needs & ~abilities) &&
            both(classes[i].type_of, operands, form)) {
            form->takes_scales = scaled && classes[i].needs == HAS_BLOCK_SCALES;
            return true;
        }
    }
    return false;
}

bool folded_form(const struct operand operands[2], struct form *form, struct gate *gate) {
    const int *types = form->types;
    if (!both(as_folded_fp8, operands, form))
        return false;
    gate->has_fp8_tier = true;
    for (int axis = 0; axis < 2; axis++) {
        if (!has_byte_scales(&operands[axis]))
            continue;
        const struct reach values = reach_of(operands[axis].view.type),
                           room = reach_of(types[axis]);
        /* E4M3's top binade lacks its last value. Subnormals would cost the sums precision. */
        const int top = room.highest - values.highest - (types[axis] == TYPE_E4M3);
        const int lowest_normal = room.lowest + room.precision - 1;
        gate->top[axis] = (int8_t)top;
        gate->span[axis] = (int8_t)(top + values.lowest - lowest_normal);
    }
    return true;
}

enum instruction instruction_for(const struct terms *terms, const struct form *form,
                                 enum axis first, int abilities) {
    const int a = form->types[first], b = form->types[1 - first];
    const bool has_ue4m3 = terms->operands[AXIS_X].scales.mode == SCALE_VEC16_UE4M3 ||
                           terms->operands[AXIS_Y].scales.mode == SCALE_VEC16_UE4M3;
    const bool uses_xor = terms->counts_differences ? abilities & HAS_XOR : !(abilities & HAS_AND);
    switch (a) {
    case TYPE_I8:
    case TYPE_U8: return INSTRUCTION_S8_S8 + 2 * (a == TYPE_U8) + (b == TYPE_U8);
    case TYPE_I4:
    case TYPE_U4: return INSTRUCTION_S4_S4 + 2 * (a == TYPE_U4) + (b == TYPE_U4);
    case TYPE_E4M3:
    case TYPE_E5M2: return INSTRUCTION_E4M3_E4M3 + 2 * (a == TYPE_E5M2) + (b == TYPE_E5M2);
    case TYPE_E2M1: return has_ue4m3 ? INSTRUCTION_NVFP4 : INSTRUCTION_MXFP4;
    case TYPE_B1: return uses_xor ? INSTRUCTION_B1_XOR : INSTRUCTION_B1_AND;
    case TYPE_F16: return INSTRUCTION_F16;
    case TYPE_BF16: return INSTRUCTION_BF16;
    default: return INSTRUCTION_TF32;
    }
}

int64_t longest_integer_sum(const struct operand operands[2]) {
    const int bits =
        reach_of(operands[AXIS_X].view.type).highest + reach_of(operands[AXIS_Y].view.type).highest;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the types are integers */
    return INT32_MAX >> bits;
}

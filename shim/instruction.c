#include "instruction.h"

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

static int as_integer(const struct operand *o) {
    if (!type_is_integer(o->view.type) || has_byte_scales(o))
        return NO_TYPE;
    return type_bits(o->view.type) == 4 ? TYPE_I8 : o->view.type;
}

/* INT4 would fit too, but its users do not expect sums of 13 bits. */
static int as_fp8(const struct operand *o) {
    if (type_is_integer(o->view.type) || type_bits(o->view.type) > 8 || has_byte_scales(o))
        return NO_TYPE;
    return o->view.type == TYPE_E5M2 ? TYPE_E5M2 : TYPE_E4M3;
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

static bool both(type_in_class *type_of, const struct operand operands[2], int types[2]) {
    types[AXIS_X] = type_of(&operands[AXIS_X]);
    types[AXIS_Y] = type_of(&operands[AXIS_Y]);
    return types[AXIS_X] != NO_TYPE && types[AXIS_Y] != NO_TYPE;
}

bool exact_types(const struct operand operands[2], bool has_fp8, int types[2]) {
    return both(as_integer, operands, types) || (has_fp8 && both(as_fp8, operands, types)) ||
           both(as_bf16, operands, types) || both(as_f16, operands, types) ||
           both(as_tf32, operands, types);
}

bool folded_types(const struct operand operands[2], int types[2], struct gate *gate) {
    if (!both(as_folded_fp8, operands, types))
        return false;
    gate->has_fp8_tier = true;
    for (int axis = 0; axis < 2; axis++) {
        if (!has_byte_scales(&operands[axis]))
            continue;
        const struct reach values = reach_of(operands[axis].view.type), room = reach_of(types[axis]);
        /* E4M3's top binade lacks its last value. Subnormals would cost the sums precision. */
        const int top = room.highest - values.highest - (types[axis] == TYPE_E4M3);
        const int lowest_normal = room.lowest + room.precision - 1;
        gate->top[axis] = (int8_t)top;
        gate->span[axis] = (int8_t)(top + values.lowest - lowest_normal);
    }
    return true;
}

enum instruction instruction_for(int first, int second) {
    switch (first) {
    case TYPE_I8:
    case TYPE_U8: return INSTRUCTION_S8_S8 + 2 * (first == TYPE_U8) + (second == TYPE_U8);
    case TYPE_E4M3:
    case TYPE_E5M2: return INSTRUCTION_E4M3_E4M3 + 2 * (first == TYPE_E5M2) + (second == TYPE_E5M2);
    case TYPE_B1: return INSTRUCTION_B1;
    case TYPE_F16: return INSTRUCTION_F16;
    case TYPE_BF16: return INSTRUCTION_BF16;
    default: return INSTRUCTION_TF32;
    }
}

int64_t longest_integer_sum(const struct operand operands[2]) {
    return INT32_MAX >> (reach_of(operands[AXIS_X].view.type).highest +
                         reach_of(operands[AXIS_Y].view.type).highest);
}

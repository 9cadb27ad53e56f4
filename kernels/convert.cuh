/* Whole words of operand codes to the type of a tensor-core instruction, exactly and in order. */
#pragma once

#include "formats.cuh"

/* Conversions are compiled for a width and a kind; the types within them are run-time values. */
enum Target { TO_SAME, TO_INT8, TO_FP8, TO_F16, TO_BF16, TO_TF32 };

PORTABLE int target_of(int from_type, int to_type) {
    return to_type == TYPE_F32    ? TO_TF32
           : to_type == from_type ? TO_SAME
           : to_type == TYPE_BF16 ? TO_BF16
           : to_type == TYPE_F16  ? TO_F16
           : to_type == TYPE_I8   ? TO_INT8
                                  : TO_FP8;
}

PORTABLE constexpr uint32_t twice(uint32_t half) {
    return half * 0x10001;
}

/* A word of two FP16 or two BF16 values. */
template <int TYPE>
struct Pair {
    static constexpr int FRACTION_BITS = format_of(TYPE).fraction_bits;
    static constexpr int BIAS = exponent_bias(format_of(TYPE));
    static constexpr uint32_t EXPONENTS = twice((2 * BIAS + 1) << FRACTION_BITS);

    static PORTABLE uint32_t of(float low, float high) {
        if constexpr (TYPE == TYPE_F16)
            return bits_as<uint32_t>(__floats2half2_rn(low, high));
        else
            return bits_as<uint32_t>(__floats2bfloat162_rn(low, high));
    }

    static PORTABLE uint32_t multiply(uint32_t a, uint32_t b) {
        using Two = Either<TYPE == TYPE_F16, __half2, __nv_bfloat162>;
        return bits_as<uint32_t>(__hmul2(bits_as<Two>(a), bits_as<Two>(b)));
    }
};

/* BF16 arithmetic, and with it TF32, begins at sm_80. */
#if __CUDA_ARCH__ >= 800
#define WIDE_TARGETS TO_BF16, TO_F16, TO_TF32
#define HALF_TARGETS TO_BF16, TO_F16
#else
#define WIDE_TARGETS TO_F16
#define HALF_TARGETS TO_F16
#endif

/* What a converter may take its codes to be. */
enum Codes { ANY_CODES, FLOAT_CODES, NVFP4_CODES };

/* Turns each word of BITS-wide codes into GROWTH words. */
template <int BITS, int TARGET, int CODES = ANY_CODES>
class Converter {
    /* Narrow codes reach FP8 and TF32 by way of a 16-bit type, in which they are scaled. */
    using Middle = Pair<TARGET == TO_F16 || TARGET == TO_FP8 ? TYPE_F16 : TYPE_BF16>;
    static constexpr int PAIRS = divide_up(16, BITS);

  public:
    static constexpr int GROWTH = TARGET == TO_SAME                       ? 1
                                  : TARGET == TO_INT8 || TARGET == TO_FP8 ? 8 / BITS
                                  : TARGET == TO_TF32                     ? 32 / BITS
                                                                          : 16 / BITS;
    static constexpr bool CAN_SCALE = TARGET != TO_SAME && TARGET != TO_INT8 && BITS <= 8;
    /* NVFP4's scales are small enough to correct the exponent's bias too, which saves a multiply,
     * if the results may be this many times too small. */
    static constexpr float SHORTFALL = CODES == NVFP4_CODES ? 0x1p8f : 1;
    static_assert(CODES != NVFP4_CODES || TARGET == TO_BF16, "only BF16 has the range");

    PORTABLE Converter(int from_type, int to_type) : from_type(from_type) {
        const format from = format_of(from_type);
        is_integer = CODES == ANY_CODES && from.exponent_bits == 0;
        is_signed = from.is_signed;
        if (!CAN_SCALE || is_integer)
            return;
        const SmallFloat small(from_type);
        const uint32_t magnitudes = (1 << small.sign_bit) - 1;
        /* Shifts by multiplying: the unit that shifts is busy with the permutes and masks. */
        to_top = opaque(1 << (7 - small.sign_bit));
        to_place = opaque(1 << (Middle::FRACTION_BITS - 7 + from.exponent_bits));
        fields = twice(0x8000 | magnitudes << (Middle::FRACTION_BITS - small.fraction_bits));
        rebias = twice((2 * Middle::BIAS - small.bias) << Middle::FRACTION_BITS);
        specials = (magnitudes - small.largest) * 0x01010101;
        to_e4m3 = to_type == TYPE_E4M3;
    }

    /* A scale in the form that operator() takes. */
    PORTABLE uint32_t scale_of(float scale) const {
        /* E4M3's fields lie in FP16's when the value is 2^-8 of itself. */
        scale *= TARGET == TO_FP8 && to_e4m3 ? 0x1p-8f : 1;
        scale *= CODES == NVFP4_CODES ? 0x1p126f / SHORTFALL : 1;
        return Middle::of(scale, scale);
    }

    /* The same for the byte-sized scales of ROWS rows, less 2^fold, and once for each word. */
    template <int ROWS, int COUNT>
    PORTABLE void scales_of(const block_scales &blocks, const uint32_t (&codes)[ROWS], int fold,
                            uint32_t (&scales)[COUNT]) const {
        const auto each = [&](auto value_of) {
            UNROLL
            for (int i = 0; i < COUNT; i++)
                scales[i] = scale_of(value_of(codes[i * ROWS / COUNT]));
        };
        if (!CAN_SCALE || !blocks.data)
            each([](uint32_t) { return 1.0f; });
        else if (CODES == NVFP4_CODES || blocks.mode == SCALE_VEC16_UE4M3)
            each([](uint32_t code) { return decode_ue4m3(code); });
        else
            each([=](uint32_t code) { return gated_ue8m0(code) * power_of_two(-fold); });
    }

    /* Converts COUNT words, each times its own scale. */
    template <int COUNT>
    PORTABLE void operator()(const uint32_t (&in)[COUNT], const uint32_t (&scales)[COUNT],
                             uint32_t (&out)[COUNT * GROWTH]) const {
        const auto each = [&](auto convert) {
            UNROLL
            for (int i = 0; i < COUNT; i++)
                convert(in[i], scales[i], &out[i * GROWTH]);
        };
        const auto each_through_pairs = [&](auto to_pairs) {
            each([&](uint32_t word, uint32_t scale, uint32_t *to) {
                uint32_t pairs[PAIRS];
                to_pairs(word, pairs);
                UNROLL
                for (uint32_t &pair : pairs)
                    pair = Middle::multiply(pair, scale);
                from_pairs(pairs, to);
            });
        };
        if constexpr (TARGET == TO_SAME)
            each([](uint32_t word, uint32_t, uint32_t *to) { *to = word; });
        else if constexpr (TARGET == TO_INT8)
            each([&](uint32_t word, uint32_t, uint32_t *to) { nibbles_to_bytes(word, to); });
        else if constexpr (!CAN_SCALE)
            each([&](uint32_t word, uint32_t, uint32_t *to) { wide_to_tf32(word, to); });
        else if (TARGET != TO_FP8 && is_integer)
            each_through_pairs([&](uint32_t word, uint32_t *to) { integers_to_pairs(word, to); });
        else
            each_through_pairs([&](uint32_t word, uint32_t *to) { floats_to_pairs(word, to); });
    }

  private:
    int from_type;
    bool is_integer, is_signed, to_e4m3 = false;
    uint32_t to_top = 0, to_place = 0, fields = 0, rebias = 0, specials = 0;

    /* Behind the gate, only blocks of zeros have code 0. Code 255 is infinity, and then NaN. */
    static PORTABLE float gated_ue8m0(uint32_t code) {
        const float scale = bits_as<float>(code << 23);
        return fmaf(scale, 0, scale);
    }

    PORTABLE void nibbles_to_bytes(uint32_t word, uint32_t *bytes) const {
        const uint32_t even = word & 0x0f0f0f0f, odd = word >> 4 & 0x0f0f0f0f;
        UNROLL
        for (int i = 0; i < 2; i++) {
            const uint32_t four = permute(even, odd, 0x5140 + 0x2222 * i);
            bytes[i] = four + (four & 0x08080808) * (is_signed ? 0x1e : 0);
        }
    }

    PORTABLE void integers_to_pairs(uint32_t word, uint32_t *pairs) const {
        uint32_t bytes[2] = {word};
        if constexpr (BITS == 4)
            nibbles_to_bytes(word, bytes);
        /* An unsigned byte in the last place of 2^23 adds itself to it. */
        const auto value = [&](int i) {
            const uint32_t biased = bytes[i / 4] ^ (is_signed ? 0x80808080 : 0);
            return bits_as<float>(permute(biased, 0x4b000000, 0x7440 + i % 4)) -
                   (is_signed ? 0x1p23f + 128 : 0x1p23f);
        };
        UNROLL
        for (int i = 0; i < PAIRS; i++)
            pairs[i] = Middle::of(value(2 * i), value(2 * i + 1));
    }

    /* As SmallFloat::decode(), two at a time. Each code goes to the top of a byte, which is
     * sign-extended, so that one shift places both the sign and the other fields. */
    PORTABLE void floats_to_pairs(uint32_t word, uint32_t *pairs) const {
        const uint32_t raised = word * to_top;
        const uint32_t is_special = (word & 0x7f7f7f7f) + specials;
        UNROLL
        for (int i = 0; i < PAIRS; i++) {
            const uint32_t selector = BITS == 4 ? 0xc480 + 0x1111 * i : 0x9180 + 0x2222 * i;
            uint32_t pair = permute(raised, word, selector) * to_place & fields;
            if constexpr (BITS == 8)
                pair |= permute(is_special, 0, selector | 0x8888) & Middle::EXPONENTS;
            pairs[i] = CODES == NVFP4_CODES ? pair : Middle::multiply(pair, rebias);
        }
    }

    PORTABLE void from_pairs(const uint32_t (&pairs)[PAIRS], uint32_t *out) const {
        const auto fp8 = [&](uint32_t pair) {
            return (pair << to_e4m3 & 0x7f007f00) | (pair & 0x80008000);
        };
        UNROLL
        for (int i = 0; i < GROWTH; i++) {
            if constexpr (TARGET == TO_FP8)
                out[i] = permute(fp8(pairs[2 * i]), fp8(pairs[2 * i + 1]), 0x7531);
            else if constexpr (TARGET == TO_TF32)
                out[i] = i % 2 ? pairs[i / 2] & 0xffff0000 : pairs[i / 2] << 16;
            else
                out[i] = pairs[i];
        }
    }

    /* The one conversion that rounds is FP32 to TF32, which the caller has asked for. */
    PORTABLE void wide_to_tf32(uint32_t word, uint32_t *out) const {
        if constexpr (BITS == 32) {
            const bool is_nan = (word & 0x7fffffff) > 0x7f800000;
            out[0] = is_nan ? 0x7fffe000 : (word + 0xfff + (word >> 13 & 1)) & 0xffffe000;
        } else {
            uint32_t halves[] = {word & 0xffff, word >> 16};
            from_type == TYPE_F16 ? decode(TYPE_F16, halves) : decode(TYPE_BF16, halves);
            out[0] = halves[0];
            out[1] = halves[1];
        }
    }
};

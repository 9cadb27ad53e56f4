/* One code to or from FP32. Decoding is exact; encoding rounds to nearest, ties to even. */
#pragma once

#include "ptx.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

PORTABLE float power_of_two(int exponent) {
    return bits_as<float>(uint32_t(127 + exponent) << 23);
}

PORTABLE constexpr int exponent_bias(const format &f) {
    return (1 << (f.exponent_bits - 1)) - 1;
}

/* An FP8, FP6 or FP4 type. Its fields, placed at the bottom of FP32's exponent and the top of its
 * fraction, are its value times a power of two, subnormals included. */
struct SmallFloat {
    int sign_bit, fraction_bits, bias;
    uint32_t largest; /* the codes above it are infinity or NaN */

    PORTABLE explicit SmallFloat(int type) {
        const format f = format_of(type);
        sign_bit = f.exponent_bits + f.fraction_bits;
        fraction_bits = f.fraction_bits;
        bias = exponent_bias(f);
        largest = type == TYPE_E4M3 ? 0x7e : type == TYPE_E5M2 ? 0x7b : (1u << sign_bit) - 1;
    }

    PORTABLE float decode(uint32_t code) const {
        const uint32_t magnitude = code & ((1u << sign_bit) - 1);
        const uint32_t special = magnitude > largest ? 0x7f800000 : 0;
        const uint32_t fields = magnitude << (23 - fraction_bits) | special;
        return bits_as<float>(code >> sign_bit << 31 | fields) * power_of_two(127 - bias);
    }

    /* Saturates, as the hardware does. NaN is NaN in FP8, and the largest value in the others. */
    PORTABLE uint32_t encode(float value) const {
        const float magnitude = fminf(fabsf(value), decode(largest));
        const uint32_t binade = bits_as<uint32_t>(fmaxf(magnitude, power_of_two(1 - bias)));
        /* Adding this leaves just the bits that the type keeps. */
        const float rounder = bits_as<float>((binade & 0x7f800000) + ((23 - fraction_bits) << 23));
        const float rounded = (magnitude + rounder) - rounder;
        const uint32_t fields = bits_as<uint32_t>(rounded * power_of_two(bias - 127));
        const uint32_t sign = bits_as<uint32_t>(value) >> 31 << sign_bit;
        return value != value ? (1u << sign_bit) - 1 : sign | fields >> (23 - fraction_bits);
    }
};

PORTABLE float decode_ue4m3(uint32_t code) {
#if __CUDA_ARCH__ >= 890
    uint32_t pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(uint16_t(code)));
    return fabsf(__low2float(bits_as<__half2>(pair)));
#else
    return SmallFloat(TYPE_E4M3).decode(code & 0x7f);
#endif
}

PORTABLE float decode_ue8m0(uint32_t code) {
    return bits_as<float>(code << 23 | (code == 0 || code == 255 ? 0x400000 : 0));
}

/* Rounds up, so that no element of the block overflows. */
PORTABLE uint32_t encode_ue8m0(float scale) {
    const uint32_t bits = bits_as<uint32_t>(scale) & 0x7fffffff, exponent = bits >> 23;
    return exponent + (exponent < 254 && (bits & 0x7fffff) > (exponent ? 0 : 0x400000));
}

/* Replaces each code by the bits of its FP32 value. The type is looked at once for all of them. */
template <int COUNT>
PORTABLE void decode(int type, uint32_t (&codes)[COUNT]) {
    const auto each = [&](auto value_of) {
        UNROLL
        for (uint32_t &code : codes)
            code = bits_as<uint32_t, float>(value_of(code));
    };
    if (type == TYPE_F32)
        return;
    if (type == TYPE_BF16) {
        each([](uint32_t code) { return bits_as<float>(code << 16); });
    } else if (type == TYPE_F16) {
        each([](uint32_t code) { return __half2float(bits_as<__half>(uint16_t(code))); });
    } else if (type_is_integer(type)) {
        const int spare = format_of(type).is_signed ? 32 - type_bits(type) : 0;
        each([=](uint32_t code) { return float(int32_t(code << spare) >> spare); });
    } else {
        const SmallFloat small(type);
        each([=](uint32_t code) { return small.decode(code); });
    }
}

PORTABLE float decode(int type, uint32_t code) {
    uint32_t codes[] = {code};
    decode(type, codes);
    return bits_as<float>(codes[0]);
}

/* Saturates, and gives 0 for NaN. */
PORTABLE int32_t round_to_integer(float value) {
#ifdef __CUDA_ARCH__
    return __float2int_rn(value);
#else
    return value != value ? 0 : int32_t(fmin(fmax(rint(value), INT32_MIN), INT32_MAX));
#endif
}

/* Takes the bits of FP32 values, in fours, and packs the codes of each four at its start, lowest
 * first. The types are those that an output can have. */
template <int COUNT>
PORTABLE void encode(int type, uint32_t (&words)[COUNT]) {
    const auto value = [&](int i) { return bits_as<float>(words[i]); };
    const auto in_pairs = [&](auto code_of) {
        UNROLL
        for (int i = 0; i < COUNT; i += 4) {
            words[i] = bits_as<uint32_t>(code_of(value(i), value(i + 1)));
            words[i + 1] = bits_as<uint32_t>(code_of(value(i + 2), value(i + 3)));
        }
    };
    const auto in_fours = [&](int bits, auto code_of) {
        UNROLL
        for (int i = 0; i < COUNT; i += 4)
            words[i] = code_of(value(i)) | code_of(value(i + 1)) << bits |
                       code_of(value(i + 2)) << 2 * bits | code_of(value(i + 3)) << 3 * bits;
    };
    if (type == TYPE_F32)
        return;
    if (type == TYPE_BF16) {
        in_pairs([](float low, float high) { return __floats2bfloat162_rn(low, high); });
    } else if (type == TYPE_F16) {
        in_pairs([](float low, float high) { return __floats2half2_rn(low, high); });
    } else if (type == TYPE_I32) {
        UNROLL
        for (int i = 0; i < COUNT; i++)
            words[i] = round_to_integer(value(i));
    } else if (type == TYPE_I8) {
        in_fours(8, [](float v) { return min(max(round_to_integer(v), -128), 127) & 0xffu; });
    } else {
        const SmallFloat small(type);
        in_fours(small.sign_bit + 1, [=](float v) { return small.encode(v); });
    }
}

PORTABLE uint32_t encode(int type, float value) {
    uint32_t words[4] = {bits_as<uint32_t>(value)};
    encode(type, words);
    return words[0];
}

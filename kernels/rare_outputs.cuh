/* The epilogues of training and quantisation: the AUX matrix and block-scaled output. Their x runs
 * along m. */
#pragma once

#include "patch.cuh"

constexpr float GELU_LINEAR = 0.7978845608f, GELU_CUBIC = 0.044715f * GELU_LINEAR;

/* gelu(x) / x in the tanh form, written as a logistic function, which does not cancel. */
DEVICE float gelu_gate(float x) {
    return __fdividef(1, 1 + __expf(-2 * x * (GELU_LINEAR + GELU_CUBIC * x * x)));
}

DEVICE float gelu_slope(float x) {
    const float gate = gelu_gate(x), bell = gate * (1 - gate);
    return bell == 0 ? gate : gate + 2 * x * bell * (GELU_LINEAR + 3 * GELU_CUBIC * x * x);
}

DEVICE void store_relu_mask(const view &mask, const Patch &patch, const float (&v)[Patch::COUNT]) {
    const uint32_t x = patch.corner[AXIS_X];
    const uint32_t inside = __funnelshift_lc(~0u, 0, patch.end[AXIS_X] - x);
    const BitAddress column = entry_address(mask, patch.batch, 1) + x;
    UNROLL
    for (int row = 0; row < 4; row++) {
        uint32_t bits = 0;
        UNROLL
        for (int i = 0; i < 4; i++)
            bits |= uint32_t(v[4 * row + i] > 0) << (patch.x(i) - x);
        bits = across_lanes(8, bits, [](uint32_t a, uint32_t b) { return a | b; });
        if (patch.x(0) == x && patch.has(4 * row))
            merge_bits(column + patch.y(row) * mask.line_step, bits, inside);
    }
}

/* The forward epilogues write what the backward ones read. */
DEVICE void use_aux(const epilogue &e, const Patch &patch, float (&v)[Patch::COUNT], float scale,
                    uint32_t *staging) {
    Patch::Words words;
    if (e.activation == ACTIVATION_RELU) {
        store_relu_mask(e.aux, patch, v);
    } else if (e.activation == ACTIVATION_GELU) {
        UNROLL
        for (int i = 0; i < Patch::COUNT; i++)
            words[i] = bits_as<uint32_t>(v[i] * scale);
        encode(e.aux.type, words);
        Destination<true>(e.aux, patch.batch).store(patch, words, staging);
        __syncwarp();
    } else {
        patch.load<false>(e.aux, staging, words);
        decode(e.aux.type, words);
        UNROLL
        for (int i = 0; i < Patch::COUNT; i++) {
            const float aux = bits_as<float>(words[i]);
            v[i] = e.activation == ACTIVATION_DGELU ? v[i] * gelu_slope(aux * scale)
                   : aux                            ? v[i]
                                                    : 0;
        }
    }
}

/* Gives each run of 16 or 32 along x a scale that brings its largest value to the top of `type`. */
DEVICE void quantise_blocks(const block_scales &scales, int type, const Patch &patch,
                            float (&v)[Patch::COUNT]) {
    const SmallFloat small(type);
    const int shift = block_shift(scales);
    UNROLL
    for (int row = 0; row < 4; row++) {
        float highest = 0;
        UNROLL
        for (int i = 4 * row; i < 4 * row + 4; i++)
            highest = patch.has(i) ? fmaxf(highest, fabsf(v[i])) : highest;
        highest = highest_across(1 << (shift - 2), highest);
        const float wanted = highest / small.decode(small.largest);
        const uint32_t code = scales.mode == SCALE_VEC16_UE4M3
                                  ? SmallFloat(TYPE_E4M3).encode(wanted)
                                  : encode_ue8m0(wanted);
        /* Capped, so that a block whose scale rounds to 0 keeps its zeros. */
        const float inverse = fminf(1 / decode_scale(scales, code), 0x1.fffffep127f);
        UNROLL
        for (int i = 4 * row; i < 4 * row + 4; i++)
            v[i] *= inverse;
        if (patch.has(4 * row) && patch.x(0) % (1 << shift) == 0)
            *scale_byte(scales, patch.batch, patch.y(row), patch.x(0) >> shift) = code;
    }
}

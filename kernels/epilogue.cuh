/* From sums to D: scalars, scales, C, bias, activation, amax and conversion. Every kernel ends in
 * this. With COMPLETE it also has the rare parts, which would slow the main loops' kernels. */
#pragma once

#include "gate.cuh"
#include "patch.cuh"
#include "rare_outputs.cuh"

template <typename T>
constexpr bool IS_FLOAT = T(1) / 2 != 0;

template <bool COMPLETE>
class Epilogue {
  public:
    /* Starts loading the device's scalars: make it before the main loop, to hide their latency. */
    DEVICE Epilogue(const epilogue &e, const gate &g, uint32_t panel_batch)
        : e(e), batch(e.panel.first_batch + panel_batch), factor(e.alpha), beta(e.beta) {
        if (e.integer_math)
            load_scalars<uint32_t>();
        else
            load_scalars<float>();
        if (e.unfolds)
            scale(factor, power_of_two(fold_exponent(g, AXIS_X) + fold_exponent(g, AXIS_Y)));
    }

    /* The patch at (x, y) of the panel. */
    DEVICE Patch patch_at(uint32_t x, uint32_t y) const {
        const panel &p = e.panel;
        return {{p.first[AXIS_X] + x, p.first[AXIS_Y] + y},
                {p.first[AXIS_X] + p.count[AXIS_X], p.first[AXIS_Y] + p.count[AXIS_Y]},
                batch};
    }

    DEVICE bool covers(uint32_t x, uint32_t y) const {
        return x < e.panel.count[AXIS_X] && y < e.panel.count[AXIS_Y];
    }

    DEVICE Destination<COMPLETE> destination() const { return {e.d, batch}; }

    /* A sum in the type that the epilogue computes in. */
    template <typename Sum>
    DEVICE uint32_t word_of(Sum sum) const {
        return e.integer_math ? uint32_t(int64_t(sum)) : bits_as<uint32_t>(float(sum));
    }

    /* Takes a patch of accumulators as the tensor cores left them. */
    DEVICE void put_accumulators(const Patch &patch, Patch::Words &words,
                                 const Destination<COMPLETE> &d, uint32_t *staging) {
        if (e.integer_sums && !e.integer_math) {
            UNROLL
            for (uint32_t &word : words)
                word = bits_as<uint32_t>(float(int32_t(word)));
        }
        put(patch, words, d, staging);
    }

    /* Takes a patch of word_of() results. */
    DEVICE void put(const Patch &patch, Patch::Words &words, const Destination<COMPLETE> &d,
                    uint32_t *staging) {
        if (e.integer_math) {
            if (!e.scales_only || factor != 1)
                compute(patch, words, staging);
        } else {
            float values[Patch::COUNT];
            UNROLL
            for (int i = 0; i < Patch::COUNT; i++)
                values[i] = bits_as<float>(words[i]);
            compute(patch, values, staging);
            UNROLL
            for (int i = 0; i < Patch::COUNT; i++)
                words[i] = bits_as<uint32_t>(values[i]);
            encode(e.d.type, words);
        }
        d.store(patch, words, staging);
    }

    /* After the last patch. */
    DEVICE void end() {
        publish_amax(e.amax, amax);
        if (COMPLETE)
            publish_amax(e.aux_amax, aux_amax);
    }

    /* Of the gradient epilogues: the sums over this lane's rows, for each of its columns. */
    float column_sums[4] = {};

  private:
    const epilogue &e;
    const uint32_t batch;
    uint32_t factor,
        beta; /* in the epilogue's type, with every single-valued scale multiplied in */
    bool alpha_is_zero = false;
    float d_scale = 1, amax = 0, aux_amax = 0;

    /* Integers are unsigned here so that they wrap. */
    template <typename T, int COUNT>
    static DEVICE void decode_as(int type, uint32_t (&codes)[COUNT]) {
        if constexpr (IS_FLOAT<T>)
            decode(type, codes);
    }

    template <typename T>
    static DEVICE void scale(uint32_t &word, T by) {
        word = bits_as<uint32_t, T>(bits_as<T>(word) * by);
    }

    template <typename T>
    DEVICE T single_value(const vector &v) const {
        if (!v.data || v.axis != AXIS_NONE)
            return 1;
        const int64_t index = batch * v.batch_step;
        return v.type == TYPE_F16 ? T(__half2float(static_cast<const __half *>(v.data)[index]))
                                  : static_cast<const T *>(v.data)[index];
    }

    template <typename T>
    DEVICE void load_scalars() {
        const T alpha = single_value<T>(e.factors[FACTOR_ALPHA]);
        alpha_is_zero = alpha == 0;
        scale<T>(factor, alpha * single_value<T>(e.factors[FACTOR_A_SCALE]) *
                             single_value<T>(e.factors[FACTOR_B_SCALE]));
        if (e.scales_only)
            return;
        scale<T>(beta, single_value<T>(e.device_beta));
        if (bits_as<T>(beta) != 0)
            scale<T>(beta, single_value<T>(e.c_scale));
        d_scale = single_value<float>(e.d_scale);
    }

    template <typename T>
    DEVICE void compute(const Patch &patch, T (&v)[Patch::COUNT], uint32_t *staging) {
        const auto each = [&](auto change) {
            UNROLL
            for (int i = 0; i < Patch::COUNT; i++)
                change(i);
        };
        const auto with = [&](const vector &vector, auto apply) {
            patch.for_vector(
                vector, [](int type, uint32_t(&codes)[4]) { decode_as<T>(type, codes); },
                [&](int i, uint32_t code) { apply(i, bits_as<T>(code)); });
        };

        if (!IS_FLOAT<T> && e.bit_counts[AXIS_X].data) {
            each([&](int i) { v[i] = 0 - (e.sums_are_xor ? 1 : 2) * v[i]; });
            ROLLED
            for (const vector &counts : e.bit_counts)
                with(counts, [&](int i, T count) { v[i] += count; });
            if (e.sums_are_xor)
                each([&](int i) { v[i] /= 2; });
        }
        /* As in BLAS, a zero alpha or beta hides whatever it multiplies, NaN included. */
        if (alpha_is_zero)
            each([&](int i) { v[i] = 0; });
        else
            each([&](int i) { v[i] *= bits_as<T>(factor); });
        if (e.scales_only)
            return;

        ROLLED
        for (int which = FACTOR_COUNT - 1; which >= 0; which--) {
            const vector &by = e.factors[which];
            if (by.data && by.axis != AXIS_NONE)
                with(by,
                     [&](int i, T f) { v[i] = f == 0 && which == FACTOR_ALPHA ? 0 : v[i] * f; });
        }
        if (bits_as<T>(beta) != 0 && e.c.data) {
            Patch::Words codes;
            T c[Patch::COUNT];
            patch.load<COMPLETE>(e.c, codes);
            decode_as<T>(e.c.type, codes);
            each([&](int i) { c[i] = bits_as<T>(codes[i]); });
            if (COMPLETE && e.c_blocks.data)
                each([&](int i) {
                    c[i] *=
                        block_scale(e.c_blocks, batch, patch.nearest_y(i / 4), patch.nearest_x(0));
                });
            if (e.device_beta.data && e.device_beta.axis != AXIS_NONE)
                with(e.device_beta, [&](int i, T f) { c[i] = f == 0 ? 0 : c[i] * f; });
            each([&](int i) { v[i] += bits_as<T>(beta) * c[i]; });
        }
        if (e.bias.data)
            with(e.bias, [&](int i, T bias) { v[i] += bias; });

        if constexpr (IS_FLOAT<T>)
            activate_and_scale(patch, v, staging);
        else if (e.activation == ACTIVATION_RELU)
            each([&](int i) { v[i] = max(int32_t(v[i]), 0); });
    }

    DEVICE void activate_and_scale(const Patch &patch, float (&v)[Patch::COUNT],
                                   uint32_t *staging) {
        const auto map = [&](auto function) {
            UNROLL
            for (float &value : v)
                value = function(value);
        };
        if (COMPLETE && e.aux.data) {
            if (e.aux_amax)
                aux_amax = raise_amax(patch, v, aux_amax);
            use_aux(e, patch, v, single_value<float>(e.aux_scale), staging);
        }
        if (e.activation == ACTIVATION_RELU)
            map([](float x) { return x < 0 ? 0 : x; });
        if (e.activation == ACTIVATION_GELU)
            map([](float x) { return x * gelu_gate(x); });
        if (COMPLETE && e.gradient.data) {
            UNROLL
            for (int i = 0; i < Patch::COUNT; i++)
                column_sums[i % 4] += patch.has(i) ? v[i] : 0;
        }
        if (e.amax)
            amax = raise_amax(patch, v, amax);
        if (e.d_scale.data)
            map([&](float y) { return y * d_scale; });
        if (COMPLETE && e.d_blocks.data)
            quantise_blocks(e.d_blocks, e.d.type, patch, v);
    }

    static DEVICE float raise_amax(const Patch &patch, const float (&v)[Patch::COUNT], float amax) {
        UNROLL
        for (int i = 0; i < Patch::COUNT; i++)
            amax = patch.has(i) ? fmaxf(amax, fabsf(v[i])) : amax;
        return amax;
    }

    /* Floats that are not negative order as their bits do. The host has cleared the word. */
    static DEVICE void publish_amax(float *to, float amax) {
        if (!to)
            return;
        amax = highest_across(32, amax);
        if (lane_index() == 0)
            atomicMax(reinterpret_cast<int *>(to), bits_as<int>(amax));
    }
};

/* From sums to D, in two stages. weigh() applies scalars, scales and bias; put() adds C, activates,
 * converts and stores. Every kernel ends in this. With COMPLETE it also has the rare parts, which
 * would slow the main loops' kernels. */
#pragma once

#include "band.cuh"
#include "gate.cuh"
#include "patch.cuh"
#include "rare_outputs.cuh"
#include "weights.cuh"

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

    /* The patch or band at (x, y) of the panel. */
    template <typename Shape>
    DEVICE Shape shape_at(uint32_t x, uint32_t y) const {
        const panel &p = e.panel;
        Shape shape = {};
        shape.corner[AXIS_X] = p.first[AXIS_X] + x,
        shape.end[AXIS_X] = p.first[AXIS_X] + p.count[AXIS_X];
        shape.corner[AXIS_Y] = p.first[AXIS_Y] + y,
        shape.end[AXIS_Y] = p.first[AXIS_Y] + p.count[AXIS_Y];
        shape.batch = batch;
        return shape;
    }

    DEVICE bool covers(uint32_t x, uint32_t y) const {
        return x < e.panel.count[AXIS_X] && y < e.panel.count[AXIS_Y];
    }

    /* Brings the vectors' entries for the tile at (x, y) into L1 while the main loop runs. */
    DEVICE void prefetch_vectors(uint32_t x, uint32_t y) const {
        const auto prefetch = [&](const vector &v) {
            if (!is_vector(v))
                return;
            const uint32_t index =
                min((v.axis == AXIS_X ? x : y) + 8 * lane_index(), e.panel.count[v.axis] - 1);
            const int64_t offset = batch * v.batch_step + e.panel.first[v.axis] + index;
            asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const char *>(v.data) +
                                                          offset * v.bits / 8));
        };
        if (e.scales_only)
            return;
        for (int i = 0; i < FACTOR_COUNT; i++)
            prefetch(e.factors[i]);
        for (int i = 0; i < 2; i++)
            prefetch(e.bit_counts[i]);
        prefetch(e.bias);
    }

    /* A sum in the type that the epilogue computes in. */
    template <typename Sum>
    DEVICE uint32_t word_of(Sum sum) const {
        return e.integer_math ? uint32_t(int64_t(sum)) : bits_as<uint32_t>(float(sum));
    }

    /* Takes accumulators as the tensor cores left them, or in a COMPLETE epilogue the results of
     * word_of(). A lane may have 128, so each way through is one pass with no branch. */
    template <bool MAY_BE_INTEGERS = true, typename Shape>
    DEVICE void weigh(const Shape &shape, uint32_t (&words)[Shape::COUNT]) const {
        const bool converts = MAY_BE_INTEGERS && !COMPLETE && e.integer_sums && !e.integer_math;
        const auto value = [&](int i) {
            return converts ? float(int32_t(words[i])) : bits_as<float>(words[i]);
        };
        if (e.scales_only && factor == (e.integer_math ? 1 : bits_as<uint32_t>(1.0f)) && !converts)
            return;
        if (MAY_BE_INTEGERS && e.integer_math) {
            const uint32_t sign = !e.bit_counts[AXIS_X].data ? 1 : e.sums_are_xor ? -1 : -2;
            with_weights<uint32_t>(shape, [&](int i, auto x, auto y) {
                const uint32_t sum =
                    (sign * words[i] + x.bit_count + y.bit_count) >> e.sums_are_xor;
                words[i] = sum * x.times * y.times + x.plus + y.plus;
            });
        } else if (e.scales_only && !alpha_is_zero) {
            UNROLL
            for (int i = 0; i < Shape::COUNT; i++)
                words[i] = bits_as<uint32_t>(value(i) * bits_as<float>(factor));
        } else {
            with_weights<float>(shape, [&](int i, auto x, auto y) {
                const uint32_t product = bits_as<uint32_t>(value(i) * y.times * x.times);
                words[i] = bits_as<uint32_t>(bits_as<float>(product & x.kept_bits & y.kept_bits) +
                                             x.plus + y.plus);
            });
        }
    }

    /* Takes what has been weighed. */
    template <typename Shape>
    DEVICE void put(const Shape &shape, uint32_t (&words)[Shape::COUNT], uint32_t *staging) {
        if (e.integer_math) {
            complete(shape, words, staging);
        } else {
            float values[Shape::COUNT];
            UNROLL
            for (int i = 0; i < Shape::COUNT; i++)
                values[i] = bits_as<float>(words[i]);
            complete(shape, values, staging);
            UNROLL
            for (int i = 0; i < Shape::COUNT; i++)
                words[i] = bits_as<uint32_t>(values[i]);
            encode(e.d.type, words);
        }
        if constexpr (Shape::IS_PATCH)
            Destination<COMPLETE>(e.d, batch).store(shape, words, staging);
        else
            shape.store(e.d, words, staging);
    }

    /* The start of D, if the sums of `width` columns from x on need only an aligned store
     * once they are weighed; else null. */
    DEVICE char *plain_destination(uint32_t x, uint32_t width) const {
        if (!e.is_plain || !ends_with_chunk(x + width, e.panel.count[AXIS_X], e.d.bits / 8))
            return nullptr;
        return static_cast<char *>(e.d.data) + batch * e.d.batch_step * (e.d.bits / 8);
    }

    template <typename Body>
    DEVICE void with_plain_type(Body body) const {
        choose<TYPE_BF16, TYPE_F16, TYPE_F32>(e.d.type, body); /* INT32 is stored as FP32 is */
    }

    template <int TYPE, typename Band>
    DEVICE void put_plainly(const Band &band, uint32_t (&words)[Band::COUNT], char *d,
                            uint32_t *staging) const {
        encode(TYPE, words);
        band.template store_rows<type_bits(TYPE) / 8, false>(e.d, d, words, staging);
    }

    /* After the last patch or band. */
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
    /* In the epilogue's type, with every single-valued scale multiplied in. */
    uint32_t factor, beta;
    bool alpha_is_zero = false;
    float d_scale = 1, amax = 0, aux_amax = 0;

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

    /* Calls apply(i, x, y) with the two weights of each of the lane's elements. */
    template <typename T, typename Shape, typename Apply>
    DEVICE void with_weights(const Shape &shape, Apply apply) const {
        Weights<T, AXIS_X, Shape> x_loaded(e, shape);
        Weights<T, AXIS_Y, Shape> y_loaded(e, shape);
        Weight<T> x[Shape::held(AXIS_X)], y[Shape::held(AXIS_Y)];
        x_loaded.get(x, 1, false);
        y_loaded.get(y, bits_as<T>(factor), alpha_is_zero);
        shape.for_each(x, y, apply);
    }

    template <typename T, typename Shape>
    DEVICE void multiply_by_betas(const Shape &shape, T (&c)[Shape::COUNT]) const {
        const auto get = [&](auto betas, auto &weights) {
            betas.decode();
            UNROLL
            for (int i = 0; i < betas.COUNT; i++)
                weights[i] = {betas[i]};
        };
        Weight<T> x[Shape::held(AXIS_X)], y[Shape::held(AXIS_Y)];
        get(Entries<T, AXIS_X, Shape>(shape, e.device_beta, 1), x);
        get(Entries<T, AXIS_Y, Shape>(shape, e.device_beta, 1), y);
        shape.for_each(x, y, [&](int i, auto x, auto y) {
            c[i] = x.times * y.times == 0 ? 0 : c[i] * (x.times * y.times);
        });
    }

    /* Each step is one branch for all of the lane's elements. */
    template <typename Shape, typename T>
    DEVICE void complete(const Shape &shape, T (&v)[Shape::COUNT], uint32_t *staging) {
        const auto each = [&](auto change) {
            UNROLL
            for (int i = 0; i < Shape::COUNT; i++)
                change(i);
        };
        if (e.scales_only)
            return;
        if (bits_as<T>(beta) != 0 && e.c.data) {
            uint32_t codes[Shape::COUNT];
            T c[Shape::COUNT];
            shape.template load<COMPLETE>(e.c, staging, codes);
            decode_as<T>(e.c.type, codes);
            each([&](int i) { c[i] = bits_as<T>(codes[i]); });
            if constexpr (COMPLETE)
                if (e.c_blocks.data)
                    each([&](int i) {
                        c[i] *= block_scale(e.c_blocks, batch, shape.nearest_y(i / 4),
                                            shape.nearest_x(0));
                    });
            if (is_vector(e.device_beta))
                multiply_by_betas(shape, c);
            each([&](int i) { v[i] += bits_as<T>(beta) * c[i]; });
        }
        if constexpr (IS_FLOAT<T>)
            activate_and_scale(shape, v, staging);
        else if (e.activation == ACTIVATION_RELU)
            each([&](int i) { v[i] = max(int32_t(v[i]), 0); });
    }

    template <typename Shape>
    DEVICE void activate_and_scale(const Shape &shape, float (&v)[Shape::COUNT],
                                   uint32_t *staging) {
        const auto map = [&](auto function) {
            UNROLL
            for (float &value : v)
                value = function(value);
        };
        if constexpr (COMPLETE) {
            if (e.aux_amax)
                aux_amax = raise_amax(shape, v, aux_amax);
            if (e.aux.data)
                use_aux(e, shape, v, single_value<float>(e.aux_scale), staging);
        }
        if (e.activation == ACTIVATION_RELU)
            map([](float x) { return x < 0 ? 0 : x; });
        if (e.activation == ACTIVATION_GELU)
            map([](float x) { return x * gelu_gate(x); });
        if (COMPLETE && e.gradient.data) {
            UNROLL
            for (int i = 0; i < Shape::COUNT; i++)
                column_sums[i % 4] += shape.has(i) ? v[i] : 0;
        }
        if (e.amax)
            amax = raise_amax(shape, v, amax);
        if (e.d_scale.data)
            map([&](float y) { return y * d_scale; });
        if constexpr (COMPLETE)
            if (e.d_blocks.data)
                quantise_blocks(e.d_blocks, e.d.type, shape, v);
    }

    template <typename Shape>
    static DEVICE float raise_amax(const Shape &shape, const float (&v)[Shape::COUNT], float amax) {
        UNROLL
        for (int i = 0; i < Shape::COUNT; i++)
            amax = shape.has(i) ? fmaxf(amax, fabsf(v[i])) : amax;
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

/* What the epilogue's vectors hold for one lane's rows or columns.
 *
 * A shape has a lane hold held(axis) entries of each axis, at index<AXIS>(i). Its for_each() deals
 * them out to the lanes whose sums lie under them. */
#pragma once

#include "view.cuh"

template <typename T>
constexpr bool IS_FLOAT = T(1) / 2 != 0;

/* Integers are unsigned here so that they wrap. */
template <typename T, int COUNT>
DEVICE void decode_as(int type, uint32_t (&codes)[COUNT]) {
    if constexpr (IS_FLOAT<T>)
        decode(type, codes);
}

/* One vector's entries, or `otherwise` if it does not go along AXIS. Making it only starts the
 * loads, so that several wait for memory together. */
template <typename T, int AXIS, typename Shape>
class Entries {
  public:
    static constexpr int COUNT = Shape::held(AXIS);

    DEVICE Entries(const Shape &shape, const vector &v, T otherwise) {
        UNROLL
        for (int i = 0; i < COUNT; i++)
            codes[i] = bits_as<uint32_t>(otherwise);
        if (!v.data || v.axis != AXIS)
            return;
        type = v.type;
        load_codes(v.bits, v.data, codes, [&](int i) {
            return shape.batch * v.batch_step +
                   min(shape.template index<AXIS>(i), shape.end[AXIS] - 1);
        });
    }

    DEVICE void decode() { decode_as<T>(type, codes); }
    DEVICE T operator[](int i) const { return bits_as<T>(codes[i]); }

  private:
    int type = TYPE_F32;
    uint32_t codes[COUNT];
};

/* What one row or column does to its sums. */
template <typename T>
struct Weight;

template <>
struct Weight<uint32_t> {
    uint32_t times, plus, bit_count;

    DEVICE Weight from_lane(uint32_t lane) const {
        return {__shfl_sync(WHOLE_WARP, times, lane), __shfl_sync(WHOLE_WARP, plus, lane),
                __shfl_sync(WHOLE_WARP, bit_count, lane)};
    }
};

/* As in BLAS, a zero alpha hides whatever it multiplies, NaN included. A `times` of -0 says so. */
template <>
struct Weight<float> {
    float times, plus;
    uint32_t kept_bits;

    Weight() = default;
    DEVICE Weight(float times, float plus = 0)
        : times(times), plus(plus), kept_bits(bits_as<uint32_t>(times) == 1u << 31 ? 0 : ~0u) {}

    DEVICE Weight from_lane(uint32_t lane) const {
        return {__shfl_sync(WHOLE_WARP, times, lane), __shfl_sync(WHOLE_WARP, plus, lane)};
    }
};

template <typename T, int AXIS, typename Shape>
class Weights {
    using Loaded = Entries<T, AXIS, Shape>;

  public:
    DEVICE Weights(const epilogue &e, const Shape &shape)
        : scales(
              shape,
              e.factors[e.factors[FACTOR_A_SCALE].axis == AXIS ? FACTOR_A_SCALE : FACTOR_B_SCALE],
              1),
          alphas(shape, e.factors[FACTOR_ALPHA], 1), biases(shape, e.bias, 0),
          bit_counts(shape, e.bit_counts[AXIS], 0) {}

    DEVICE void get(Weight<T> (&weights)[Loaded::COUNT], T factor, bool alpha_is_zero) {
        alphas.decode();
        biases.decode();
        UNROLL
        for (int i = 0; i < Loaded::COUNT; i++) {
            if constexpr (IS_FLOAT<T>)
                weights[i] = {alpha_is_zero || alphas[i] == 0
                                  ? -0.0f
                                  : fmaf(factor * alphas[i], scales[i], 0),
                              biases[i]};
            else
                weights[i] = {factor * alphas[i], biases[i], bit_counts[i]};
        }
    }

  private:
    Loaded scales, alphas, biases, bit_counts;
};

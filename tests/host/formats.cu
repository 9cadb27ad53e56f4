/* The kernels' own conversions, compiled for the host so that test_formats.py can call them. */
#include "../../kernels/convert.cuh"

#include <initializer_list>

extern "C" void decode_all(int type, const uint32_t *codes, float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = decode(type, codes[i]);
}

extern "C" void decode_scales(int mode, const uint32_t *codes, float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = mode == SCALE_VEC16_UE4M3 ? decode_ue4m3(codes[i]) : decode_ue8m0(codes[i]);
}

extern "C" void encode_scales(const float *values, uint32_t *codes, size_t count) {
    for (size_t i = 0; i < count; i++)
        codes[i] = encode_ue8m0(values[i]);
}

extern "C" void encode_fours(int type, uint32_t (*fours)[4], size_t count) {
    for (size_t i = 0; i < count; i++)
        encode(type, fours[i]);
}

template <int BITS, int TARGET>
static bool convert_if(int from, int to, float scale, const uint32_t *in, uint32_t *out,
                       size_t count) {
    if (type_bits(from) != BITS || target_of(from, to) != TARGET)
        return false;
    const Converter<BITS, TARGET> convert(from, to);
    for (size_t i = 0; i < count; i++) {
        uint32_t words[convert.GROWTH];
        convert({in[i]}, {convert.scale_of(scale)}, words);
        memcpy(out + i * convert.GROWTH, words, sizeof words);
    }
    return true;
}

/* False if there is no such conversion. */
extern "C" bool convert_words(int from, int to, float scale, const uint32_t *in, uint32_t *out,
                              size_t count) {
    for (const auto convert :
         {convert_if<4, TO_INT8>, convert_if<4, TO_FP8>, convert_if<4, TO_F16>,
          convert_if<4, TO_BF16>, convert_if<4, TO_TF32>, convert_if<8, TO_FP8>,
          convert_if<8, TO_F16>, convert_if<8, TO_BF16>, convert_if<8, TO_TF32>,
          convert_if<16, TO_TF32>, convert_if<32, TO_TF32>})
        if (convert(from, to, scale, in, out, count))
            return true;
    return false;
}

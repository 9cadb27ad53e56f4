/* Rewrites operands as ready rows: along k, aligned, scaled, and in an instruction's type. */
#include "convert.cuh"
#include "gate.cuh"
#include "reader.cuh"
#include "transpose.cuh"

namespace {

/* One operand's share of the launch. A thread takes a patch of ROWS rows by K elements at a time,
 * shaped so that it writes whole 16-byte chunks. */
template <int BITS, int ROWS, int K>
class Packer {
    static constexpr int WORDS = K * BITS / 32;

  public:
    DEVICE Packer(const pack_arguments &args, int axis)
        : args(args), source(args.operands[axis]), rows(args.rows[axis]), axis(axis) {}

    template <int... TARGETS>
    DEVICE void run(int target) const {
        /* A warp spreads along whichever way the source is contiguous. When that is not k, two
         * warps in turn still fill whole 128-byte lines of the result. */
        const bool swapped = source.view.swapped;
        const uint32_t k_lanes = swapped ? 4 : 8, row_lanes = 32 / k_lanes, lane = lane_index();
        const uint32_t patch_bytes = K * type_bits(args.types[axis]) / 8;
        const uint32_t k_patches = rows.bytes / patch_bytes, count = args.panel.count[axis];
        const uint32_t k_warps = divide_up(k_patches, k_lanes), inner = swapped ? 2 : k_warps;
        const uint32_t row_warps = divide_up(count, ROWS * row_lanes);
        const uint32_t outer = divide_up(k_warps, inner);
        const uint32_t total =
            inner * row_warps * outer * (rows.batch_step ? args.panel.batches : 1);

        const uint32_t warps = blockDim.x / 32;
        for (uint32_t w = blockIdx.x * warps + warp_index(); w < total; w += gridDim.x * warps) {
            const uint32_t strip = w / inner, slab = strip / row_warps, batch = slab / outer;
            const uint32_t k_warp = slab % outer * inner + w % inner;
            const uint32_t patch = patch_at(k_warp * k_lanes + (swapped ? lane % 4 : lane % 8));
            const uint32_t row =
                (strip % row_warps * row_lanes + (swapped ? lane / 4 : lane / 8)) * ROWS;
            if (patch >= k_patches || row >= count)
                continue;

            const Reader<BITS> reader(source, args.panel.first_batch + batch);
            uint32_t loaded[ROWS * WORDS], words[ROWS][WORDS], codes[ROWS] = {};
            reader.template load<ROWS, WORDS>(args.panel.first[axis] + row, patch * K, loaded);
            if (source.scales.data)
                reader.load_scales(args.panel.first[axis] + row, patch * K, codes);
            arrange<BITS>(swapped, loaded, words);
            choose<TARGETS...>(target, [&](auto to) {
                write<to.value>(words, codes, batch, row, patch * patch_bytes);
            });
        }
    }

  private:
    const pack_arguments &args;
    const operand &source;
    const ready_rows &rows;
    const int axis;

    /* In a dealt row, four lanes take one patch from each run, so that their words are stored side
     * by side. */
    DEVICE uint32_t patch_at(uint32_t place) const {
        if (K != 8 || !rows.dealt_words)
            return place;
        const uint32_t inner = place & (rows.dealt_words - 1);
        return place - inner + inner % 4 * (rows.dealt_words / 4) + inner / 4;
    }

    DEVICE uint32_t dealt(uint32_t byte) const {
        const uint32_t run_bytes = 4 * rows.dealt_words, inner = byte & (4 * run_bytes - 1);
        return byte - inner + 4 * (inner & (run_bytes - 1)) + 4 * (inner / run_bytes);
    }

    template <int TARGET>
    DEVICE void write(const uint32_t (&words)[ROWS][WORDS], const uint32_t (&codes)[ROWS],
                      uint32_t batch, uint32_t row, uint32_t byte) const {
        using Convert = Converter<BITS, TARGET>;
        constexpr int OUT = WORDS * Convert::GROWTH;
        const Convert convert(source.view.type, args.types[axis]);
        uint32_t in[ROWS * WORDS], scales[ROWS * WORDS], out[ROWS * OUT];
        UNROLL
        for (int i = 0; i < ROWS * WORDS; i++)
            in[i] = words[i / WORDS][i % WORDS];
        convert.scales_of(source.scales, codes,
                          TARGET == TO_FP8 ? fold_exponent(args.gate, axis) : 0, scales);
        convert(in, scales, out);

        UNROLL
        for (int i = 0; i < OUT; i += 4) {
            const bool is_dealt = (TARGET == TO_BF16 || BITS == 16) && rows.dealt_words;
            char *to = rows.data + batch * rows.batch_step + row * rows.row_step +
                       (is_dealt ? dealt(byte + 4 * i) : byte + 4 * i);
            UNROLL
            for (int r = 0; r < ROWS; r++, to += rows.row_step) {
                const uint32_t *w = &out[r * OUT + i];
                if (row + r >= args.panel.count[axis])
                    continue;
                if constexpr (OUT == 1)
                    *reinterpret_cast<uint32_t *>(to) = w[0];
                else if (is_dealt)
                    for (int j = 0; j < 4; j++)
                        *reinterpret_cast<uint32_t *>(to + 16 * j) = w[j];
                else
                    *reinterpret_cast<uint4 *>(to) = {w[0], w[1], w[2], w[3]};
            }
        }
    }
};

} // namespace

/* On sm_70, three blocks would leave too few registers. */
constexpr int RESIDENT_BLOCKS = __CUDA_ARCH__ == 700 ? 2 : PACK_BLOCKS_PER_SM;

KERNEL(pack, PACK_THREADS, RESIDENT_BLOCKS)(ARGUMENT pack_arguments args) {
    if (!await_gate(args.gate))
        return;
    const int axis = args.rows[AXIS_X].data ? blockIdx.y : AXIS_Y;
    const int from = args.operands[axis].view.type, bits = args.operands[axis].view.bits;
    const int target = target_of(from, args.types[axis]);
    const bool to_bytes = type_bits(args.types[axis]) == 8;

    if (bits == 8 && to_bytes)
        Packer<8, 8, 16>(args, axis).run<TO_SAME, TO_FP8>(target);
    else if (bits == 8)
        Packer<8, 8, 8>(args, axis).run<WIDE_TARGETS>(target);
    else if (bits == 4 && target == TO_SAME)
        Packer<4, 8, 32>(args, axis).run<TO_SAME>(target);
    else if (bits == 4 && to_bytes)
        Packer<4, 8, 16>(args, axis).run<TO_INT8, TO_FP8>(target);
    else if (bits == 4)
        Packer<4, 8, 8>(args, axis).run<WIDE_TARGETS>(target);
    else if (bits == 16)
        Packer<16, 8, 8>(args, axis).run<TO_SAME, TO_TF32>(target);
    else if (bits == 32)
        Packer<32, 4, 4>(args, axis).run<TO_TF32>(target);
    else
        Packer<1, 32, 32>(args, axis).run<TO_SAME>(target);
}

/* For a large operand times a few rows, where memory sets the pace. The large operand is read once,
 * as it lies, and goes from registers to mma.sync. Each warp takes 32 of its rows and a share of k.
 *
 * Order along k does not matter so long as both operands agree. So a lane takes 16 consecutive
 * bytes of four consecutive rows, whatever places mma.sync gives those registers. */
#include "convert.cuh"
#include "epilogue.cuh"
#include "reader.cuh"
#include "warp_mma.cuh"

namespace {

constexpr int ROWS = SKINNY_TILE / 8, COLUMN_GROUPS = SKINNY_TILE / 8;
using Sums = uint32_t[ROWS / 2][COLUMN_GROUPS][4];

/* A warp's share of the work. */
struct Share {
    uint32_t large_row, small_row; /* in the panel */
    uint32_t batch, entry;
    uint32_t k_part, k_parts;
};

template <int TARGET, int BITS, typename Body>
DEVICE void with_instruction(int instruction, Body body) {
    if constexpr (TARGET == TO_F16)
        body(Constant<INSTRUCTION_F16>{});
    else if constexpr (TARGET == TO_BF16)
        body(Constant<INSTRUCTION_BF16>{});
    else if constexpr (BITS == 16)
        choose<INSTRUCTION_BF16, INSTRUCTION_F16>(instruction, body);
    else
        choose<INSTRUCTION_S8_S8, INSTRUCTION_S8_U8, INSTRUCTION_U8_S8, INSTRUCTION_U8_U8>(
            instruction, body);
}

template <int BITS, int TARGET>
DEVICE void sum(const skinny_arguments &args, const Share &share, Sums &sums) {
    using Convert = Converter<BITS, TARGET>;
    constexpr int CHUNKS = Convert::GROWTH, WORDS = 4 / CHUNKS; /* a chunk's words, unconverted */
    constexpr int LANE_K = 128 / BITS, SCALES = Convert::CAN_SCALE ? LANE_K / 16 : 1;
    const operand &large = args.large;
    const ready_rows &small = args.small;
    const Convert convert(large.view.type, args.large_type);
    const Reader<BITS, false> reader(large, args.panel.first_batch + share.batch);

    const uint32_t lane = lane_index();
    const uint32_t row = args.panel.first[args.large_axis] + share.large_row + lane / 4 * ROWS;
    const uint32_t small_rows = args.panel.count[1 - args.large_axis] - share.small_row;
    const char *const small_start =
        small.data + share.batch * small.batch_step +
        chunk_offset(small, share.small_row + lane / 4, lane % 4 * CHUNKS);
    const uint32_t steps = divide_up(large.k, 4 * LANE_K);

    ROLLED
    for (uint32_t step = share.k_part; step < steps; step += share.k_parts) {
        const uint32_t taker = 4 * step + lane % 4;
        uint32_t words[ROWS][4], codes[SCALES][ROWS] = {};
        reader.read(row, taker * LANE_K, words);
        const bool scaled = Convert::CAN_SCALE && large.scales.data;
        UNROLL
        for (int i = 0; scaled && i < SCALES; i++)
            reader.read_scales(row, taker * LANE_K + 16 * i, codes[i]);

        uint32_t scales[ROWS * WORDS];
        UNROLL
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            const char *from = small_start + (step * CHUNKS + chunk) * small.group_step;
            const bool inside = taker * CHUNKS + chunk < small.bytes / 16;
            uint4 b[COLUMN_GROUPS];
            UNROLL
            for (int j = 0; j < COLUMN_GROUPS; j++, from += 8 * small.row_step)
                b[j] = inside && 8 * j + lane / 4 < small_rows
                           ? *reinterpret_cast<const uint4 *>(from)
                           : uint4{};

            uint32_t in[ROWS * WORDS], a[ROWS * 4];
            UNROLL
            for (int i = 0; i < ROWS * WORDS; i++) {
                in[i] = words[i / WORDS][chunk * WORDS + i % WORDS];
                const uint32_t code = codes[chunk * SCALES / CHUNKS][i / WORDS];
                if (chunk * SCALES % CHUNKS == 0)
                    scales[i] = convert.scale_of(scaled ? decode_scale(large.scales, code) : 1);
            }
            convert(in, scales, a);

            with_instruction<TARGET, BITS>(args.instruction, [&](auto instruction) {
                UNROLL
                for (int j = 0; j < COLUMN_GROUPS && 8 * j < small_rows; j++) {
                    UNROLL
                    for (int i = 0; i < ROWS; i++) {
                        const int strip = i % 2, half = i / 2;
                        const uint32_t *w = &a[8 * strip + 2 * half];
                        mma<instruction.value>(sums[strip][j], {w[0], w[4], w[1], w[5]},
                                               half ? b[j].z : b[j].x, half ? b[j].w : b[j].y);
                    }
                }
            });
        }
    }
}

DEVICE void sum_any(const skinny_arguments &args, const Share &share, Sums &sums) {
    const int bits = type_bits(args.large.view.type);
    const int target = target_of(args.large.view.type, args.large_type);
    if (bits == 16)
        sum<16, TO_SAME>(args, share, sums);
    else if (bits == 8)
        choose<TO_SAME, HALF_TARGETS>(target,
                                      [&](auto to) { sum<8, to.value>(args, share, sums); });
    else
        choose<TO_INT8, HALF_TARGETS>(target,
                                      [&](auto to) { sum<4, to.value>(args, share, sums); });
}

/* Stages the sums that fall in patch `half` of the warp's 32 by 32. */
DEVICE void stage(const Sums &sums, int large_axis, uint32_t half, uint32_t *staging) {
    const uint32_t lane = lane_index();
    UNROLL
    for (int i = 0; i < ROWS / 2 * COLUMN_GROUPS * 4; i++) {
        const int strip = i / 16, group = i / 4 % 4, element = i % 4;
        const uint32_t large = lane / 4 * ROWS + 2 * strip + element / 2;
        const uint32_t small = 8 * group + lane % 4 * 2 + element % 2;
        const uint32_t x = large_axis == AXIS_X ? large : small, y = large + small - x;
        if (y / PATCH_Y == half)
            staging[y % PATCH_Y * STAGING_ROW_WORDS + x] = sums[strip][group][element];
    }
}

} // namespace

KERNEL(skinny, 32 * SKINNY_WARPS, 1)(ARGUMENT skinny_arguments args) {
    __shared__ __align__(16) uint32_t staging[SKINNY_WARPS][STAGING_WORDS];
    if (!await_gate(args.gate))
        return;

    /* Neighbouring warps take different rows at the same k, and so share the small operand in L1.
     */
    const uint32_t warp = warp_index(), k_warps = blockDim.x / 32 / args.row_warps;
    const uint32_t k_warp = warp / args.row_warps;
    Share share;
    share.large_row = (blockIdx.x * args.row_warps + warp % args.row_warps) * SKINNY_TILE;
    share.small_row = blockIdx.y * SKINNY_TILE;
    share.entry = blockIdx.z;
    share.batch = share.entry / args.splits;
    share.k_part = share.entry % args.splits * k_warps + k_warp;
    share.k_parts = args.splits * k_warps;

    Sums sums = {};
    if (share.large_row < args.panel.count[args.large_axis])
        sum_any(args, share, sums);

    Epilogue<false> epilogue(args.epilogue, args.gate, share.entry);
    const uint32_t x = args.large_axis == AXIS_X ? share.large_row : share.small_row;
    const uint32_t y = share.large_row + share.small_row - x;
    ROLLED
    for (uint32_t half = 0; half < SKINNY_TILE / PATCH_Y; half++) {
        __syncthreads();
        stage(sums, args.large_axis, half, staging[warp]);
        __syncthreads();
        if (k_warp != 0 || !epilogue.covers(x, y + half * PATCH_Y))
            continue;
        Patch::Words total = {}, part;
        for (uint32_t i = 0; i < k_warps; i++) {
            Patch::unstage(staging[warp + i * args.row_warps], part);
            UNROLL
            for (int j = 0; j < Patch::COUNT; j++)
                total[j] =
                    args.instruction < INSTRUCTION_F16
                        ? total[j] + part[j]
                        : bits_as<uint32_t>(bits_as<float>(total[j]) + bits_as<float>(part[j]));
        }
        epilogue.put_accumulators(epilogue.patch_at(x, y + half * PATCH_Y), total,
                                  epilogue.destination(), staging[warp]);
    }
    epilogue.end();
}

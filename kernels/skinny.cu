/* For a large operand times a few rows, where memory sets the pace. The large operand is read once,
 * as it lies, and goes from registers to mma.sync. Each warp takes 32 of its rows and a share of k.
 *
 * Order along k does not matter so long as both operands agree. So a lane takes 16 consecutive
 * bytes of four consecutive rows, whatever places mma.sync gives those registers.
 *
 * An SM's loads come back in order, so even one that hits in L1 waits for memory. All of a round's
 * loads are therefore issued a round ahead, those of the small operand into shared memory. */
#include "async_copy.cuh"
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
    uint32_t batch, split, k_warp;
};

template <int BITS, int TARGET>
class Loop {
    using Convert = Converter<BITS, TARGET>;
    static constexpr int CHUNKS = Convert::GROWTH, WORDS = 4 / CHUNKS; /* a chunk's, unconverted */
    static constexpr int LANE_K = 128 / BITS, SCALES = Convert::CAN_SCALE ? LANE_K / 16 : 1;
    static constexpr int PLANE_BYTES = SKINNY_TILE * 64; /* one chunk for each lane of each row */

    struct Loaded {
        uint32_t words[ROWS * 4], codes[SCALES][ROWS];
    };

  public:
    DEVICE Loop(const skinny_arguments &args, const Share &share, char *shared)
        : args(args), share(share), shared(shared), convert(args.large.view.type, args.large_type),
          reader(args.large, args.panel.first_batch + share.batch),
          small_rows(min(args.panel.count[1 - args.large_axis] - share.small_row, SKINNY_TILE)),
          scaled(Convert::CAN_SCALE && args.large.scales.data) {}

    /* In each round, the block's warps take consecutive steps of k. */
    DEVICE void run(Sums &sums) const {
        const uint32_t steps = divide_up(args.large.k, 4 * LANE_K),
                       stride = args.splits << args.k_warp_shift;
        const bool has_rows = share.large_row < args.panel.count[args.large_axis];
        Loaded next = {};
        uint32_t buffer = 0;
        /* The first turn only loads. */
        ROLLED
        for (int step = (share.split << args.k_warp_shift) - stride; step < int(steps);
             step += stride, buffer ^= 1) {
            const bool has_next = step + stride < steps;
            const Loaded current = next;
            await_copies<0>();
            __syncthreads();
            if (has_next && has_rows)
                load_large(step + stride + share.k_warp, next);
            if (has_next)
                copy_small(step + stride, slab(buffer ^ 1));
            if (step >= 0 && has_rows)
                multiply(current, slab(buffer) + share.k_warp * CHUNKS * PLANE_BYTES, sums);
        }
    }

  private:
    const skinny_arguments &args;
    const Share &share;
    char *const shared;
    const Convert convert;
    const Reader<BITS, false> reader;
    const uint32_t small_rows;
    const bool scaled;

    DEVICE char *slab(uint32_t buffer) const {
        return shared + (buffer * CHUNKS * PLANE_BYTES << args.k_warp_shift);
    }

    DEVICE void load_large(uint32_t step, Loaded &to) const {
        const uint32_t row =
            args.panel.first[args.large_axis] + share.large_row + lane_index() / 4 * ROWS;
        const uint32_t k = (4 * step + lane_index() % 4) * LANE_K;
        reader.template load<ROWS, 4>(row, k, to.words);
        UNROLL
        for (int i = 0; scaled && i < SCALES; i++)
            reader.load_scales(row, k + 16 * i, to.codes[i]);
    }

    /* Sorts the chunks into planes, so that a warp reads each plane straight through. */
    DEVICE void copy_small(uint32_t step, char *to) const {
        const ready_rows &small = args.small;
        const uint32_t per_row = 4 * CHUNKS << args.k_warp_shift,
                       chunk = threadIdx.x & (per_row - 1);
        const uint32_t byte = (4 * CHUNKS * step + chunk) * 16, shift = __ffs(per_row) - 1;
        const uint32_t bytes = min(max(int(small.bytes - byte), 0), 16);
        const char *from = small.data + share.batch * small.batch_step + (bytes ? byte : 0);
        to += (chunk / (4 * CHUNKS) * CHUNKS + chunk % CHUNKS) * PLANE_BYTES +
              chunk / CHUNKS % 4 * 16;
        ROLLED
        for (uint32_t row = threadIdx.x >> shift; row < small_rows; row += blockDim.x >> shift)
            copy_async<16>(to + row * 64, from + (share.small_row + row) * small.row_step, bytes);
        commit_copies();
    }

    DEVICE void multiply(const Loaded &loaded, const char *planes, Sums &sums) const {
        uint32_t words[ROWS][4], scales[ROWS * WORDS];
        reader.arrange(loaded.words, words);
        UNROLL
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            uint32_t in[ROWS * WORDS], a[ROWS * 4];
            UNROLL
            for (int i = 0; i < ROWS * WORDS; i++)
                in[i] = words[i / WORDS][chunk * WORDS + i % WORDS];
            if (chunk * SCALES % CHUNKS == 0)
                convert.scales_of(args.large.scales, loaded.codes[chunk * SCALES / CHUNKS], 0,
                                  scales);
            convert(in, scales, a);

            const uint4 *const plane =
                reinterpret_cast<const uint4 *>(planes + chunk * PLANE_BYTES) + lane_index();
            with_instruction([&](auto instruction) {
                UNROLL
                for (int j = 0; j < COLUMN_GROUPS && 8 * j < small_rows; j++) {
                    const uint4 b = plane[32 * j];
                    UNROLL
                    for (int i = 0; i < ROWS; i++) {
                        const int strip = i % 2, half = i / 2;
                        const uint32_t *w = &a[8 * strip + 2 * half];
                        mma<instruction.value>(sums[strip][j], {w[0], w[4], w[1], w[5]},
                                               half ? b.z : b.x, half ? b.w : b.y);
                    }
                }
            });
        }
    }

    template <typename Body>
    DEVICE void with_instruction(Body body) const {
        if constexpr (TARGET == TO_F16)
            body(Constant<INSTRUCTION_F16>{});
        else if constexpr (TARGET == TO_BF16)
            body(Constant<INSTRUCTION_BF16>{});
        else if constexpr (BITS == 16)
            choose<INSTRUCTION_BF16, INSTRUCTION_F16>(args.instruction, body);
        else
            choose<INSTRUCTION_S8_S8, INSTRUCTION_S8_U8, INSTRUCTION_U8_S8, INSTRUCTION_U8_U8>(
                args.instruction, body);
    }
};

DEVICE void sum(const skinny_arguments &args, const Share &share, char *shared, Sums &sums) {
    const int bits = args.large.view.bits;
    const int target = target_of(args.large.view.type, args.large_type);
    if (bits == 16)
        Loop<16, TO_SAME>(args, share, shared).run(sums);
    else if (bits == 8)
        choose<TO_SAME, HALF_TARGETS>(
            target, [&](auto to) { Loop<8, to.value>(args, share, shared).run(sums); });
    else
        choose<TO_INT8, HALF_TARGETS>(
            target, [&](auto to) { Loop<4, to.value>(args, share, shared).run(sums); });
}

/* Stages a warp's 32 by 32 sums as two patches. */
DEVICE void stage(const Sums &sums, int large_axis, uint32_t *staging) {
    const uint32_t large_step = large_axis == AXIS_X ? 1 : STAGING_ROW_WORDS;
    const uint32_t small_step = 1 + STAGING_ROW_WORDS - large_step, lane = lane_index();
    UNROLL
    for (int i = 0; i < ROWS / 2 * COLUMN_GROUPS * 4; i++) {
        const int strip = i / 16, group = i / 4 % 4, element = i % 4;
        const uint32_t large = lane / 4 * ROWS + 2 * strip + element / 2;
        const uint32_t small = 8 * group + lane % 4 * 2 + element % 2;
        staging[large * large_step + small * small_step] = sums[strip][group][element];
    }
}

} // namespace

KERNEL(skinny, 32 * SKINNY_WARPS, 1)(ARGUMENT skinny_arguments args) {
    extern __shared__ __align__(16) char shared[];
    const uint32_t warp = warp_index(), k_warps = 1 << args.k_warp_shift;
    const uint32_t row_warp = warp >> args.k_warp_shift,
                   row_warps = blockDim.x / 32 >> args.k_warp_shift;
    const Share share = {(blockIdx.x * row_warps + row_warp) * SKINNY_TILE,
                         blockIdx.y * SKINNY_TILE, blockIdx.z / args.splits,
                         blockIdx.z % args.splits, warp & (k_warps - 1)};
    if (!await_gate(args.gate))
        return;
    Sums sums = {};
    sum(args, share, shared, sums);

    Epilogue<false> epilogue(args.epilogue, args.gate, blockIdx.z);
    const auto staging = [&](uint32_t k_warp, uint32_t half) {
        return reinterpret_cast<uint32_t *>(shared) +
               (2 * (warp - share.k_warp + k_warp) + half) * STAGING_WORDS;
    };
    __syncthreads();
    stage(sums, args.large_axis, staging(share.k_warp, 0));
    __syncthreads();

    const uint32_t x = args.large_axis == AXIS_X ? share.large_row : share.small_row;
    const uint32_t y = share.large_row + share.small_row - x;
    ROLLED
    for (uint32_t half = share.k_warp; half < 2 && epilogue.covers(x, y + half * PATCH_Y);
         half += k_warps) {
        Patch::Words total = {}, part;
#pragma unroll 2
        for (uint32_t i = 0; i < k_warps; i++) {
            Patch::unstage(staging(i, half), part);
            UNROLL
            for (int j = 0; j < Patch::COUNT; j++)
                total[j] =
                    args.instruction < INSTRUCTION_F16
                        ? total[j] + part[j]
                        : bits_as<uint32_t>(bits_as<float>(total[j]) + bits_as<float>(part[j]));
        }
        epilogue.put_accumulators(epilogue.shape_at<Patch>(x, y + half * PATCH_Y), total,
                                  staging(0, half));
    }
    epilogue.end();
}

/* For a large operand times a few rows, where memory sets the pace. The large operand is read once,
 * as it lies, and is converted on its way from shared memory to mma.sync. Each warp takes 32 of its
 * rows and a share of k.
 *
 * Order along k does not matter so long as both operands agree. So a lane takes 16 consecutive
 * bytes of four consecutive rows, whatever places mma.sync gives those registers. */
#include "convert.cuh"
#include "epilogue.cuh"
#include "skinny_feeds.cuh"
#include "warp_mma.cuh"

namespace {

constexpr int COLUMN_GROUPS = SKINNY_TILE / 8;
using Sums = uint32_t[ROWS / 2][COLUMN_GROUPS][4];

/* GROUPS counts the small operand's rows in eights. Those that it lacks give sums that nobody
 * stores. */
template <int BITS, int TARGET, int GROUPS>
class Loop {
    using Convert = Converter<BITS, TARGET>;
    static constexpr int CHUNKS = Convert::GROWTH, WORDS = 4 / CHUNKS; /* a chunk's, unconverted */

  public:
    DEVICE Loop(const skinny_arguments &args, const Share &share)
        : args(args), share(share), convert(args.large.view.type, args.large_type),
          large(args, share), small(args, share), scales(args, share),
          scaled(Convert::CAN_SCALE && args.large.scales.data) {}

    /* In each round, the block's warps take consecutive steps of k. The first turns only fetch. */
    DEVICE void run(char *shared, Sums &sums) {
        const skinny_ring &ring = args.ring;
        const int steps = divide_up(args.large.k, 4 * lane_k(BITS));
        const int lead = (ring.stages - 1) * share.stride;
        uint32_t stage = 0;
        ROLLED
        for (int step = share.first_step - lead; step < steps; step += share.stride) {
            if (step >= 0) {
                choose<2, 1, 0>(ring.stages - 2, [](auto later) { await_copies<later.value>(); });
                __syncthreads();
            }
            if (step + lead < steps)
                fetch(step + lead, shared + stage);
            commit_copies();
            stage = (stage + ring.stage_bytes) * (stage < (ring.stages - 1) * ring.stage_bytes);
            if (step >= 0)
                multiply(step, shared + stage, sums);
        }
    }

  private:
    static_assert(SKINNY_MAX_STAGES == 4, "run() lists the waits");
    const skinny_arguments &args;
    const Share &share;
    const Convert convert;
    LargeFeed<BITS> large;
    const SmallFeed<CHUNKS, GROUPS> small;
    const ScaleFeed<BITS> scales;
    const bool scaled;

    DEVICE void fetch(uint32_t step, char *stage) {
        large.fetch(stage);
        small.fetch(step, stage);
        if (scaled)
            scales.fetch(step, stage);
    }

    /* A converted chunk has 8 elements, and a scale serves 16 or 32. */
    DEVICE void multiply(uint32_t step, const char *stage, Sums &sums) const {
        constexpr int AT_ONCE = GROUPS < COLUMN_GROUPS && CHUNKS > 1 ? 2 : 1;
        uint32_t words[ROWS][4], factors[ROWS * WORDS * AT_ONCE];
        large.read(stage, words);
        UNROLL
        for (int chunk = 0; chunk < CHUNKS; chunk += AT_ONCE) {
            if (Convert::CAN_SCALE && (chunk == 0 || (chunk == 2 && scales.shift == 4))) {
                uint32_t codes[ROWS] = {};
                if (scaled)
                    scales.read(step, 8 * chunk, stage, codes);
                convert.scales_of(args.large.scales, codes, 0, factors);
            }
            constexpr int TAKEN = WORDS * AT_ONCE;
            uint32_t in[ROWS * TAKEN], out[ROWS * 4 * AT_ONCE];
            UNROLL
            for (int i = 0; i < ROWS * TAKEN; i++)
                in[i] = words[i / TAKEN][chunk * WORDS + i % TAKEN];
            convert(in, factors, out);

            with_instruction([&](auto instruction) {
                UNROLL
                for (int i = 0; i < AT_ONCE * GROUPS; i++)
                    add<instruction.value, 4 * AT_ONCE>(
                        sums, i % GROUPS, &out[i / GROUPS * 4],
                        small.read(stage, i % GROUPS, chunk + i / GROUPS));
            });
        }
    }

    /* Multiplies one chunk of the lane's rows, which are ROW_STEP words apart, by one of `b`. */
    template <int INSTRUCTION, int ROW_STEP>
    static DEVICE void add(Sums &sums, int group, const uint32_t *rows, uint4 b) {
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            const int strip = i % 2, half = i / 2;
            const uint32_t *w = &rows[2 * ROW_STEP * strip + 2 * half];
            mma<INSTRUCTION>(sums[strip][group], {w[0], w[ROW_STEP], w[1], w[ROW_STEP + 1]},
                             half ? b.z : b.x, half ? b.w : b.y);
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

template <int GROUPS>
DEVICE void sum(const skinny_arguments &args, const Share &share, char *shared, Sums &sums) {
    const int bits = args.large.view.bits;
    const int target = target_of(args.large.view.type, args.large_type);
    if (bits == 16)
        Loop<16, TO_SAME, GROUPS>(args, share).run(shared, sums);
    else if (bits == 8)
        choose<TO_SAME, HALF_TARGETS>(
            target, [&](auto to) { Loop<8, to.value, GROUPS>(args, share).run(shared, sums); });
    else
        choose<TO_INT8, HALF_TARGETS>(
            target, [&](auto to) { Loop<4, to.value, GROUPS>(args, share).run(shared, sums); });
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
    extern __shared__ __align__(128) char shared[];
    if (!await_gate(args.gate))
        return;
    Sums sums = {};
    choose<COLUMN_GROUPS / 2, COLUMN_GROUPS>(args.small_rows / 8, [&](auto groups) {
        sum<groups.value>(args, Share(args, warp_index()), pinned(shared), sums);
    });

    /* Worked out afresh, since the loops have no register to spare. */
    const uint32_t warp = opaque(threadIdx.x) / 32, k_warps = 1 << args.k_warp_shift;
    const Share share(args, warp);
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
                total[j] = add_sums(total[j], part[j], args.instruction < INSTRUCTION_F16);
        }
        const Patch patch = epilogue.shape_at<Patch>(x, y + half * PATCH_Y);
        epilogue.weigh(patch, total);
        epilogue.put(patch, total, staging(0, half));
    }
    epilogue.end();
}

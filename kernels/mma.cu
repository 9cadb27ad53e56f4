/* The main loop of every GPU without wgmma: one tile a block, through a ring of stages, by
 * mma.sync. It is compiled once for each family, which KERNEL_FAMILY names. */
#include "mma_fragments.cuh"

namespace {

constexpr int ABILITIES = traits_of(KERNEL_FAMILY).abilities;

template <int HEIGHT, int WIDTH, int SUMMING>
class Block {
    static constexpr int WARPS_X = WIDTH >= 128 ? 4 : 2, WARPS_Y = MMA_THREADS / 32 / WARPS_X;
    static constexpr int WARP_WIDTH = WIDTH / WARPS_X, STRIPS = HEIGHT / WARPS_Y / 16;
    static constexpr bool BY_STAGES = SUMMING == SUM_PROMOTED || SUMMING == SUM_SCALED;
    using Slice = Either<KERNEL_FAMILY == FAMILY_SM70, VoltaFragments<STRIPS, WARP_WIDTH>,
                         Fragments<ABILITIES, STRIPS, WARP_WIDTH, SUMMING>>;
    using Sums = Accumulators<STRIPS, 16, WARP_WIDTH, typename Slice::Layout>;

  public:
    DEVICE Block(const gemm_arguments &args, const Tile &tile, char *shared)
        : args(args), tile(tile), ring(args, tile, shared),
          warp_x(warp_index() % WARPS_X * WARP_WIDTH), warp_y(warp_index() / WARPS_X * STRIPS * 16),
          x(tile.index[AXIS_X] * WIDTH + warp_x), y(tile.index[AXIS_Y] * HEIGHT + warp_y) {}

    DEVICE void run() {
        Sums sums;
        sums.clear();
        with_instruction<ABILITIES, SUMMING>(
            args.instruction, [&](auto instruction) { sum<instruction.value>(sums); });

        Epilogue<false> epilogue(args.epilogue, args.gate, tile.entry);
        ring.close();
        sums.template store<SUMMING>(epilogue, x, y,
                                     reinterpret_cast<uint32_t *>(ring.stage(0)) +
                                         warp_index() * STAGING_WORDS);
    }

  private:
    const gemm_arguments &args;
    const Tile &tile;
    Ring<ABILITIES, HEIGHT, WIDTH, SUMMING> ring;
    const uint32_t warp_x, warp_y, x, y;

    /* Each slice is loaded while the one before it is multiplied. */
    template <int INSTRUCTION>
    DEVICE void sum(Sums &sums) {
        constexpr int SLICES = decltype(ring)::STEP_BYTES / Slice::SLICE_BYTES;
        Slice slices[2];
        const auto load = [&](uint32_t step, int slice) {
            slices[slice % 2].load(args, ring, step, slice, warp_y, HEIGHT + warp_x);
        };
        Sums part;
        ring.await(0);
        load(0, 0);
        ROLLED
        for (uint32_t step = 0; step < args.grid.steps; step++) {
            if (BY_STAGES)
                part.clear();
            UNROLL
            for (int slice = 0; slice < SLICES; slice++) {
                if (slice + 1 < SLICES) {
                    load(step, slice + 1);
                } else {
                    ring.await(step + 1);
                    load(step + 1, 0);
                }
                slices[slice % 2].template multiply<INSTRUCTION>(BY_STAGES ? part : sums);
                if (slice == 0)
                    ring.top_up(step);
            }
            UNROLL
            for (int s = 0; s < STRIPS; s++) {
                if constexpr (SUMMING == SUM_PROMOTED)
                    sums.add(s, part.strips[s]);
                if constexpr (SUMMING == SUM_SCALED)
                    sums.template add_scaled<SumOf<INSTRUCTION>>(
                        s, part.strips[s], {args, tile, tile.first_step + step, x, y + 16 * s});
            }
        }
    }
};

template <int HEIGHT, int WIDTH, int SUMMING, int NEEDS>
DEVICE void run_block(const gemm_arguments &args) {
    if constexpr ((ABILITIES & NEEDS) == NEEDS) {
        extern __shared__ __align__(128) char shared[];
        const Tile tile(args.grid, blockIdx.x);
        if (await_gate(args.gate))
            Block<HEIGHT, WIDTH, SUMMING>(args, tile, pinned(shared)).run();
    }
}

} // namespace

#define X(name, height, width, summing, needs)                                                     \
    KERNEL(name, MMA_THREADS, height == 64 ? 2 : 1)(ARGUMENT gemm_arguments args) {                \
        run_block<height, width, summing, needs>(args);                                            \
    }
FOR_EACH_MMA_KERNEL(X)

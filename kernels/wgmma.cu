/* The sm_90 main loop. A block stays on its SM and works through tiles. One thread fills a ring of
 * stages by TMA; two warpgroups empty it by wgmma. They either share each tile, or take tiles in
 * turn so that one's epilogue hides under the other's main loop. */
#include "hopper.cuh"
#include "tile.cuh"

namespace {

/* A place in the ring. Each stage has a `full` barrier and an `empty` one. */
struct Cursor {
    uint32_t stage = 0, phase = 0;

    DEVICE void advance(uint32_t stages) {
        if (++stage == stages) {
            stage = 0;
            phase ^= 1;
        }
    }

    DEVICE void skip(uint32_t steps, uint32_t stages) {
        const uint32_t laps = (stage + steps) / stages;
        stage += steps - laps * stages;
        phase ^= laps & 1;
    }
};

template <int HEIGHT, int WIDTH, int SUMMING>
class Block {
    static constexpr int STRIPS = HEIGHT / 64;
    using Sums = Accumulators<STRIPS, 64, WIDTH>;

  public:
    DEVICE Block(const gemm_arguments &args, char *shared)
        : args(args), blocks(args.shared_axis == AXIS_NONE ? 1 : 2),
          stage_bytes((args.y_rows + WIDTH) * WGMMA_STEP_BYTES), ring(shared_address(shared)),
          staging(reinterpret_cast<uint32_t *>(shared + args.stages * stage_bytes)),
          barriers(shared_address(staging + 8 * WGMMA_STAGING_WORDS)) {}

    DEVICE void run(const TensorMap &x_map, const TensorMap &y_map) const {
        if (threadIdx.x < args.stages) {
            barrier_init(full(threadIdx.x), 1);
            barrier_init(empty(threadIdx.x), (args.cooperative ? 8 : 4) * blocks);
            publish_barriers();
        }
        if (threadIdx.x == 32) {
            tma_prefetch(x_map);
            tma_prefetch(y_map);
        }
        blocks == 1 ? __syncthreads() : cluster_sync();
        if (!await_gate(args.gate))
            return;

        const uint32_t warp = warp_index();
        if (warp >= 8) {
            shrink_registers<24>();
            if (threadIdx.x == 8 * 32)
                produce(x_map, y_map);
        } else {
            grow_registers<240>();
            consume(warp);
        }
    }

  private:
    const gemm_arguments &args;
    const uint32_t blocks; /* in the cluster */
    const uint32_t stage_bytes, ring;
    uint32_t *const staging;
    const uint32_t barriers;

    DEVICE uint32_t full(uint32_t stage) const { return barriers + 16 * stage; }
    DEVICE uint32_t empty(uint32_t stage) const { return barriers + 16 * stage + 8; }
    DEVICE uint32_t rank() const { return blockIdx.x & (blocks - 1); }
    DEVICE uint32_t first_tile() const { return blockIdx.x >> (blocks - 1); }
    DEVICE uint32_t tile_step() const { return gridDim.x >> (blocks - 1); }

    /* A pair of blocks has one tile of the grid, and cuts it along the axis that it does not share.
     */
    DEVICE uint32_t corner(const Tile &tile, int axis) const {
        const uint32_t size = axis == AXIS_X ? WIDTH : HEIGHT << args.cooperative;
        return (args.shared_axis == 1 - axis ? 2 * tile.index[axis] + rank() : tile.index[axis]) *
               size;
    }

    DEVICE void produce(const TensorMap &x_map, const TensorMap &y_map) const {
        const bool shares_x = args.shared_axis == AXIS_X, shares_y = args.shared_axis == AXIS_Y;
        /* Each block of a pair loads half of the shared operand, for both. */
        const uint32_t x_half = shares_x ? rank() * WIDTH / 2 : 0;
        const uint32_t y_half = shares_y ? rank() * args.y_rows / 2 : 0;
        Cursor at;
        for (uint32_t number = first_tile(); number < args.grid.total; number += tile_step()) {
            const Tile tile(args.grid, number);
            const uint32_t x = corner(tile, AXIS_X) + x_half, y = corner(tile, AXIS_Y) + y_half;
            const uint32_t x_batch = args.rows[AXIS_X].batch_step ? tile.batch : 0;
            const uint32_t y_batch = args.rows[AXIS_Y].batch_step ? tile.batch : 0;
            ROLLED
            for (uint32_t step = 0; step < args.grid.steps; step++, at.advance(args.stages)) {
                const uint32_t byte = (tile.first_step + step) * WGMMA_STEP_BYTES;
                const uint32_t to = ring + at.stage * stage_bytes, done = full(at.stage);
                barrier_wait(empty(at.stage), at.phase ^ 1);
                barrier_expect_bytes(done, stage_bytes);
                tma_load(y_map, byte, y, y_batch, to + y_half * WGMMA_STEP_BYTES, done, shares_y);
                tma_load(x_map, byte, x, x_batch, to + (args.y_rows + x_half) * WGMMA_STEP_BYTES,
                         done, shares_x);
            }
        }
        /* The other block must find our barriers still there. */
        for (uint32_t i = 0; blocks > 1 && i < args.stages; i++, at.advance(args.stages))
            barrier_wait(empty(at.stage), at.phase ^ 1);
    }

    DEVICE void consume(uint32_t warp) const {
        const uint32_t group = warp / 4, own_rows = args.cooperative ? group * HEIGHT : 0;
        const bool in_turns = !args.cooperative;
        const uint32_t my_turn = 1 + group, other_turn = 2 - group;
        Cursor at;
        uint32_t number = first_tile();
        if (in_turns && group == 1) {
            number += tile_step();
            at.skip(args.grid.steps, args.stages);
        }
        for (; number < args.grid.total; number += tile_step() << in_turns) {
            const Tile tile(args.grid, number);
            const uint32_t x = corner(tile, AXIS_X);
            const uint32_t y = corner(tile, AXIS_Y) + own_rows + warp % 4 * 16;
            Epilogue<false> epilogue(args.epilogue, args.gate, tile.entry);
            epilogue.prefetch_vectors(x, y);
            if (in_turns && number != first_tile())
                wait_for_turn(my_turn);

            Sums sums;
            if (TOOLKIT < 1209) /* or it would wait after every wgmma */
                sums.clear();
            const auto pass_turn = [&] {
                if (in_turns && number + tile_step() < args.grid.total)
                    give_turn(other_turn);
            };
            with_instruction<traits_of(FAMILY_SM90).abilities, SUMMING>(
                args.instruction, [&](auto instruction) {
                    if constexpr (SUMMING == SUM_DIRECT)
                        sum_directly<instruction.value>(sums, at, own_rows, pass_turn);
                    else
                        sum_by_stages<instruction.value>(sums, at, own_rows, tile, x, y);
                });
            if (SUMMING != SUM_DIRECT)
                pass_turn();
            if (in_turns)
                at.skip(args.grid.steps, args.stages);
            sums.store(epilogue, x, y, staging + warp * WGMMA_STAGING_WORDS);
        }
    }

    /* Issues one strip's instructions for one stage. */
    template <int INSTRUCTION>
    DEVICE void multiply(typename Sums::Strip &sums, uint32_t stage, uint32_t row, bool add) const {
        const uint32_t start = ring + stage * stage_bytes;
        const uint64_t y = wgmma_descriptor(start + row * WGMMA_STEP_BYTES);
        const uint64_t x = wgmma_descriptor(start + args.y_rows * WGMMA_STEP_BYTES);
        UNROLL
        for (int i = 0; i < WGMMA_STEP_BYTES / 32; i++)
            wgmma<INSTRUCTION, WIDTH>(sums, y + 2 * i, x + 2 * i, add || i > 0);
    }

    DEVICE void release(uint32_t stage, bool enabled = true) const {
        barrier_arrive_at(empty(stage), lane_index() & (blocks - 1),
                          enabled && lane_index() < blocks);
    }

    template <int INSTRUCTION, typename Issued>
    DEVICE void sum_directly(Sums &sums, Cursor &at, uint32_t row, Issued all_issued) const {
        uint32_t previous = 0, step = 0;
        ROLLED
        do {
            barrier_wait(full(at.stage), at.phase);
            wgmma_begin();
            UNROLL
            for (int s = 0; s < STRIPS; s++)
                multiply<INSTRUCTION>(sums.strips[s], at.stage, row + 64 * s, step > 0);
            wgmma_commit();
            wgmma_wait<1>();
            release(previous, step > 0);
            previous = at.stage;
            at.advance(args.stages);
        } while (++step < args.grid.steps);
        all_issued();
        wgmma_wait<0>();
        release(previous);
        UNROLL
        for (auto &strip : sums.strips)
            pin(strip);
    }

    /* While one warpgroup adds, the other keeps the tensor cores busy. */
    template <int INSTRUCTION>
    DEVICE void sum_by_stages(Sums &sums, Cursor &at, uint32_t row, const Tile &tile, uint32_t x,
                              uint32_t y) const {
        typename Sums::Strip part = {};
        sums.clear();
        uint32_t step = 0;
        ROLLED
        do {
            barrier_wait(full(at.stage), at.phase);
            UNROLL
            for (int s = 0; s < STRIPS; s++) {
                const auto await_part = [&] {
                    wgmma_wait<0>();
                    pin(part);
                    if (s == STRIPS - 1)
                        release(at.stage);
                };
                pin(part);
                wgmma_begin();
                multiply<INSTRUCTION>(part, at.stage, row + 64 * s, false);
                wgmma_commit();
                if constexpr (SUMMING == SUM_SCALED) {
                    const typename Sums::Scales scales(args, tile, step, x, y + 64 * s);
                    await_part();
                    sums.template add_scaled<SumOf<INSTRUCTION>>(s, part, scales);
                } else {
                    await_part();
                    sums.add(s, part);
                }
            }
            at.advance(args.stages);
        } while (++step < args.grid.steps);
    }
};

} // namespace

#define X(name, height, width, summing)                                                            \
    KERNEL(name, WGMMA_THREADS, 1)                                                                 \
    (ARGUMENT gemm_arguments args, ARGUMENT TensorMap x_map, ARGUMENT TensorMap y_map) {           \
        extern __shared__ __align__(1024) char shared[];                                           \
        Block<height, width, summing>(args, shared).run(x_map, y_map);                             \
    }
FOR_EACH_WGMMA_KERNEL(X)

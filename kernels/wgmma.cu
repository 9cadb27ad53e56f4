/* The sm_90 main loop. A block stays on its SM and works through tiles. One thread fills a ring of
 * stages by TMA; two warpgroups empty it by wgmma. They either share each tile, or take tiles in
 * turn so that one's epilogue hides under the other's main loop. Where tiles are few, each has a
 * cluster, whose blocks lie along the grid's y and share k.
 *
 * wgmma reads 8-bit operands from shared memory only along k. A turned kernel transposes the x
 * operand on its way into registers, from which wgmma takes the operand of a tile's height. A
 * widening kernel converts it on that way. */
#include "cluster_sum.cuh"
#include "tile.cuh"
#include "widener.cuh"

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

/* The tile's height goes along the axis DOWN. A stage holds that operand, and then the other. */
template <int HEIGHT, int WIDTH, int SUMMING, int INTAKE>
class Block {
    static constexpr bool TURNED = INTAKE == X_TURNED, WIDENED = INTAKE == X_WIDENED,
                          X_IS_DOWN = INTAKE != X_READY;
    static constexpr int STRIPS = HEIGHT / 64, DOWN = X_IS_DOWN ? AXIS_X : AXIS_Y,
                         ACROSS = 1 - DOWN;
    using Sums = Accumulators<STRIPS, X_IS_DOWN ? 16 : 64, WIDTH,
                              Either<X_IS_DOWN, TurnedLayout, UsualLayout>>;

  public:
    DEVICE Block(const gemm_arguments &args, char *shared)
        : args(args), blocks(args.shared_axis == AXIS_NONE ? 1 : 2),
          stage_bytes((args.height + WIDTH * boxes()) * WGMMA_STEP_BYTES),
          ring(shared_address(shared)),
          staging(reinterpret_cast<uint32_t *>(shared + args.stages * stage_bytes)),
          barriers(shared_address(staging + 8 * WGMMA_STAGING_WORDS)) {}

    DEVICE void run(const tensor_maps &maps) const {
        if (threadIdx.x < args.stages) {
            barrier_init(full(threadIdx.x), 1);
            barrier_init(empty(threadIdx.x), (args.cooperative ? 8 : 4) * blocks);
            publish_barriers();
        }
        if (threadIdx.x == 32) {
            UNROLL
            for (int axis = 0; axis < 2; axis++)
                tma_prefetch(maps.whole[axis]), tma_prefetch(maps.edge[axis]);
        }
        blocks == 1 ? __syncthreads() : cluster_sync();
        if (!await_gate(args.gate))
            return;

        const uint32_t warp = warp_index();
        if (warp >= 8) {
            shrink_registers<24>();
            if (threadIdx.x == 8 * 32)
                produce(maps);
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

    /* Of the second operand in a stage. */
    DEVICE uint32_t boxes() const { return WIDENED ? args.k_per_step / (WGMMA_STEP_BYTES / 2) : 1; }
    DEVICE uint32_t full(uint32_t stage) const { return barriers + 16 * stage; }
    DEVICE uint32_t empty(uint32_t stage) const { return barriers + 16 * stage + 8; }
    DEVICE uint32_t rank() const { return blockIdx.x & (blocks - 1); }
    DEVICE uint32_t first_tile() const { return blockIdx.x >> (blocks - 1); }
    DEVICE uint32_t tile_step() const { return gridDim.x >> (blocks - 1); }

    /* A pair of blocks has one tile of the grid, and cuts it along the axis that it does not share.
     */
    DEVICE uint32_t corner(const Tile &tile, int axis) const {
        const uint32_t size = axis == ACROSS ? WIDTH : HEIGHT << args.cooperative;
        return (args.shared_axis == 1 - axis ? 2 * tile.index[axis] + rank() : tile.index[axis]) *
               size;
    }

    DEVICE uint32_t rows_inside(int axis, uint32_t first, uint32_t count) const {
        return min(max(int(args.panel.count[axis] - first), 0), count);
    }

    /* The map for `count` rows from `first` on; null if there are none. The rest of their place in
     * a stage keeps what it held, which gives sums that nobody stores. */
    DEVICE const tensor_map *map_for(const tensor_maps &maps, int axis, uint32_t first,
                                     uint32_t count) const {
        const uint32_t inside = rows_inside(axis, first, count);
        return inside == count ? &maps.whole[axis] : inside ? &maps.edge[axis] : nullptr;
    }

    DEVICE void produce(const tensor_maps &maps) const {
        const bool shares_down = args.shared_axis == DOWN,
                   shares_across = args.shared_axis == ACROSS;
        /* Each block of a pair loads half of the shared operand's lines, for both. */
        const uint32_t down_half = shares_down ? rank() * (TURNED ? HEIGHT : args.height) / 2 : 0;
        const uint32_t across_half = shares_across ? rank() * WIDTH / 2 : 0;
        Cursor at;
        for (uint32_t number = first_tile(); number < args.grid.total; number += tile_step()) {
            const Tile tile(args.grid, number);
            const uint32_t row = corner(tile, DOWN), column = corner(tile, ACROSS);
            const uint32_t down_batch = args.rows[DOWN].batch_step ? tile.batch : 0;
            const uint32_t across_batch = args.rows[ACROSS].batch_step ? tile.batch : 0;
            const tensor_map *const down_map =
                TURNED ? &maps.whole[DOWN]
                       : map_for(maps, DOWN, row + down_half, args.height >> shares_down);
            const tensor_map *const across_map =
                map_for(maps, ACROSS, column + across_half, WIDTH >> shares_across);
            const uint32_t lines = (TURNED ? args.height : rows_inside(DOWN, row, args.height)) +
                                   boxes() * rows_inside(ACROSS, column, WIDTH);
            ROLLED
            for (uint32_t step = 0; step < args.grid.steps; step++, at.advance(args.stages)) {
                const uint32_t byte = (tile.first_step + step) * WGMMA_STEP_BYTES;
                const uint32_t to = ring + at.stage * stage_bytes, done = full(at.stage);
                const auto load_down = [&](uint32_t position, uint32_t line, uint32_t first) {
                    tma_load(*down_map, position, line, down_batch,
                             to + (first + down_half) * WGMMA_STEP_BYTES, done, shares_down);
                };
                barrier_wait(empty(at.stage), at.phase ^ 1);
                barrier_expect_bytes(done, lines * WGMMA_STEP_BYTES);
                if (WIDENED)
                    tma_load_once(*down_map, byte, row, down_batch, to, done);
                else if (TURNED)
                    load_down(row, byte + down_half, 0);
                else if (down_map)
                    load_down(byte, row + down_half, 0);
                if (TURNED && args.cooperative)
                    load_down(row + HEIGHT, byte + down_half, HEIGHT);
                ROLLED
                for (uint32_t box = 0; box < boxes() && across_map; box++)
                    tma_load(*across_map, byte * boxes() + box * WGMMA_STEP_BYTES,
                             column + across_half, across_batch,
                             to + (args.height + box * WIDTH + across_half) * WGMMA_STEP_BYTES,
                             done, shares_across);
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
            const uint32_t row =
                corner(tile, DOWN) + own_rows + warp % 4 * (X_IS_DOWN ? PATCH_X : 16);
            const uint32_t x = X_IS_DOWN ? row : corner(tile, ACROSS);
            const uint32_t y = X_IS_DOWN ? corner(tile, ACROSS) : row;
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
            if constexpr (WIDENED)
                sum_widened(sums, at, own_rows + warp % 4 * PATCH_X, tile, x);
            else
                with_instruction<traits_of(FAMILY_SM90).abilities, SUMMING>(
                    args.instruction, [&](auto instruction) {
                        if constexpr (TURNED && !takes_bytes(instruction.value))
                            UNREACHABLE;
                        else if constexpr (SUMMING == SUM_DIRECT)
                            sum_directly<instruction.value>(sums, at, own_rows, pass_turn);
                        else
                            sum_by_stages<instruction.value>(sums, at, own_rows, tile, x, y);
                    });
            if (SUMMING != SUM_DIRECT || WIDENED)
                pass_turn();
            if (in_turns)
                at.skip(args.grid.steps, args.stages);
            if constexpr (HEIGHT * WIDTH <= WGMMA_MOST_SHARED_SUMS)
                if (gridDim.y > 1 &&
                    !add_across_cluster(sums, args.epilogue.integer_sums, warp, ring))
                    return;
            sums.template store<SUMMING>(epilogue, x, y, staging + warp * WGMMA_STAGING_WORDS);
        }
    }

    /* Issues one strip's instructions for one stage. `row` is the warpgroup's first. */
    template <int INSTRUCTION>
    DEVICE void multiply(typename Sums::Strip &sums, uint32_t stage, uint32_t row, int strip,
                         bool add) const {
        constexpr int SLICES = WGMMA_STEP_BYTES / 32;
        const uint32_t start = ring + stage * stage_bytes, own = start + row * WGMMA_STEP_BYTES;
        const uint64_t a = wgmma_descriptor(own + 64 * strip * WGMMA_STEP_BYTES);
        const uint64_t b = wgmma_descriptor(start + args.height * WGMMA_STEP_BYTES);
        uint32_t fragments[SLICES][4];
        UNROLL
        for (int i = 0; i < SLICES && TURNED; i++)
            load_turned(fragments[i], own + 32 * i * WGMMA_STEP_BYTES,
                        threadIdx.x / 32 % 4 * 2 + strip);
        if (TURNED || SUMMING != SUM_DIRECT || strip == 0)
            wgmma_begin();
        UNROLL
        for (int i = 0; i < SLICES; i++) {
            if constexpr (TURNED)
                wgmma<INSTRUCTION, WIDTH>(sums, fragments[i], b + 2 * i, add || i > 0);
            else
                wgmma<INSTRUCTION, WIDTH>(sums, a + 2 * i, b + 2 * i, add || i > 0);
        }
    }

    DEVICE void release(uint32_t stage, bool enabled = true) const {
        barrier_arrive_at(empty(stage), (lane_index() & (blocks - 1)) + blockIdx.y,
                          enabled && lane_index() < blocks);
    }

    template <int INSTRUCTION, typename Issued>
    DEVICE void sum_directly(Sums &sums, Cursor &at, uint32_t row, Issued all_issued) const {
        /* The assembler cannot keep fragments in use from one turn of a loop to the next. So a
         * turned kernel lets the tensor cores run dry, but only once in several steps. CUDA 12.4
         * takes time as the square of their number to assemble them. */
        constexpr int STEPS_A_TURN = TURNED ? WIDTH / 32 : 1;
        uint32_t previous = 0, step = 0;
        ROLLED
        do {
            UNROLL
            for (int i = 0; i < STEPS_A_TURN && (i == 0 || step < args.grid.steps); i++, step++) {
                barrier_wait(full(at.stage), at.phase);
                UNROLL
                for (int s = 0; s < STRIPS; s++) {
                    multiply<INSTRUCTION>(sums.strips[s], at.stage, row, s, step > 0);
                    /* One turned strip runs while the other's fragments are loaded. */
                    if (TURNED || s == STRIPS - 1) {
                        wgmma_commit();
                        wgmma_wait<1>();
                    }
                    if (s == (TURNED ? 0 : STRIPS - 1))
                        release(previous, step > 0);
                }
                previous = at.stage;
                at.advance(args.stages);
            }
            if (TURNED)
                wgmma_wait<0>();
        } while (step < args.grid.steps);
        all_issued();
        wgmma_wait<0>();
        release(previous);
        UNROLL
        for (auto &strip : sums.strips)
            pin(strip);
    }

    /* `row` is the warp's first in a stage. Each chunk is widened while the one before it runs
     * and the one after it is read. */
    DEVICE void sum_widened(Sums &sums, Cursor &at, uint32_t row, const Tile &tile,
                            uint32_t x) const {
        /* Beside the widest tile CUDA 12.4 has no registers for it, and serialises the wgmma. */
        constexpr bool READS_AHEAD = WIDTH < 128 || TOOLKIT >= 1208;
        const auto sum = [&](auto widener) {
            constexpr int CHUNKS = decltype(widener)::CHUNKS, SLICES = decltype(widener)::SLICES;
            uint32_t step = 0;
            ROLLED
            do {
                const uint32_t start = ring + at.stage * stage_bytes;
                const char *const rows =
                    static_cast<char *>(__cvta_shared_to_generic(start + row * WGMMA_STEP_BYTES));
                const uint64_t b = wgmma_descriptor(start + args.height * WGMMA_STEP_BYTES);
                barrier_wait(full(at.stage), at.phase);
                auto next = widener.read(rows, 0, 0);
                UNROLL
                for (int i = 0; i < CHUNKS * STRIPS; i++) {
                    uint32_t fragments[SLICES][4];
                    const auto words =
                        READS_AHEAD ? next : widener.read(rows, i % STRIPS, i / STRIPS);
                    if (i + 1 < CHUNKS * STRIPS)
                        next = widener.read(rows, (i + 1) % STRIPS, (i + 1) / STRIPS);
                    widener.widen(words, i % STRIPS, i / STRIPS, fragments);
                    UNROLL
                    for (auto &words : fragments)
                        pin(words);
                    wgmma_begin();
                    UNROLL
                    for (int j = 0, slice = i / STRIPS * SLICES; j < SLICES; j++, slice++)
                        wgmma<INSTRUCTION_BF16, WIDTH>(
                            sums.strips[i % STRIPS], fragments[j],
                            b + slice / 4 * WIDTH * WGMMA_STEP_BYTES / 16 + slice % 4 * 2,
                            step > 0 || slice > 0);
                    wgmma_commit();
                    wgmma_wait<1>();
                }
                widener.next_scales();
                wgmma_wait<0>();
                release(at.stage);
                at.advance(args.stages);
            } while (++step < args.grid.steps);
            UNROLL
            for (auto &strip : sums.strips) {
                pin(strip);
                UNROLL
                for (uint32_t &sum : strip)
                    sum = bits_as<uint32_t>(bits_as<float>(sum) * widener.SHORTFALL);
            }
        };
        const operand &source = args.operands[AXIS_X];
        if (source.view.bits == 8)
            sum(Widener<8, 32>(args, tile.batch, x, tile.first_step));
        else if (block_shift(source.scales) == 5)
            sum(Widener<4, 32>(args, tile.batch, x, tile.first_step));
        else
            sum(Widener<4, 16>(args, tile.batch, x, tile.first_step));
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
                multiply<INSTRUCTION>(part, at.stage, row, s, false);
                wgmma_commit();
                if constexpr (SUMMING == SUM_SCALED) {
                    const typename Sums::Scales scales(args, tile, tile.first_step + step, x,
                                                       y + 64 * s);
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

#define X(name, ...)                                                                               \
    KERNEL(name, WGMMA_THREADS, 1)                                                                 \
    (ARGUMENT gemm_arguments args, ARGUMENT tensor_maps maps) {                                    \
        extern __shared__ __align__(1024) char shared[];                                           \
        Block<__VA_ARGS__>(args, shared).run(maps);                                                \
    }
FOR_EACH_WGMMA_KERNEL(X)

/* The main loop for sm_80 and every GPU without wgmma: one tile a block, cp.async into a ring of
 * stages, ldmatrix and mma.sync out of it. The largest tile needs 96 KiB, within sm_86's 99. */
#include "ampere.cuh"
#include "tile.cuh"

namespace {

/* Rows are four chunks long. Swizzling them puts any eight rows' chunks in different banks. */
DEVICE uint32_t swizzled(uint32_t row, uint32_t chunk) {
    return row * MMA_STEP_BYTES + (chunk ^ (row / 2 % 4)) * 16;
}

/* One thread's share of copying ROWS rows of an operand, stage after stage. */
template <int ROWS>
class Copier {
    static constexpr int ROWS_AT_ONCE = MMA_THREADS / 4, COPIES = ROWS / ROWS_AT_ONCE;

  public:
    DEVICE Copier(const gemm_arguments &args, const Tile &tile, int axis) {
        const ready_rows &rows = args.rows[axis];
        const uint32_t first = tile.index[axis] * ROWS + threadIdx.x / 4;
        /* Rows past the end repeat the last one; their sums are never stored. */
        UNROLL
        for (int i = 0; i < COPIES; i++)
            from[i] = rows.data + tile.batch * rows.batch_step +
                      min(first + i * ROWS_AT_ONCE, args.panel.count[axis] - 1) * rows.row_step;
    }

    DEVICE void copy(uint32_t to, uint32_t byte, uint32_t bytes) const {
        UNROLL
        for (int i = 0; i < COPIES; i++)
            copy_async(to + i * ROWS_AT_ONCE * MMA_STEP_BYTES, from[i] + byte, bytes);
    }

  private:
    const char *from[COPIES];
};

template <int HEIGHT, int WIDTH, int SUMMING>
class Block {
    static constexpr int WARPS_X = WIDTH >= 128 ? 4 : 2, WARPS_Y = MMA_THREADS / 32 / WARPS_X;
    static constexpr int WARP_WIDTH = WIDTH / WARPS_X, STRIPS = HEIGHT / WARPS_Y / 16;
    static constexpr int X_START = HEIGHT * MMA_STEP_BYTES;
    static constexpr int STAGE_BYTES = (HEIGHT + WIDTH) * MMA_STEP_BYTES;
    using Sums = Accumulators<STRIPS, 16, WARP_WIDTH>;

    /* A warp's operands for half a stage. */
    struct Fragments {
        uint32_t y[STRIPS][4], x[WARP_WIDTH / 16][4];
    };

  public:
    DEVICE Block(const gemm_arguments &args, char *shared)
        : args(args), shared(shared), ring(shared_address(shared)), tile(args.grid, blockIdx.x),
          x_copier(args, tile, AXIS_X), y_copier(args, tile, AXIS_Y),
          warp_x(warp_index() % WARPS_X * WARP_WIDTH), warp_y(warp_index() / WARPS_X * STRIPS * 16),
          x(tile.index[AXIS_X] * WIDTH + warp_x), y(tile.index[AXIS_Y] * HEIGHT + warp_y) {}

    DEVICE void run() const {
        Sums sums;
        sums.clear();
        for (int step = 0; step < MMA_STAGES - 1; step++)
            fetch(step);
        choose<INSTRUCTION_S8_S8, INSTRUCTION_BF16, INSTRUCTION_F16, INSTRUCTION_B1,
               INSTRUCTION_S8_U8, INSTRUCTION_U8_S8, INSTRUCTION_U8_U8, INSTRUCTION_TF32>(
            args.instruction, [&](auto instruction) { sum<instruction.value>(sums); });

        Epilogue<false> epilogue(args.epilogue, args.gate, tile.entry);
        copies_wait<0>();
        __syncthreads();
        sums.store(epilogue, x, y,
                   reinterpret_cast<uint32_t *>(shared) + warp_index() * STAGING_WORDS);
    }

  private:
    const gemm_arguments &args;
    char *const shared;
    const uint32_t ring;
    const Tile tile;
    const Copier<WIDTH> x_copier;
    const Copier<HEIGHT> y_copier;
    const uint32_t warp_x, warp_y, x, y;

    DEVICE uint32_t stage_of(uint32_t step) const { return ring + step % MMA_STAGES * STAGE_BYTES; }

    DEVICE void fetch(uint32_t step) const {
        const uint32_t to = stage_of(step) + swizzled(threadIdx.x / 4, threadIdx.x % 4);
        const uint32_t byte = (tile.first_step + step) * MMA_STEP_BYTES + threadIdx.x % 4 * 16;
        const auto copy = [&](const auto &copier, int axis, uint32_t start) {
            const int32_t left = step < args.grid.steps ? args.rows[axis].bytes - byte : 0;
            copier.copy(start, left > 0 ? byte : 0, min(max(left, 0), 16));
        };
        copy(y_copier, AXIS_Y, to);
        copy(x_copier, AXIS_X, to + X_START);
        copies_commit();
    }

    DEVICE void load(Fragments &f, uint32_t step, int half) const {
        const uint32_t lane = lane_index(), stage = stage_of(step);
        const uint32_t y_row = stage + swizzled(warp_y + lane % 16, 2 * half + lane / 16);
        const uint32_t x_row =
            stage + X_START + swizzled(warp_x + lane % 8 + lane / 16 * 8, 2 * half + lane / 8 % 2);
        UNROLL
        for (int i = 0; i < STRIPS; i++)
            load_matrices(f.y[i], y_row + i * 16 * MMA_STEP_BYTES);
        UNROLL
        for (int i = 0; i < WARP_WIDTH / 16; i++)
            load_matrices(f.x[i], x_row + i * 16 * MMA_STEP_BYTES);
    }

    template <int INSTRUCTION>
    static DEVICE void multiply(Sums &sums, const Fragments &f) {
        UNROLL
        for (int i = 0; i < STRIPS * WARP_WIDTH / 8; i++) {
            const int column = i / STRIPS,
                      strip = column % 2 ? STRIPS - 1 - i % STRIPS : i % STRIPS;
            const uint32_t *b = &f.x[column / 2][column % 2 * 2];
            mma<INSTRUCTION>(&sums.strips[strip][4 * column], f.y[strip], b[0], b[1]);
        }
    }

    /* Each half stage is loaded while the one before it is multiplied. */
    template <int INSTRUCTION>
    DEVICE void sum(Sums &sums) const {
        Fragments first, second;
        Sums part;
        Sums &running = SUMMING == SUM_SCALED ? part : sums;
        copies_wait<MMA_STAGES - 2>();
        __syncthreads();
        load(first, 0, 0);
        ROLLED
        for (uint32_t step = 0; step < args.grid.steps; step++) {
            if (SUMMING == SUM_SCALED)
                part.clear();
            load(second, step, 1);
            fetch(step + MMA_STAGES - 1);
            multiply<INSTRUCTION>(running, first);
            copies_wait<MMA_STAGES - 2>();
            __syncthreads();
            load(first, step + 1, 0);
            multiply<INSTRUCTION>(running, second);
            UNROLL
            for (int s = 0; SUMMING == SUM_SCALED && s < STRIPS; s++)
                sums.template add_scaled<SumOf<INSTRUCTION>>(s, part.strips[s],
                                                             {args, tile, step, x, y + 16 * s});
        }
    }
};

} // namespace

#define X(name, height, width, summing)                                                            \
    KERNEL(name, MMA_THREADS, width == 256 ? 1 : 2)(ARGUMENT gemm_arguments args) {                \
        extern __shared__ __align__(128) char shared[];                                            \
        if (await_gate(args.gate))                                                                 \
            Block<height, width, summing>(args, shared).run();                                     \
    }
FOR_EACH_MMA_KERNEL(X)

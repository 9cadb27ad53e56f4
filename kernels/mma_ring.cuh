/* The mma.sync main loop's ring of stages in shared memory, and the two ways to fill it. */
#pragma once

#include "async_copy.cuh"
#include "tile.cuh"

/* A stage holds the y operand's rows, then the x operand's, and then any block scales. Each step
 * calls top_up(), reads the rest of its own stage, and calls await() for the next. */
template <int ABILITIES, int HEIGHT, int WIDTH, int SUMMING>
class Ring {
    static constexpr bool ASYNC = ABILITIES & HAS_ASYNC_COPY;
    static constexpr int ROWS = HEIGHT + WIDTH, STAGES = mma_stages(ABILITIES, SUMMING, ROWS);
    static constexpr int STAGE_BYTES = mma_stage_bytes(ABILITIES, SUMMING, ROWS);

  public:
    static constexpr int STEP_BYTES = mma_step_bytes(ABILITIES, SUMMING, ROWS);

    DEVICE Ring(const gemm_arguments &args, const Tile &tile, char *shared)
        : args(args), tile(tile), shared(shared),
          whole_steps(
              min(args.grid.steps, args.operands[AXIS_X].k / args.k_per_step - tile.first_step)) {
        UNROLL
        for (int i = 0; i < COPIES; i++) {
            const int axis = axis_of(i * ROWS_AT_ONCE);
            const ready_rows &rows = args.rows[axis];
            from[i] = rows.data + tile.batch * rows.batch_step +
                      panel_row(axis, i * ROWS_AT_ONCE + threadIdx.x / CHUNKS) * rows.row_step;
        }
        for (int step = 0; step < STAGES - 1; step++)
            fetch(step);
    }

    /* A 16-byte chunk's place in a stage. Any eight rows have theirs in different banks. */
    static DEVICE uint32_t swizzled(uint32_t row, uint32_t chunk) {
        return row * STEP_BYTES + (chunk ^ (row / (128 / STEP_BYTES) % CHUNKS)) * 16;
    }

    DEVICE char *stage(uint32_t step) const { return shared + step % STAGES * STAGE_BYTES; }

    /* For each row of the stage, the word of four scales that holds those of one half of it. */
    DEVICE uint32_t *scales(uint32_t step, int half) const {
        return reinterpret_cast<uint32_t *>(stage(step) + ROWS * STEP_BYTES) + half * ROWS;
    }

    DEVICE uint32_t first_block(uint32_t step, int half, int axis) const {
        return (2 * (tile.first_step + step) + half) *
               (args.k_per_step / 2 >> block_shift(args.operands[axis].scales));
    }

    DEVICE void top_up(uint32_t step) {
        if (ASYNC)
            fetch(step + STAGES - 1);
    }

    DEVICE void await(uint32_t step) {
        if constexpr (ASYNC) {
            await_copies<STAGES - 2>();
        } else {
            UNROLL
            for (int i = 0; i < COPIES; i++)
                *reinterpret_cast<uint4 *>(place(step, i)) = held[i];
            fetch(step + 1);
        }
        __syncthreads();
    }

    /* After which the memory is free for the epilogue. */
    DEVICE void close() const {
        await_copies<0>();
        __syncthreads();
    }

  private:
    static constexpr int CHUNKS = STEP_BYTES / 16, ROWS_AT_ONCE = MMA_THREADS / CHUNKS,
                         COPIES = ROWS / ROWS_AT_ONCE;

    const gemm_arguments &args;
    const Tile &tile;
    char *const shared;
    const uint32_t whole_steps; /* those before the end of k or of this split */
    const char *from[COPIES];
    uint4 held[COPIES]; /* without cp.async, the next stage waits in registers */

    static DEVICE int axis_of(uint32_t stage_row) { return stage_row < HEIGHT ? AXIS_Y : AXIS_X; }

    /* Rows past the end repeat the last one; their sums are never stored. */
    DEVICE uint32_t panel_row(int axis, uint32_t stage_row) const {
        const uint32_t row = axis == AXIS_Y ? tile.index[AXIS_Y] * HEIGHT + stage_row
                                            : tile.index[AXIS_X] * WIDTH + stage_row - HEIGHT;
        return min(row, args.panel.count[axis] - 1);
    }

    DEVICE char *place(uint32_t step, int copy) const {
        return stage(step) + swizzled(threadIdx.x / CHUNKS, threadIdx.x % CHUNKS) +
               copy * ROWS_AT_ONCE * STEP_BYTES;
    }

    DEVICE void fetch(uint32_t step) {
        step < whole_steps ? fetch<false>(step) : fetch<true>(step);
    }

    template <bool RAGGED>
    DEVICE void fetch(uint32_t step) {
        const uint32_t byte = (tile.first_step + step) * STEP_BYTES + threadIdx.x % CHUNKS * 16;
        UNROLL
        for (int i = 0; i < COPIES; i++) {
            const bool inside = !RAGGED || (step < args.grid.steps &&
                                            byte < args.rows[axis_of(i * ROWS_AT_ONCE)].bytes);
            const char *chunk = from[i] + (inside ? byte : 0);
            if constexpr (ASYNC)
                copy_async<16>(place(step, i), chunk, inside ? 16 : 0);
            else
                held[i] = inside ? *reinterpret_cast<const uint4 *>(chunk) : uint4{};
        }
        if constexpr (SUMMING == SUM_BLOCK_SCALED)
            fetch_scales(step);
        commit_copies();
    }

    DEVICE void fetch_scales(uint32_t step) const {
        static_assert(ROWS == MMA_THREADS, "a thread copies one row's scales");
        const int axis = axis_of(threadIdx.x);
        const operand &o = args.operands[axis];
        const uint32_t row = args.panel.first[axis] + panel_row(axis, threadIdx.x);
        UNROLL
        for (int half = 0; half < 2; half++) {
            const uint32_t block = first_block(step, half, axis) / 4 * 4;
            const bool inside = block << block_shift(o.scales) < o.k;
            const uint8_t *word =
                scale_byte(o.scales, args.panel.first_batch + tile.batch, row, inside ? block : 0);
            if (o.scales.data)
                copy_async<4>(scales(step, half) + threadIdx.x, word, inside ? 4 : 0);
        }
    }
};

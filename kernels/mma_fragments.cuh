/* A warp's operands for one slice of a stage: how they are loaded, and how they are multiplied. */
#pragma once

#include "mma_ring.cuh"
#include "warp_mma.cuh"

/* Four squares of 8 rows by 16 bytes. Lane 8q + j names row j of square q. */
DEVICE void load_matrices(uint32_t (&w)[4], const char *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "r"(shared_address(row))
                 : "memory");
}

/* From sm_75 on. The warp has STRIPS strips of 16 rows, and WIDTH columns. */
template <int ABILITIES, int STRIPS, int WIDTH, int SUMMING>
class Fragments {
  public:
    using Layout = UsualLayout;
    static constexpr int SLICE_BYTES = 32;

    /* `y_row` and `x_row` are the warp's first rows in the stage. */
    template <typename Ring>
    DEVICE void load(const gemm_arguments &args, const Ring &ring, uint32_t step, int slice,
                     uint32_t y_row, uint32_t x_row) {
        const uint32_t lane = lane_index();
        const char *y_from =
            ring.stage(step) + Ring::swizzled(y_row + lane % 16, 2 * slice + lane / 16);
        const char *x_from = ring.stage(step) + Ring::swizzled(x_row + lane % 8 + lane / 16 * 8,
                                                               2 * slice + lane / 8 % 2);
        UNROLL
        for (int i = 0; i < STRIPS; i++)
            load_matrices(y[i], y_from + i * 16 * Ring::STEP_BYTES);
        UNROLL
        for (int i = 0; i < WIDTH / 16; i++)
            load_matrices(x[i], x_from + i * 16 * Ring::STEP_BYTES);

        if constexpr (SUMMING == SUM_BLOCK_SCALED) {
            const auto load_scales = [&](int axis, const uint32_t *words, int apart, auto &scales) {
                const operand &o = args.operands[axis];
                const uint32_t block = ring.first_block(step, slice, axis);
                /* A NaN in the padding of the scales would get through the zeros of the data. */
                const int left = divide_up(o.k, 1 << block_shift(o.scales)) - block;
                const uint32_t real = __funnelshift_lc(~0u, 0, 8 * min(max(left, 0), 4));
                UNROLL
                for (uint32_t &scale : scales) {
                    scale = o.scales.data ? *words >> 8 * (block % 4) & real
                                          : unit_scales(args.instruction);
                    words += apart;
                }
            };
            const uint32_t *words = ring.scales(step, slice) + lane / 4;
            load_scales(AXIS_Y, words + y_row + lane % 2 * 8, 16, y_scales);
            load_scales(AXIS_X, words + x_row, 8, x_scales);
        }
    }

    template <int INSTRUCTION, typename Sums>
    DEVICE void multiply(Sums &sums) const {
        UNROLL
        for (int i = 0; i < STRIPS * WIDTH / 8; i++) {
            /* Going to and fro keeps one operand's registers from one instruction to the next. */
            const int column = i / STRIPS,
                      strip = column % 2 ? STRIPS - 1 - i % STRIPS : i % STRIPS;
            uint32_t *to = &sums.strips[strip][4 * column];
            const uint32_t *b = &x[column / 2][column % 2 * 2];
            constexpr uint32_t UNIT = unit_scales(INSTRUCTION);
            if constexpr (SUMMING == SUM_BLOCK_SCALED)
                block_scaled_mma<INSTRUCTION>(to, y[strip], b[0], b[1], y_scales[strip],
                                              x_scales[column]);
            /* On GeForce, plain FP8 runs at half the rate of the block-scaled form. */
            else if constexpr (ABILITIES & HAS_BLOCK_SCALES && INSTRUCTION >= INSTRUCTION_E4M3_E4M3)
                block_scaled_mma<INSTRUCTION>(to, y[strip], b[0], b[1], UNIT, UNIT);
            else
                mma<INSTRUCTION>(to, y[strip], b[0], b[1]);
        }
    }

  private:
    uint32_t y[STRIPS][4], x[WIDTH / 16][4], y_scales[STRIPS], x_scales[WIDTH / 8];

    static PORTABLE constexpr uint32_t unit_scales(int instruction) {
        return instruction == INSTRUCTION_NVFP4 ? 0x38383838 : 0x7f7f7f7f;
    }
};

/* On sm_70, one instruction is four separate products of 8 by 8 by 4, each made by the lanes
 * 4q to 4q + 3 and 4q + 16 to 4q + 19. Here they are the quarters of a 16 by 16 square. */
struct VoltaLayout {
    static constexpr int DOWN = AXIS_Y;

    static DEVICE uint32_t quarter_row(uint32_t lane) { return lane / 4 % 2 * 8; }
    static DEVICE uint32_t quarter_column(uint32_t lane) { return lane / 8 % 2 * 8; }

    static DEVICE uint32_t slot(uint32_t lane) {
        return quarter_row(lane) / 2 + lane / 16 * 2 + lane % 2;
    }
    static DEVICE uint32_t row(uint32_t slot, uint32_t half) {
        return slot / 2 * 4 + slot % 2 + 2 * half;
    }
    static DEVICE uint32_t column(uint32_t lane, int i) {
        return quarter_column(lane) + (lane & 2) + i / 4 * 16 + (i & 2) * 2 + i % 2;
    }
};

template <int STRIPS, int WIDTH>
class VoltaFragments {
  public:
    using Layout = VoltaLayout;
    static constexpr int SLICE_BYTES = 16;

    template <typename Ring>
    DEVICE void load(const gemm_arguments &, const Ring &ring, uint32_t step, int slice,
                     uint32_t y_row, uint32_t x_row) {
        const uint32_t lane = lane_index(), own = lane % 4 + lane / 16 * 4;
        const auto chunk = [&](uint32_t row) {
            return *reinterpret_cast<const uint4 *>(ring.stage(step) +
                                                    Ring::swizzled(row + own, slice));
        };
        UNROLL
        for (int i = 0; i < STRIPS; i++)
            y[i] = chunk(y_row + Layout::quarter_row(lane) + 16 * i);
        UNROLL
        for (int i = 0; i < WIDTH / 16; i++)
            x[i] = chunk(x_row + Layout::quarter_column(lane) + 16 * i);
    }

    template <int INSTRUCTION, typename Sums>
    DEVICE void multiply(Sums &sums) const {
        constexpr int SQUARES = STRIPS * WIDTH / 16;
        UNROLL
        for (int i = 0; i < 2 * SQUARES; i++) {
            const bool first = i < SQUARES;
            const uint4 &a = y[i % STRIPS], &b = x[i % SQUARES / STRIPS];
            uint32_t *s = &sums.strips[i % STRIPS][i % SQUARES / STRIPS * 8];
            asm volatile(
                "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7},"
                " {%8, %9}, {%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"
                : "+r"(s[0]), "+r"(s[1]), "+r"(s[2]), "+r"(s[3]), "+r"(s[4]), "+r"(s[5]),
                  "+r"(s[6]), "+r"(s[7])
                : "r"(first ? a.x : a.z), "r"(first ? a.y : a.w), "r"(first ? b.x : b.z),
                  "r"(first ? b.y : b.w));
        }
    }

  private:
    uint4 y[STRIPS], x[WIDTH / 16];
};

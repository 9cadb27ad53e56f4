/* Where the tensor cores leave a warp's sums. */
#pragma once

#include "view.cuh"

/* How wgmma, and mma.sync from sm_75 on, spread a strip of 16 rows over a warp. A strip is two
 * bands. In each, a lane has one of the eight rows, and pairs of neighbouring columns. */
struct UsualLayout {
    static constexpr int DOWN = AXIS_Y; /* the axis that numbers the rows */

    static DEVICE uint32_t slot(uint32_t lane) { return lane / 4; }
    static DEVICE uint32_t row(uint32_t slot, uint32_t half) { return slot + 8 * half; }
    static DEVICE uint32_t column(uint32_t lane, int i) { return lane % 4 * 2 + i / 2 * 8 + i % 2; }
};

/* A turned kernel's. Its sums leave in patches. */
struct TurnedLayout : UsualLayout {
    static constexpr int DOWN = AXIS_X;

    static DEVICE uint32_t row(uint32_t slot, uint32_t half) { return 2 * slot + half; }
};

/* STRIPS strips, STRIP_STEP rows apart, as a shape that can be weighed all at once. Of each four
 * sums of a strip, HALVES = 2 puts two in its first band and two in its second. With HALVES = 1 it
 * is one band. */
template <int STRIPS, int STRIP_STEP, int WIDTH, typename Layout, int HALVES = 2>
struct Strips {
    static constexpr int PER_STRIP = HALVES * WIDTH / 4, COUNT = STRIPS * PER_STRIP;

    uint32_t corner[2], end[2], batch;
    uint32_t lane, half; /* the first */

    /* As weights.cuh wants. A lane holds its own rows' entries, and every 32nd column's. */
    static PORTABLE constexpr int held(int axis) {
        return axis == Layout::DOWN ? STRIPS * HALVES : divide_up(WIDTH, 32);
    }

    template <int AXIS>
    DEVICE uint32_t index(int i) const {
        const uint32_t row =
            i / HALVES * STRIP_STEP + Layout::row(Layout::slot(lane), half + i % HALVES);
        return corner[AXIS] + (AXIS == Layout::DOWN ? row : 32 * i + lane);
    }

    template <typename Weight, typename Apply>
    DEVICE void for_each(const Weight *x, const Weight *y, Apply apply) const {
        constexpr bool TURNED = Layout::DOWN == AXIS_X;
        UNROLL
        for (int i = 0; i < WIDTH / 4; i++) {
            const Weight column = (TURNED ? y : x)[i / 8].from_lane(Layout::column(lane, i % 8));
            UNROLL
            for (int j = 0; j < STRIPS * HALVES; j++)
                apply(j / HALVES * PER_STRIP + (i / 2 * HALVES + j % HALVES) * 2 + i % 2,
                      TURNED ? x[j] : column, TURNED ? column : y[j]);
        }
    }
};

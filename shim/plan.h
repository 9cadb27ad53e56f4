/* How a problem will run. Planning is a pure function: it reads through no pointer and needs no
 * GPU. */
#pragma once

#include "device.h"
#include "instruction.h"
#include "plan_tiling.h"

enum { MOST_GRID_ENTRIES = 65535 }; /* along y or z */

/* One way through the whole problem, panel by panel:
 *
 *     [pack] -> [counts] -> main loop -> [finish]
 *
 * or else the reference kernel alone. */
struct pass {
    enum tier tier;
    struct form form;
    enum instruction instruction;
    bool packed[2];
    struct tiling tiling;
    bool counts_bits, finishes;
    int64_t panel[2], panel_batches;

    /* A packed operand's `data` is null here. These offsets into the scratch memory place it. */
    struct ready_rows rows[2];
    size_t rows_offset[2], counts_offset[2], sums_offset, scratch_bytes;
    struct view sums;
};

struct plan {
    struct terms terms;
    /* Several only with UE8M0 scales: all are launched, and the gate lets one of them run. */
    struct pass passes[TIER_REFERENCE + 1];
    int pass_count;
    struct gate gate; /* its ranges are at the start of the scratch memory */
    int sm_count;
    size_t scratch_bytes;
    const char *why_slow; /* why it is the reference kernel, if that is a surprise; else null */
};

struct plan_limits {
    size_t scratch_bytes;
    bool reference_only;
    int rank; /* for benchmarks: the tiling that the cost model puts in this place, 0 being its best
               */
};

/* Every checked problem has a plan of rank 0, within any limit. False if `rank` is past the last.
 */
bool plan_problem(const struct problem *problem, const struct device *device,
                  struct plan_limits limits, struct plan *plan);

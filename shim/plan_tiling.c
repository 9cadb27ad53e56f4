#include "plan_tiling.h"

#include "rounding.h"

#include <string.h>

/* Times are in SM cycles, and rates in bytes a cycle. They were fitted to the order of 11,071
 * timings on an H200, and those of widening to 188 shapes, each timed widened and packed.
 * PACK_RATE and WIDENED_MATH_COST are from an H100. */
static const double STEP_CYCLES = 15.9, LEAST_STEP_CYCLES = 210, LOAD_LATENCY = 2250,
                    LOAD_CYCLES = 86.3;
static const double SHARED_RATE = 167, SM_LOAD_RATE = 112, L2_LOAD_RATE = 9930,
                    STRADDLING_COST = 2.25;
static const double SM_STORE_RATE = 23.6, L2_STORE_RATE = 2290, MEMORY_RATE = 3460;
static const double TILE_CYCLES = 861, PATCH_CYCLES = 694, EPILOGUE_STAGE_CYCLES = 248;
static const double FINISH_CYCLES = 6470, SPLIT_CYCLES = 341, PARTS_RATE = 869;
static const double L2_BYTES = 1.86e7, REREAD_RATE = 829;
static const double START_CYCLES = 1330, PAIR_CYCLES = 140;
static const double CLUSTER_SUM_CYCLES = 951, CLUSTER_RATE = 8.8;
static const double PACK_CYCLES = 8460, SM_PACK_RATE = 12.9, PACK_RATE = 1000;
static const double TURNING_ALONE = 0.358, TURNING_TOGETHER = 0.0148, TURNING_PROMOTED = 0.31;
static const double WIDENING_START = 5000, WIDENING_CYCLES = 800, GROWTH_CYCLES = 400,
                    WIDENING_HINDRANCE = 0.3, WIDENED_MATH_COST = 1.25;

enum { MOST_CANDIDATES = 192, MOST_K_BLOCKS = 8, MOST_OPTIONAL_SPLITS = 32 };

struct candidates {
    struct tiling all[MOST_CANDIDATES];
    int count;
};

static double slower(double a, double b) {
    return a > b ? a : b;
}

static int64_t tile_count(const struct workload *w, const struct tiling *t) {
    return divide_up(w->count[AXIS_X], t->tile[AXIS_X]) *
           divide_up(w->count[AXIS_Y], t->tile[AXIS_Y]) * w->batches;
}

/* What `busy` SMs take to move `bytes` each. */
static double transfer_cycles(double bytes, double busy, double sm_rate, double total_rate) {
    return slower(bytes / sm_rate, bytes * busy / total_rate);
}

/* Two things that go on at once still hinder each other, by this share of the quicker. */
static double overlapped(double a, double b, double hindrance) {
    return (1 - hindrance) * slower(a, b) + hindrance * (a + b);
}

static double step_cycles(const struct workload *w, const struct tiling *t, double busy) {
    const struct kernel_entry *kernel = &kernel_table[t->kernel];
    const double height = kernel->height << t->cooperative, width = kernel->width;
    if (kernel->source == SOURCE_mma)
        return t->step_bytes / 64.0 * (height * width / 48 + (height + width) / 4) + 170;

    const enum axis down = down_for(w->intake);
    const double shared_rows = height / 64 * (64 + width) + t->height + width;
    double math = slower(slower(height * width / 32, LEAST_STEP_CYCLES),
                         shared_rows * WGMMA_STEP_BYTES / SHARED_RATE);
    if (kernel->summing != SUM_DIRECT)
        math += t->cooperative ? 50 : height / 64 * (20 + width);
    /* A warpgroup's wait for its fragments shows most when no other is running. */
    if (w->intake == X_TURNED)
        math *= 1 + (!t->cooperative                 ? TURNING_ALONE
                     : kernel->summing == SUM_DIRECT ? TURNING_TOGETHER
                                                     : TURNING_PROMOTED);
    if (w->intake == X_WIDENED)
        math = overlapped(WIDENED_MATH_COST * w->growth * height * width / 32,
                          WIDENING_CYCLES + w->growth * GROWTH_CYCLES, WIDENING_HINDRANCE);
    const double rows = t->height / (t->shared_axis == down ? 2.0 : 1) +
                        w->growth * width / (t->shared_axis == 1 - down ? 2 : 1);
    const double bytes = rows * WGMMA_STEP_BYTES * (w->straddles_lines ? STRADDLING_COST : 1);
    return STEP_CYCLES +
           overlapped(slower(math, LOAD_LATENCY / (t->stages - 1)),
                      LOAD_CYCLES + transfer_cycles(bytes, busy, SM_LOAD_RATE, L2_LOAD_RATE), 0.09);
}

static double epilogue_cycles(const struct workload *w, const struct tiling *t, int warps,
                              double busy) {
    const struct kernel_entry *kernel = &kernel_table[t->kernel];
    const int64_t height = kernel->height << t->cooperative;
    const double patches = (double)(height * kernel->width) / (PATCH_X * PATCH_Y * warps);
    const int stages = t->splits > 1 ? 0 : w->epilogue_stages,
              bytes = t->splits > 1 ? 4 : w->output_bytes;
    const double stored =
        (double)(smaller(height, w->count[down_for(w->intake)]) * kernel->width * bytes);
    return TILE_CYCLES + slower(patches * (PATCH_CYCLES + EPILOGUE_STAGE_CYCLES * stages),
                                transfer_cycles(stored, busy, SM_STORE_RATE, L2_STORE_RATE));
}

static double estimate(const struct workload *w, const struct tiling *t) {
    const int blocks = t->shared_axis == AXIS_NONE ? 1 : 2;
    const int64_t pieces = tile_count(w, t) * t->splits;
    const double waves = (double)divide_up(pieces, w->sm_count / blocks),
                 busy = (double)pieces * blocks * t->k_blocks / waves;
    const bool in_turns = kernel_table[t->kernel].source == SOURCE_wgmma && !t->cooperative;
    const double loop = t->steps * step_cycles(w, t, busy),
                 epilogue = epilogue_cycles(w, t, in_turns ? 4 : 8, busy / t->k_blocks);
    const double later_wave =
        in_turns ? slower(loop + 0.025 * epilogue, (loop + epilogue) / 2) : loop + epilogue;

    const double batches = (double)w->batches,
                 elements = (double)w->count[AXIS_X] * (double)w->count[AXIS_Y] * batches;
    const double inputs =
        (double)(w->count[AXIS_X] + w->count[AXIS_Y] * w->growth) * (double)w->k_bytes * batches;
    /* Each wave reads its band's rows again, as far as L2 cannot keep an entry's operands. */
    const double wave_rows =
        WAVE_SIDE + busy / blocks * t->tile[AXIS_X] * t->tile[AXIS_Y] / WAVE_SIDE;
    const double reread = slower(1 - L2_BYTES * batches / inputs, 0) * (waves - 1) * wave_rows *
                          t->steps * t->step_bytes;
    const double memory =
        (inputs + elements * w->output_bytes) / MEMORY_RATE + reread / REREAD_RATE;
    const double finish = FINISH_CYCLES + t->splits * (SPLIT_CYCLES + 4 * elements / PARTS_RATE);
    /* A block that finds an idle SM sets itself up while the kernel before it still runs. */
    const double start = (blocks - 1) * PAIR_CYCLES + (2 * busy > w->sm_count ? START_CYCLES : 0) +
                         (w->intake == X_WIDENED ? WIDENING_START : 0);
    const double cluster_sum =
        CLUSTER_SUM_CYCLES + 4.0 * t->tile[AXIS_X] * t->tile[AXIS_Y] / CLUSTER_RATE;
    return start + (t->k_blocks > 1 ? cluster_sum : 0) +
           overlapped(loop + epilogue + (waves - 1) * later_wave, memory, 0.5) +
           (t->splits > 1 ? finish : 0);
}

double packing_cycles(double bytes, int sm_count) {
    return PACK_CYCLES + transfer_cycles(bytes / sm_count, sm_count, SM_PACK_RATE, PACK_RATE);
}

static void add_candidate(const struct workload *w, struct tiling t, int64_t steps, int64_t splits,
                          int k_blocks, struct candidates *list) {
    t.k_blocks = k_blocks;
    t.steps = (int)divide_up(steps, splits * k_blocks);
    t.splits = (int)divide_up(steps, (int64_t)t.steps * k_blocks);
    t.cycles = estimate(w, &t);
    list->all[list->count++] = t;
}

/* Adds the tiling with as few splits as it may have, with enough to fill the GPU, and half that. */
static void add_splits(const struct workload *w, const struct tiling *t, struct candidates *list) {
    const int64_t steps = divide_up(w->k_bytes, t->step_bytes);
    const int64_t slots = w->sm_count / (t->shared_axis == AXIS_NONE ? 1 : 2);
    const int64_t filling = smaller(smaller(slots / tile_count(w, t), steps / 4),
                                    smaller(w->most_splits, MOST_OPTIONAL_SPLITS));
    const int64_t choices[] = {w->least_splits, filling, filling / 2};
    for (int i = 0; i < 3 && (i == 0 || choices[i] > w->least_splits); i++)
        add_candidate(w, *t, steps, choices[i], 1, list);
}

/* A cluster's SMs are in one GPC. Each GPC has 16 or so, in pairs, and may have some left over. */
static int64_t clusters_at_once(int sm_count, int blocks) {
    return (sm_count - sm_count / 16 * (blocks - 2 + blocks % 2)) / blocks;
}

/* Adds the tiling with k shared in the largest clusters that all run at once, and in half that. */
static void add_clusters(const struct workload *w, const struct tiling *t,
                         struct candidates *list) {
    const int64_t steps = divide_up(w->k_bytes, t->step_bytes);
    int blocks = (int)smaller(MOST_K_BLOCKS, steps / w->least_splits);
    while (blocks > 1 && clusters_at_once(w->sm_count, blocks) < tile_count(w, t) * w->least_splits)
        blocks--;
    for (int i = 0; i < 2 && blocks > 1; i++, blocks /= 2)
        add_candidate(w, *t, steps, w->least_splits, blocks, list);
}

static void add_wgmma(const struct workload *w, enum kernel kernel, bool cooperative,
                      enum axis shared_axis, struct candidates *list) {
    const int height = kernel_table[kernel].height << cooperative,
              width = kernel_table[kernel].width;
    struct tiling t = {
        .kernel = kernel,
        .threads = WGMMA_THREADS,
        .step_bytes = WGMMA_STEP_BYTES,
        .cooperative = cooperative,
        .shared_axis = shared_axis,
        .height = height,
    };
    const enum axis down = down_for(w->intake);
    t.tile[down] = height << (shared_axis == 1 - down);
    t.tile[1 - down] = width << (shared_axis == down);
    if (shared_axis != AXIS_NONE &&
        (w->sm_count < 2 || w->count[1 - shared_axis] <= t.tile[1 - shared_axis] / 2))
        return;
    /* The instruction still reads 64 rows: what follows the real ones gives sums that nobody
     * stores. */
    if (height == 64)
        t.height = (int)smaller(height, round_up(w->count[AXIS_Y], shared_axis == AXIS_Y ? 16 : 8));
    const int stage_bytes = (t.height + width * w->growth) * WGMMA_STEP_BYTES;
    t.stages =
        (int)smaller((w->shared_bytes - WGMMA_FIXED_SHARED_BYTES) / stage_bytes, WGMMA_MAX_STAGES);
    t.shared_bytes = t.stages * stage_bytes + WGMMA_FIXED_SHARED_BYTES;
    add_splits(w, &t, list);
    if (shared_axis == AXIS_NONE && kernel_table[kernel].height * width <= WGMMA_MOST_SHARED_SUMS)
        add_clusters(w, &t, list);
}

static void add_kernel(const struct workload *w, enum kernel kernel, struct candidates *list) {
    const struct kernel_entry *entry = &kernel_table[kernel];
    if (entry->source != w->source || entry->summing != w->summing || entry->intake != w->intake ||
        entry->needs & ~w->abilities)
        return;
    if (entry->source == SOURCE_mma) {
        const int rows = entry->height + entry->width;
        const int ring_bytes = mma_stages(w->abilities, w->summing, rows) *
                               mma_stage_bytes(w->abilities, w->summing, rows);
        const struct tiling t = {
            .kernel = kernel,
            .tile = {entry->width, entry->height},
            .threads = MMA_THREADS,
            .shared_bytes = (int)larger(ring_bytes, MMA_THREADS / 8 * STAGING_WORDS),
            .step_bytes = mma_step_bytes(w->abilities, w->summing, rows),
            .shared_axis = AXIS_NONE,
        };
        add_splits(w, &t, list);
        return;
    }
    /* Widening sets the pace, so both warpgroups must be at it. */
    if (entry->intake == X_WIDENED) {
        add_wgmma(w, kernel, true, AXIS_NONE, list);
        return;
    }
    for (int cooperative = 0; cooperative <= 1; cooperative++)
        for (enum axis shared = AXIS_X; shared <= AXIS_NONE; shared++)
            add_wgmma(w, kernel, cooperative, shared, list);
}

/* As skinny_feeds.cuh fills it. Each line has room for one more chunk, and each part comes to a
 * multiple of 128 bytes. */
static struct skinny_ring skinny_ring_of(const struct workload *w, int row_warps, int k_warps,
                                         int small_rows) {
    const int rows = row_warps * SKINNY_TILE, k_bytes = k_warps * SKINNY_STEP_BYTES;
    const int lines = w->swapped_bytes ? k_bytes / w->swapped_bytes : rows;
    struct skinny_ring ring = {.pitch = rows * k_bytes / lines + 16};
    ring.small_start =
        lines * ring.pitch + (w->swapped_bytes ? k_bytes / 16 * SKINNY_SKEW_BYTES : 0);
    ring.scales_start = ring.small_start + small_rows * k_bytes * w->growth;
    ring.stage_bytes = ring.scales_start + row_warps * k_warps * SKINNY_SCALE_BYTES;
    ring.stages = smaller(w->shared_bytes / ring.stage_bytes, SKINNY_MAX_STAGES);
    return ring;
}

/* One block an SM: its warps go first to rows, and those left over share k. */
static struct tiling skinny_tiling(const struct workload *w) {
    enum {
        LEAST_STAGES = 3,
        LEAST_STEPS_A_WARP = 4,
        LEAST_BYTES_A_WARP = 8192,
        STAGING_BYTES = 8 * STAGING_WORDS
    };
    const enum axis large = w->large_axis;
    const int64_t most_warps = smaller(SKINNY_WARPS, w->shared_bytes / LEAST_BYTES_A_WARP);
    const int64_t groups = divide_up(w->count[large], SKINNY_TILE);
    const int64_t all_groups = groups * divide_up(w->count[1 - large], SKINNY_TILE) * w->batches;
    const int64_t steps = divide_up(w->k_bytes, SKINNY_STEP_BYTES);
    const int64_t waves = divide_up(all_groups, w->sm_count * most_warps);
    const int row_warps = (int)smaller(divide_up(all_groups, waves * w->sm_count), groups);
    struct tiling t = {.kernel = KERNEL_skinny,
                       .tile = {SKINNY_TILE, SKINNY_TILE},
                       .shared_axis = AXIS_NONE,
                       .large_axis = large,
                       .k_warps = 1,
                       .small_rows = SKINNY_TILE >> (w->count[1 - large] <= SKINNY_TILE / 2)};
    while (t.k_warps < steps && 2 * t.k_warps * row_warps <= most_warps &&
           skinny_ring_of(w, row_warps, 2 * t.k_warps, t.small_rows).stages >= LEAST_STAGES)
        t.k_warps *= 2;
    t.ring = skinny_ring_of(w, row_warps, t.k_warps, t.small_rows);
    t.tile[large] *= row_warps;
    t.threads = 32 * row_warps * t.k_warps;
    t.shared_bytes = (int)larger((int64_t)t.ring.stages * t.ring.stage_bytes,
                                 (int64_t)row_warps * t.k_warps * STAGING_BYTES);
    const int64_t filling =
        smaller(w->sm_count / tile_count(w, &t), steps / t.k_warps / LEAST_STEPS_A_WARP);
    t.splits = (int)larger(w->least_splits,
                           smaller(filling, smaller(w->most_splits, MOST_OPTIONAL_SPLITS)));
    return t;
}

static bool rank_tilings(const struct workload *w, int rank, struct tiling *tiling) {
    struct candidates list;
    list.count = 0;
    if (w->source == SOURCE_skinny)
        list.all[list.count++] = skinny_tiling(w);
    else
        for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++)
            add_kernel(w, kernel, &list);
    if (rank >= list.count)
        return false;
    for (; rank >= 0; rank--) {
        int best = 0;
        for (int i = 1; i < list.count; i++)
            best = list.all[i].cycles < list.all[best].cycles ? i : best;
        *tiling = list.all[best];
        list.all[best] = list.all[--list.count];
    }
    return true;
}

/* Ranking takes as long as a launch, and programs repeat their shapes. */
bool choose_tiling(const struct workload *w, int rank, struct tiling *tiling) {
    static _Thread_local struct remembered {
        struct workload work;
        struct tiling best;
    } recent[13];
    if (rank > 0)
        return rank_tilings(w, rank, tiling);
    const uint64_t mixed =
        1021 * (uint64_t)w->count[AXIS_X] + 31 * w->count[AXIS_Y] + w->k_bytes + w->intake;
    struct remembered *slot = &recent[mixed % (sizeof recent / sizeof *recent)];
    if (memcmp(&slot->work, w, sizeof *w) != 0) {
        if (!rank_tilings(w, 0, &slot->best))
            return false;
        slot->work = *w;
    }
    *tiling = slot->best;
    return true;
}

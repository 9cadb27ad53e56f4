#include "launches.h"

#include "rounding.h"

struct walk {
    const struct plan *plan;
    char *scratch;
    launch_taker *take;
    void *context;
    int error;

    const struct pass *pass;
    struct gate gate;
    struct panel panel;
};

static void emit(struct walk *w, const struct launch *launch) {
    if (!w->error)
        w->error = w->take(launch, w->context);
}

static void clear(struct walk *w, void *data, uint32_t words) {
    if (data)
        emit(w, &(struct launch){KERNEL_clear, {1, 1, 1}, 32, .arguments.clear = {data, words}});
}

static void survey(struct walk *w) {
    const struct terms *terms = &w->plan->terms;
    struct launch launch = {
        KERNEL_survey, {1, 2, 1}, REDUCTION_THREADS, .arguments.survey.ranges = w->gate.ranges};
    struct survey_arguments *args = &launch.arguments.survey;
    int64_t tiles = 1;
    for (int axis = 0; axis < 2; axis++) {
        const struct operand *o = &terms->operands[axis];
        args->operands[axis] = *o;
        if (o->scales.mode != SCALE_VEC32_UE8M0)
            continue;
        args->batches[axis] = is_shared(&o->view) ? 1 : terms->epilogue.panel.batches;
        tiles = larger(tiles, divide_up(o->rows, 128) * divide_up(o->k, 128));
    }
    const int64_t blocks = (int64_t)4 * w->plan->sm_count;
    launch.grid[0] = smaller(divide_up(tiles, REDUCTION_THREADS / 32), blocks);
    launch.grid[2] = smaller(terms->epilogue.panel.batches, blocks / launch.grid[0]);
    clear(w, w->gate.ranges, 2 * sizeof *w->gate.ranges / 4);
    emit(w, &launch);
}

/* The operand as the readers see it, or as the main loops do: only one of them has its scales. */
static struct operand operand_with(const struct walk *w, int axis, bool for_readers) {
    struct operand o = w->plan->terms.operands[axis];
    if ((has_byte_scales(&o) && !w->pass->form.takes_scales) != for_readers)
        o.scales.data = NULL;
    return o;
}

static struct ready_rows rows_of(const struct walk *w, int axis) {
    struct ready_rows rows = w->pass->rows[axis];
    if (w->pass->packed[axis])
        rows.data = w->scratch + w->pass->rows_offset[axis];
    else
        rows.data += w->panel.first_batch * rows.batch_step +
                     w->panel.first[axis] * (rows.turned ? 1 : rows.row_step);
    return rows;
}

/* `stale` says which operands' scratch does not hold this panel's rows yet. */
static void pack(struct walk *w, const bool stale[2]) {
    struct launch launch = {KERNEL_pack,
                            {1, 0, 1},
                            PACK_THREADS,
                            .arguments.pack = {.panel = w->panel, .gate = w->gate}};
    struct pack_arguments *args = &launch.arguments.pack;
    int64_t bytes = 0, written = 0; /* what the warps span of one operand; what both really take */
    for (int axis = 0; axis < 2; axis++) {
        if (!stale[axis] || !w->pass->packed[axis])
            continue;
        args->operands[axis] = operand_with(w, axis, true);
        args->rows[axis] = rows_of(w, axis);
        args->types[axis] = w->pass->form.types[axis];
        const int64_t entries = args->rows[axis].batch_step ? w->panel.batches : 1;
        const int64_t warp_rows = args->operands[axis].view.swapped ? 64 : 32;
        bytes = larger(bytes, round_up(w->panel.count[axis], warp_rows) *
                                  round_up(args->rows[axis].bytes, 128) * entries);
        written += entries * w->panel.count[axis] * args->rows[axis].bytes;
        launch.grid[1]++;
    }
    if (launch.grid[1] == 0)
        return;

    /* Little work goes in small blocks, to reach every SM. Hardly any goes in a few full ones, so
     * that the main loop can set itself up on the other SMs meanwhile. */
    enum { THREAD_BYTES = 128, HARDLY_ANY = 128 << 10 };
    const int64_t threads = divide_up(bytes, THREAD_BYTES), sms = w->plan->sm_count;
    if (written > HARDLY_ANY)
        launch.threads = smaller(round_up(divide_up(threads, larger(sms / launch.grid[1], 1)), 32),
                                 PACK_THREADS);
    /* A block for each piece shares the work best. But a later pass seldom runs, and each of its
     * blocks takes time to find that out. */
    launch.grid[0] = divide_up(threads, launch.threads);
    if (w->pass != w->plan->passes)
        launch.grid[0] = smaller(launch.grid[0], PACK_BLOCKS_PER_SM * sms);
    emit(w, &launch);
}

/* Also tells the epilogue where the counts are. */
static void count_bits(struct walk *w, struct epilogue *epilogue) {
    const struct panel *panel = &w->panel;
    const int64_t rows = larger(panel->count[AXIS_X], panel->count[AXIS_Y]);
    struct launch launch = {KERNEL_counts,
                            {divide_up(rows, REDUCTION_THREADS / 32), 2, panel->batches},
                            REDUCTION_THREADS,
                            .arguments.counts.panel = *panel};
    for (int axis = 0; axis < 2; axis++) {
        int32_t *counts = (int32_t *)(w->scratch + w->pass->counts_offset[axis]);
        launch.arguments.counts.rows[axis] = rows_of(w, axis);
        launch.arguments.counts.counts[axis] = counts;
        /* The epilogue counts rows and batch entries from the start of the whole problem. */
        const int64_t first = (int64_t)panel->first_batch * panel->count[axis] + panel->first[axis];
        epilogue->bit_counts[axis] =
            make_vector(counts - first, panel->count[axis], TYPE_I32, axis);
    }
    epilogue->sums_are_xor = w->pass->instruction == INSTRUCTION_B1_XOR;
    epilogue->scales_only = false;
    emit(w, &launch);
}

static struct launch skinny_launch(const struct walk *w, const struct epilogue *epilogue) {
    const struct tiling *t = &w->pass->tiling;
    const int large = t->large_axis, small = 1 - large;
    return (struct launch){KERNEL_skinny,
                           {divide_up(w->panel.count[large], t->tile[large]),
                            divide_up(w->panel.count[small], t->tile[small]),
                            w->panel.batches * t->splits},
                           t->threads,
                           t->shared_bytes,
                           .arguments.skinny = {
                               .large = operand_with(w, large, true),
                               .small = rows_of(w, small),
                               .panel = w->panel,
                               .gate = w->gate,
                               .epilogue = *epilogue,
                               .large_axis = large,
                               .large_type = w->pass->form.types[large],
                               .instruction = w->pass->instruction,
                               .k_warp_shift = __builtin_ctz(t->k_warps),
                               .splits = t->splits,
                               .small_rows = t->small_rows,
                               .ring = t->ring,
                           }};
}

static struct launch tiled_launch(const struct walk *w, const struct epilogue *epilogue) {
    const struct tiling *t = &w->pass->tiling;
    const bool is_wgmma = kernel_table[t->kernel].source == SOURCE_wgmma;
    struct tile_grid grid = {
        .count = {divide_up(w->panel.count[AXIS_X], t->tile[AXIS_X]),
                  divide_up(w->panel.count[AXIS_Y], t->tile[AXIS_Y])},
        .splits = t->splits,
        .steps = t->steps,
    };
    grid.band = smaller(WAVE_SIDE / t->tile[AXIS_X], grid.count[AXIS_X]);
    grid.total = grid.count[AXIS_X] * grid.count[AXIS_Y] * w->panel.batches * grid.splits;
    const bool widens = kernel_table[t->kernel].intake == X_WIDENED;
    const int x_type =
        widens ? w->plan->terms.operands[AXIS_X].view.type : w->pass->form.types[AXIS_X];
    const int pair = t->shared_axis == AXIS_NONE ? 1 : 2;
    return (struct launch){
        t->kernel,
        {is_wgmma ? pair * smaller(grid.total, w->plan->sm_count / pair) : grid.total, t->k_blocks,
         1},
        t->threads,
        t->shared_bytes,
        {pair, t->k_blocks},
        .arguments.gemm = {
            .rows = {rows_of(w, AXIS_X), rows_of(w, AXIS_Y)},
            .operands = {operand_with(w, AXIS_X, widens), operand_with(w, AXIS_Y, false)},
            .panel = w->panel,
            .grid = grid,
            .gate = w->gate,
            .epilogue = *epilogue,
            .instruction = w->pass->instruction,
            .k_per_step = 8 * t->step_bytes / type_bits(x_type),
            .stages = t->stages,
            .height = t->height,
            .shared_axis = t->shared_axis,
            .cooperative = t->cooperative,
        }};
}

/* The grid of the finish and reference kernels. A small one costs little when its gate is shut. */
static struct launch complete_launch(const struct walk *w, enum kernel kernel,
                                     const struct epilogue *e) {
    const int64_t blocks = (int64_t)(w->gate.ranges ? 2 : 64) * w->plan->sm_count;
    const int64_t x = smaller(divide_up(e->panel.count[AXIS_X], PATCH_X), blocks);
    const int64_t y = e->gradient.data
                          ? 1
                          : smaller(divide_up(e->panel.count[AXIS_Y], FINISH_TILE_Y), blocks / x);
    return (struct launch){kernel,
                           {x, y, smaller(e->panel.batches, blocks / x / y)},
                           FINISH_THREADS,
                           .writes_results = true};
}

static void run_panel(struct walk *w, const bool stale[2]) {
    const struct pass *pass = w->pass;
    struct epilogue epilogue = w->plan->terms.epilogue;
    epilogue.panel = w->panel;
    epilogue.unfolds = pass->tier == TIER_FP8;
    epilogue.integer_sums = type_is_integer(pass->form.types[AXIS_X]) &&
                            kernel_table[pass->tiling.kernel].summing != SUM_SCALED;

    pack(w, stale);
    if (pass->counts_bits)
        count_bits(w, &epilogue);

    enum { FLOAT_ONE = 0x3f800000 };
    struct epilogue into_scratch = {
        .panel = {.count = {w->panel.count[AXIS_X], w->panel.count[AXIS_Y]}},
        .d = pass->sums,
        .alpha = epilogue.integer_sums ? 1 : FLOAT_ONE,
        .integer_sums = epilogue.integer_sums,
        .integer_math = epilogue.integer_sums,
        .scales_only = true,
        .is_plain = true};
    into_scratch.d.data = pass->finishes ? w->scratch + pass->sums_offset : NULL;
    const struct epilogue *first = pass->finishes ? &into_scratch : &epilogue;
    struct launch launch =
        pass->tiling.kernel == KERNEL_skinny ? skinny_launch(w, first) : tiled_launch(w, first);
    launch.writes_results = !pass->finishes;
    emit(w, &launch);

    if (pass->finishes) {
        launch = complete_launch(w, KERNEL_finish, &epilogue);
        launch.arguments.finish =
            (struct finish_arguments){into_scratch.d, pass->tiling.splits, w->gate, epilogue};
        emit(w, &launch);
    }
}

static void run_panels(struct walk *w) {
    const struct pass *pass = w->pass;
    const struct panel *whole = &w->plan->terms.epilogue.panel;
    const int64_t width = whole->count[AXIS_X], height = whole->count[AXIS_Y];
    for (int64_t batch = 0; batch < whole->batches; batch += pass->panel_batches) {
        for (int64_t y = 0; y < height; y += pass->panel[AXIS_Y]) {
            for (int64_t x = 0; x < width && !w->error; x += pass->panel[AXIS_X]) {
                w->panel = (struct panel){{x, y},
                                          {smaller(pass->panel[AXIS_X], width - x),
                                           smaller(pass->panel[AXIS_Y], height - y)},
                                          batch,
                                          smaller(pass->panel_batches, whole->batches - batch)};
                run_panel(w, (bool[]){y == 0 || pass->panel[AXIS_X] < width, x == 0});
            }
        }
    }
}

static void run_reference(struct walk *w) {
    const struct terms *terms = &w->plan->terms;
    struct launch launch = complete_launch(w, KERNEL_reference, &terms->epilogue);
    launch.arguments.reference =
        (struct reference_arguments){{terms->operands[AXIS_X], terms->operands[AXIS_Y]},
                                     terms->counts_differences,
                                     w->gate,
                                     terms->epilogue};
    emit(w, &launch);
}

int for_each_launch(const struct plan *plan, char *scratch, launch_taker *take, void *context) {
    const struct terms *terms = &plan->terms;
    struct walk w = {plan, scratch, take, context, .gate = plan->gate};

    clear(&w, terms->epilogue.amax, 1);
    clear(&w, terms->epilogue.aux_amax, 1);
    if (plan->pass_count > 1) {
        w.gate.ranges = (struct scale_range *)scratch;
        survey(&w);
    }
    for (int i = 0; i < plan->pass_count; i++) {
        w.pass = &plan->passes[i];
        w.gate.tier = w.pass->tier;
        if (w.pass->tiling.kernel == KERNEL_reference)
            run_reference(&w);
        else
            run_panels(&w);
    }

    const struct sums_arguments *gradient = &terms->operand_gradient;
    if (gradient->sums.data)
        emit(&w, &(struct launch){KERNEL_sums,
                                  {divide_up(gradient->operand.rows, 32),
                                   smaller(gradient->batches, MOST_GRID_ENTRIES), 1},
                                  REDUCTION_THREADS,
                                  .writes_results = true,
                                  .arguments.sums = *gradient});
    return w.error;
}

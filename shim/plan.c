#include "plan.h"

#include "plan_operands.h"
#include "rounding.h"

enum {
    SCRATCH_ALIGNMENT = 256,
    MOST_TILES = 1 << 30,
};

struct planner {
    const struct problem *problem;
    const struct device *device;
    const struct terms *terms;
    struct plan_limits limits;
    int sm_count, abilities;
    size_t reserved; /* scratch that every pass leaves alone */
};

enum outcome { PLANNED, NO_ROOM, NO_SUCH_RANK };

static enum axis large_axis_of(int64_t x_size, int64_t y_size) {
    return x_size >= y_size ? AXIS_X : AXIS_Y;
}

static enum summing summing_of(const struct planner *p, const struct pass *pass) {
    const struct operand *operands = p->terms->operands;
    if (pass->form.takes_scales)
        return SUM_BLOCK_SCALED;
    if (has_fp32_scales(&operands[AXIS_X]) || has_fp32_scales(&operands[AXIS_Y]))
        return SUM_SCALED;
    const bool is_short =
        pass->instruction >= INSTRUCTION_E4M3_E4M3 && p->abilities & HAS_SHORT_FP8_SUMS;
    return is_short && !p->problem->fast_accumulation ? SUM_PROMOTED : SUM_DIRECT;
}

/* An INT32 sum may wrap into an INT32 output, but never into a float. */
static int64_t least_splits(const struct planner *p, const struct pass *pass) {
    enum { UNEVENNESS = 4096 }; /* by which a split may be longer than its share */
    const int64_t k = p->terms->operands[AXIS_X].k;
    if (!type_is_integer(pass->form.types[AXIS_X]) || p->terms->epilogue.integer_math ||
        summing_of(p, pass) == SUM_SCALED)
        return 1;
    const int64_t longest = longest_integer_sum(p->terms->operands);
    return k <= longest ? 1 : divide_up(k, longest - UNEVENNESS);
}

/* What the main loop's epilogue does besides weighing and storing, in rough units of work. */
static int epilogue_stages(const struct planner *p) {
    const struct epilogue *e = &p->terms->epilogue;
    if (p->terms->needs_finish)
        return 0;
    return 4 * !!e->c.data + 3 * (e->activation == ACTIVATION_GELU) + (e->d.bits == 8) +
           !e->scales_only + (e->d.line_step * e->d.bits % 128 != 0);
}

static size_t take_scratch(struct pass *pass, int64_t bytes) {
    const size_t offset = pass->scratch_bytes;
    pass->scratch_bytes += round_up(bytes, SCRATCH_ALIGNMENT);
    return offset;
}

/* Describes an operand's ready rows, and returns the scratch that they take. */
static int64_t lay_out_rows(const struct operand *o, int axis, const struct workload *work,
                            struct pass *pass) {
    struct ready_rows *rows = &pass->rows[axis];
    const int type = pass->packed[axis] ? pass->form.types[axis] : o->view.type;
    *rows = (struct ready_rows){.bytes = bytes_of(o->k, type)};
    if (!pass->packed[axis]) {
        rows->data = o->view.data;
        rows->turned = o->view.swapped;
        rows->row_step = bytes_of(o->view.line_step, type);
        rows->batch_step = bytes_of(o->view.batch_step, type);
        return 0;
    }
    /* A step of a widening kernel is one run of words for each of four lanes. */
    const int dealt_bytes = work->intake == X_WIDENED ? work->growth * WGMMA_STEP_BYTES : 0;
    rows->dealt_words = dealt_bytes / 16;
    rows->bytes = round_up(rows->bytes, dealt_bytes ?: PACK_ROW_ALIGNMENT);
    rows->row_step = rows->bytes > 128 ? round_up(rows->bytes, 128) : rows->bytes;
    const int64_t entry_bytes = rows->row_step * pass->panel[axis];
    rows->batch_step = is_shared(&o->view) ? 0 : entry_bytes;
    return entry_bytes * (is_shared(&o->view) ? 1 : pass->panel_batches);
}

/* Tiles the pass's panel and lays out its scratch, which may then be over the limit. `bytes` gets
 * the scratch that grows with each axis. */
static bool lay_out(const struct planner *p, struct workload work, struct pass *pass,
                    int64_t bytes[2]) {
    pass->scratch_bytes = p->reserved;
    for (int axis = 0; axis < 2; axis++) {
        bytes[axis] = lay_out_rows(&p->terms->operands[axis], axis, &work, pass);
        pass->rows_offset[axis] = take_scratch(pass, bytes[axis]);
        if (pass->counts_bits)
            pass->counts_offset[axis] =
                take_scratch(pass, 4 * pass->panel[axis] * pass->panel_batches);
        work.count[axis] = pass->panel[axis];
        work.straddles_lines |=
            ((uintptr_t)pass->rows[axis].data | pass->rows[axis].row_step) % 128 != 0;
    }
    pass->sums = (struct view){.line_step = round_up(pass->panel[AXIS_X], 8),
                               .tile_step = 32,
                               .type = TYPE_F32, /* INT32 is stored alike */
                               .bits = 32};
    pass->sums.batch_step = pass->sums.line_step * pass->panel[AXIS_Y];
    const int64_t split_bytes = 4 * pass->sums.batch_step * pass->panel_batches;
    const int64_t spare = (int64_t)p->limits.scratch_bytes - (int64_t)pass->scratch_bytes;

    work.batches = pass->panel_batches;
    work.most_splits = larger(work.least_splits, (spare - SCRATCH_ALIGNMENT) / split_bytes);
    if (!choose_tiling(&work, p->limits.rank, &pass->tiling))
        return false;
    pass->finishes = p->terms->needs_finish || pass->tiling.splits > 1;
    if (pass->finishes) {
        pass->sums_offset = take_scratch(pass, split_bytes * pass->tiling.splits);
        bytes[large_axis_of(pass->panel[AXIS_X], pass->panel[AXIS_Y])] +=
            split_bytes * pass->tiling.splits;
    }
    return true;
}

static bool fits(const struct planner *p, const struct pass *pass) {
    const int64_t entries = pass->panel_batches * pass->tiling.splits;
    const int64_t tiles = divide_up(pass->panel[AXIS_X], pass->tiling.tile[AXIS_X]) *
                          divide_up(pass->panel[AXIS_Y], pass->tiling.tile[AXIS_Y]);
    return pass->scratch_bytes <= p->limits.scratch_bytes && entries <= MOST_GRID_ENTRIES &&
           tiles <= MOST_TILES / entries;
}

/* Halves the batch, or else the axis that takes more scratch. Panels start at multiples of 32. */
static bool shrink(const struct planner *p, struct pass *pass, const int64_t bytes[2]) {
    if (pass->panel_batches > 1) {
        pass->panel_batches = divide_up(pass->panel_batches, 2);
        return true;
    }
    const enum axis first = bytes[AXIS_X] == bytes[AXIS_Y]
                                ? large_axis_of(pass->panel[AXIS_X], pass->panel[AXIS_Y])
                                : large_axis_of(bytes[AXIS_X], bytes[AXIS_Y]);
    for (int i = 0; i < 2; i++) {
        const int axis = (int)first ^ i;
        int64_t *count = &pass->panel[axis];
        /* A bias gradient is summed over all of y at once. */
        if (*count > PATCH_X && !(axis == AXIS_Y && p->terms->epilogue.gradient.data)) {
            *count = round_up(divide_up(*count, 2), *count > 512 ? 256 : PATCH_X);
            return true;
        }
    }
    return false;
}

/* `pass` has its tier and form. `large_axis` is AXIS_NONE but for the skinny kernel. */
static enum outcome plan_main_loop(const struct planner *p, enum axis large_axis,
                                   enum intake intake, struct pass *pass) {
    const struct operand *operands = p->terms->operands;
    pass->instruction =
        instruction_for(p->terms, &pass->form,
                        large_axis == AXIS_NONE ? down_for(intake) : large_axis, p->abilities);
    pass->counts_bits = p->terms->counts_differences != (pass->instruction == INSTRUCTION_B1_XOR);
    struct workload work = {
        .source = large_axis == AXIS_NONE ? main_loop_of(p->device->family) : SOURCE_skinny,
        .summing = summing_of(p, pass),
        .intake = intake,
        .growth = 1,
        .large_axis = large_axis,
        .k_bytes = bytes_of(operands[AXIS_X].k, pass->form.types[AXIS_X]),
        .output_bytes = p->terms->needs_finish ? 4 : type_bits(p->problem->d.type) / 8,
        .epilogue_stages = epilogue_stages(p),
        .least_splits = least_splits(p, pass),
        .sm_count = p->sm_count,
        .abilities = p->abilities,
        .shared_bytes = traits_of(p->device->family).shared_bytes,
    };

    for (int axis = 0; axis < 2; axis++) {
        pass->packed[axis] =
            !is_ready(&operands[axis], &pass->form, axis, work.source) || intake == X_WIDENED;
        pass->panel[axis] = operands[axis].rows;
    }
    const enum axis as_it_lies = intake == X_READY ? large_axis : AXIS_X;
    if (as_it_lies != AXIS_NONE) {
        const struct view *v = &operands[as_it_lies].view;
        work.growth = type_bits(pass->form.types[as_it_lies]) / v->bits;
        work.swapped_bytes = v->swapped ? v->bits / 8 : 0;
        work.k_bytes = bytes_of(operands[as_it_lies].k, v->type);
        pass->packed[as_it_lies] = false;
    }

    pass->panel_batches = smaller(p->problem->batch, MOST_GRID_ENTRIES);
    for (;;) {
        int64_t bytes[2];
        if (!lay_out(p, work, pass, bytes))
            return NO_SUCH_RANK;
        if (fits(p, pass))
            return PLANNED;
        if (!shrink(p, pass, bytes))
            return NO_ROOM;
    }
}

static double cycles_of(const struct planner *p, const struct pass *pass) {
    const double DEALING_COST = 2; /* dealt rows are stored a word at a time */
    double panels = (double)divide_up(p->problem->batch, pass->panel_batches), packed = 0;
    for (int axis = 0; axis < 2; axis++) {
        const struct ready_rows *rows = &pass->rows[axis];
        panels *= (double)p->terms->operands[axis].rows / (double)pass->panel[axis];
        if (pass->packed[axis])
            packed += (rows->dealt_words ? DEALING_COST : 1) * (double)rows->bytes *
                      (double)pass->panel[axis] *
                      (double)(rows->batch_step ? pass->panel_batches : 1);
    }
    return panels * (pass->tiling.cycles + (packed > 0 ? packing_cycles(packed, p->sm_count) : 0));
}

/* Turning or widening saves a pack, but packed operands have faster loops and more tiles. */
static enum outcome plan_pass(const struct planner *p, enum axis large_axis, struct pass *pass) {
    const enum intake intake = large_axis == AXIS_NONE
                                   ? intake_for(p->terms->operands, &pass->form, p->abilities)
                                   : X_READY;
    struct pass packed = *pass;
    const enum outcome outcome = plan_main_loop(p, large_axis, intake, pass);
    if (intake == X_READY || plan_main_loop(p, AXIS_NONE, X_READY, &packed) != PLANNED ||
        (outcome == PLANNED && cycles_of(p, pass) <= cycles_of(p, &packed)))
        return outcome;
    *pass = packed;
    return PLANNED;
}

static void add_reference(struct plan *plan) {
    plan->passes[plan->pass_count++] =
        (struct pass){.tier = TIER_REFERENCE, .tiling = {.kernel = KERNEL_reference}};
}

/* The FP8 tier doubles the main loop's rate, for the price of launches that may do nothing. */
static bool is_worth_folding(const struct planner *p) {
    const struct problem *problem = p->problem;
    return p->abilities & HAS_FP8 &&
           (double)problem->m * (double)problem->n * (double)problem->k * (double)problem->batch >
               8e9;
}

static enum outcome plan_tensor_passes(struct planner *p, struct pass general, struct plan *plan) {
    const struct operand *operands = p->terms->operands;
    enum axis large_axis = large_axis_of(operands[AXIS_X].rows, operands[AXIS_Y].rows);
    if (!suits_skinny(operands, large_axis, (double)p->problem->batch / p->sm_count, p->abilities,
                      &general.form))
        large_axis = AXIS_NONE;
    const bool gated =
        is_gated(&operands[AXIS_X], &general.form) || is_gated(&operands[AXIS_Y], &general.form);
    p->reserved = gated ? SCRATCH_ALIGNMENT : 0;

    const enum outcome outcome = plan_pass(p, large_axis, &general);
    struct pass folded = {.tier = TIER_FP8};
    struct gate gate = {0};
    if (outcome == PLANNED && gated && large_axis == AXIS_NONE && is_worth_folding(p) &&
        folded_form(operands, &folded.form, &gate) && plan_pass(p, AXIS_NONE, &folded) == PLANNED &&
        cycles_of(p, &folded) < cycles_of(p, &general)) {
        plan->gate = gate;
        plan->passes[plan->pass_count++] = folded;
    }
    plan->passes[plan->pass_count++] = general;
    for (int i = 0; i < plan->pass_count; i++)
        plan->scratch_bytes =
            larger((int64_t)plan->scratch_bytes, (int64_t)plan->passes[i].scratch_bytes);
    if (gated)
        add_reference(plan);
    return outcome;
}

/* FP32 inputs go to tensor cores only if the caller lets them be rounded. */
static bool wants_plain_arithmetic(const struct problem *problem) {
    return problem->compute == COMPUTE_16F_PEDANTIC || problem->compute == COMPUTE_32F_PEDANTIC ||
           problem->compute == COMPUTE_32I_PEDANTIC ||
           (problem->a.type == TYPE_F32 && problem->compute == COMPUTE_32F);
}

/* Returns why no tensor-core kernel can run the problem; null if one can. */
static const char *find_form(const struct planner *p, struct form *form) {
    const struct operand *operands = p->terms->operands;
    if (!exact_form(operands, p->abilities, form))
        return "none of this GPU's tensor-core types holds both operands exactly";
    const char *obstacle = obstacle_in(&operands[AXIS_X], form, AXIS_X);
    return obstacle ? obstacle : obstacle_in(&operands[AXIS_Y], form, AXIS_Y);
}

bool plan_problem(const struct problem *problem, const struct device *device,
                  struct plan_limits limits, struct plan *plan) {
    const int target = problem->sm_count_target;
    plan->sm_count = target > 0 && target < device->sm_count ? target : device->sm_count;
    plan->pass_count = 0;
    plan->scratch_bytes = 0;
    plan->gate = (struct gate){0};
    plan->why_slow = NULL;
    terms_of(problem, &plan->terms);
    if (problem->m == 0 || problem->n == 0 || problem->batch == 0)
        return limits.rank == 0;

    struct planner planner = {
        .problem = problem,
        .device = device,
        .terms = &plan->terms,
        .limits = limits,
        .sm_count = plan->sm_count,
        .abilities = traits_of(device->family).abilities,
    };
    struct pass general = {.tier = TIER_BF16};
    const bool wants_reference = limits.reference_only || plan->terms.operands[AXIS_X].k == 0 ||
                                 wants_plain_arithmetic(problem);
    if (!wants_reference)
        plan->why_slow = find_form(&planner, &general.form);
    if (!wants_reference && !plan->why_slow) {
        const enum outcome outcome = plan_tensor_passes(&planner, general, plan);
        if (outcome != NO_ROOM)
            return outcome == PLANNED;
        plan->why_slow = "there is too little scratch memory";
        plan->pass_count = 0;
        plan->scratch_bytes = 0;
    }
    add_reference(plan);
    return limits.rank == 0;
}

/* Usage: plan_printer FAMILY SMS SCRATCH_BYTES RANK LINE
 * Prints the plan of a problem and its launches as JSON, for test_planner.py. */
#include "../../shim/launches.h"
#include "../../shim/problem_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LAUNCHES = 400 };

/* Never read. It lies past all that an operand's placeholder address can reach. */
#define SCRATCH ((char *)(1ULL << 60))

#define NUMBER(name, value) printf("\"%s\": %lld, ", name, (long long)(value))
#define FIELD(owner, field) NUMBER(#field, (owner).field)

static void print_place(const void *data) {
    NUMBER("address", (uintptr_t)data);
    printf("\"offset\": %lld", (const char *)data >= SCRATCH ? (const char *)data - SCRATCH : -1LL);
}

static void print_panel(const struct panel *p) {
    printf("\"first\": [%u, %u, %u], \"count\": [%u, %u, %u], ", p->first[AXIS_X], p->first[AXIS_Y],
           p->first_batch, p->count[AXIS_X], p->count[AXIS_Y], p->batches);
}

static void print_rows(const struct ready_rows rows[2]) {
    printf("\"rows\": [");
    for (int axis = 0; axis < 2; axis++) {
        printf("{");
        FIELD(rows[axis], row_step);
        FIELD(rows[axis], batch_step);

        FIELD(rows[axis], bytes);

        print_place(rows[axis].data);
        printf(axis ? "}], " : "}, ");
    }
}

static void print_output(const struct view *d) {
    printf("\"output\": {");
    FIELD(*d, line_step);
    FIELD(*d, batch_step);
    print_place(d->data);
    printf("}, ");
}

static void print_tiled(const struct gemm_arguments *a, const struct launch *launch) {
    const struct kernel_entry *kernel = &kernel_table[launch->kernel];
    const int down = down_for(kernel->intake), across = 1 - down;
    int tile[2] = {0};
    tile[across] = kernel->width << (a->shared_axis == down);
    tile[down] = kernel->height << a->cooperative << (a->shared_axis == across);
    printf("\"tile\": [%d, %d], \"tiles\": [%u, %u], ", tile[AXIS_X], tile[AXIS_Y],
           a->grid.count[AXIS_X], a->grid.count[AXIS_Y]);
    FIELD(a->grid, total);
    FIELD(a->grid, splits);
    FIELD(a->gate, tier);
    FIELD(*a, stages);
    NUMBER("k_per_split", (int64_t)a->grid.steps * a->k_per_step * launch->grid[1]);
    NUMBER("is_fp8", a->instruction >= INSTRUCTION_E4M3_E4M3);
    print_panel(&a->panel);
    print_rows(a->rows);
    print_output(&a->epilogue.d);
}

/* Its warps take turns at the steps of k. */
static void print_skinny(const struct skinny_arguments *a, const struct launch *launch) {
    const int large = a->large_axis, small = 1 - large;
    const int64_t k_warps = 1 << a->k_warp_shift;
    const int64_t turn = k_warps * 8 * SKINNY_STEP_BYTES / type_bits(a->large.view.type);
    uint32_t tile[2] = {SKINNY_TILE, SKINNY_TILE};
    struct ready_rows rows[2] = {0};
    tile[large] *= launch->threads / 32 / k_warps;
    rows[small] = a->small;
    printf("\"tile\": [%u, %u], \"tiles\": [%u, %u], ", tile[AXIS_X], tile[AXIS_Y],
           launch->grid[large], launch->grid[small]);
    FIELD(*a, splits);
    FIELD(a->gate, tier);
    NUMBER("total", (int64_t)launch->grid[0] * launch->grid[1] * launch->grid[2]);
    NUMBER("k_per_split", (a->large.k + turn * a->splits - 1) / (turn * a->splits) * turn);
    NUMBER("is_fp8", a->instruction >= INSTRUCTION_E4M3_E4M3);
    print_panel(&a->panel);
    print_rows(rows);
    print_output(&a->epilogue.d);
}

static int print_launch(const struct launch *launch, void *context) {
    int *printed = context;
    if (launch->kernel == KERNEL_clear)
        return 0;
    const struct kernel_entry *kernel = &kernel_table[launch->kernel];
    printf("%s{", *printed ? ", " : "");
    FIELD(*launch, threads);
    FIELD(*launch, shared_bytes);
    printf("\"cluster\": [%u, %u], ", launch->cluster[0], launch->cluster[1]);
    FIELD(*launch, writes_results);
    if (kernel->source == SOURCE_wgmma || kernel->source == SOURCE_mma) {
        print_tiled(&launch->arguments.gemm, launch);
    } else if (launch->kernel == KERNEL_skinny) {
        print_skinny(&launch->arguments.skinny, launch);
    } else if (launch->kernel == KERNEL_pack) {
        print_panel(&launch->arguments.pack.panel);
        print_rows(launch->arguments.pack.rows);
    } else if (launch->kernel == KERNEL_finish) {
        FIELD(launch->arguments.finish.gate, tier);
        print_panel(&launch->arguments.finish.epilogue.panel);
    } else if (launch->kernel == KERNEL_reference) {
        FIELD(launch->arguments.reference.gate, tier);
        print_panel(&launch->arguments.reference.epilogue.panel);
    }
    printf("\"kernel\": \"%s\", \"grid\": [%u, %u, %u]}", kernel->name, launch->grid[0],
           launch->grid[1], launch->grid[2]);
    return ++*printed == MOST_LAUNCHES;
}

static enum family family_named(const char *name) {
    enum family family = FAMILY_COUNT - 1;
    while (family != FAMILY_NONE && strcmp(family_name(family), name) != 0)
        family--;
    return family;
}

int main(int argc, char **argv) {
    struct problem problem;
    struct objection why = {"it takes five arguments"};
    if (argc != 6 || !problem_parse(argv[5], &problem, &why) ||
        problem_check(&problem, true, &why) != VERDICT_VALID) {
        fprintf(stderr, "%s\n", why.text);
        return EXIT_FAILURE;
    }
    const struct device device = {
        .family = family_named(argv[1]),
        .sm_count = atoi(argv[2]),

    };
    const struct plan_limits limits = {.scratch_bytes = atoll(argv[3]), .rank = atoi(argv[4])};
    struct plan plan;
    if (!plan_problem(&problem, &device, limits, &plan)) {
        printf("null\n");
        return EXIT_SUCCESS;
    }
    printf("{");
    FIELD(plan, scratch_bytes);
    printf("\"why_slow\": \"%s\", \"launches\": [", plan.why_slow ? plan.why_slow : "");
    const int cut_short = for_each_launch(&plan, SCRATCH, print_launch, &(int){0});
    printf("], \"cut_short\": %d}\n", cut_short);
    return EXIT_SUCCESS;
}

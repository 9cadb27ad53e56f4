/* Takes each line of its input as far as it will go: parsed, printed, checked, routed and planned.
 */
#include "launches.h"
#include "problem_check.h"
#include "problem_line.h"
#include "rules.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A huge problem has too many launches to wait for. */
static int take_a_few(const struct launch *launch, void *taken) {
    assert(launch->grid[0] > 0);
    return ++*(int *)taken == 8;
}

static void plan_everywhere(const struct problem *problem) {
    static char scratch[1];
    for (enum family family = FAMILY_NONE + 1; family < FAMILY_COUNT; family++) {
        const struct device device = {.capability = 90, .sm_count = 132, .family = family};
        const struct plan_limits limits = {.scratch_bytes = 512 << 20};
        struct plan plan;
        assert(plan_problem(problem, &device, limits, &plan));
        assert(plan.scratch_bytes <= limits.scratch_bytes);
        for_each_launch(&plan, scratch, take_a_few, &(int){0});
    }
}

int main(void) {
    long lines = 0, parsed = 0, planned = 0;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) >= 0; lines++) {
        char *exact = strdup(line), printed[PROBLEM_LINE_BYTES];
        struct problem problem;
        struct objection why;
        if (problem_parse(exact, &problem, &why)) {
            parsed++;
            problem_print(&problem, printed);
            /* The rules see calls before anything has checked them. */
            for (const struct rule *rule = rules; rule < rules + rule_count; rule++)
                if (rule->screens(&problem) && rule->confirms)
                    rule->confirms(&problem);
            if (problem_check(&problem, true, &why) == VERDICT_VALID) {
                planned++;
                plan_everywhere(&problem);
            }
        }
        free(exact);
    }
    free(line);
    printf("lines=%ld parsed=%ld planned=%ld\n", lines, parsed, planned);
    return 0;
}

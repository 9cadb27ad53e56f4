/* Lets a Python test be all three paths of one rehearsal. It replaces all that A/B calls. */
#include "ab.h"
#include "ab_report.h"

#include "driver.h"
#include "run.h"
#include "settings.h"

#include <string.h>

enum path { CUBLAS, SHIM, REFERENCE };

/* Returns cuBLAS's status, or a run_result. */
typedef int path_function(enum path path);

static path_function *run_path;
static struct ab_record last_record;

const struct driver *driver(void) {
    static struct driver calls;
#define X(name, parameters)                                                                        \
    extern int name parameters;                                                                    \
    calls.name = name;
    FOR_EACH_REQUIRED_DRIVER_CALL(X)
    FOR_EACH_OPTIONAL_DRIVER_CALL(X)
#undef X
    return &calls;
}

const char *driver_error_name(int error) {
    const char *name;
    driver()->cuGetErrorName(error, &name);
    return name;
}

const struct settings *settings(void) {
    static const struct settings defaults;
    return &defaults;
}

bool run_query(const struct problem *problem, size_t *workspace_bytes, struct run_report *report) {
    *workspace_bytes = 0;
    strcpy(report->note, "there is no kernel");
    return problem->sm_count_target == 0;
}

enum run_result run_problem(const struct problem *problem, struct run_report *report) {
    (void)problem;
    strcpy(report->note, "a launch failed");
    return run_path(SHIM);
}

enum run_result run_reference(const struct problem *problem, struct run_report *report) {
    (void)problem;
    strcpy(report->note, "a launch failed");
    return run_path(REFERENCE);
}

bool ab_report(const struct ab_record *record, uint64_t problem_id) {
    last_record = *record;
    return problem_id;
}

static int forward(void *context) {
    (void)context;
    return run_path(CUBLAS);
}

/* Returns the record as JSON, or else why the line is no valid problem. */
const char *rig_compare(const char *line, void *address_of(const char *name), path_function *paths,
                        bool fatal, bool claimed, bool rescued) {
    static struct objection why;
    static char json[1024];
    struct problem problem;
    if (!problem_parse(line, &problem, &why))
        return why.text;
    problem.a.data = address_of("a");
    problem.b.data = address_of("b");
    problem.c.data = address_of("c");
    problem.d.data = address_of("d");
    problem.aux.data = address_of("aux");
    problem.bias.data = address_of("bias");
    problem.alpha.device = address_of("alpha");
    problem.a.scale.data = address_of("a_scale");
    problem.d.scale.data = address_of("d_scale");
    problem.d_out_scale.data = address_of("d_out_scale");
    problem.d_amax = address_of("d_amax");
    if (problem_check(&problem, true, &why) != VERDICT_VALID)
        return why.text;

    run_path = paths;
    ab_compare(&(struct ab_call){"rig", &problem, forward, .fatal = fatal, .claimed = claimed,
                                 .rescued = rescued});
    const struct ab_record *r = &last_record;
    snprintf(json, sizeof json,
             "{\"verdict\": \"%s\", \"received_wrong\": %d, \"elements\": %" PRId64
             ", \"unequal\": %" PRId64 ", \"too_far\": %" PRId64 ", \"largest_gap\": \"%.17g\", "
             "\"cublas_us\": %.1f, \"shim_us\": %.1f, \"detail\": \"%s\"}",
             verdict_name(r->verdict), r->received_wrong, r->elements, r->unequal, r->too_far,
             r->largest_gap, r->cublas_us, r->shim_us, r->detail);
    return json;
}

/* shim/run.h on the host. STAND_IN_SHIM=wrong: our kernels drop the last product. */
#include "ab_stand_ins.h"
#include "run.h"

#include <stdlib.h>
#include <string.h>

const struct device *run_device(void *stream) {
    (void)stream;
    static const struct device device = {.name = "Host GPU 0", .capability = 90};
    return &device;
}

bool run_query(const struct problem *problem, size_t *workspace_bytes, struct run_report *report) {
    *workspace_bytes = problem->workspace_bytes;
    *report = (struct run_report){FAMILY_SM90, "host", ""};
    return true;
}

enum run_result run_problem(const struct problem *problem, struct run_report *report) {
    *report = (struct run_report){FAMILY_SM90, "host", ""};
    host_gemm(problem, problem->k - (getenv("STAND_IN_SHIM") != NULL));
    stand_in_gpu.microseconds += 200;
    return RUN_DONE;
}

enum run_result run_reference(const struct problem *problem, struct run_report *report) {
    (void)report;
    host_gemm(problem, problem->k);
    return RUN_DONE;
}

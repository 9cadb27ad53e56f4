#include "run.h"

#include "driver.h"
#include "scratch.h"
#include "settings.h"
#include "text.h"

enum { WORKSPACE_ALIGNMENT = 256 };

const struct device *run_device(void *stream) {
    return gpu_device(stream);
}

static bool has_kernels(const struct device *device, struct run_report *report) {
    report->family = device ? device->family : FAMILY_NONE;
    report->kernels[0] = report->note[0] = '\0';
    if (!device)
        text_append(report->note, sizeof report->note, "there is no CUDA driver or GPU");
    else if (device->family == FAMILY_NONE)
        text_append(report->note, sizeof report->note, "we have no kernels for sm_%d", device->capability);
    return report->family != FAMILY_NONE;
}

struct progress {
    struct gpu *gpu; /* null: only name the kernels */
    void *stream;
    struct run_report *report;
    uint32_t named; /* a bit for each kernel */
    bool wrote_results;
};

static int take_launch(const struct launch *launch, void *context) {
    struct progress *progress = context;
    char *names = progress->report->kernels;
    if (launch->kernel != KERNEL_CLEAR && !(progress->named >> launch->kernel & 1))
        text_append(names, sizeof progress->report->kernels, "%s%s", *names ? "+" : "", kernel_table[launch->kernel].name);
    progress->named |= 1u << launch->kernel;
    const int error = progress->gpu ? gpu_launch(progress->gpu, launch, progress->stream) : 0;
    progress->wrote_results |= !error && launch->writes_results;
    return error;
}

bool run_query(const struct problem *problem, size_t *workspace_bytes, struct run_report *report) {
    const struct device *device = gpu_device(problem->stream);
    if (!has_kernels(device, report))
        return false;
    struct plan plan;
    plan_problem(problem, device, (struct plan_limits){.scratch_bytes = settings()->scratch_bytes}, &plan);
    *workspace_bytes = plan.scratch_bytes <= problem->workspace_bytes ? plan.scratch_bytes : 0;
    for_each_launch(&plan, NULL, take_launch, &(struct progress){.report = report});
    return true;
}

/* Plans for the most scratch that we can get: the caller's workspace, or else memory of our own. */
static struct scratch plan_with_scratch(const struct problem *problem, const struct gpu *gpu,
                                        struct plan_limits limits, struct plan *plan) {
    const size_t skipped = -(uintptr_t)problem->workspace % WORKSPACE_ALIGNMENT;
    const bool has_workspace = problem->workspace && problem->workspace_bytes > skipped;
    const size_t workspace_bytes = has_workspace ? problem->workspace_bytes - skipped : 0;
    for (;;) {
        if (limits.scratch_bytes < workspace_bytes)
            limits.scratch_bytes = workspace_bytes;
        plan_problem(problem, gpu->device, limits, plan);
        struct scratch scratch = {has_workspace ? (char *)problem->workspace + skipped : NULL, false};
        if (plan->scratch_bytes <= workspace_bytes || scratch_take(gpu, problem->stream, plan->scratch_bytes, &scratch))
            return scratch;
        limits.scratch_bytes = plan->scratch_bytes / 2;
    }
}

static enum run_result run(const struct problem *problem, struct plan_limits limits, struct run_report *report) {
    if (!has_kernels(gpu_device(problem->stream), report))
        return RUN_DECLINED;
    struct visit visit;
    struct progress progress = {.stream = problem->stream, .report = report};
    int error = gpu_enter(problem->stream, &visit);
    if (!error) {
        struct plan plan;
        const struct scratch scratch = plan_with_scratch(problem, visit.gpu, limits, &plan);
        progress.gpu = visit.gpu;
        error = for_each_launch(&plan, scratch.data, take_launch, &progress);
        scratch_return(&scratch, problem->stream);
        gpu_leave(&visit);
        if (!error && plan.why_slow)
            text_append(report->note, sizeof report->note, "slow: %s", plan.why_slow);
    }
    if (!error)
        return RUN_DONE;
    text_append(report->note, sizeof report->note, "the driver gave %s", driver_error_name(error));
    return progress.wrote_results ? RUN_FAILED : RUN_DECLINED;
}

enum run_result run_problem(const struct problem *problem, struct run_report *report) {
    return run(problem, (struct plan_limits){.scratch_bytes = settings()->scratch_bytes}, report);
}

enum run_result run_reference(const struct problem *problem, struct run_report *report) {
    return run(problem, (struct plan_limits){.reference_only = true}, report);
}

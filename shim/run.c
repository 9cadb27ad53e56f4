#include "run.h"

#include "driver.h"
#include "scratch.h"
#include "self_test.h"
#include "settings.h"
#include "text.h"

enum { WORKSPACE_ALIGNMENT = 256 };

const struct device *run_device(void *stream) {
    return gpu_device(stream);
}

/* One call's dealings with the GPU. */
struct job {
    const struct problem *problem;
    struct run_report *report;
    struct visit visit;
    struct device device; /* with the family in use */
    bool is_query;
    uint64_t named; /* a bit for each kernel that the report has */
    bool wrote_results;
};

_Static_assert(KERNEL_COUNT <= 64, "`named` has a bit for each");

#define NOTE(job, ...) text_append((job)->report->note, sizeof(job)->report->note, __VA_ARGS__)

static void note_driver_error(struct job *job, int error) {
    const int version = job->device.driver_version;
    if (is_image_error(error))
        NOTE(job,
             "no kernels in this build load on sm_%d with a CUDA %d.%d driver (%s); build with a "
             "toolkit that suits both",
             job->device.capability, version / 1000, version % 1000 / 10, driver_error_name(error));
    else
        NOTE(job, "the driver gave %s", driver_error_name(error));
}

/* Settles on the family. If this succeeds for a job that is no query, gpu_leave() must follow. */
static bool begin(struct job *job) {
    *job->report = (struct run_report){.family = FAMILY_NONE};
    int error = driver() ? gpu_enter(job->problem->stream, !job->is_query, &job->visit)
                         : DRIVER_INVALID_CONTEXT;
    const struct device *device = error ? gpu_device(job->problem->stream) : job->visit.gpu->device;
    if (!device) {
        NOTE(job, "there is no CUDA driver or GPU");
        return false;
    }
    job->device = *device;
    if (!error) {
        job->device.family = gpu_usable_family(job->visit.gpu, job->device.family, &error);
        if (job->is_query || job->device.family == FAMILY_NONE)
            gpu_leave(&job->visit);
    } else if (!job->is_query || error != DRIVER_INVALID_CONTEXT) {
        /* A query on a thread with no context is answered on trust. */
        job->device.family = FAMILY_NONE;
    }
    job->report->family = job->device.family;
    if (job->device.family == FAMILY_NONE)
        note_driver_error(job, error);
    return job->device.family != FAMILY_NONE;
}

/* Not text_append(): printf is slow for something done on every call. */
static void name_kernel(struct run_report *report, const char *name) {
    char *names = report->kernels;
    const size_t used = strlen(names);
    if (used + strlen("+") + strlen(name) < sizeof report->kernels)
        stpcpy(stpcpy(names + used, used ? "+" : ""), name);
}

static int take_launch(const struct launch *launch, void *context) {
    struct job *job = context;
    if (!(job->named >> launch->kernel & 1))
        name_kernel(job->report, kernel_table[launch->kernel].name);
    job->named |= UINT64_C(1) << launch->kernel;
    const int error = job->is_query ? 0
                                    : gpu_launch(job->visit.gpu, job->device.family, launch,
                                                 job->problem->stream);
    job->wrote_results |= !error && launch->writes_results;
    return error;
}

bool run_query(const struct problem *problem, size_t *workspace_bytes, struct run_report *report) {
    struct job job = {problem, report, .is_query = true};
    if (!begin(&job))
        return false;
    struct plan plan;
    plan_problem(problem, &job.device,
                 (struct plan_limits){.scratch_bytes = settings()->scratch_bytes}, &plan);
    *workspace_bytes = plan.scratch_bytes <= problem->workspace_bytes ? plan.scratch_bytes : 0;
    for_each_launch(&plan, NULL, take_launch, &job);
    return true;
}

/* Steps down through the families, and at last to the reference kernel, until the plan's main loop
 * has passed its self-test. */
static void plan_soundly(struct job *job, struct plan_limits limits, struct plan *plan) {
    for (;;) {
        plan_problem(job->problem, &job->device, limits, plan);
        const char *doubt = self_test(job->visit.gpu, &job->device, job->problem, plan);
        if (!doubt)
            return;
        if (!*job->report->note)
            NOTE(job, "%s's %s %s; ", family_name(job->device.family),
                 kernel_table[plan->passes[0].tiling.kernel].name, doubt);
        int error = 0;
        const enum family next =
            gpu_usable_family(job->visit.gpu, traits_of(job->device.family).fallback, &error);
        limits.reference_only = next == FAMILY_NONE;
        if (next != FAMILY_NONE)
            job->report->family = job->device.family = next;
    }
}

/* Plans for the most scratch that we can get: the caller's workspace, or else memory of our own. */
static struct scratch plan_with_scratch(struct job *job, struct plan_limits limits,
                                        struct plan *plan) {
    const struct problem *problem = job->problem;
    const size_t skipped = -(uintptr_t)problem->workspace % WORKSPACE_ALIGNMENT;
    const bool has_workspace = problem->workspace && problem->workspace_bytes > skipped;
    const size_t workspace_bytes = has_workspace ? problem->workspace_bytes - skipped : 0;
    for (;;) {
        if (limits.scratch_bytes < workspace_bytes)
            limits.scratch_bytes = workspace_bytes;
        plan_soundly(job, limits, plan);
        struct scratch scratch = {has_workspace ? (char *)problem->workspace + skipped : NULL,
                                  false};
        if (plan->scratch_bytes <= workspace_bytes ||
            scratch_take(job->visit.gpu, problem->stream, plan->scratch_bytes, &scratch))
            return scratch;
        limits.scratch_bytes = plan->scratch_bytes / 2;
    }
}

static bool uses_model(const struct job *job, const struct plan *plan) {
    return settings()->family == FAMILY_SM120 && job->device.family == FAMILY_SM120 &&
           plan->pass_count > 0 && plan->passes[0].instruction >= INSTRUCTION_E4M3_E4M3;
}

static enum run_result run(const struct problem *problem, struct plan_limits limits,
                           struct run_report *report) {
    struct job job = {.problem = problem, .report = report};
    if (!begin(&job))
        return RUN_DECLINED;
    struct plan plan;
    const struct scratch scratch = plan_with_scratch(&job, limits, &plan);
    const int error = for_each_launch(&plan, scratch.data, take_launch, &job);
    scratch_return(&scratch, problem->stream);
    gpu_leave(&job.visit);

    if (error)
        note_driver_error(&job, error);
    else if (plan.why_slow)
        NOTE(&job, "slow: %s", plan.why_slow);
    else if (uses_model(&job, &plan))
        NOTE(&job, "the block-scaled instruction is a software model");
    else if (*report->note)
        NOTE(&job, "the next kernel down ran");
    return !error ? RUN_DONE : job.wrote_results ? RUN_FAILED : RUN_DECLINED;
}

enum run_result run_problem(const struct problem *problem, struct run_report *report) {
    return run(problem, (struct plan_limits){.scratch_bytes = settings()->scratch_bytes}, report);
}

enum run_result run_reference(const struct problem *problem, struct run_report *report) {
    return run(problem, (struct plan_limits){.reference_only = true}, report);
}

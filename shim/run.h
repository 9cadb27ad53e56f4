/* Runs a problem on our kernels. This is all that the entry points know of the GPU side. */
#pragma once

#include "device.h"
#include "problem.h"

enum run_result {
    RUN_DONE,     /* the work is on the stream */
    RUN_DECLINED, /* nothing was launched and D is untouched: the call may still go to cuBLAS */
    RUN_FAILED,   /* a launch failed after others had been made */
};

struct run_report {
    enum family family;
    char kernels[160]; /* the launches, joined by '+' */
    char note[160];    /* why it did not run, or why it ran slowly; else empty */
};

/* The GPU that work on `stream` would run on, or null if there is no driver or GPU. */
const struct device *run_device(void *stream);

/* The problems below have passed problem_check(). */

/* Whether run_problem() has kernels for this GPU, and if so how much of a workspace of at most
 * problem->workspace_bytes it would use. It reads through no pointer and launches nothing. */
bool run_query(const struct problem *problem, size_t *workspace_bytes, struct run_report *report);

enum run_result run_problem(const struct problem *problem, struct run_report *report);

/* The same on the reference kernel alone: slow, summed in FP64, and with no scratch memory. */
enum run_result run_reference(const struct problem *problem, struct run_report *report);

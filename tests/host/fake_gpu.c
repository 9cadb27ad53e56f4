/* In place of the kernels and of A/B, so that routing can be tested with no GPU.
 *
 * FAKE_CAPABILITY: the GPU's; 0 for no GPU. FAKE_RUN: "decline" or "fail". */
#include "ab.h"
#include "run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WANTED_WORKSPACE = 4096 };

const struct device *run_device(void *stream) {
    (void)stream;
    static __thread struct device device = {.name = "Fake GPU"};
    const char *capability = getenv("FAKE_CAPABILITY");
    device.capability = capability ? atoi(capability) : 90;
    return device.capability ? &device : NULL;
}

static bool told_to(const char *what) {
    const char *order = getenv("FAKE_RUN");
    return order && strcmp(order, what) == 0;
}

bool run_query(const struct problem *problem, size_t *workspace_bytes, struct run_report *report) {
    errno = EDOM;
    if (!run_device(problem->stream) || told_to("decline")) {
        strcpy(report->note, "the fake declines");
        return false;
    }
    *report = (struct run_report){.family = FAMILY_SM90};
    snprintf(report->kernels, sizeof report->kernels, "fake-on-stream-%zu",
             (size_t)problem->stream);
    *workspace_bytes = problem->workspace_bytes < WANTED_WORKSPACE ? 0 : WANTED_WORKSPACE;
    return true;
}

/* D is host memory in these tests, and whoever runs a call signs it. */
enum run_result run_problem(const struct problem *problem, struct run_report *report) {
    size_t workspace_bytes;
    if (!run_query(problem, &workspace_bytes, report))
        return RUN_DECLINED;
    memcpy(problem->d.data, "shim", sizeof "shim");
    return told_to("fail") ? RUN_FAILED : RUN_DONE;
}

void ab_compare(const struct ab_call *call) {
    fprintf(stderr, "fake: ab=compare rule=%s fatal=%d claimed=%d rescued=%d fast=%d cublas=%d\n",
            call->rule ? call->rule : "none", call->fatal, call->claimed, call->rescued, call->fast,
            call->fatal ? -1 : call->forward(call->context));
}

void ab_skip(const char *entry, const struct problem *problem, const char *why) {
    fprintf(stderr, "fake: ab=skip call=%s decoded=%d why=\"%s\"\n", entry, problem != NULL, why);
}

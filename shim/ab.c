#include "ab.h"

#include "ab_difference.h"
#include "ab_dump.h"
#include "ab_report.h"
#include "cublas_abi.h"
#include "driver.h"
#include "gpu.h"
#include "run.h"
#include "text.h"

enum path { PATH_CUBLAS, PATH_SHIM, PATH_REFERENCE };

struct rehearsal {
    const struct ab_call *call;
    struct ab_stream stream;
    void *start, *end;     /* events */
    struct outputs live;   /* the program's own buffers */
    struct outputs before; /* what they held */
    struct ab_results results;
    int cublas_status;
    struct run_report report;
    struct bound bound;
    struct ab_record record;
    int64_t wrong_entry;
};

/* ---- Running the paths ---- */

static bool launch(struct rehearsal *r, enum path path) {
    if (path == PATH_CUBLAS) {
        r->cublas_status = r->call->forward(r->call->context);
        return r->cublas_status == STATUS_SUCCESS;
    }
    const enum run_result result = path == PATH_SHIM ? run_problem(r->call->problem, &r->report)
                                                     : run_reference(r->call->problem, &r->report);
    if (result != RUN_DONE)
        r->stream.failure = r->report.note;
    return result == RUN_DONE;
}

/* Leaves the program's buffers as they were, and the result in `kept`, unless that is null.
 * Returns the microseconds that the path took, or 0 if it did not run. */
static double run_once(struct rehearsal *r, enum path path, const struct outputs *kept) {
    const struct driver *cuda = driver();
    struct ab_stream *stream = &r->stream;
    if (stream->failure || !ab_check(stream, cuda->cuEventRecord(r->start, stream->handle)))
        return 0;
    const bool ran = launch(r, path);
    ab_check(stream, cuda->cuEventRecord(r->end, stream->handle));
    if (ran && kept)
        outputs_copy(stream, kept, &r->live);
    outputs_copy(stream, &r->live, &r->before);

    float milliseconds = 0;
    ab_check(stream, cuda->cuStreamSynchronize(stream->handle));
    ab_check(stream, cuda->cuEventElapsedTime(&milliseconds, r->start, r->end));
    return ran ? 1000.0 * milliseconds : 0;
}

/* The first run may have to load its kernels, so there is a second for the time. */
static double run_twice(struct rehearsal *r, enum path path, struct outputs *kept) {
    if (r->stream.failure || !outputs_allocate(kept, &r->stream, &r->live))
        return 0;
    const double first = run_once(r, path, kept);
    if (r->cublas_status != STATUS_SUCCESS) {
        outputs_free(kept, &r->stream);
        return 0;
    }
    const double second = run_once(r, path, NULL);
    r->cublas_status = STATUS_SUCCESS; /* the result that is judged is the first */
    return second > 0 && second < first ? second : first;
}

/* ---- Judging ---- */

static void keep_counts(struct ab_record *record, const struct difference *difference) {
    record->elements = difference->elements;
    record->unequal = difference->unequal;
    record->too_far = difference->too_far;
    record->largest_gap = difference->largest;
}

static void describe(struct rehearsal *r, const struct difference *difference, const char *x_from,
                     const char *y_from) {
    static const char *const names[OUTPUT_COUNT] = {"D", "aux", "bias gradient", "amax",
                                                    "aux amax"};
    const struct example *e = &difference->worst;
    char *detail = r->record.detail;
    const size_t size = sizeof r->record.detail;
    text_append(detail, size, "%s%s[%" PRId64 ", %" PRId64 "]", *detail ? "; " : "",
                names[e->output], e->at.row, e->at.column);
    if (r->call->problem->batch > 1)
        text_append(detail, size, " of batch entry %" PRId64, e->at.entry);
    text_append(detail, size, " is %.10g from %s and %.10g from %s", e->x, x_from, e->y, y_from);
    r->wrong_entry = e->at.entry;
}

static struct difference check_by_reference(struct rehearsal *r, const struct outputs *result,
                                            const char *from) {
    const struct difference difference = find_difference(&r->bound, result, &r->results.reference);
    if (difference.too_far)
        describe(r, &difference, from, "the reference");
    return difference;
}

static bool run_the_reference(struct rehearsal *r) {
    if (!r->stream.failure && outputs_allocate(&r->results.reference, &r->stream, &r->live))
        run_once(r, PATH_REFERENCE, &r->results.reference);
    return !r->stream.failure;
}

static enum ab_verdict judge_shim_alone(struct rehearsal *r) {
    if (!r->call->fatal)
        text_append(r->record.detail, sizeof r->record.detail, "cuBLAS returned %s",
                    status_name(r->cublas_status) ?: "an unknown status");
    if (!run_the_reference(r))
        return AB_NOT_COMPARED;
    const struct difference ours = check_by_reference(r, &r->results.shim, "the shim");
    keep_counts(&r->record, &ours);
    return r->stream.failure ? AB_NOT_COMPARED
           : ours.too_far    ? AB_SHIM_WRONG
           : r->call->fatal  ? AB_CUBLAS_NOT_TRIED
                             : AB_CUBLAS_REFUSED;
}

static enum ab_verdict judge_both(struct rehearsal *r) {
    const struct difference between =
        find_difference(&r->bound, &r->results.cublas, &r->results.shim);
    keep_counts(&r->record, &between);
    if (r->stream.failure)
        return AB_NOT_COMPARED;
    if (!between.too_far)
        return AB_AGREE;

    if (run_the_reference(r)) {
        const bool theirs = check_by_reference(r, &r->results.cublas, "cuBLAS").too_far;
        const bool ours = check_by_reference(r, &r->results.shim, "the shim").too_far;
        if (!r->stream.failure)
            return ours ? (theirs ? AB_BOTH_WRONG : AB_SHIM_WRONG)
                        : (theirs ? AB_CUBLAS_WRONG : AB_AGREE);
    }
    r->record.detail[0] = '\0';
    describe(r, &between, "cuBLAS", "the shim");
    return AB_UNSETTLED;
}

static void judge(struct rehearsal *r) {
    const struct ab_call *call = r->call;
    struct ab_record *record = &r->record;
    const bool has_cublas_result = !call->fatal && r->cublas_status == STATUS_SUCCESS;
    record->verdict = has_cublas_result ? judge_both(r) : judge_shim_alone(r);
    record->from_shim = call->claimed || (call->rescued && is_refusal(r->cublas_status));
    record->fast_differs = call->fast && !record->from_shim;
    record->received_wrong =
        record->verdict == AB_BOTH_WRONG || record->verdict == AB_UNSETTLED ||
        record->verdict == (record->from_shim ? AB_SHIM_WRONG : AB_CUBLAS_WRONG);

    if (record->verdict == AB_AGREE)
        record->too_far = 0; /* the two may lie on either side of the reference */
    if (record->verdict == AB_NOT_COMPARED) {
        record->elements = 0;
        record->detail[0] = '\0';
    }
    if (r->stream.failure)
        text_append(record->detail, sizeof record->detail, "%s%s",
                    *record->detail ? "; the reference did not run: " : "", r->stream.failure);
}

/* ---- The whole rehearsal ---- */

static void start_record(struct ab_record *record, const char *entry,
                         const struct problem *problem) {
    *record = (struct ab_record){.verdict = AB_NOT_COMPARED, .calls = 1};
    snprintf(record->call, sizeof record->call, "%s", entry);
    if (problem)
        problem_print(problem, record->problem);
}

static void rehearse(const struct ab_call *call) {
    const struct driver *cuda = driver();
    const struct problem *problem = call->problem;
    struct rehearsal r = {
        .call = call, .stream.handle = problem->stream, .live = outputs_of(problem)};
    start_record(&r.record, call->entry, problem);
    snprintf(r.record.rule, sizeof r.record.rule, "%s", call->rule ? call->rule : "");
    bound_start(&r.bound, &r.stream, problem);

    if (ab_check(&r.stream, cuda->cuEventCreate(&r.start, 0)) &&
        ab_check(&r.stream, cuda->cuEventCreate(&r.end, 0)) &&
        outputs_allocate(&r.before, &r.stream, &r.live))
        outputs_copy(&r.stream, &r.before, &r.live);
    r.record.shim_us = run_twice(&r, PATH_SHIM, &r.results.shim);
    if (!call->fatal)
        r.record.cublas_us = run_twice(&r, PATH_CUBLAS, &r.results.cublas);
    judge(&r);
    if (ab_report(&r.record, problem_hash(problem)) && is_disagreement(r.record.verdict))
        ab_dump(problem, &r.results, r.wrong_entry, &r.record);

    bound_finish(&r.bound);
    outputs_free(&r.before, &r.stream);
    outputs_free(&r.results.shim, &r.stream);
    outputs_free(&r.results.cublas, &r.stream);
    outputs_free(&r.results.reference, &r.stream);
    cuda->cuStreamSynchronize(problem->stream); /* gives that memory back to the program */
    if (r.start)
        cuda->cuEventDestroy_v2(r.start);
    if (r.end)
        cuda->cuEventDestroy_v2(r.end);
}

static bool lines_start_on_bytes(const struct problem *problem) {
    const struct matrix *d = &problem->d;
    return type_bits(d->type) >= 8 ||
           (d->ld % 2 == 0 && (problem->batch == 1 || d->stride % 2 == 0));
}

/* Why the call cannot be compared, or null. */
static const char *obstacle(const struct problem *problem, struct run_report *report) {
    size_t workspace_bytes;
    int capture;
    if (problem->m == 0 || problem->n == 0 || problem->batch == 0)
        return "D has no elements";
    if (!lines_start_on_bytes(problem))
        return "the rows or columns of D share bytes";
    /* The legacy stream answers with an error while a stream that it would wait for is captured. */
    if (driver()->cuStreamIsCapturing(problem->stream, &capture) != DRIVER_SUCCESS ||
        capture != DRIVER_CAPTURE_STATUS_NONE)
        return "the stream is in a graph capture";
    return run_query(problem, &workspace_bytes, report) ? NULL : report->note;
}

void ab_compare(const struct ab_call *call) {
    const struct driver *cuda = driver();
    const struct problem *problem = call->problem;
    if (!cuda || !cuda->cuMemAllocAsync)
        return ab_skip(call->entry, problem, "A/B needs a driver for CUDA 11.2 or later");

    struct visit visit;
    const int error = gpu_enter(problem->stream, true, &visit);
    if (error)
        return ab_skip(call->entry, problem, driver_error_name(error));
    struct run_report report = {0};
    const char *why = obstacle(problem, &report);
    if (why)
        ab_skip(call->entry, problem, why);
    else
        rehearse(call);
    gpu_leave(&visit);
}

void ab_skip(const char *entry, const struct problem *problem, const char *why) {
    struct ab_record record;
    start_record(&record, entry, problem);
    snprintf(record.detail, sizeof record.detail, "%s", why);
    ab_report(&record, problem ? problem_hash(problem) : 0);
}

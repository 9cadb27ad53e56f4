#include "route.h"

#include "ab.h"
#include "log_calls.h"
#include "run.h"

#include <string.h>

/* What a full look at a call has shown. */
struct findings {
    bool decoded, runnable;
    struct objection objection; /* why it is not runnable */
    const struct device *device;
    const struct rule *rule;
    struct run_report report;
};

static const struct rule *rule_in_mode(const struct call *call, enum mode mode,
                                       const struct device *device) {
    const struct circumstances now = {mode, call->target->library->release,
                                      device ? device->capability : 0, call->methods->lt};
    return rule_claiming(call->problem, &now);
}

static bool is_fatal(const struct rule *rule) {
    return rule && rule->kind == RULE_FATAL;
}

static void examine(struct call *call, struct findings *found) {
    found->decoded = call->methods->decode(call, &found->objection);
    found->runnable = found->decoded && problem_check(call->problem, !call->methods->is_query,
                                                      &found->objection) == VERDICT_VALID;
    found->device = run_device(call->problem->stream);
    found->rule = rule_in_mode(call, settings()->mode, found->device);
    log_library(call->target->library, found->device);
}

/* Why we take the call without asking cuBLAS; null if we do not. */
static const char *claim(const struct call *call, const struct rule *rule) {
    const enum mode mode = settings()->mode;
    if (mode == MODE_NATIVE)
        return NULL;
    /* Where it is safe to ask, a query gets cuBLAS's own algorithms. The matmul is still ours, and
     * then has one of them to fall back on. */
    if (rule && (is_fatal(rule) || !call->methods->is_query))
        return rule->reason;
    if (call->has_token)
        return "cuBLAS had no algorithm";
    return mode == MODE_FORCE && !call->methods->is_query ? "TCSHIM_MODE is force" : NULL;
}

static int forward_for_ab(void *call) {
    return ((struct call *)call)->methods->forward(call);
}

static void rehearse(struct call *call, const struct findings *found) {
    if (!found->runnable) {
        ab_skip(call->target->name, found->decoded ? call->problem : NULL, found->objection.text);
        return;
    }
    ab_compare(&(struct ab_call){
        .entry = call->target->name,
        .problem = call->problem,
        .forward = forward_for_ab,
        .context = call,
        .rule = found->rule ? found->rule->name : NULL,
        .fatal = is_fatal(found->rule),
        .claimed = claim(call, found->rule),
        .rescued = settings()->mode != MODE_NATIVE,
        .fast = rule_in_mode(call, MODE_FAST, found->device),
    });
}

/* Either the call becomes ours, or nothing has happened and the record's note says why. */
static void try_ours(struct call *call, struct findings *found, struct call_record *record) {
    if (!found->runnable) {
        record->note = found->objection.text;
        return;
    }
    enum run_result result = RUN_DECLINED;
    if (!call->methods->is_query)
        result = run_problem(call->problem, &found->report);
    else if (run_query(call->problem, &call->workspace_needed, &found->report))
        result = RUN_DONE;

    record->note = found->report.note;
    if (result == RUN_DECLINED)
        return;
    call->is_ours = true;
    record->report = &found->report;
    record->status = result == RUN_DONE ? STATUS_SUCCESS : STATUS_EXECUTION_FAILED;
}

/* False if the call is to have nothing to do with the memory of refusals. A/B asks every time. */
static bool pose(const struct call *call, const struct findings *found, struct question *question) {
    if (!found->runnable || !call->methods->list_particulars || settings()->ab)
        return false;
    question_init(question, call->target, found->device, call->problem);
    call->methods->list_particulars(call, &question->particulars);
    return true;
}

static void note_refusal(struct call_record *record, int status) {
    record->reason = "cuBLAS refused it";
    record->refusal = status;
}

/* True if cuBLAS has refused this very call before, so that our kernels have been tried. */
static bool rescue_unasked(struct call *call, struct findings *found, struct call_record *record) {
    struct question question;
    if (call->target->answer || !refusal_is_possible(call->target->library, call->problem) ||
        !pose(call, found, &question))
        return false;
    const int refusal = refusal_recall(&question);
    if (refusal == STATUS_SUCCESS)
        return false;
    note_refusal(record, refusal);
    try_ours(call, found, record);
    return true;
}

static void rescue(struct call *call, struct findings *found, struct call_record *record) {
    note_refusal(record, record->status);
    if (settings()->mode == MODE_NATIVE)
        record->note = "TCSHIM_MODE is native";
    else if (found->runnable && call->methods->has_other_algorithm &&
             call->methods->has_other_algorithm(call, found->device))
        record->note = "the caller chose the algorithm, and cuBLAS has another";
    else
        try_ours(call, found, record);

    struct question question;
    if (record->status == STATUS_SUCCESS && is_refusal(record->refusal) &&
        pose(call, found, &question))
        refusal_remember(&question, record->refusal);
}

int route(struct call *call) {
    struct problem problem;
    memset(&problem, 0, sizeof problem); /* the padding too: questions are compared as bytes */
    call->problem = &problem;
    struct findings found = {0};
    examine(call, &found);
    struct call_record record = {
        .entry = call->target->name,
        .problem = call->problem,
        .reason = call->target->answer ? NULL : claim(call, found.rule),
    };
    const bool claimed = record.reason;

    if (settings()->ab && !call->methods->is_query)
        rehearse(call, &found);
    if (claimed) {
        record.rule = found.rule ? found.rule->name : NULL;
        try_ours(call, &found, &record);
    }
    const bool tried = claimed || rescue_unasked(call, &found, &record);
    if (!call->is_ours) {
        record.status = call->methods->forward(call);
        /* A query for a call that a rule will claim may fail in any way. */
        if (!tried &&
            (is_refusal(record.status) || (found.rule && record.status != STATUS_SUCCESS)))
            rescue(call, &found, &record);
    }

    log_call(&record, call->methods->is_query);
    call->problem = NULL;
    return record.status;
}

/* The calls that we take without asking cuBLAS: those that it gets wrong, dies on or runs slowly.
 * Refusals need no rule. The tcshim command links the table too. */
#pragma once

#include "problem.h"
#include "settings.h"

#define CUBLAS_RELEASE(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))

enum rule_kind {
    RULE_WRONG, /* cuBLAS gives a wrong result, or fails on a valid call */
    RULE_FATAL, /* cuBLAS may crash or hang, so A/B must not try it */
    RULE_SLOW,  /* applies in fast mode only */
};

/* From `from` up to but not including `below`. A zero leaves that end open. */
struct range {
    int from, below;
};

typedef bool problem_test(const struct problem *problem);

struct rule {
    const char *name;
    enum rule_kind kind;
    struct range releases;     /* of cuBLAS, as CUBLAS_RELEASE() */
    struct range capabilities; /* as in struct device */
    bool lt_only;              /* the defect is not reached through cublasGemmEx and its kin */
    bool reproduced;           /* we have seen it happen */

    /* A rule claims what passes both tests. `screens` runs on every call, so it is quick and reads
     * only the outline: m, n, k, compute, scalar_type, epilogue, the bias stride, each matrix's
     * data and ld, A's op, and the types of A, B and D. In cuBLASLt, INT32 scalars add alpha and
     * beta; other scalars with an A of 8 bits or fewer add the scale modes of A and B and C's scale
     * pointer. */
    problem_test *screens;
    problem_test *confirms; /* sees the whole problem; may be null */

    const char *reason;
    const char *source;
};

/* In order of precedence. */
extern const struct rule rules[];
extern const int rule_count;

struct circumstances {
    enum mode mode;
    int release;    /* of cuBLAS */
    int capability; /* not read by rules_in_play() */
    bool lt;        /* the call came through cuBLASLt */
};

/* The first rule that is on, given the circumstances and TCSHIM_RULES, and claims the problem; or
 * null. The mode only decides whether speed rules count: in native mode this still says what is
 * known to be wrong. */
const struct rule *rule_claiming(const struct problem *problem, const struct circumstances *now);

/* The rules that apply on some GPU: bit i stands for rules[i]. */
uint64_t rules_in_play(const struct circumstances *now);

/* False if none of those rules could claim a problem with this outline. */
bool rules_suspect(uint64_t in_play, const struct problem *outline);

/* Calls `warn` with a message for each item of TCSHIM_RULES that means nothing. */
void rules_check_setting(void (*warn)(const char *message));

#include "ab.h"

void ab_compare(const struct ab_call *call) {
    ab_skip(call->entry, call->problem, "A/B is not built yet");
}

void ab_skip(const char *entry, const struct problem *problem, const char *why) {
    (void)entry, (void)problem, (void)why;
}

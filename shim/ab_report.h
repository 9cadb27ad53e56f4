/* Tells of A/B's findings: in the log and to the tcshim command at once, and in a table at exit. */
#pragma once

#include "ab_record.h"

/* `problem_id` is equal for calls of one problem. True if this is its first with that verdict. */
bool ab_report(const struct ab_record *record, uint64_t problem_id);

/* What the log says of libraries and calls, as TCSHIM_LOG asks. docs/settings.md has the format. */
#pragma once

#include "cublas.h"
#include "run.h"

struct call_record {
    const char *entry;
    const struct problem *problem;
    const struct run_report *report;  /* null if cuBLAS had the call */
    int status;                       /* what the caller got */
    int refusal;                      /* what cuBLAS said first, if it refused */
    const char *rule, *reason, *note; /* each may be null */
};

/* Names a library the first time that it is seen, before any other line. `device` may be null. */
void log_library(const struct cublas *library, const struct device *device);
bool log_knows_library(const struct cublas *library);

/* A query, such as the heuristic, is not counted as a call. */
void log_call(const struct call_record *record, bool is_query);

/* Counts a call that cuBLAS ran and that needs no line. */
void log_forwarded(void);

/* What the log says of libraries and calls, as TCSHIM_LOG asks: see docs/log-format.md. */
#pragma once

#include "cublas.h"
#include "hot.h"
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
void log_library(struct cublas *library, const struct device *device);

/* A query, such as the heuristic, is not counted as a call. */
void log_call(const struct call_record *record, bool is_query);

/* For log_forwarded() alone: a counter that no other thread writes, or else the way without one. */
extern __thread atomic_ullong *log_own_counter __attribute__((tls_model("initial-exec")));
void log_forwarded_without_counter(void);

/* Counts a call that cuBLAS ran and that needs no line. */
static inline void log_forwarded(void) {
    atomic_ullong *counter = log_own_counter;
    if (UNLIKELY(!counter))
        log_forwarded_without_counter();
    else
        atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                              memory_order_relaxed);
}

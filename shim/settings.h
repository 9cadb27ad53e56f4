/* The TCSHIM_ environment variables, read once, on first use. Setuid programs ignore them. */
#pragma once

#include "device.h"

#include <stdbool.h>
#include <stddef.h>

enum mode { MODE_AUTO, MODE_FAST, MODE_FORCE, MODE_NATIVE };
enum log_level { LOG_OFF, LOG_ROUTE, LOG_CALL };

enum { MAX_SETTINGS_WARNINGS = 8 };

struct settings {
    enum mode mode;
    enum log_level log;
    const char *log_file; /* null: stderr */
    const char *rules;    /* never null */
    bool ab;
    const char *ab_dump;    /* a folder; null: save nothing */
    const char *ab_results; /* a file for the verdicts, which the tcshim command reads; or null */
    bool hook_dlsym;
    size_t scratch_bytes;
    /* In the test library alone; else FAMILY_NONE. */
    enum family family;        /* TCSHIM_ARCH */
    enum family faulty_family; /* TCSHIM_FAULT: its main loop drops the end of k */

    /* Kept for the log to print at the first GEMM call: a process that makes none stays silent. */
    int warning_count;
    char warnings[MAX_SETTINGS_WARNINGS][320];
};

const struct settings *settings(void);

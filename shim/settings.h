/* The TCSHIM_ environment variables, read once, on first use. */
#pragma once

#include "device.h"

#include <stdbool.h>
#include <stddef.h>

enum mode { MODE_AUTO, MODE_FAST, MODE_FORCE, MODE_NATIVE };
enum log_level { LOG_OFF, LOG_ROUTE, LOG_CALL };

struct settings {
    enum mode mode;
    enum log_level log;
    const char *log_file; /* null: stderr */
    const char *rules;
    bool hook_dlsym;
    size_t scratch_bytes;
    enum family family; /* TCSHIM_ARCH, in the test library alone; else FAMILY_NONE */
};

const struct settings *settings(void);

/* The child process in which replay and doctor call cuBLAS, and the messages that it exchanges with
 * them over the socket that is its standard input. */
#pragma once

#include "../shim/problem.h"

#include <limits.h>

struct library {
    char path[PATH_MAX]; /* empty: not loaded */
    int version[3];
};

/* Its first message. */
struct greeting {
    struct library cublas, lt;
    char gpu[96];
    int capability, driver_version;
    char failure[512]; /* why it can make no calls; else empty */
};

struct request {
    char call[48]; /* the entry point in the log line */
    struct problem problem;
};

struct reply {
    int status;        /* of the call, if it was made */
    bool gpu_faulted;  /* the worker ends after saying so */
    char failure[160]; /* why the call was not made, or how the GPU faulted; else empty */
};

/* Runs problems through the library's A/B in child processes, where they may crash or hang. */
#pragma once

#include "../shim/ab_record.h"
#include "worker.h"

#include <sys/types.h>

enum { DEFAULT_SECONDS = 60, MOST_FILES = 8 };

struct worker {
    pid_t pid; /* 0: not running */
    int socket, records;
};

struct prober {
    int seconds;             /* the time limit for one problem */
    char *files[MOST_FILES]; /* of cuBLAS; with none, the dynamic loader chooses */
    int file_count;

    struct greeting greeting;
    struct worker routed;    /* routes calls as the user's settings say */
    struct worker unguarded; /* has the fatal rules off, so that A/B tries cuBLAS too */
};

enum ending { FINISHED, CRASHED, HUNG };

struct finding {
    struct ab_record record;
    enum ending ending; /* anything else is cuBLAS's doing, unless the verdict is "not compared" */
    bool harms_program; /* with these settings a program would get a wrong result, crash or hang */
};

/* Reads --cublas, --timeout and --help, and leaves optind at the next argument. */
struct prober prober_from_options(int argc, char **argv, const char *usage);

/* Fills in the greeting. False if no problem can be run. */
bool prober_start(struct prober *prober);
void prober_stop(struct prober *prober);

struct finding probe(struct prober *prober, const struct request *request);

/* "agree", "cuBLAS crashed" and so on. */
const char *finding_name(const struct finding *finding);

/* What doctor finds out about a user's program. */
#pragma once

#include "probe.h"

/* The file that execvp() would run. Exits if there is none. */
void find_program(const char *name, char path[PATH_MAX]);

/* Why the dynamic loader would not preload the shim into it, or null. */
const char *why_no_preload(const char *path);

/* Whether the file has a copy of cuBLAS linked into it. */
bool contains_cublas(const char *path);

/* Gives the prober the cuBLAS files that the program loads. One that is linked to none is run,
 * until it ends or its time is up. */
void find_loaded_cublas(char **argv, struct prober *prober);

/* From a line of the log to a call that a worker can make. */
#pragma once

#include "../shim/problem_check.h"
#include "worker.h"

/* Tells our lines from the rest of a program's output. */
bool holds_problem(const char *line);

/* A line that names no entry point goes through cublasLtMatmul. The line is overwritten. */
bool request_parse(char *line, struct request *request, struct objection *why);

/* Whether the problem is valid and one that we implement. */
bool request_can_run(const struct request *request, struct objection *why);

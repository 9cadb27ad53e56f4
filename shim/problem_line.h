/* A problem as one line of key=value pairs. Log files hold these, so the format only ever grows. */
#pragma once

#include "problem_check.h"

enum { PROBLEM_LINE_BYTES = 2048 };

/* Prints any problem, valid or not. Addresses appear only as their alignment. */
void problem_print(const struct problem *problem, char line[PROBLEM_LINE_BYTES]);

/* The inverse. Each address comes back as a placeholder of that alignment, never to be read. */
bool problem_parse(const char *line, struct problem *problem, struct objection *why);

/* Equal for two calls that are the same problem for the log's purposes: they may differ in
 * addresses of equal alignment, their streams, and host scalars other than 0 and 1. */
uint64_t problem_hash(const struct problem *problem);

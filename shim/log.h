/* The log: lines of "tcshim:" and key=value pairs, on stderr or in TCSHIM_LOG_FILE. */
#pragma once

enum { LOG_LINE_BYTES = 4096 };

/* Writes "tcshim: ", the text and a newline in one append, whatever TCSHIM_LOG says. What does not
 * fit is cut off. It raises no signal, and a failure goes unreported. */
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);

/* A line of one pair, such as a warning. */
__attribute__((format(printf, 2, 3))) void log_message(const char *key, const char *format, ...);

/* Adds ` key=value` to the string in `line`, unless the value is null or empty. A value with a
 * space or the like goes in double quotes, with \", \\ and \xNN as in C. */
void log_add_pair(char line[LOG_LINE_BYTES], const char *key, const char *value);

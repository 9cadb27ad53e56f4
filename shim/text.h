/* Text built up in a fixed buffer. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Adds to the string in `buffer`. What does not fit is cut off. */
__attribute__((format(printf, 3, 4))) static inline void text_append(char *buffer, size_t size,
                                                                     const char *format, ...) {
    const size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, size - used, format, arguments);
    va_end(arguments);
}

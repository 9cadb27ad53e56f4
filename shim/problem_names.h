/* The words for a problem's enumerated values. A value is known to us if it has a word. */
#pragma once

#include <stdint.h>

struct name {
    int32_t value;
    const char *word; /* null at the end of a list */
};

extern const struct name type_names[], op_names[], order_names[], batch_mode_names[],
    compute_names[], pointer_mode_names[], scale_mode_names[], epilogue_names[];

/* Null if the list lacks the value. */
const char *name_of(const struct name *names, int64_t value);

/* "i8", "e4m3" and so on, or "unknown". */
const char *type_name(int type);

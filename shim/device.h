/* What the planner and the routing rules know of a GPU. */
#pragma once

#include "../kernels/families.h"

struct device {
    char name[96];
    int capability; /* 10 * major + minor */
    int sm_count;
    int driver_version; /* 1000 * major + 10 * minor */
    enum family family;
};

/* "sm86", as the log and TCSHIM_ARCH spell it. */
static inline const char *family_name(enum family family) {
#define X(NAME, name, ...) #name,
    static const char *const names[] = {"none", FOR_EACH_FAMILY(X)};
#undef X
    return names[family];
}

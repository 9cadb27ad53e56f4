/* What the planner and the routing rules know of a GPU. */
#pragma once

/* A set of kernels, named after the GPU whose instructions and limits it keeps to. */
enum family { FAMILY_NONE, FAMILY_SM86, FAMILY_SM90 };

struct device {
    char name[96];
    int capability; /* 10 * major + minor */
    int sm_count;
    int shared_bytes;   /* the most that one block may ask for */
    int driver_version; /* 1000 * major + 10 * minor */
    enum family family;
};

/* "sm86", as the log and TCSHIM_ARCH spell it. */
const char *family_name(enum family family);

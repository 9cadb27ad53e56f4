/* Calls cuBLAS as any program that uses dlopen and dlsym would, so the preloaded shim sees it. */
#pragma once

#include "../shim/text.h"
#include "worker.h"

/* Loads these files, or with none the newest cuBLAS that the dynamic loader finds. */
void client_load(char *const files[], int file_count, struct greeting *greeting);
void client_create_handles(struct greeting *greeting);

static inline bool is_lt_call(const char *call) {
    return starts_with(call, "cublasLt");
}

void client_call(const char *call, const struct problem *problem, struct reply *reply);

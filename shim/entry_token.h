/* The token: the algorithm that we hand out when cuBLAS has none. It never reaches cuBLAS. It holds
 * no address, so a program may save it and use it in another process. */
#pragma once

#include "cublas_abi.h"

#include <string.h>

static const char token_mark[16] = "tcshim algorithm";

static inline bool is_token(const struct algorithm *algorithm) {
    return algorithm && memcmp(algorithm->words, token_mark, sizeof token_mark) == 0;
}

struct algorithm make_token(size_t workspace_bytes);
size_t token_workspace(const struct algorithm *token);

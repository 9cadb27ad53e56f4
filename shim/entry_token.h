/* The token: the algorithm that we hand out when cuBLAS has none. It never reaches cuBLAS. It holds
 * no address, so a program may save it and use it in another process. */
#pragma once

#include "cublas_abi.h"

bool is_token(const struct algorithm *algorithm);
struct algorithm make_token(size_t workspace_bytes);
size_t token_workspace(const struct algorithm *token);

/* From a caller's arguments to a problem: the parts that both APIs share, and cuBLASLt's own. */
#pragma once

#include "cublas.h"
#include "problem_check.h"
#include "route_refusals.h"

/* Reads alpha and beta as the problem's pointer mode and scalar type say. */
bool decode_scalars(struct problem *problem, const void *alpha, const void *beta,
                    struct objection *why);

/* Whether this libcublasLt holds all that every outline needs as plain fields. */
bool decode_lt_can_peek(const struct cublas *library);

/* The outline that rules.h describes. It is read on every call, so it sets no other field. */
void decode_lt_outline(const struct cublas *library, const struct matmul_arguments *in,
                       struct problem *problem);

/* All of it, into a zeroed problem. A query has no data: its alpha becomes 1 and its beta 0. */
bool decode_lt(const struct cublas *library, const struct matmul_arguments *in, bool has_data,
               struct problem *problem, struct objection *why);

/* What decode_lt() drops or simplifies, but for the algorithm; and every wish of a preference. */
void decode_lt_particulars(const struct cublas *library, const struct matmul_arguments *in,
                           struct particulars *list);
void decode_lt_preference(const struct cublas *library, const void *preference,
                          struct particulars *list);

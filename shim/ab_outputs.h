/* Everything that a call writes, and copies of it. */
#pragma once

#include "ab_tensor.h"

enum output {
    OUTPUT_D,
    OUTPUT_AUX,
    OUTPUT_BIAS_GRADIENT,
    OUTPUT_D_AMAX,
    OUTPUT_AUX_AMAX,
    OUTPUT_D_SCALES, /* never judged alone: D is read with them applied */
    OUTPUT_COUNT
};

struct outputs {
    struct tensor tensors[OUTPUT_COUNT];
    void *memory; /* of a copy */
};

struct outputs outputs_of(const struct problem *problem);

/* Makes room on the GPU for a copy of `like`. */
bool outputs_allocate(struct outputs *copy, struct ab_stream *stream, const struct outputs *like);
void outputs_free(struct outputs *copy, struct ab_stream *stream);

void outputs_copy(struct ab_stream *stream, const struct outputs *to, const struct outputs *from);

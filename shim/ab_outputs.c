#include "ab_outputs.h"

#include "driver.h"
#include "rounding.h"

enum { ALIGNMENT = 256 };

struct outputs outputs_of(const struct problem *problem) {
    const struct tensor d = matrix_tensor(problem, ROLE_D, problem->d_out_scale);
    struct outputs outputs = {0};
    struct tensor *tensors = outputs.tensors;
    tensors[OUTPUT_D] = d;
    if (writes_aux(problem))
        tensors[OUTPUT_AUX] = matrix_tensor(problem, ROLE_AUX, (struct scale){0});
    if (writes_bias(problem))
        tensors[OUTPUT_BIAS_GRADIENT] = bias_tensor(problem);
    tensors[OUTPUT_D_AMAX] = vector_tensor(problem->d_amax, TYPE_F32, 1, 0, 1);
    tensors[OUTPUT_AUX_AMAX] = vector_tensor(problem->aux_amax, TYPE_F32, 1, 0, 1);
    tensors[OUTPUT_D_SCALES] = vector_tensor(d.scale.data, TYPE_U8, d.scale_bytes, 0, 1);
    return outputs;
}

bool outputs_allocate(struct outputs *copy, struct ab_stream *stream, const struct outputs *like) {
    size_t offsets[OUTPUT_COUNT], total = 0;
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        size_t bytes;
        copy->tensors[i] = packed_tensor(like->tensors[i], &bytes);
        offsets[i] = total;
        total += round_up(bytes, ALIGNMENT);
    }

    /* In stream order, because cuMemFree would wait for every other stream. */
    void *memory;
    if (!ab_check(stream, driver()->cuMemAllocAsync(&memory, total, stream->handle))) {
        *copy = (struct outputs){0};
        return false;
    }
    copy->memory = memory;
    for (int i = 0; i < OUTPUT_COUNT; i++)
        copy->tensors[i].data = (char *)memory + offsets[i];
    if (copy->tensors[OUTPUT_D_SCALES].entries)
        copy->tensors[OUTPUT_D].scale.data = copy->tensors[OUTPUT_D_SCALES].data;
    return true;
}

void outputs_free(struct outputs *copy, struct ab_stream *stream) {
    if (copy->memory)
        driver()->cuMemFreeAsync(copy->memory, stream->handle);
    *copy = (struct outputs){0};
}

void outputs_copy(struct ab_stream *stream, const struct outputs *to, const struct outputs *from) {
    for (int i = 0; i < OUTPUT_COUNT; i++)
        copy_tensor(stream, &to->tensors[i], &from->tensors[i]);
}

/* A peer that takes 7 us, and says where its operands are. */
#include "ab_stand_ins.h"

#include <stdio.h>

int peer_gemm(const struct problem *p) {
    if (stand_in_gpu.capturing)
        fprintf(stderr, "%p %p %p\n", p->a.data, p->b.data, p->d.data);
    stand_in_gpu.microseconds += 7;
    return !p->stream || p->batch != 1;
}

/* A call that cuBLAS refuses, with its operands and its answer. Each run adds the product to D, so
 * one look at D checks every run so far. */
#pragma once

#include "gemm.h"

enum { JOB_KINDS = 8 };

struct job {
    struct gemm gemm;
    int32_t *product;
};

/* `number` chooses the kind, and the data. The first three kinds never reach cuBLAS. */
struct job new_job(int number);

void run_job(const struct lane *lane, const struct job *job);

/* Waits for the stream, and ends the program unless D is `runs` times the product. */
void check_job(cudaStream_t stream, const struct job *job, int runs);

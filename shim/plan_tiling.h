/* Picks a main loop's kernel, tile, schedule and split of k, by estimating the time of each. */
#pragma once

#include "../kernels/arguments.h"
#include "kernel_table.h"

enum { WAVE_SIDE = 2048 }; /* about that of the square that one wave of tiles covers */

/* It has no padding, and is compared as bytes. */
struct workload {
    enum source source; /* wgmma, mma or skinny */
    enum summing summing;
    enum intake intake;
    enum axis large_axis; /* for the skinny kernel */
    int swapped_bytes; /* of an element of that operand if it is not contiguous along k; else 0 */
    int growth;        /* the bytes that each byte becomes, of that operand or of a widened one */
    int64_t count[2], batches;
    int64_t k_bytes;  /* in a row, before any such growth */
    int output_bytes; /* of each element that the main loop stores */
    int epilogue_stages;
    int64_t least_splits, most_splits;
    int straddles_lines; /* rows do not start on 128-byte lines of memory */
    int sm_count;
    int abilities, shared_bytes;
};

struct tiling {
    enum kernel kernel;
    int tile[2]; /* the output of one block, or of one pair of blocks */
    int splits, steps, step_bytes;
    int threads, shared_bytes;
    double cycles;

    /* wgmma */
    bool cooperative;
    enum axis shared_axis;
    int stages, height;
    int k_blocks; /* of a cluster, which share each split */

    /* skinny */
    enum axis large_axis;
    int k_warps, small_rows;
    struct skinny_ring ring;
};

/* The same estimate for packing an operand into `bytes`. */
double packing_cycles(double bytes, int sm_count);

/* The best tiling if `rank` is 0, the next best if it is 1, and so on. False if there are no more.
 */
bool choose_tiling(const struct workload *work, int rank, struct tiling *tiling);

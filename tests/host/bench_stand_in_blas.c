/* What the benchmarks need of libcublas beyond ab_stand_in_blas.c. */
#include <stddef.h>

int cublasSetStream_v2(void *handle, void *stream) {
    return !handle || !stream;
}

int cublasSetWorkspace_v2(void *handle, void *workspace, size_t bytes) {
    return !handle || !workspace || !bytes;
}

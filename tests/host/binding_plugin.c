/* A plugin that makes one cuBLASLt call and one cuBLAS call, to be linked in various ways. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

int cublasLtMatmulDescCreate(void **made, int compute, int scalars);
int cublasLtMatrixLayoutCreate(void **made, int type, uint64_t rows, uint64_t columns, int64_t ld);
int cublasLtMatmul(void *, void *, const void *, const void *, void *, const void *, void *,
                   const void *, const void *, void *, void *, void *, const void *, void *, size_t,
                   void *);
int cublasGemmEx(void *, int, int, int, int, int, const void *, const void *, int, int,
                 const void *, int, int, const void *, void *, int, int, int, int);

enum { HALF = 2, FLOAT = 0, COMPUTE_32F = 68 };
static const float one = 1;

int matmul(void *handle, int size, char *d) {
    void *operation, *layout;
    cublasLtMatmulDescCreate(&operation, COMPUTE_32F, FLOAT);
    cublasLtMatrixLayoutCreate(&layout, HALF, size, size, size);
    /* Storing the status keeps the call from becoming a jump. */
    volatile int status = cublasLtMatmul(handle, operation, &one, d, layout, d, layout, &one, d,
                                         layout, d, layout, NULL, NULL, 0, NULL);
    return status;
}

int gemm(void *handle, int size, char *d) {
    volatile int status = cublasGemmEx(handle, 0, 0, size, size, size, &one, d, HALF, size, d, HALF,
                                       size, &one, d, HALF, size, COMPUTE_32F, -1);
    return status;
}

void *look_up(void *library, const char *name) {
    void *volatile found = dlsym(library, name);
    return found;
}

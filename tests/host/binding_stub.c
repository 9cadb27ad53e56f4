/* Some programs define cuBLAS's names themselves, and open the real library at the first call. */
#include <dlfcn.h>
#include <stdlib.h>

int cublasGemmEx(void *handle, int transa, int transb, int m, int n, int k, const void *alpha,
                 const void *a, int a_type, int lda, const void *b, int b_type, int ldb,
                 const void *beta, void *c, int c_type, int ldc, int compute, int algorithm) {
    __typeof__(cublasGemmEx) *real = dlsym(dlopen(getenv("STUB_OPENS"), RTLD_LAZY), "cublasGemmEx");
    return real(handle, transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
                c_type, ldc, compute, algorithm);
}

/* Opens the libcublas in its argument, and prints the status of a GEMM with no handle. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *cublas = dlopen(argv[argc - 1], RTLD_NOW);
    if (!cublas)
        return fputs(dlerror(), stderr);
    int (*gemm)(void *, int, int, int, int, int, void *, void *, int, int, void *, int, int, void *,
                void *, int, int, int, int) = dlsym(cublas, "cublasGemmEx");
    printf("%d\n", gemm(NULL, 0, 0, 0, 0, 0, NULL, NULL, 0, 0, NULL, 0, 0, NULL, NULL, 0, 0, 0, 0));
    return 0;
}

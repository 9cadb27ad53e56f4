#include "driver.h"

#include "loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

static struct driver calls;
static bool usable;

static void find_calls(void) {
    void *library = loader_open("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
#define X(name, parameters) *(void **)&calls.name = loader_symbol(library, #name);
    FOR_EACH_REQUIRED_DRIVER_CALL(X)
    FOR_EACH_OPTIONAL_DRIVER_CALL(X)
#undef X
#define X(name, parameters) calls.name &&
    usable = FOR_EACH_REQUIRED_DRIVER_CALL(X) true;
#undef X
}

const struct driver *driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_calls);
    return usable ? &calls : NULL;
}

const char *driver_error_name(int error) {
    const char *name = NULL;
    driver()->cuGetErrorName(error, &name);
    return name ? name : "an unknown CUDA error";
}

#include "loader.h"

#include <dlfcn.h>
#include <stdatomic.h>

/* The version that dlsym has had since glibc first ran on this processor. */
#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define DLSYM_VERSION "GLIBC_2.17"
#endif

/* Neither lookup takes a lock of ours: dlsym is called from constructors and from malloc hooks.
 * Threads that race store the same value. */

static dlsym_function *glibc_dlsym(void) {
    static _Atomic(dlsym_function *) found;
    if (!found)
        found = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
    return found;
}

dlsym_function *loader_next_dlsym(void) {
    static _Atomic(dlsym_function *) found;
    if (!found)
        found = (dlsym_function *)glibc_dlsym()(RTLD_NEXT, "dlsym");
    return found;
}

static void *without_message(void *result) {
    if (!result)
        dlerror();
    return result;
}

void *loader_symbol(void *library, const char *name) {
    /* Another hook would take "next" to mean next after itself. */
    dlsym_function *look_up = library == RTLD_NEXT ? glibc_dlsym() : loader_next_dlsym();
    return without_message(look_up(library, name));
}

void *loader_open(const char *file, int flags) {
    return without_message(dlopen(file, flags));
}

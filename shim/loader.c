#include "loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* The version that dlsym has had since glibc first ran on this processor. */
#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define DLSYM_VERSION "GLIBC_2.17"
#endif

/* Neither lookup takes a lock of ours: dlsym is called from constructors and from malloc hooks.
 * Threads that race store the same value. */

BEFORE_SANITIZERS static dlsym_function *glibc_dlsym(void) {
    static _Atomic(dlsym_function *) found;
    if (!found)
        found = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
    return found;
}

BEFORE_SANITIZERS dlsym_function *loader_next_dlsym(void) {
    static _Atomic(dlsym_function *) found;
    if (!found)
        found = (dlsym_function *)glibc_dlsym()(RTLD_NEXT, "dlsym");
    return found;
}

/* Every call to the loader discards dlerror()'s message, and there is no call that sets one. But
 * dlopen() with no mode fails at once, with a message that starts with the name it was given. */
static const char added_by_dlopen[] = ": invalid mode for dlopen()";
enum { MESSAGE_BYTES = 1024 };

static void take_message(char kept[MESSAGE_BYTES]) {
    const char *message = dlerror();
    snprintf(kept, MESSAGE_BYTES, "%s", message ? message : "");
    char *added = strstr(kept, added_by_dlopen);
    if (added)
        *added = '\0';
}

static void put_message_back(const char *kept) {
    dlerror();
    if (*kept)
        dlopen(kept, 0);
}

#define KEEPING_MESSAGE(statement)                                                                 \
    do {                                                                                           \
        char kept[MESSAGE_BYTES];                                                                  \
        take_message(kept);                                                                        \
        statement;                                                                                 \
        put_message_back(kept);                                                                    \
    } while (0)

void *loader_symbol(void *library, const char *name) {
    void *symbol;
    /* Another hook would take "next" to mean next after itself. */
    KEEPING_MESSAGE(
        symbol = (library == RTLD_NEXT ? glibc_dlsym() : loader_next_dlsym())(library, name));
    return symbol;
}

void *loader_open(const char *file, int flags) {
    void *library;
    KEEPING_MESSAGE(library = dlopen(file, flags));
    return library;
}

void loader_close(void *library) {
    KEEPING_MESSAGE(dlclose(library));
}

const char *loader_file(void *library) {
    struct link_map *object;
    KEEPING_MESSAGE(dlinfo(library, RTLD_DI_LINKMAP, &object));
    return object->l_name;
}

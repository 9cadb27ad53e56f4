/* The dynamic loader, as it is without our dlsym hook. */
#pragma once

/* Marks what our dlsym runs on every lookup: a sanitizer calls dlsym before it has started. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize_address, no_sanitize_thread))

typedef void *dlsym_function(void *library, const char *name);

/* What the program's dlsym would be without us: glibc's, or the hook of a later preload. */
dlsym_function *loader_next_dlsym(void);

/* dlsym(), dlopen(), dlclose() and the file's name from dlinfo(). A miss leaves no message for the
 * program's dlerror(), and a message that the program has yet to read is not lost. */
void *loader_symbol(void *library, const char *name);
void *loader_open(const char *file, int flags);
void loader_close(void *library);
const char *loader_file(void *library);

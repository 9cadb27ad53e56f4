/* The dynamic loader, as it is without our dlsym hook. */
#pragma once

typedef void *dlsym_function(void *library, const char *name);

/* What the program's dlsym would be without us: glibc's, or the hook of a later preload. */
dlsym_function *loader_next_dlsym(void);

/* dlsym(). A miss leaves no message behind for the program's dlerror(). */
void *loader_symbol(void *library, const char *name);

/* dlopen(), likewise. */
void *loader_open(const char *file, int flags);

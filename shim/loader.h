/* The dynamic loader, as it is without our dlsym hook. */
#pragma once

/* dlsym(). A miss leaves no message behind for the program's dlerror(). */
void *loader_symbol(void *library, const char *name);

/* dlopen(), likewise. */
void *loader_open(const char *file, int flags);

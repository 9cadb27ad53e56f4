/* Ties each caller to the very library that it would have reached without us.
 *
 * A linked caller names a version, such as libcublas.so.12, and gets the export of that version.
 * One that asks dlsym() gets a wrapper that belongs to the library in which dlsym() found the name.
 * None of this takes a lock: it runs inside constructors, which hold the loader's. */
#pragma once

#include "entries.h"

#include <stdatomic.h>

/* A place for one real library. */
struct binding {
    const char *soname; /* for linked callers, who leave `handle` for us to find */
    _Atomic(void *) handle;
    _Atomic(struct cublas *) library;
};

/* How many copies of libcublas, and as many of libcublasLt, dlsym() callers can have wrapped. */
enum { WRAPPED_COPIES = 6 };

/* bind_exports.c; the first index of the bindings is whether the library is libcublasLt. */
extern struct binding wrapped_bindings[2][WRAPPED_COPIES];
extern void *const wrappers[ENTRY_COUNT][WRAPPED_COPIES];

/* bind_lookup.c: what a reference with no version, made by the code at `caller`, is to call. */
void *bind_unversioned(enum entry entry, const void *caller);

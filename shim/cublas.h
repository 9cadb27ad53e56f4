/* One real libcublas or libcublasLt that the program has loaded. */
#pragma once

#include "entries.h"

#include <stdatomic.h>

typedef int attribute_getter(const void *descriptor, int id, void *buffer, size_t bytes,
                             size_t *written);

enum { ATTRIBUTE_IDS = 64, NOWHERE = UINT8_MAX, HANDLE_SETTINGS = 4 };

/* The attributes that this release gives one kind of descriptor, found by asking it. */
struct attributes {
    attribute_getter *get;
    uint64_t ids; /* a bit for each that exists */
    struct {
        uint8_t bytes;  /* 0: there is no such attribute */
        uint8_t offset; /* where every descriptor holds it as a plain field, or NOWHERE */
    } of[ATTRIBUTE_IDS];
    uint64_t defaults[ATTRIBUTE_IDS]; /* as in a new descriptor */
};

struct cublas {
    /* What every call reads comes first, in as few cache lines as may be. */
    _Atomic(bool) is_named; /* in the log of this process */
    bool examines_all;      /* the settings ask for a full look at every call */
    bool can_peek;          /* as decode_lt_can_peek() */
    uint64_t rules_in_play;
    _Atomic(uint64_t) refused_types; /* see route_refusals.h */
    void *entries[ENTRY_COUNT];

    void *handle;
    const char *file;
    int release;     /* as CUBLAS_RELEASE() */
    bool is_partial; /* a look-alike that lacks a function below: its calls are only forwarded */
    struct cublas *next_named;

    /* libcublas alone */
    int (*get_stream)(void *handle, void **stream);
    int (*get_pointer_mode)(void *handle, int *mode);
    int (*get_math_mode)(void *handle, int *mode);
    int (*get_setting[HANDLE_SETTINGS])(void *handle, int *value); /* each may be null */

    /* libcublasLt alone */
    struct attributes operation, layout, preference;
    int (*create_preference)(void **preference);
    int (*set_preference)(void *preference, int id, const void *buffer, size_t bytes);
    int (*destroy_preference)(void *preference);
    int (*get_heuristic)(void *handle, void *operation, void *a, void *b, void *c, void *d,
                         void *preference, int wanted, struct heuristic_result *results,
                         int *found);
};

extern const char *const entry_names[ENTRY_COUNT];

/* `handle` is from dlopen() and is never closed. Returns memory from malloc(), or null. */
struct cublas *cublas_describe(void *handle, bool lt);

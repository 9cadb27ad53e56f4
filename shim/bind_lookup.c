/* Callers that name no version: those of dlsym(), and code that was linked without cuBLAS. */
#include "bind.h"
#include "cublas.h"
#include "cublas_majors.h"
#include "loader.h"
#include "settings.h"
#include "text.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>

static const char *const sonames[2][MAJORS] = {{FOR_EACH_MAJOR(SONAME, "libcublas")},
                                               {FOR_EACH_MAJOR(SONAME, "libcublasLt")}};

static bool is_lt(enum entry entry) {
    return starts_with(entry_names[entry], "cublasLt");
}

static struct link_map *object_at(const void *address) {
    Dl_info info;
    struct link_map *object;
    return dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

/* Programs define stubs under cuBLAS's names, so only the SONAME tells the real thing. */
static bool is_cublas(const struct link_map *object, bool lt) {
    const char *strings = NULL;
    const ElfW(Dyn) *soname = NULL;
    for (const ElfW(Dyn) *item = object->l_ld; item->d_tag != DT_NULL; item++) {
        if (item->d_tag == DT_STRTAB)
            strings = (const char *)item->d_un.d_ptr;
        if (item->d_tag == DT_SONAME)
            soname = item;
    }
    for (int i = 0; strings && soname && i < MAJORS; i++)
        if (strcmp(strings + soname->d_un.d_val, sonames[lt][i]) == 0)
            return true;
    return false;
}

/* The object stays loaded from here on. Null if it is in another dlmopen() namespace. */
static void *pin(struct link_map *object) {
    void *handle = loader_open(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    return handle == object ? handle : NULL;
}

/* Our wrapper for a function of the real cuBLAS; null for any other function. */
static void *wrapper_of(enum entry entry, const void *function) {
    struct link_map *object = function ? object_at(function) : NULL;
    void *handle = object && is_cublas(object, is_lt(entry)) ? pin(object) : NULL;
    for (int copy = 0; handle && copy < WRAPPED_COPIES; copy++) {
        void *holder = NULL;
        _Atomic(void *) *place = &wrapped_bindings[is_lt(entry)][copy].handle;
        if (atomic_compare_exchange_strong(place, &holder, handle) || holder == handle)
            return wrappers[entry][copy];
    }
    return NULL;
}

/* Searches a file that is already loaded, and its dependencies. */
static void *find_in(const char *file, const char *name) {
    void *handle = loader_open(file, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;
    void *function = loader_symbol(handle, name);
    loader_close(handle);
    return function;
}

/* Code that came in with RTLD_LOCAL also sees its own dependencies, which we do not. */
static void *find_for_caller(void *scope, const char *name, const void *caller) {
    void *function = loader_symbol(scope, name);
    const struct link_map *object = function ? NULL : object_at(caller);
    return object && *object->l_name ? find_in(object->l_name, name) : function;
}

/* ---- References with no version ---- */

static void *resolve(enum entry entry, const void *caller) {
    void *function = find_for_caller(RTLD_NEXT, entry_names[entry], caller);
    for (int i = 0; !function && i < MAJORS; i++)
        function = find_in(sonames[is_lt(entry)][i], entry_names[entry]);
    if (!function)
        return NULL;
    pin(object_at(function));
    void *wrapper = wrapper_of(entry, function);
    return wrapper ? wrapper : function;
}

/* One for each place in the program that makes such a call. */
struct call_site {
    const void *caller;
    void *function;
    struct call_site *next;
};

void *bind_unversioned(enum entry entry, const void *caller) {
    static _Atomic(struct call_site *) sites[ENTRY_COUNT];
    for (const struct call_site *site = sites[entry]; site; site = site->next)
        if (site->caller == caller)
            return site->function;

    const int saved_errno = errno;
    void *function = resolve(entry, caller);
    struct call_site *site = function ? malloc(sizeof *site) : NULL;
    if (site) {
        *site = (struct call_site){caller, function, sites[entry]};
        while (!atomic_compare_exchange_weak(&sites[entry], &site->next, site))
            continue;
    }
    errno = saved_errno;
    return function;
}

/* ---- dlsym() ---- */

/* Not starts_with(): a sanitizer calls dlsym() to find strncmp() itself. */
BEFORE_SANITIZERS static bool starts_with_cublas(const char *name) {
    for (const char *prefix = "cublas"; *prefix; prefix++, name++)
        if (*name != *prefix)
            return false;
    return true;
}

static void *look_up_wrapper(void *library, const char *name, const void *caller) {
    enum entry entry = 0;
    while (entry < ENTRY_COUNT && strcmp(name, entry_names[entry]) != 0)
        entry++;
    if (entry == ENTRY_COUNT || !settings()->hook_dlsym)
        return NULL;
    dlerror(); /* as the real dlsym() discards the last message */
    return wrapper_of(entry, library == RTLD_DEFAULT ? find_for_caller(library, name, caller)
                                                     : loader_symbol(library, name));
}

/* Both come back in registers. */
struct dlsym_verdict {
    void *answer;
    dlsym_function *otherwise;
};

/* Called from hook.S. RTLD_NEXT is how another interposer asks for the real function. */
BEFORE_SANITIZERS struct dlsym_verdict bind_dlsym(void *library, const char *name,
                                                  const void *caller) {
    void *wrapper = NULL;
    if (library != RTLD_NEXT && starts_with_cublas(name)) {
        const int saved_errno = errno;
        wrapper = look_up_wrapper(library, name, caller);
        errno = saved_errno;
    }
    return (struct dlsym_verdict){wrapper, loader_next_dlsym()};
}

/* AddressSanitizer refuses to start behind a preload, for fear that it replaces malloc(). We do
 * not. ASAN_OPTIONS and a program's own definition of this function both come first. */
BEFORE_SANITIZERS __attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

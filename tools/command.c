#include "command.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void say(const char *format, va_list arguments) {
    fflush(stdout);
    fputs("tcshim: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void fail(enum exit_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    exit(code);
}

void end_with_usage(int option, const char *usage) {
    fputs(usage, option == 'h' ? stdout : stderr);
    exit(option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT);
}

/* Beside the command, as in the build folder, or in the lib folder of an installation. */
static void find_library(char library[PATH_MAX]) {
    static const char *const places[] = {"libtcshim.so", "../lib/libtcshim.so"};
    char folder[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        fail(EXIT_UNCHECKED, "cannot read /proc/self/exe: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, places[i]);
        if (realpath(path, library))
            return;
    }
    fail(EXIT_UNCHECKED, "libtcshim.so is in neither %s nor %s/../lib", folder, folder);
}

void preload_library(void) {
    char library[PATH_MAX], *list;
    find_library(library);
    if (strpbrk(library, " :"))
        fail(EXIT_UNCHECKED, "LD_PRELOAD cannot hold a path with a space or a colon: %s", library);
    /* Last, because some preloads, such as the sanitizers, must be first. */
    const char *others = getenv("LD_PRELOAD");
    if (asprintf(&list, "%s%s%s", others ? others : "", others && *others ? ":" : "", library) < 0)
        fail(EXIT_UNCHECKED, "out of memory");
    setenv("LD_PRELOAD", list, 1);
    free(list);
}

void execute(char **argv) {
    execvp(argv[0], argv);
    const int error = errno;
    complain("cannot run %s: %s", argv[0], strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* Another preload. If RTLD_NEXT were resolved from anywhere but here, it could find itself. */
#include <dlfcn.h>
#include <sys/types.h>

pid_t getppid(void) {
    pid_t (*next)(void) = dlsym(RTLD_NEXT, "getppid");
    return next && next != getppid ? -next() : 0;
}

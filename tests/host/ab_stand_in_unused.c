/* Weak definitions of every driver call, for those that ab_stand_in_cuda.c leaves out. */
#include "driver.h"

#include <stdlib.h>

static int not_for_ab(void) {
    abort();
}

#define X(name, parameters) int name(void) __attribute__((weak, alias("not_for_ab")));
FOR_EACH_REQUIRED_DRIVER_CALL(X)
FOR_EACH_OPTIONAL_DRIVER_CALL(X)

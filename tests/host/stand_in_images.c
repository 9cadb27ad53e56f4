/* shim/images.h for builds with no kernels: stand_in_driver.c loads anything. */
#include "images.h"

const void *image_of(enum family family, enum source source) {
    (void)family, (void)source;
    return "no code";
}

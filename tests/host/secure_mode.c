/* A preload that tells everything after it that the program is setuid. */
#include <sys/auxv.h>

unsigned long getauxval(unsigned long type) {
    return type == AT_SECURE;
}

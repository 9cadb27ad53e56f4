#include "device.h"

const char *family_name(enum family family) {
    static const char *const names[] = {[FAMILY_NONE] = "none", [FAMILY_SM86] = "sm86", [FAMILY_SM90] = "sm90"};
    return names[family];
}

#include "images.h"

#include "settings.h"

#include <stdint.h>

/* Each is a fatbin, or else a zero. Those of the test library are built for sm_90, from the code of
 * an older GPU. */
#define DECLARE(name) extern const uint32_t image_##name[];
#define COMMON(X, prefix) X(prefix##pack) X(prefix##skinny) X(prefix##finish) X(prefix##reductions)
#define MMA(X, prefix)                                                                             \
    X(prefix##sm70)                                                                                \
    X(prefix##sm75) X(prefix##sm86) X(prefix##sm89) X(prefix##sm120) X(prefix##portable)
#define LIST(name) image_##name,

struct image_set {
    const uint32_t *common[SOURCE_COUNT - SOURCE_pack], *mma[FAMILY_COUNT - 2];
};

DECLARE(wgmma)
COMMON(DECLARE, )
MMA(DECLARE, mma_)
COMMON(DECLARE, test75_) COMMON(DECLARE, test80_) MMA(DECLARE, test_mma_)

    static const struct image_set *set_for(enum family family) {
    static const struct image_set real = {{COMMON(LIST, )}, {MMA(LIST, mma_)}};
#ifdef TCSHIM_TESTING
    static const struct image_set turing = {{COMMON(LIST, test75_)}, {MMA(LIST, test_mma_)}};
    static const struct image_set ampere = {{COMMON(LIST, test80_)}, {MMA(LIST, test_mma_)}};
    if (settings()->family != FAMILY_NONE && family != FAMILY_SM90)
        return family <= FAMILY_SM75 ? &turing : &ampere;
#endif
    (void)family;
    return &real;
}

const void *image_of(enum family family, enum source source) {
    const struct image_set *set = set_for(family);
    const uint32_t *image = source == SOURCE_wgmma ? image_wgmma
                            : source == SOURCE_mma
                                ? set->mma[family - FAMILY_SM70 - (family > FAMILY_SM90)]
                                : set->common[source - SOURCE_pack];
    return *image ? image : NULL;
}

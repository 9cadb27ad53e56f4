#include "images.h"

#include "settings.h"

#include <stdint.h>

/* Each image is a fatbin, or else a zero. */
#define COMMON(prefix) prefix##pack, prefix##skinny, prefix##finish, prefix##reductions
#define MMA(prefix)                                                                                \
    prefix##sm70, prefix##sm75, prefix##sm86, prefix##sm89, prefix##sm120, prefix##portable
typedef const uint32_t image[];

struct image_set {
    const uint32_t *common[SOURCE_COUNT - SOURCE_pack];
    const uint32_t *mma[FAMILY_COUNT - 2]; /* none for FAMILY_NONE and FAMILY_SM90 */
};

extern image image_wgmma, COMMON(image_), MMA(image_mma_);
static const struct image_set real = {{COMMON(image_)}, {MMA(image_mma_)}};

#ifdef TCSHIM_TESTING
/* The code of other GPUs, built for sm_90. */
extern image COMMON(image_test75_), COMMON(image_test80_), MMA(image_test_mma_);
static const struct image_set turing = {{COMMON(image_test75_)}, {MMA(image_test_mma_)}};
static const struct image_set ampere = {{COMMON(image_test80_)}, {MMA(image_test_mma_)}};
#endif

const void *image_of(enum family family, enum source source) {
    const struct image_set *set = &real;
#ifdef TCSHIM_TESTING
    if (settings()->family != FAMILY_NONE && family != FAMILY_SM90)
        set = family <= FAMILY_SM75 ? &turing : &ampere;
#endif
    const uint32_t *found = image_wgmma;
    if (source == SOURCE_mma)
        found = set->mma[family - FAMILY_SM70 - (family > FAMILY_SM90)];
    else if (source != SOURCE_wgmma)
        found = set->common[source - SOURCE_pack];
    return *found ? found : NULL;
}

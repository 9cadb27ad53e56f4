/* The compiled kernels, which kernels/images.S embeds. */
#pragma once

#include "kernel_table.h"

/* A fatbin; null if the toolkit of this build could not make it. */
const void *image_of(enum family family, enum source source);

/* From a kernel's spec to its text. Safe to call from many threads. */
#pragma once

#include "engine/plan/spec.h"

#include <stdio.h>

/* A hash of the generator's sources. Cubins and finished sweeps hold only for the generator that made them.
 */
extern const char generator_version[];

/* The kernel's symbol in its cubin. */
const char *kernel_name(const KernelSpec *spec);

typedef enum {
    SHOW_IR,      /* as the schedule states it */
    SHOW_LOWERED, /* after the last pass */
    SHOW_CUDA,
} Listing;

bool kernel_generate(const KernelSpec *spec, Listing listing, FILE *out, Error *err);

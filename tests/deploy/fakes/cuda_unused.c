/* Every driver function that mmtune looks up must exist. Those that cuda.c leaves out fail. */
#include "engine/cuda/driver.h"

static CUresult unsupported(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define FAILING(function)                                                                                    \
    CUresult failing_##function(void) __asm__(STRING_OF(function))                                           \
        __attribute__((weak, alias("unsupported")));
DRIVER_FUNCTIONS(FAILING)

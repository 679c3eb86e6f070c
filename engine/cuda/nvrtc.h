/* CUDA source to machine code, by NVRTC loaded at run time. Needs no GPU. Safe to call from many threads. */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct {
    void *image; /* for cuModuleLoadData */
    size_t size;
    int registers; /* a thread, in the kernel that uses most */
} Cubin;

void cubin_free(Cubin *cubin);

/* 13000 for NVRTC 13.0, as CUDA counts. ERR_MISSING where it is not installed. */
bool nvrtc_version(int *version, Error *err);

/* A source that starts with this is assembled with less freedom to move its instructions. */
#define IN_ORDER_LINE "// Assemble with ptxas -O1.\n"

/* `source` includes no header; `arch` 90 compiles as sm_90a. Code that would be needlessly slow (it spills,
 * its wgmma is serialised, its setmaxnreg is ignored) is ERR_ILLEGAL, and code with errors ERR_INTERNAL. */
bool nvrtc_compile(const char *source, int arch, Cubin *cubin, Error *err);

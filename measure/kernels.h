/* The measuring kernels in device/, which share no code with the generator. Compiling them needs no GPU. */
#pragma once

#include "engine/cuda/nvrtc.h"
#include "engine/plan/args.h"
#include "problems/problem.h"

#include "measure/device/args.h"

enum { HELPER_THREADS = 256 };

typedef enum {
    HELPER_FILL,
    HELPER_FLUSH,
    HELPER_GATE,
    HELPER_PACK_SIGNS,
    HELPER_EXACT_PRODUCT,
    HELPER_TOTALS,
    HELPER_EXACT_FOLDS,
    HELPER_PROBES,
    HELPER_AUDIT,
    HELPER_LOCATE,
    HELPER_COMPARE_PROBES,
    HELPER_COUNT
} Helper;

extern const char *const helper_names[HELPER_COUNT];

bool helpers_compile(int arch, Cubin *cubin, Error *err);

/* "measure_finish", which applies `steps` to `width` elements a thread. */
bool finish_compile(const Epilogue *steps, DType type, int width, int arch, Cubin *cubin, Error *err);

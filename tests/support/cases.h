/* The (problem, config) pairs that the CPU executor and the GPU tests both run. Sizes follow the GPU that is
 * passed in, so that there are always more tiles than SMs. */
#pragma once

#include "engine/plan/plan.h"

typedef struct {
    Problem problem; /* a pointer whose `align` is below 16 should be exactly that aligned */
    Config config;
    bool in_place; /* C is the same buffer as D */
} Case;

/* A pretend H100 with so few SMs that a CPU can run its cases. */
Gpu case_small_gpu(void);

int case_fixed_count(void);
Case case_fixed(int index, const Gpu *gpu);
/* Whether it is one of those few enough for a slow tool: in wgmma every layout with every reduction and
 * staging, and a sample of the rest. */
bool case_is_essential(int index);
/* Whether the engine takes such a problem, in such a family, on this GPU. A fixed case is legal if it does.
 */
bool case_is_supported(const Case *test, const Gpu *gpu);

/* One that plan_create accepts, the same for the same seed and GPU. */
Case case_random(uint64_t seed, const Gpu *gpu);
/* The same, but with tiny sizes, and with knob values that no search tries. */
Case case_odd(uint64_t seed, const Gpu *gpu);

typedef struct {
    char text[sizeof(ProblemText) + sizeof(ConfigText) + 32];
} CaseText;

/* The problem's arguments, then `--config '...'`. */
CaseText case_arguments(const Case *test);

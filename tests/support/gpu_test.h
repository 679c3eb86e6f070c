/* What the tests that need a GPU share. */
#pragma once

#include "measure/candidate.h"
#include "measure/operands.h"
#include "tests/support/cases.h"

enum { EXIT_SKIPPED = 77 };

/* Fails a cmocka test unless a call that is given `&err` succeeds. */
#define EXPECT(call)                                                                                         \
    do {                                                                                                     \
        Error err;                                                                                           \
        if (!(call)) fail_msg("%s", err.text);                                                               \
    } while (0)

/* Watchdog kernels, so that a protocol bug costs a second. */
extern const PlanOptions gpu_test_options;

/* Prints why the GPU could not be had, and gives the exit status: skipped only where there is none. */
int gpu_test_unavailable(const Error *err);

/* The cost model's best config that compiles, among those with these `pins`, written as for --set. */
bool gpu_test_config(const Problem *problem, const Gpu *gpu, const char *pins, Config *config, Error *err);

/* Fills the cache on all cores. */
bool gpu_test_compile(const Case *cases, int count, const Gpu *gpu, const PlanOptions *options, Error *err);

typedef struct {
    Problem problem;
    const char *pins;
} Wish;

/* gpu_test_config for many, on all cores. It leaves out wgmma where the GPU lacks it, and lowers `count`. */
bool gpu_test_cases(const Wish *wishes, int *count, const Gpu *gpu, Case *cases, Error *err);

/* For tests that use the GPU from their own process, one case at a time. It starts zeroed. */
typedef struct {
    Rig rig;
    Health health;
    Shelf shelf;
    Operands operands;
    Candidate candidate;
} Testbed;

bool testbed_create(Testbed *bed, Error *err);
/* Makes the case's operands and loads its candidate, in place of the last one's. */
bool testbed_open(Testbed *bed, const Case *test, const PlanOptions *options, Error *err);

/* Compiles and loads a test's own kernel, named "kernel", for the rest of the process. */
bool gpu_test_kernel(const char *source, int arch, CUfunction *function, Error *err);

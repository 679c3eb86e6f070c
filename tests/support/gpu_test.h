/* What the tests that need a GPU share. */
#pragma once

#include "engine/cuda/driver.h"
#include "engine/plan/plan.h"

enum { EXIT_SKIPPED = 77 };

/* Watchdog kernels, so that a protocol bug costs a second. */
extern const PlanOptions gpu_test_options;

/* Prints why the GPU could not be had, and gives the exit status: skipped only where there is none. */
int gpu_test_unavailable(const Error *err);

/* The cost model's choice among the configs with these `pins`, written as for --set. */
bool gpu_test_config(const Problem *problem, const Gpu *gpu, const char *pins, Config *config, Error *err);

/* Compiles and loads a test's own kernel, named "kernel", for the rest of the process. */
bool gpu_test_kernel(const char *source, int arch, CUfunction *function, Error *err);

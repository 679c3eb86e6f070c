/* Runs plans on the GPU, in the current context. The tuner and the deploy library both launch through here.
 */
#pragma once

#include "engine/cuda/driver.h"
#include "engine/plan/plan.h"

/* One generated kernel in one context. Any number of plans may share it. */
typedef struct {
    CUmodule module;
    CUfunction function;
} LoadedKernel;

/* `image` is the spec's cubin, from the cache or a bundle; it may be freed afterwards. */
bool kernel_load(const KernelSpec *spec, const void *image, LoadedKernel *kernel, Error *err);
/* Does nothing to a zeroed one. */
void kernel_unload(LoadedKernel *kernel);

typedef struct LoadedPlan LoadedPlan;

/* kernels[i] is plan->kernels[i], loaded. The plan and the kernels' modules must outlive the result.
 * ERR_ILLEGAL if this GPU cannot hold one of the plan's blocks or clusters. */
LoadedPlan *plan_load(const Plan *plan, const LoadedKernel *kernels, Error *err);
void plan_unload(LoadedPlan *loaded);

/* Enqueues one call. Never allocates, locks or synchronises, so it works under graph capture and from many
 * threads. A pointer that is needed and null, or less aligned than the problem says, is ERR_INPUT, as is a
 * beta that is zero where the problem's is not or the reverse; then nothing is launched. */
bool plan_run(const LoadedPlan *loaded, const Call *call, CUstream stream, Error *err);

/* Enqueues the one initialisation that a workspace of `bytes` needs, whichever plans it then serves. */
bool workspace_init(CUdeviceptr workspace, int64_t bytes, CUstream stream, Error *err);

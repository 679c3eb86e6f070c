#include "measure/candidate.h"

#include "engine/cuda/cache.h"

#include <assert.h>
#include <string.h>

void shelf_make_room(Shelf *shelf, int candidates) {
    if (shelf->count + candidates * MAX_PLAN_KERNELS <= MAX_SHELVED_KERNELS) return;
    while (shelf->count > 0)
        kernel_unload(&shelf->kernels[--shelf->count]);
}

static bool shelf_get(Shelf *shelf, const KernelSpec *spec, LoadedKernel *kernel, Error *err) {
    for (int i = 0; i < shelf->count; i++) {
        if (memcmp(&shelf->specs[i], spec, sizeof *spec) != 0) continue;
        *kernel = shelf->kernels[i];
        return true;
    }
    Cubin cubin;
    if (!cubin_for_spec(spec, &cubin, err)) return false;
    bool ok = kernel_load(spec, cubin.image, kernel, err);
    cubin_free(&cubin);
    if (!ok) return false;
    assert(shelf->count < MAX_SHELVED_KERNELS);
    shelf->specs[shelf->count] = *spec;
    shelf->kernels[shelf->count++] = *kernel;
    return true;
}

static bool enqueue(void *self, const Call *call, CUstream stream, Error *err) {
    return plan_run(self, call, stream, err);
}

bool candidate_load(Candidate *candidate, Shelf *shelf, const Problem *problem, const Config *config,
                    const Gpu *gpu, const PlanOptions *options, Error *err) {
    *candidate = (Candidate){0};
    Plan *plan = &candidate->plan;
    if (!plan_create(problem, config, gpu, options, plan, err)) return false;
    LoadedKernel kernels[MAX_PLAN_KERNELS] = {0};
    bool ok = true;
    for (int i = 0; ok && i < plan->kernel_count; i++)
        ok = shelf_get(shelf, &plan->kernels[i], &kernels[i], err);
    candidate->loaded = ok ? plan_load(plan, kernels, err) : NULL;
    if (!candidate->loaded) {
        plan_destroy(plan);
        return false;
    }
    candidate->runner = (Runner){enqueue, candidate->loaded, plan->workspace_bytes, NO_SUSPECT};
    return true;
}

void candidate_unload(Candidate *candidate) {
    if (!candidate->loaded) return;
    plan_unload(candidate->loaded);
    plan_destroy(&candidate->plan);
    candidate->loaded = NULL;
}

void candidate_compile(CompilePool *pool, const Problem *problem, const Config *config, const Gpu *gpu,
                       const PlanOptions *options, bool wait) {
    Plan plan;
    Error ignored;
    if (!plan_create(problem, config, gpu, options, &plan, &ignored)) return;
    for (int i = 0; i < plan.kernel_count; i++) {
        pool_submit(pool, &plan.kernels[i], 0, &ignored);
        if (wait) pool_get(pool, &plan.kernels[i], NULL, &ignored);
    }
    plan_destroy(&plan);
}
